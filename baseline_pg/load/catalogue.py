"""Reads a catalogue: an id, a title and attributes for each item. Only the ids are ever held together."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from baseline_pg.errors import InputError
from baseline_pg.load import patterns
from baseline_pg.load.checks import ids, verdicts
from baseline_pg.load.formats.grid import Row, TextGrid, grid_line, write_lines
from baseline_pg.load.formats.sources import Source, read_grid
from baseline_pg.load.layout import names, roles
from baseline_pg.load.layout.table import Table, find_table
from baseline_pg.load.options import Options, Target
from baseline_pg.load.refusal import reworded
from baseline_pg.load.spreadsheet import rules
from baseline_pg.load.workspace import Workspace, workspace
from baseline_pg.words import listed, option, shown

_CHUNK = 1 << 18


@dataclass
class _Kinds:
    """Which columns hold lists, and which hold nothing but plain numbers or nothing but truths."""

    only: dict[str, set[int]]
    lists: set[int] = field(default_factory=set)
    not_a_number: dict[int, tuple[int, str]] = field(default_factory=dict)
    """The line and the text of each column's first cell that is no plain number."""

    def see(self, row: Row) -> None:
        line, cells = row
        self.lists.update(n for n, cell in enumerate(cells) if "|" in cell and patterns.matches(patterns.LIST, cell))
        for pattern, columns in self.only.items():
            filled = [n for n in columns if n < len(cells) and cells[n] not in patterns.NO_ATTRIBUTE]
            others = {n: (line, cells[n]) for n in filled if not patterns.matches(pattern, cells[n])}
            columns.difference_update(others)
            if pattern == patterns.PLAIN_NUMBER:
                self.not_a_number |= others

    def as_json(self, column: int, cell: str) -> str:
        if any(column in columns for columns in self.only.values()):
            return cell.lower()
        parts = [*filter(None, map(patterns.clean, cell.split("|")))] if column in self.lists else cell
        return json.dumps(parts, ensure_ascii=False)


@dataclass(frozen=True)
class Catalogue:
    """Valid items, each once. Of several rows for one id, the last counts."""

    table: Table
    title: int | None
    keys: dict[int, str]
    """Each attribute's name, as JSON."""
    kinds: _Kinds
    id_on_line: dict[int, str]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def n_items(self) -> int:
        return len(self.id_on_line)

    def rows(self) -> Iterator[bytes]:
        """Yield CSV of item_id, title and attributes."""
        text = io.StringIO()
        writer = csv.writer(text)
        for line, cells in self.table.rows():
            if line in self.id_on_line:
                cells += [""] * (len(self.table.names) - len(cells))
                filled = (n for n in self.keys if cells[n] not in patterns.NO_ATTRIBUTE)
                attributes = ", ".join(f"{self.keys[n]}: {self.kinds.as_json(n, cells[n])}" for n in filled)
                title = "" if self.title is None else cells[self.title]
                writer.writerow([self.id_on_line[line], title, f"{{{attributes}}}"])
            if text.tell() > _CHUNK:
                yield text.getvalue().encode()
                text.truncate(text.seek(0))
        yield text.getvalue().encode()


@contextmanager
def read_catalogue(source: Source, options: Options, target: Target) -> Iterator[Catalogue]:
    """Read and validate all of a catalogue, or raise InputError."""
    with workspace() as work:
        try:
            catalogue = _read(work, source, options, target)
        except InputError as error:
            raise reworded(error, before="In the catalogue:", is_catalogue=True) from error.__cause__
        yield catalogue


def _read(work: Workspace, source: Source, options: Options, target: Target) -> Catalogue:
    grid = read_grid(work, source, options, is_catalogue=True)
    table = find_table(work, grid, options.has_header, _is_header)
    item, title = _id_and_title(work, table, options)
    kinds = _Kinds({pattern: set(range(len(table.names))) for pattern in (patterns.PLAIN_NUMBER, patterns.TRUTH)})
    totals: list[int] = []

    def entries() -> Iterator[str]:
        for number, row in enumerate(table.rows(), 1):
            if _is_total(row, item, title):
                totals.append(row.line)
                continue
            if not table.is_ragged(row):
                kinds.see(row)
            cell = str(number) if item is None else "".join(row.cells[item : item + 1])
            yield grid_line([str(row.line), "ragged" if table.is_ragged(row) else "", cell])

    saved = TextGrid(write_lines(work, entries()))
    if totals:
        work.notes.append(verdicts.left_out_totals(len(totals), totals[:5], grid.unit))
    cells = f"SELECT c0::BIGINT AS line, c1 = 'ragged' AS ragged, c2 AS cell FROM {saved.sql(3)}"
    id_on_line = _check_ids(work, table, work.keep("entries", cells), options, target)
    keys = _keys(table, {item, title}, kinds.lists)
    _warn_of_numbers_as_text(work, table, keys, kinds)
    _warn_of_unordered_dates(work, table, keys)
    return Catalogue(
        table,
        title,
        keys,
        kinds,
        id_on_line,
        notes=tuple(f"In the catalogue: {note}" for note in work.notes),
        warnings=tuple(f"In the catalogue: {warning}" for warning in work.warnings),
    )


