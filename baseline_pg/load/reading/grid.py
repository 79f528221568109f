"""The one form that every source is put in: a file of text cells, with no quoting.

It has one line for each line or row of the source, so that a position in it is the user's line number.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from baseline_pg.errors import InputError
from baseline_pg.load.reading import rules
from baseline_pg.load.reading.workspace import Workspace, literal

SEPARATOR = "\x1f"
LINE_BREAK = "\x1e"
"""Stands for a line break within a cell."""
EMPTY_LINE = SEPARATOR + "\n"
"""DuckDB would pass over a line with nothing on it, and lose count."""
RESERVED = "\0" + SEPARATOR + LINE_BREAK


class Row(NamedTuple):
    line: int
    cells: list[str]


def grid_line(cells: Sequence[str]) -> str:
    """Return cells as one line of a grid."""
    line = SEPARATOR.join(cells)
    if "\n" in line or "\r" in line:
        line = line.replace("\r\n", "\n").replace("\r", "\n").replace("\n", LINE_BREAK)
    return line + "\n" if line else EMPTY_LINE


def clean_sql(cell: str) -> str:
    """Return SQL that does to a cell of a grid what `Grid.rows` does."""
    return f"nfc_normalize(trim(replace({cell}, {literal(LINE_BREAK)}, chr(10)), {literal(rules.BLANKS)}))"


@dataclass(frozen=True)
class Grid:
    path: Path
    unit: str = "line"
    named: bool = False
    """Whether the source names its columns apart from its rows. The names are then row 0."""

    @classmethod
    def write(cls, work: Workspace, lines: Iterable[str], unit: str = "line", named: bool = False) -> "Grid":
        """Save lines that are in the form of `grid_line`."""
        path = work.new_file()
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(lines)
        return cls(path, unit, named)

    @property
    def first_line(self) -> int:
        return 0 if self.named else 1

    def rows(self, start: int = 0) -> Iterator[Row]:
        """Yield the cleaned rows that are not empty, from a line on."""
        with self.path.open(encoding="utf-8", newline="\n") as file:
            for line, text in enumerate(file, self.first_line):
                if line < start:
                    continue
                if text.count(SEPARATOR) >= rules.MAX_COLUMNS:
                    raise InputError(
                        f"There are more than {rules.MAX_COLUMNS:,} columns on {self.unit} {line}. "
                        "Save the table with one rating a row."
                    )
                cells = [cell and rules.clean(cell) for cell in text.replace(LINE_BREAK, "\n").split(SEPARATOR)]
                if any(cells):
                    yield Row(line, cells)

    def sql(self, width: int, start: int = 1) -> str:
        """Return a subquery of `line` and the raw cells `c0`, `c1`, ..., which are NULL past a line's end."""
        columns = ", ".join(f"c{n}: 'VARCHAR'" for n in range(width))
        return f"""(
            SELECT row_number() OVER () + {start - 1} AS line, *
            FROM read_csv(
                {literal(self.path)}, columns = {{{columns}}}, skip = {start - self.first_line},
                auto_detect = false, header = false, delim = {literal(SEPARATOR)}, new_line = '\\n',
                quote = '', escape = '', nullstr = chr(13), null_padding = true, strict_mode = false,
                max_line_size = {4 * rules.MAX_LINE}, buffer_size = {8 * rules.MAX_LINE}))"""
