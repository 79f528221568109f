"""Puts Python values in a grid: those of an iterable, a data frame, a workbook or Parquet."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import Any

from baseline_pg.errors import InputError
from baseline_pg.reading import rules
from baseline_pg.reading.grid import RESERVED, SEPARATOR, Grid, grid_line
from baseline_pg.reading.options import ITEMS_IN_ROWS, USERS_IN_ROWS, Options
from baseline_pg.reading.workspace import Workspace
from baseline_pg.words import listed

Block = Sequence[Sequence[Any]]
"""Some rows, column by column: a column of one type is spelled several times faster than its cells one by one."""

_BLOCK_ROWS = 500
_FRAME_CELLS = 50_000
_POINT_ZERO = re.compile(r"\.0+$")


def from_rows(work: Workspace, rows: Iterable[Any], names: Iterable[Any] | None = None) -> Grid:
    """Save rows of values, under their columns' names if the source keeps those apart."""
    return _from_blocks(work, _blocks(rows), names)


def from_iterable(work: Workspace, source: Iterable[Any]) -> Grid:
    """Save tuples, named tuples or dictionaries."""
    rest = iter(source)
    first = next(rest, ())
    rows = chain([first], rest)
    if isinstance(first, Mapping):
        return from_rows(work, _values(rows, dict.fromkeys(first)), first)
    return from_rows(work, rows, getattr(first, "_fields", None))


def from_pandas(work: Workspace, frame: Any, options: Options) -> Grid:
    """Save a frame, with its index as the first columns where that may hold ids."""
    names: Any = list(frame.columns.get_level_values(-1))
    columns = [column for _, column in frame.items()]
    if any(frame.index.names) or frame.index.dtype.kind != "i" or options.layout in (USERS_IN_ROWS, ITEMS_IN_ROWS):
        names = [None if name in names else name for name in frame.index.names] + names
        columns = [*map(frame.index.get_level_values, range(frame.index.nlevels)), *columns]
    elif names == list(range(len(columns))):
        names = None
    arrays = [column.array if column.dtype.kind in "Mm" else column.values for column in columns]

    def values(part: Any) -> Any:
        if hasattr(part, "tz"):  # pandas spells times far faster together, and with no zone
            part = (part if part.tz is None else part.tz_convert(None)).astype(str)
        return part.tolist()

    return _from_blocks(work, ([values(array[part]) for array in arrays] for part in _parts(frame)), names)


def from_polars(work: Workspace, frame: Any) -> Grid:
    columns = [column.cast(str) if column.dtype.base_type().__name__ == "Datetime" else column for column in frame]
    return _from_blocks(work, ([c[part].to_list() for c in columns] for part in _parts(frame)), frame.columns)


def _parts(frame: Any) -> Iterator[slice]:
    n_rows, n_columns = frame.shape
    size = max(_FRAME_CELLS // max(n_columns, 1), 100)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def _values(rows: Iterable[Any], names: dict[Any, None]) -> Iterator[Iterable[Any]]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping) or not row.keys() <= names.keys():
            raise InputError(f"Row {number} is not a dictionary with row 1's keys: {listed([*map(str, names)])}.")
        yield map(row.get, names)


def _blocks(rows: Iterable[Any]) -> Iterator[Block]:
    def checked() -> Iterator[tuple[Any, ...]]:
        for number, row in enumerate(rows, 1):
            if type(row) is not tuple and (isinstance(row, str | bytes) or not isinstance(row, Iterable)):
                raise InputError(f"Row {number} is a {type(row).__name__}, not a tuple or a dictionary.")
            yield tuple(row) or ("",)

    for _, alike in groupby(checked(), len):
        while block := list(islice(alike, _BLOCK_ROWS)):
            yield list(zip(*block, strict=True))


def _from_blocks(work: Workspace, blocks: Iterable[Block], names: Iterable[Any] | None) -> Grid:
    def text() -> Iterator[str]:
        number = int(names is None)
        for block in chain([] if names is None else _blocks([names]), filter(None, blocks)):
            yield _lines([*map(_spelled, block)], number)
            number += len(block[0])

    return Grid.write(work, text(), "row", named=names is not None)


def _lines(columns: Block, first: int) -> str:
    whole = "".join(map("".join, columns))
    if len(whole) < rules.MAX_LINE and len(columns) > 1 and not any(mark in whole for mark in RESERVED + "\r\n"):
        return "\n".join(map(SEPARATOR.join, zip(*columns, strict=True))) + "\n"
    lines = []
    for number, cells in enumerate(zip(*columns, strict=True), first):
        row = "".join(cells)
        if any(mark in row for mark in RESERVED):
            raise InputError(f"There is a NUL or another control character in row {number}.")
        if len(row) >= rules.MAX_LINE:
            raise InputError(f"There are {rules.MAX_LINE:,} characters or more in row {number}.")
        lines.append(grid_line(cells))
    return "".join(lines)


def _spelled(column: Sequence[Any]) -> list[str]:
    types = set(map(type, column))
    if types <= {str, int}:
        return [f"{value}" for value in column]
    if types <= {float, type(None)}:
        distinct = {value: _text(value) for value in {value for value in column if value == value}}
        return [distinct.get(value, "") for value in column]
    return [_text(value) for value in column]


def _text(value: Any) -> str:
    """Spell a value as a person would: a whole number has no point, even in a column of floats."""
    if type(value) is str:
        return value
    if isinstance(value, float) and value == value:
        # Past 2**53 digits are lost already. The exponent shows that, and gets the id a warning.
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(float(value))
    if isinstance(value, list):
        return "|".join(map(_text, value))
    if isinstance(value, bytes):
        return value.decode()
    text = str(value)
    if isinstance(value, str):
        return text
    if value is None or text in ("nan", "NaN", "NaT", "<NA>"):
        return ""
    return _POINT_ZERO.sub("", text)
