"""A recommender that lives inside PostgreSQL."""

from baseline_pg.errors import DatabaseError, Error, InputError, SchemaError, ServerError
from baseline_pg.recommender import Recommender
from baseline_pg.script import install_sql

__all__ = ["DatabaseError", "Error", "InputError", "Recommender", "SchemaError", "ServerError", "install_sql"]