def _is_header(head: list[Row]) -> bool:
    """A header has a known name, or a word above numbers."""
    first, *rest = (row.cells for row in head)
    if patterns.matches(patterns.NUMBER, first[0]):
        return False
    return any(names.rank("item", name) is not None or names.is_called("id|name", name) for name in first) or (
        bool(rest) and all(patterns.matches(patterns.NUMBER, cells[0]) for cells in rest)
    )


def _id_and_title(work: Workspace, table: Table, options: Options) -> tuple[int | None, int | None]:
    columns = list(range(len(table.names)))

    def called(pattern: str) -> list[int]:
        return [n for n in columns if names.is_called(pattern, table.names[n])]

    if table.has_header:
        # The leftmost of several ids is the catalogue's own; the others point elsewhere.
        own_ids = sorted(called("id") + [n for n in columns if names.rank("item", table.names[n]) == 0])
        items = own_ids or [n for n in columns if table.names[n]]
        titles = [] if options.title is not None else roles.named_for("title", table, columns) or called("name")
    else:
        items, titles = [0], [0] if options.number_rows or len(columns) == 1 else [1]
        assumed = "title" if titles == [0] else "id, title"
        work.notes.append(f"There is no header, so the columns were assumed to be {assumed} and attributes.")
    items = items if options.item is None else [table.find("item", options.item)]
    titles = titles if options.title is None else [table.find("title", options.title)]
    if not (titles and table.values(titles[0])):
        work.warnings.append(
            f"No title was found. {table.describe()} Load it alone to name one with {option('title')}."
        )
    return None if options.number_rows else items[0], titles[0] if titles else None


def _is_total(row: Row, item: int | None, title: int | None) -> bool:
    """A row of totals has its label in place of the id or the title, and lacks the other."""
    if item is None or title is None:
        return False
    labels = ["".join(row.cells[n : n + 1]) for n in (item, title)]
    return not all(labels) and patterns.matches(rules.TOTAL, max(labels))


def _check_ids(work: Workspace, table: Table, entries: str, options: Options, target: Target) -> dict[int, str]:
    """Return the id on each line that counts."""
    items = ids.define(work, "item", target, f"SELECT cell, count(*) AS n FROM {entries} GROUP BY cell")
    rows = f"(SELECT *, ragged OR key IS NULL AS is_bad FROM {entries} JOIN {items.spellings} USING (cell))"
    [(n_valid, n_bad, first_bad)] = work.run(f"""
        SELECT count(*) FILTER (NOT is_bad), count(*) FILTER (is_bad), min((line, ragged, cell)) FILTER (is_bad)
        FROM {rows}""")
    if first_bad:
        line, ragged, cell = first_bad
        complaint = table.ragged_message(line) if ragged else ids.complaint(items, cell, f"{table.grid.unit} {line}")
        verdicts.settle_bad_lines(work, options, n_bad, complaint, [])
    if totals := work.run(f"SELECT id FROM {items.spellings} WHERE is_total AND key IS NOT NULL ORDER BY id LIMIT 9"):
        work.warnings.append(f"Items named like totals are loaded: {listed([text for (text,) in totals])}.")
    id_on_line = dict(work.run(f"SELECT max(line), id FROM {rows} WHERE NOT is_bad GROUP BY id"))
    if n_valid > len(id_on_line):
        work.warnings.append(f"Rows that give way to a later one with their id: {n_valid - len(id_on_line):,}.")
    return id_on_line


def _sample(table: Table, column: int) -> list[str]:
    return [text for text in table.values(column) if text not in patterns.NO_ATTRIBUTE]


def _warn_of_numbers_as_text(work: Workspace, table: Table, keys: dict[int, str], kinds: _Kinds) -> None:
    """A cell such as 38,40 may be a price or two sizes, so it stays text. Digits alone, as in 007, are a code."""
    for n, (line, cell) in kinds.not_a_number.items():
        if n not in keys or cell.isdigit():
            continue
        if patterns.most_match(patterns.AMOUNT, _sample(table, n)):
            work.warnings.append(
                f"{keys[n]} is stored as text, so no filter by number matches it: {shown(cell)} on "
                f"{table.grid.unit} {line} is not a plain number. Write numbers as 1234.5, or leave them empty."
            )


def _warn_of_unordered_dates(work: Workspace, table: Table, keys: dict[int, str]) -> None:
    for n, key in keys.items():
        form = patterns.SERIAL_DAY + "|" if names.is_called(names.LIKE_A_DATE, table.names[n]) else ""
        if patterns.most_match(form + patterns.YEAR_LAST, sample := _sample(table, n)):
            work.warnings.append(
                f"{key} is stored as written, like {shown(sample[0])}, so a filter by date will not find it. "
                "Write dates as 2024-01-31."
            )


def _keys(table: Table, taken: set[int | None], lists: set[int]) -> dict[int, str]:
    columns: dict[str, int] = {}
    for n, name in enumerate(table.names):
        if n not in taken and (name or not table.has_header):
            name = name or ("genres" if n == min(lists - taken, default=None) else f"column_{n + 1}")
            if columns.setdefault(name, n) != n:
                raise InputError(f"Several columns are called {shown(name)}. Rename one.")
    return {n: json.dumps(name, ensure_ascii=False) for name, n in columns.items()}
