"""Puts tables of typed columns in a grid: pandas and Polars frames, and Parquet."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from baseline_pg.errors import InputError
from baseline_pg.load.reading import records, rules
from baseline_pg.load.reading.grid import Grid
from baseline_pg.load.reading.options import Options
from baseline_pg.load.reading.workspace import Workspace, literal

_CELLS_AT_ONCE = 50_000
_Columns = tuple[list[Any] | None, list[Any]]
"""The names, if there are any, and the columns."""


def is_frame(source: object) -> bool:
    return hasattr(source, "itertuples") or hasattr(source, "iter_rows")


def from_frames(work: Workspace, first: Any, rest: Iterable[Any], options: Options) -> Grid:
    """Save a frame, and any that continue it."""
    names, _ = _columns(first, options)

    def blocks() -> Iterator[records.Block]:
        for number, frame in enumerate(chain([first], rest), 1):
            own_names, columns = _columns(frame, options) if is_frame(frame) else ([], [])
            if own_names != names:
                raise InputError(f"Part {number} is not a data frame with the same columns as the first.")
            size = max(_CELLS_AT_ONCE // max(len(columns), 1), 300)
            for start in range(0, len(frame), size):
                yield [_values(column[start : start + size]) for column in columns]

    return records.from_blocks(work, blocks(), names)


def _columns(frame: Any, options: Options) -> _Columns:
    if hasattr(frame, "iter_rows"):
        is_unnamed = all(rules.matches(r"column_\d+", name) for name in frame.columns)
        return None if is_unnamed else frame.columns, frame.get_columns()
    names, columns, index = list(frame.columns.get_level_values(-1)), [c for _, c in frame.items()], frame.index
    is_unnamed = names == list(range(len(names)))
    if any(index.names) or index.dtype.kind != "i" or options.is_matrix:  # the index may hold ids
        names = [None if name in names else name for name in index.names] + names
        columns, is_unnamed = [*map(index.get_level_values, range(index.nlevels)), *columns], False
    return None if is_unnamed else names, [c.array if c.dtype.kind in "Mm" else c.values for c in columns]


def _values(column: Any) -> list[Any]:
    """Return the Python values of a NumPy, pandas or Polars column. Times are spelled here, which is far faster."""
    kind = str(getattr(column, "categories", column).dtype).lower()
    if kind.startswith(("float32", "float[")):
        # Widened as it stands, 4.1 would be 4.0999999.
        distinct, places = np.unique(np.asarray(column, np.float32), return_inverse=True)
        column = distinct.astype(str).astype(float)[places]
    elif hasattr(column, "tz"):
        column = np.where(column.isna(), "", (column if column.tz is None else column.tz_convert(None)).astype(str))
    elif kind.startswith("datetime("):
        column = column.cast(str)
    values: list[Any] = column.tolist() if hasattr(column, "tolist") else column.to_list()
    return values


def from_parquet(work: Workspace, path: Path, options: Options) -> Grid:
    table = f"read_parquet({literal(path)})"
    # Python is slow with times, and would widen 4.1 in single precision to 4.0999999.
    casts = {"TIMESTAMP": "::VARCHAR", "FLOAT": "::VARCHAR::DOUBLE"}
    columns = [
        (name, f"#{n}{casts.get(kind[:9], '')}")
        for n, (name, kind, *_) in enumerate(work.run(f"DESCRIBE FROM {table}"), 1)
    ]
    # pandas saves a frame's index last or, if it counts in steps, only as a description.
    for (about,) in work.run(f"SELECT value FROM parquet_kv_metadata({literal(path)}) WHERE key = 'pandas'"):
        index = json.loads(about)["index_columns"]
        columns.sort(key=lambda column: column[0] not in index)
        for steps in index:
            if isinstance(steps, dict) and (steps["name"] or options.is_matrix):
                value = f"{int(steps['start'])} + {int(steps['step'])} * (row_number() OVER () - 1)"
                columns.insert(0, (steps["name"], value))

    def rows() -> Iterator[tuple[Any, ...]]:
        result = work.db.execute(f"SELECT {', '.join(value for _, value in columns)} FROM {table}")
        while batch := result.fetchmany(1000):
            yield from batch

    return records.from_rows(work, rows(), [name for name, _ in columns])
