"""Run statements in one schema without disturbing the connection."""

import pickle
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format, TransactionStatus
from psycopg.rows import tuple_row

from baseline_pg import errors
from baseline_pg.script import quote_schema

Row = tuple[Any, ...]
_Cursor = TypeVar("_Cursor", psycopg.RawCursor[Row], psycopg.RawServerCursor[Row])

_TURNS: "WeakKeyDictionary[psycopg.Connection[Any], threading.RLock]" = WeakKeyDictionary()
_ERRORS: dict[tuple[str, ...], type[errors.Error]] = {
    ("08", "28", "57P"): errors.ServerError,
    ("22", "23", "54000", "42703", "42704", "42804", "42809"): errors.InputError,
    ("2BP01", "3F000", "42P06", "55000"): errors.SchemaError,
}


def _translated(error: psycopg.Error) -> errors.Error:
    message = error.diag.message_primary or str(error)
    text = f"{message}. {error.diag.message_hint}" if error.diag.message_hint else message
    code = error.sqlstate or ("22" if isinstance(error, psycopg.DataError) else "08")
    kind = next((kind for codes, kind in _ERRORS.items() if code.startswith(codes)), errors.DatabaseError)
    return kind(text)


class _Utf8Loader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8", "replace")


class _BinaryUtf8Loader(_Utf8Loader):
    format = Format.BINARY


class Database:
    """A connection and a schema. Statements take $1-style parameters, and name the schema as `db.schema`."""

    def __init__(self, connection: psycopg.Connection[Any], schema: str) -> None:
        self.connection = connection
        self.schema_name = schema
        self.schema = quote_schema(schema)
        # Whether a transaction is open says whose it is only while threads take turns.
        self._turn = _TURNS.setdefault(connection, threading.RLock())
        # Not connection.cursor(): the caller may have chosen other kinds of cursor and row.
        self._cursors: dict[bytes | None, psycopg.RawCursor[Row]] = {}

    @property
    def _cursor(self) -> psycopg.RawCursor[Row]:
        """A cursor that is given the same query again keeps its adapters, and with them the encoding."""
        encoding = self.connection.pgconn.parameter_status(b"client_encoding")
        if encoding not in self._cursors:
            self._cursors[encoding] = self._reading_text(psycopg.RawCursor(self.connection, row_factory=tuple_row))
        return self._cursors[encoding]

    def _reading_text(self, cursor: _Cursor) -> _Cursor:
        """Under SQL_ASCII, psycopg sends text as UTF-8 but returns it as bytes."""
        if self.connection.pgconn.parameter_status(b"client_encoding") == b"SQL_ASCII":
            for kind in ("text", "name", 0):  # 0 is every type without a loader of its own, such as regclass
                cursor.adapters.register_loader(kind, _Utf8Loader)
            cursor.adapters.register_loader("text", _BinaryUtf8Loader)
        return cursor

    @property
    def is_idle(self) -> bool:
        pgconn = self.connection.pgconn
        if pgconn.pipeline_status:
            raise errors.InputError("A Recommender needs each answer at once, so call it outside pipeline mode.")
        return pgconn.transaction_status == TransactionStatus.IDLE

    @contextmanager
    def transaction(self, isolation: str = "READ COMMITTED", *, rollback: bool = False) -> Iterator[None]:
        """Run a block as a transaction of its own or, inside an open one, as a savepoint."""
        try:
            with self._turn:
                is_own = self.is_idle
                with self.connection.transaction(force_rollback=rollback):
                    if is_own:
                        self._cursor.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}", prepare=False)
                    yield
        except psycopg.Error as error:
            raise _translated(error) from error

    def execute(self, query: str, parameters: Sequence[object] | None = None, *, binary: bool = False) -> list[Row]:
        """Run a statement and return its rows. If it fails, an open transaction goes on unharmed."""
        connection = self.connection
        try:
            with self._turn, nullcontext() if self.is_idle and connection.autocommit else connection.transaction():
                cursor = self._cursor.execute(query, parameters, prepare=False, binary=binary)
                return cursor.fetchall() if cursor.rownumber is not None else []
        except psycopg.Error as error:
            raise _translated(error) from error
        except UnicodeEncodeError as error:
            raise errors.InputError(f"The database cannot store this text: {error}") from error

    def value(self, query: str, parameters: Sequence[object] | None = None) -> Any:
        return self.execute(query, parameters)[0][0]

    def regclass(self, table: str) -> str:
        """Return a table's name as the regclass type reads it, which is without the escapes of `schema`."""
        return '"' + self.schema_name.replace('"', '""') + f'".{table}'

    def may_read(self, table: str) -> bool:
        return bool(self.value("SELECT pg_catalog.has_table_privilege($1, 'SELECT')", [self.regclass(table)]))

    def stream(self, query: str, parameters: Sequence[object] | None = None, batch_size: int = 20_000) -> Iterator[Row]:
        """Run a query now, and yield its rows without holding them in memory.

        They wait in a temporary file, so that the caller's loop holds no transaction and may use the connection.
        """
        spool = tempfile.SpooledTemporaryFile(max_size=1 << 23)  # noqa: SIM115 (the iterator closes it)
        n_batches = 0
        cursor = self._reading_text(psycopg.RawServerCursor(self.connection, "baseline_pg_rows", row_factory=tuple_row))
        with self.transaction(), cursor:
            cursor.execute(query, parameters, binary=True)
            while batch := cursor.fetchmany(batch_size):
                pickle.dump(batch, spool)
                n_batches += 1
        spool.seek(0)

        def rows() -> Iterator[Row]:
            with spool:
                for _ in range(n_batches):
                    yield from pickle.load(spool)

        return rows()

    def copy_in(self, target: str, chunks: Iterable[bytes], form: str = "csv") -> None:
        """Send UTF-8 data to `table (columns)`. Call it inside `transaction`."""
        # Binary COPY has no option for the encoding: it goes by the connection's.
        theirs = self.value("SHOW client_encoding")
        self.execute("SET LOCAL client_encoding = 'UTF8'")
        with self._cursor.copy(f"COPY {target} FROM STDIN (FORMAT {form})") as copy:
            for chunk in chunks:
                copy.write(chunk)
        self.execute("SELECT pg_catalog.set_config('client_encoding', $1, true)", [theirs])

    @contextmanager
    def notices(self) -> Iterator[list[str]]:
        """Collect the notices and warnings that the server sends during a block."""
        heard: list[str] = []

        def listen(notice: psycopg.errors.Diagnostic) -> None:
            heard.append(notice.message_primary or "")

        self.connection.add_notice_handler(listen)
        try:
            yield heard
        finally:
            self.connection.remove_notice_handler(listen)
