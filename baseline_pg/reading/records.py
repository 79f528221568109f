"""Puts rows of Python values in a grid: those of an iterable, a data frame, a workbook or Parquet."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from baseline_pg.errors import InputError
from baseline_pg.reading import rules
from baseline_pg.reading.grid import LINE_BREAK, SEPARATOR, Grid, grid_line
from baseline_pg.reading.options import ITEMS_IN_ROWS, USERS_IN_ROWS, Options
from baseline_pg.reading.workspace import Workspace, listed

_PLAIN = {str, int}
_POINT_ZERO = re.compile(r"\.0+$")


def from_rows(work: Workspace, rows: Iterable[Any], names: Iterable[Any] | None = None) -> Grid:
    """Save rows of values, under their columns' names if the source keeps those apart."""
    numbered = enumerate(rows, 1) if names is None else enumerate(chain([names], rows))
    return Grid.write(work, _lines(numbered), "row", named=names is not None)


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
    is_matrix = options.layout in (USERS_IN_ROWS, ITEMS_IN_ROWS)
    names = list(frame.columns.get_level_values(-1))
    if any(frame.index.names) or frame.index.dtype.kind != "i" or is_matrix:
        levels = range(frame.index.nlevels)
        names = [None if name in names else name for name in frame.index.names] + names
        index = zip(*map(frame.index.get_level_values, levels), strict=True)
        rows = frame.itertuples(index=False, name=None)
        return from_rows(work, (ids + row for ids, row in zip(index, rows, strict=True)), names)
    is_unnamed = names == list(range(len(names)))
    return from_rows(work, frame.itertuples(index=False, name=None), None if is_unnamed else names)


def _values(rows: Iterable[Any], names: dict[Any, None]) -> Iterator[Iterable[Any]]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping) or not row.keys() <= names.keys():
            raise InputError(f"Row {number} is not a dictionary with row 1's keys: {listed([*map(str, names)])}.")
        yield map(row.get, names)


def _lines(rows: Iterable[tuple[int, Any]]) -> Iterator[str]:
    for number, row in rows:
        if type(row) is not tuple and (isinstance(row, str | bytes) or not isinstance(row, Iterable)):
            raise InputError(f"Row {number} is a {type(row).__name__}, not a tuple or a dictionary.")
        cells = [str(value) if type(value) in _PLAIN else _text(value) for value in row]
        whole = "".join(cells)
        if "\0" in whole or SEPARATOR in whole or LINE_BREAK in whole:
            raise InputError(f"There is a NUL or another control character in row {number}.")
        if len(whole) >= rules.MAX_LINE:
            raise InputError(f"There are {rules.MAX_LINE:,} characters or more in row {number}.")
        yield grid_line(cells)


def _text(value: Any) -> str:
    """Spell a value as a person would: a whole number has no point, even in a column of floats."""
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
