"""Puts Python values in a grid, spelled as text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import Any

import numpy as np

from baseline_pg.errors import InputError
from baseline_pg.load.reading import rules
from baseline_pg.load.reading.grid import RESERVED, SEPARATOR, Grid, grid_line
from baseline_pg.load.reading.workspace import Workspace
from baseline_pg.words import listed

Block = Sequence[Sequence[Any]]
"""Some rows, column by column: a column of one type is spelled several times faster than its cells one by one."""

_BLOCK_ROWS = 500
_POINT_ZERO = re.compile(r"\.0+$")


def from_rows(work: Workspace, rows: Iterable[Any], names: Iterable[Any] | None = None) -> Grid:
    """Save rows of values, under their columns' names if the source keeps those apart."""
    return from_blocks(work, _blocks(rows), names)


def from_iterable(work: Workspace, first: Any, rest: Iterable[Any]) -> Grid:
    """Save tuples, named tuples or dictionaries."""
    rows = chain([first], rest)
    if isinstance(first, Mapping):
        return from_rows(work, _values(rows, dict.fromkeys(first)), first)
    return from_rows(work, rows, getattr(first, "_fields", None))


def _values(rows: Iterable[Any], names: dict[Any, None]) -> Iterator[Iterable[Any]]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping) or not row.keys() <= names.keys():
            raise InputError(f"Row {number} is not a dictionary with row 1's keys: {listed([*map(str, names)])}.")
        yield map(row.get, names)


def _blocks(rows: Iterable[Any]) -> Iterator[Block]:
    def checked() -> Iterator[tuple[Any, ...]]:
        for number, row in enumerate(rows, 1):
            if type(row) is not tuple and (isinstance(row, str | bytes) or not isinstance(row, Iterable)):
                raise InputError(f"Row {number} is of type {type(row).__name__}, not a tuple or a dictionary.")
            yield tuple(row) or ("",)

    for _, alike in groupby(checked(), len):
        while block := list(islice(alike, _BLOCK_ROWS)):
            yield list(zip(*block, strict=True))


def from_blocks(work: Workspace, blocks: Iterable[Block], names: Iterable[Any] | None) -> Grid:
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
    if isinstance(value, list | tuple | np.ndarray):
        return "|".join(map(_text, value))
    if isinstance(value, bytes):
        return value.decode()
    text = str(value)
    if isinstance(value, str):
        return text
    if value is None or text in ("nan", "NaN", "NaT", "<NA>"):
        return ""
    return _POINT_ZERO.sub("", text)
