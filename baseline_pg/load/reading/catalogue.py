"""Reads a catalogue: an id, a title and attributes for each item."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from baseline_pg.errors import InputError
from baseline_pg.load.reading import ids, layout, rules, verdicts
from baseline_pg.load.reading.grid import Grid, Row, clean_sql, grid_line
from baseline_pg.load.reading.options import Options, Target
from baseline_pg.load.reading.sources import Source, read_grid
from baseline_pg.load.reading.table import Table, find_table
from baseline_pg.load.reading.workspace import Workspace, workspace
from baseline_pg.words import shown


@contextmanager
def read_catalogue(source: Source, options: Options, target: Target) -> Iterator["Catalogue"]:
    """Read and validate all of a catalogue, or raise InputError."""
    with workspace() as work:
        try:
            catalogue = Catalogue(work, source, options, target)
        except InputError as error:
            raise InputError(f"In the catalogue: {error}") from error.__cause__
        yield catalogue


class Catalogue:
    """Valid items, each once. Of several rows for one id, the last counts."""

    def __init__(self, work: Workspace, source: Source, options: Options, target: Target) -> None:
        self._work = work
        grid = read_grid(work, source, Options(encoding=options.encoding))
        table = find_table(work, grid, _is_header)
        item, title = _id_and_title(work, table, options.number_rows)
        entries = Grid.write(work, _entries(table, item, title))
        work.run(f"""
            CREATE TABLE entries AS
            SELECT c0::BIGINT AS line, c1 = 'ragged' AS ragged, c2 AS cell, c3 AS title, c4 AS attributes
            FROM {entries.sql(5)}""")
        ids.define(work, "item", target, "SELECT cell, count(*) AS n FROM entries GROUP BY cell")
        [(self.n_items, n_valid, self.n_bad_lines, first_bad)] = work.run("""
            SELECT count(DISTINCT key) FILTER (NOT bad), count(*) FILTER (NOT bad), count(*) FILTER (bad),
                min((line, ragged, cell)) FILTER (bad)
            FROM (SELECT *, ragged OR key IS NULL AS bad FROM entries JOIN items USING (cell))""")
        if first_bad:
            line, ragged, cell = first_bad
            where = f"{grid.unit} {line}"
            complaint = table.ragged_message(line) if ragged else ids.complaint("item", target, cell, where)
            verdicts.settle_bad_lines(work, options, self.n_bad_lines, complaint)
        if n_valid > self.n_items:
            work.warnings.append(f"Rows that give way to a later one with their id: {n_valid - self.n_items:,}.")
        self.notes = tuple(f"In the catalogue: {note}" for note in work.notes)
        self.warnings = tuple(f"In the catalogue: {warning}" for warning in work.warnings)

    def rows(self) -> Iterator[bytes]:
        """Yield CSV of item_id, title and attributes, in the order of the ids."""
        query = f"""
            SELECT id, nullif({clean_sql("title")}, ''), attributes FROM entries JOIN items USING (cell)
            WHERE key IS NOT NULL AND NOT ragged
            QUALIFY row_number() OVER (PARTITION BY key ORDER BY line DESC) = 1 ORDER BY key"""
        return self._work.csv(query)


def _is_header(head: list[Row]) -> bool:
    """A header has a known name, or a word above numbers."""
    first, *rest = (row.cells for row in head)
    if rules.matches(rules.NUMBER, first[0]):
        return False
    return any(rules.rank("item", name) is not None or rules.simplified(name) in ("id", "name") for name in first) or (
        bool(rest) and all(rules.matches(rules.NUMBER, cells[0]) for cells in rest)
    )


def _id_and_title(work: Workspace, table: Table, number_rows: bool) -> tuple[int | None, int | None]:
    columns = list(range(len(table.names)))
    if not table.has_header:
        assumed = "title" if number_rows else "id, title"
        work.notes.append(f"There is no header, so the columns were assumed to be {assumed} and attributes.")
        return (None, 0) if number_rows else (0, 1 if len(columns) > 1 else None)

    def called(name: str) -> list[int]:
        return [n for n in columns if rules.simplified(table.names[n]) == name]

    own_ids = [n for n in columns if rules.rank("item", table.names[n]) == 0]
    named = layout.named_for("title", table, columns) or called("name")
    first = [n for n in columns if table.names[n]][:1]
    # The leftmost of several ids is the catalogue's own; the others point elsewhere.
    item = None if number_rows else (sorted(called("id") + own_ids) or first)[0]
    return item, (named[0] if named else None)


def _entries(table: Table, item: int | None, title: int | None) -> Iterator[str]:
    lists, literals = _column_kinds(table)
    names: dict[str, int] = {}
    for n, name in enumerate(table.names):
        if n not in (item, title) and (name or not table.has_header):
            name = name or ("genres" if n == min(lists - {item, title}, default=None) else f"column_{n + 1}")
            if names.setdefault(name, n) != n:
                raise InputError(f"Several columns are called {shown(name)}. Rename one.")

    def as_json(column: int, cell: str) -> str:
        if column in literals:
            return cell.lower()
        parts = [*filter(None, map(rules.clean, cell.split("|")))] if column in lists else cell
        return json.dumps(parts, ensure_ascii=False)

    keys = {n: json.dumps(name, ensure_ascii=False) for name, n in names.items()}
    for number, row in enumerate(table.rows(), 1):
        cells = row.cells + [""] * len(table.names)
        pairs = (f"{key}: {as_json(n, cells[n])}" for n, key in keys.items() if cells[n] not in rules.NO_ATTRIBUTE)
        yield grid_line(
            [
                str(row.line),
                "ragged" if table.is_ragged(row) else "",
                str(number) if item is None else cells[item],
                "" if title is None else cells[title],
                "{" + ", ".join(pairs) + "}",
            ]
        )


def _column_kinds(table: Table) -> tuple[set[int], set[int]]:
    """Return the columns that hold lists, and those that hold nothing but plain numbers or nothing but truths."""
    lists: set[int] = set()
    only = {pattern: set(range(len(table.names))) for pattern in (rules.PLAIN_NUMBER, rules.TRUTH)}
    for row in table.rows():
        for n, cell in enumerate([] if table.is_ragged(row) else row.cells):
            if "|" in cell and rules.matches(rules.LIST, cell):
                lists.add(n)
            for pattern, columns in only.items():
                if n in columns and cell not in rules.NO_ATTRIBUTE and not rules.matches(pattern, cell):
                    columns.remove(n)
    return lists, set().union(*only.values())
