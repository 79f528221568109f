"""A private folder and a DuckDB of bounded memory, which last for one reading."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from baseline_pg.errors import InputError

_CHUNK_BYTES = 1 << 18


def literal(text: object) -> str:
    """Quote text for SQL. Views cannot take parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def shown(text: str) -> str:
    """Quote a cell for a message: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: list[str], most: int = 8) -> str:
    """Quote the first few of several cells for a message."""
    return ", ".join(map(shown, texts[:most])) + (", ..." if len(texts) > most else "")


class Workspace:
    """Where the steps of one reading keep their files, their tables and their remarks to the user."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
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
        stack.callback(self.db.close)
        self._writer = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(self.db.interrupt)
        self._n_files = 0
        self.run("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        # The planner takes a CSV file for a few rows, and would hash it.
        # So the order is ours: a join names its large side first.
        self.run("SET disabled_optimizers = 'join_order,build_side_probe_side'")

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        """Run SQL and return all its rows."""
        return self.db.execute(sql).fetchall()

    def new_file(self) -> Path:
        """Return an unused path in the folder."""
        self._n_files += 1
        return self.folder / str(self._n_files)

    def csv(self, queries: Iterable[str]) -> Iterator[bytes]:
        """Yield the rows of the queries as whole lines of CSV. Each query runs while the one before is taken."""
        # More threads would spend more in all, and PostgreSQL needs a core to take the rows.
        self._writer.submit(self.run, "SET threads = 1").result()
        ahead = None
        for query in queries:
            current, ahead = ahead, self._writer.submit(self._export, query)
            if current:
                yield from _drain(current.result())
        if ahead:
            yield from _drain(ahead.result())

    def _export(self, query: str) -> Path:
        path = self.new_file()
        self.run(f"COPY ({query}) TO {literal(path)} (FORMAT csv, HEADER false)")
        return path


def _drain(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES) + file.readline():
            yield chunk
    path.unlink()


@contextmanager
def workspace() -> Iterator[Workspace]:
    """Open a workspace, and remove it however the reading ends."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="baseline-pg-"))
        try:
            yield Workspace(Path(folder), stack)
        except duckdb.Error as error:
            raise InputError(f"The source cannot be read: {str(error).splitlines()[0]}") from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's way of passing on Ctrl-C.
                raise KeyboardInterrupt from None
            raise
