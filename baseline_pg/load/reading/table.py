"""Finds the table in a grid: where it starts, and what its columns are called."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from baseline_pg.errors import InputError
from baseline_pg.load.reading import rules
from baseline_pg.load.reading.grid import Grid, Row
from baseline_pg.load.reading.options import Column
from baseline_pg.load.reading.workspace import Workspace
from baseline_pg.words import listed, shown


@dataclass(frozen=True)
class Table:
    grid: Grid
    names: list[str]
    """One for each column; empty where a column has none."""
    has_header: bool
    sample: list[Row]
    """The first rows of data."""
    min_width: int
    """The cells that a row must have. Empty columns at the end of the table may be left off."""

    @property
    def start(self) -> int:
        return self.sample[0].line

    def rows(self) -> Iterator[Row]:
        return self.grid.rows(self.start)

    def label(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def values(self, column: int) -> list[str]:
        """Return the sample's cells in a column, but for the empty ones."""
        return [row.cells[column] for row in self.sample if any(row.cells[column : column + 1])]

    def is_ragged(self, row: Row) -> bool:
        return len(row.cells) < self.min_width or any(row.cells[len(self.names) :])

    def ragged_message(self, line: int) -> str:
        cells = next(self.grid.rows(line)).cells
        return f"The table has {self.min_width} columns, but {self.grid.unit} {line} has {len(cells)}: {listed(cells)}."

    def find(self, option: str, column: Column) -> int:
        """Return the index of the column that an option gives by name or position."""
        wanted = rules.clean(str(column))
        spellings: list[Callable[[str], str]] = [str, rules.simplified] if isinstance(column, str) else []
        for spelled in spellings:
            found = [n for n, name in enumerate(self.names) if name and spelled(name) == spelled(wanted)]
            if len(found) > 1:
                raise InputError(f"Several columns are called {shown(wanted)}. Give --{option} a position.")
            if found:
                return found[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise InputError(f"--{option} {wanted} is not a column. {self.describe()}")

    def describe(self) -> str:
        if self.has_header:
            return f"The columns are {listed(self.names, 20)}."
        return f"There is no header, and {self.grid.unit} {self.start} is {listed(self.sample[0].cells)}."


def find_table(work: Workspace, grid: Grid, is_header: Callable[[list[Row]], bool]) -> Table:
    """Pass over title rows. `is_header` judges the first of the rows that are left."""
    head = list(islice(grid.rows(), rules.HEAD_ROWS))
    if not head:
        raise InputError("The source is empty.")
    n_titles = 0 if grid.named else _count_titles(head)
    if n_titles:
        titles = [next(filter(None, row.cells)) for row in head[:n_titles]]
        work.notes.append(f"Left out what is above {grid.unit} {head[n_titles].line}: {listed(titles)}.")
    head = head[n_titles:]
    if not (grid.named or is_header(head)):
        width = Counter(len(row.cells) for row in head).most_common(1)[0][0]
        used = max(_used_width(row.cells[:width]) for row in head)
        return Table(grid, [""] * used, False, head, used)
    header, *sample = head
    if not sample:
        raise InputError(f"The source has no rows of data, only {listed(header.cells)}.")
    names = ["" if rules.matches(rules.UNNAMED, name) else name for name in header.cells]
    return Table(grid, names, True, sample, _used_width(header.cells))


def _used_width(cells: list[str]) -> int:
    return max((n for n, cell in enumerate(cells, 1) if cell), default=0)


def _count_titles(head: list[Row]) -> int:
    """Count the rows above the table: those that are mostly empty, or above a fuller row of known names."""
    filled = [sum(map(bool, row.cells)) for row in head]
    # The upper quartile, since one overlong row must not make the header look like a title.
    full = sorted(filled)[len(filled) * 3 // 4]
    first = next((n for n, count in enumerate(filled) if count > full / 2), 0)
    for n, row in enumerate(head):
        is_fullest = filled[n] > max(filled[:n], default=0)
        if is_fullest and filled[n] > 1:
            roles = {role for role in rules.ROLES for cell in row.cells if rules.rank(role, cell) is not None}
            if len(roles - {"title"}) > 1 or (roles and n >= first and filled[n] >= full):
                return n
    return first
