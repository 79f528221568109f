"""The errors that this package raises."""


class Error(Exception):
    """Base of every error raised by baseline_pg."""


class InputError(Error):
    """A file, an id or an argument cannot be used. Nothing was written."""


class SchemaError(Error):
    """The recommender is not installed, is of another version, or cannot be installed or removed."""


class ServerError(Error):
    """PostgreSQL cannot be found, started or reached."""


class DatabaseError(Error):
    """PostgreSQL refused a statement for some other reason, such as a missing privilege."""
