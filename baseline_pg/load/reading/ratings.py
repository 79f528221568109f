"""Reads ratings: cells, then layout, then a verdict on each row, then sorted rows for COPY.

The steps hand each other DuckDB relations:

    cells                   one would-be rating a row, as written
    users, items, ratings   each distinct spelling in `cells`, with its meaning and a key
    user_ids, item_ids      each id once, by key
    judged                  `cells` with those keys and a verdict; reads the grid again, so is for rare needs
    coded                   the keys and verdicts of `judged`, stored
    rated                   the rows of `coded` that will be loaded
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from baseline_pg.errors import InputError
from baseline_pg.load.reading import binary, ids, layout, rules, times, values, verdicts
from baseline_pg.load.reading.export import Export
from baseline_pg.load.reading.grid import clean_sql
from baseline_pg.load.reading.matrix import Matrix
from baseline_pg.load.reading.options import LONG, Options, Summary, Target
from baseline_pg.load.reading.sources import Source, read_grid
from baseline_pg.load.reading.table import find_table
from baseline_pg.load.reading.workspace import Workspace, workspace
from baseline_pg.words import option, shown


@contextmanager
def read_ratings(source: Source, options: Options, target: Target) -> Iterator["Ratings"]:
    """Read and validate all of a source, or raise InputError."""
    with workspace() as work:
        try:
            ratings = Ratings(work, source, options, target)
        except InputError as error:
            # What was assumed or left out on the way, such as another sheet, often explains the refusal.
            raise InputError(" ".join([str(error), *work.notes, *work.warnings])) from error.__cause__
        yield ratings


class Ratings:
    """Valid ratings, one for each pair of a user and an item."""

    def __init__(self, work: Workspace, source: Source, options: Options, target: Target) -> None:
        self._work = work
        grid = read_grid(work, source, options)
        self._table = table = find_table(work, grid, lambda head: layout.is_header(head, options))
        self._plan = plan = layout.decide(work, table, options)
        self._matrix = matrix = None if plan.layout == LONG else Matrix(work, table, plan, options)
        if not matrix:
            self._select_cells()
        has_time_column = "time" in plan.roles and not matrix
        self._times = times.decide(work, table.values(*plan.roles["time"])) if has_time_column else times.NONE
        self.has_times = self._times.is_stored

        counts = verdicts.judge(work, table, options, target, self._times)
        n_bad_lines = verdicts.count_bad_lines(work, table, options, target, counts)
        if "rated" not in counts:
            raise InputError(f"The source has no ratings. {table.describe()}")
        work.run("CREATE VIEW rated AS FROM coded WHERE verdict = 'rated'")
        if matrix:
            matrix.refuse_repeated_rows()
        lowest, highest = values.range_seen(work, options, target, grid.unit)
        self._export = Export(work, target, counts["rated"])
        n_repeats = self._drop_repeats()
        for role in ("user", "item"):
            ids.warn_of_oddities(work, role)
        columns = {role: " + ".join(map(table.label, found)) for role, found in plan.roles.items()}
        self.summary = Summary(
            layout=plan.layout,
            columns=columns | (matrix.columns if matrix else {}),
            n_ratings=counts["rated"] - n_repeats,
            n_users=self._export.n_users,
            n_items=work.run("SELECT count(DISTINCT item_key) FROM rated")[0][0],
            n_unrated=counts.get("unrated", 0) + (matrix.n_empty if matrix else 0),
            n_repeats=n_repeats,
            n_bad_lines=n_bad_lines,
            lowest=lowest,
            highest=highest,
            notes=tuple(work.notes),
            warnings=tuple(work.warnings),
        )

    @property
    def copy_columns(self) -> str:
        """The columns that `rows` fills, for COPY."""
        return "user_id, item_id, rating" + (", rated_at" if self.has_times else "")

    def rows(self, progress: Callable[[int], None] = lambda done: None) -> Iterator[bytes]:
        """Yield binary COPY data of user_id, item_id, rating and, if `has_times`, rated_at, in the order of the ids."""
        return binary.stream(self._export.rows(self.has_times, progress))

    def tally(self) -> Iterator[bytes]:
        """Yield CSV of item_id, rating, and how many times the item got that rating."""
        return self._work.csv("""
            SELECT id, value, uses FROM (SELECT item_key, rating_key AS key, count(*) AS uses FROM rated GROUP BY ALL)
            JOIN ratings USING (key) JOIN item_ids USING (item_key)""")

    def titles(self) -> Iterator[bytes]:
        """Yield CSV of item_id and title. Of an item's several titles, the last counts."""
        query = f"""
            WITH titles AS (
                SELECT item_key, {clean_sql("title_cell")} AS title, max(line) AS line FROM judged
                WHERE verdict IN ('rated', 'unrated', 'empty') GROUP BY item_key, title_cell)
            SELECT id, arg_max(title, line) FROM titles JOIN item_ids USING (item_key)
            WHERE title <> '' GROUP BY item_key, id ORDER BY item_key"""
        return self._work.csv(query) if "title" in self._plan.roles else iter([])

    def _select_cells(self) -> None:
        table, cells = self._table, []
        for role in rules.ROLES:
            parts = [f"coalesce(c{n}, '')" for n in self._plan.roles.get(role, [])] or ["''"]
            cell = parts[0] if len(parts) == 1 else f"concat_ws(' ', {', '.join(map(clean_sql, parts))})"
            cells.append(f"{cell} AS {role}_cell")
        width = len(table.names)
        first = next(n for n in range(width) if table.values(n) or n == width - 1)
        self._work.run(f"""
            CREATE VIEW cells AS
            SELECT line, {", ".join(cells)}, c{first} AS first_cell,
                c{table.min_width - 1} IS NULL OR (c{width} IS NOT NULL AND trim(c{width}) <> '') AS ragged
            FROM {table.grid.sql(width + 1, table.start)}""")

    def _drop_repeats(self) -> int:
        """Keep the latest of a pair's ratings, else the last, and count the others."""
        work, n_repeats = self._work, self._export.find_repeats()
        doubt = f"The times {self._times.doubt}" if self._times.doubt else ""
        if doubt and not n_repeats:
            work.warnings.append(f"{doubt}, so they are not stored. Write them as 2024-01-31 to keep them.")
        if not n_repeats:
            return 0
        repeated = "judged SEMI JOIN repeats USING (user_key, item_key) WHERE verdict = 'rated'"
        if doubt or self._matrix:
            [(line, user, item)] = work.run(f"SELECT line, user_cell, item_cell FROM {repeated} ORDER BY line LIMIT 1")
            raise InputError(
                f"{shown(user)} rates {shown(item)} on {self._table.grid.unit} {line} and again. "
                + (
                    f"{doubt}. Write them as 2024-01-31, "
                    f"or pass their column to {option('ignore')} to keep the last row."
                    if doubt
                    else f"Two columns stand for one id: pass one to {option('ignore')}."
                )
            )
        work.run(f"""
            CREATE TABLE winners AS
            SELECT user_key, item_key, rating_key, time, verdict FROM {repeated}
            QUALIFY row_number() OVER (
                PARTITION BY user_key, item_key ORDER BY time DESC NULLS LAST, line DESC) = 1;
            DELETE FROM coded USING repeats
            WHERE coded.user_key = repeats.user_key AND coded.item_key = repeats.item_key;
            INSERT INTO coded FROM winners""")
        return n_repeats
