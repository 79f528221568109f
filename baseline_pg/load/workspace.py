"""A private folder and a DuckDB of bounded memory, which last for one reading."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from numpy.typing import NDArray

from baseline_pg.errors import InputError

_CHUNK_BYTES = 1 << 18


def literal(text: object) -> str:
    """Quote text for SQL. Views cannot take parameters."""
    return "'" + str(text).replace("'", "''") + "'"


class Workspace:
    """Where the steps of one reading keep their files and tables, and their remarks to the user."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.db = duckdb.connect(
            config={
                "memory_limit": "280MB",
                "threads": min(os.cpu_count() or 1, 4),
                "temp_directory": str(folder / "spill"),
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
            }
        )
        self._n_files = 0
        self.run("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        # The planner takes a CSV file for a few rows, and would hash it.
        # So the order is ours: a join names its large side first.
        self.run("SET disabled_optimizers = 'join_order,build_side_probe_side'")

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        """Run SQL and return all its rows."""
        return self.db.execute(sql).fetchall()

    def keep(self, name: str, query: str, kind: str = "TABLE") -> str:
        """Store a query's rows, or make a view of it, and return its name for other queries."""
        self.run(f"CREATE {kind} {name} AS {query}")
        return name

    def new_file(self) -> Path:
        """Return an unused path in the folder."""
        self._n_files += 1
        return self.folder / str(self._n_files)

    def columns(self, query: str) -> list[NDArray[Any]]:
        """Run a query and return its columns. A NULL is masked."""
        return list(self.db.execute(query).fetchnumpy().values())

    def csv(self, query: str) -> Iterator[bytes]:
        """Run a query now, and return its rows as chunks of CSV."""
        path = self.new_file()
        self.run(f"COPY ({query}) TO {literal(path)} (FORMAT csv, HEADER false)")
        return _chunks(path)


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


@contextmanager
def workspace() -> Iterator[Workspace]:
    """Open a workspace, and remove it however the reading ends."""
    with tempfile.TemporaryDirectory(prefix="baseline-pg-") as folder:
        work = Workspace(Path(folder))
        try:
            with work.db:
                yield work
        except duckdb.Error as error:
            raise InputError(f"The source cannot be read: {str(error).splitlines()[0]}") from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's way of passing on Ctrl-C.
                raise KeyboardInterrupt from None
            raise
