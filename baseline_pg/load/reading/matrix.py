"""Unfolds a matrix into one cell a row."""

import re
from collections import Counter
from collections.abc import Iterator
from statistics import median_low

from baseline_pg.errors import InputError
from baseline_pg.load.reading import rules
from baseline_pg.load.reading.grid import Grid, grid_line
from baseline_pg.load.reading.layout import Plan
from baseline_pg.load.reading.options import USERS_IN_ROWS, Options
from baseline_pg.load.reading.table import Table
from baseline_pg.load.reading.workspace import Workspace
from baseline_pg.words import listed, option, shown


class Matrix:
    """Makes the view `cells`. Empty cells, of which a matrix is mostly made, are only counted."""

    def __init__(self, work: Workspace, table: Table, plan: Plan, options: Options) -> None:
        self._work, self._table = work, table
        self.row_role, column_role = ("user", "item") if plan.layout == USERS_IN_ROWS else ("item", "user")
        self.n_empty = 0
        self._ids = self._id_columns(plan, options)
        self._title = plan.roles.get("title", [])
        self._names = self._rating_columns([n for n in plan.others if n not in self._ids], options)
        self._warn_of_other_scales()
        self.columns = {self.row_role: " + ".join(map(table.label, self._ids)) or "row number"}
        self.columns[column_role] = "header"
        work.run(f"""
            CREATE VIEW cells AS
            SELECT c0::BIGINT AS line, c1 = 'ragged' AS ragged, c2 AS {self.row_role}_cell,
                c3 AS {column_role}_cell, c4 AS rating_cell, c5 AS title_cell, '' AS time_cell,
                '' AS first_cell
            FROM {Grid.write(work, self._unfold()).sql(6)}""")

    def refuse_repeated_rows(self) -> None:
        """Stop at a name on two rows, which may be two people or one who answered twice."""
        role, unit = self.row_role, self._table.grid.unit
        for name, first, last in self._work.run(f"""
            SELECT min({role}_cell), min(line) AS first, max(line) AS last FROM judged
            WHERE verdict = 'rated' GROUP BY {role}_key HAVING first < last ORDER BY last LIMIT 1"""):
            raise InputError(
                f"The {role} {shown(name)} is on {unit} {first} and {unit} {last} of a matrix. "
                f"Rename or remove one, choose another column with {option(role)}, "
                f"or pass {option('number_rows', True)}. "
                f"If the table has one rating a row, pass {option('user')}, {option('item')} and {option('rating')}."
            )

    def _id_columns(self, plan: Plan, options: Options) -> list[int]:
        """Return the columns that name the rows. With none, the rows are numbered."""
        table, role = self._table, self.row_role
        ids = plan.roles.get(role, [])
        names = {name.casefold() for column in ids for name in table.values(column)}
        is_anonymous = role == "user" and rules.is_form(table.names) and names <= {"anonymous"}
        if options.number_rows or is_anonymous:
            self._work.notes.append(f"The {role}s are numbered by row, from 1.")
            return []
        if ids:
            return ids
        filled = [n for n in plan.others if table.values(n)]
        text = [n for n in filled[:2] if not all(map(rules.is_rating_cell, table.values(n)))]
        numbers = [n for n in filled[:1] if rules.matches(rules.ROW_NUMBER, rules.simplified(table.names[n]))]
        if not text and not numbers:
            raise InputError(
                f"No column names the {role}s. {table.describe()} "
                f"Choose one with {option(role)}, or pass {option('number_rows', True)}."
            )
        return (text or numbers)[:1]

    def _rating_columns(self, columns: list[int], options: Options) -> dict[int, str]:
        """Return the id that each column of ratings stands for."""
        table = self._table
        described = {n for n in columns if self._describes_row(n)}
        words = self._columns_of_words({*columns} - described, options.missing_texts)
        for left_out, remarks, why in (
            (described, self._work.notes, "are not ratings"),
            (words, self._work.warnings, "hold words and no ratings"),
        ):
            if labels := [table.label(n) for n in sorted(left_out) if table.names[n] or table.values(n)]:
                remarks.append(f"Left out columns that {why}: {listed(labels)}.")
        names = _without_question({n: table.names[n] for n in columns if n not in described and n not in words})
        if not names:
            raise InputError(f"No column holds ratings. {table.describe()} Name one with {option('rating')}.")
        for n, name in names.items():
            if not name and table.values(n):
                raise InputError(f"Column {n + 1} has numbers but no name. Name it, or pass {option('ignore', n + 1)}.")
        for name, n in Counter(filter(None, names.values())).most_common(1):
            if n > 1:
                raise InputError(
                    f"{shown(name)} heads {n} columns. Rename one, or give {option('ignore')} its position."
                )
        return names

    def _warn_of_other_scales(self) -> None:
        """Point out columns, such as heights or sums, whose every number is far above most columns'."""
        numbers = {
            name: [float(cell) for cell in self._table.values(n) if rules.matches(rules.PLAIN_NUMBER, cell)]
            for n, name in self._names.items()
        }
        usual = median_low([max(column) for column in numbers.values() if column] or [0])
        if odd := [name for name, column in numbers.items() if len(column) > 1 and min(column) > 3 * usual > 0]:
            self._work.warnings.append(
                f"Some columns have far higher numbers than the others: {listed(odd)}. "
                f"If they are not ratings, leave them out with {option('ignore')}."
            )

    def _describes_row(self, column: int) -> bool:
        name = self._table.names[column]
        simple, values = rules.simplified(name), self._table.values(column)
        counts_rows = len(values) > 2 and values in ([str(n + k) for n in range(len(values))] for k in (0, 1))
        if rules.matches(rules.ROW_NUMBER, simple) and (column == 0 or simple == "id" or counts_rows):
            return True
        return (
            rules.matches(rules.TOTAL, name)
            or rules.matches(rules.DESCRIPTION, simple)
            or rules.rank(self.row_role, name) is not None
            or (rules.rank("time", name) is not None and any(len(value) > 7 for value in values))
        )

    def _columns_of_words(self, columns: set[int], missing: list[str]) -> set[int]:
        """Return the columns that have text, and no rating anywhere."""
        unproven, words = set(columns), set()
        for _, cells in self._table.rows():
            for n in [n for n in unproven if n < len(cells) and cells[n]]:
                if rules.matches(rules.RATING, cells[n]):
                    unproven.remove(n)
                elif not rules.matches(rules.UNRATED, cells[n]) and cells[n] not in missing:
                    words.add(n)
            if not unproven:
                break
        return words & unproven

    def _unfold(self) -> Iterator[str]:
        table, totals, number = self._table, [], 0
        n_named = sum(map(bool, self._names.values()))
        for row in table.rows():
            line, cells = str(row.line), row.cells + [""] * len(table.names)
            name = " ".join(filter(None, (cells[n] for n in self._ids)))
            label = name or next(filter(None, cells))
            if rules.matches(rules.TOTAL, label):
                totals.append(label)
                continue
            number += 1
            name = name if self._ids else str(number)
            if table.is_ragged(row):
                yield grid_line([line, "ragged", name, "", "", ""])
                continue
            title = "".join(cells[n] for n in self._title)
            filled = [(other, cells[n]) for n, other in self._names.items() if cells[n]]
            self.n_empty += n_named - len(filled)
            # A row with no ratings is kept for its title.
            for other, rating in filled or [("", "")]:
                yield grid_line([line, "", name, other, rating, title])
        if totals:
            self._work.notes.append(f"Left out rows of totals: {listed(totals)}.")


def _without_question(names: dict[int, str]) -> dict[int, str]:
    """Shorten the headers of a form's grid, "Rate these [Dust]", where several share the question."""
    parts = {n: found for n, name in names.items() if (found := re.fullmatch(r"(?s)(.+?) \[(?!\d{4}\])(.+)\]", name))}
    questions = Counter(found[1] for found in parts.values())
    return names | {n: rules.clean(found[2]) for n, found in parts.items() if questions[found[1]] > 1}
