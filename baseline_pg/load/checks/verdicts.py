"""Gives each would-be rating a verdict, and words the refusal of the first bad one."""

from dataclasses import dataclass

from baseline_pg.load import patterns
from baseline_pg.load.checks import ids, values
from baseline_pg.load.checks.times import Times
from baseline_pg.load.formats.grid import LINE_BREAK
from baseline_pg.load.layout.table import Table
from baseline_pg.load.options import Options, Target
from baseline_pg.load.refusal import Refusal, Remedy
from baseline_pg.load.spreadsheet import rules
from baseline_pg.load.workspace import Workspace, literal
from baseline_pg.words import counted, option, shown

_BAD = ("ragged", "user", "item", "rating", "time")
_ALL = ("rated", "unrated", "empty", "total", *_BAD)


@dataclass(frozen=True)
class Verdicts:
    """The rows of a table, judged. Each distinct spelling of an id or a rating was looked at once."""

    users: ids.Ids
    items: ids.Ids
    values: str
    """The table of the ratings' spellings."""
    judged: str
    """The cells with their keys, value, time and verdict. It reads the source again, so is for rare needs."""
    coded: str
    """A table of just user_key, item_key, rating_key, time and verdict."""
    counts: dict[str, int]

    @property
    def rated(self) -> str:
        """The rows of `coded` that will be loaded."""
        return f"(FROM {self.coded} WHERE verdict = 'rated')"


def judge(
    work: Workspace, cells: str, options: Options, target: Target, scale: values.Scale, time: Times, *, is_events: bool
) -> Verdicts:
    spellings = work.keep(
        "spellings",
        f"""SELECT user_cell, item_cell, rating_cell, count(*) AS n FROM {cells}
        GROUP BY GROUPING SETS (user_cell, item_cell, rating_cell)""",
    )

    def counted_cells(role: str) -> str:
        return f"SELECT {role}_cell AS cell, n FROM {spellings} WHERE {role}_cell IS NOT NULL"

    users, items = (ids.define(work, role, target, counted_cells(role)) for role in ("user", "item"))
    ratings = values.define(work, options, scale, counted_cells("rating"), are_weights=is_events)
    work.run(f"DROP TABLE {spellings}")
    query = f"""
        SELECT c.*, u.key AS user_key, i.key AS item_key, r.key AS rating_key, r.value, CASE
            WHEN u.is_total AND (u.n = 1 OR i.is_blank) THEN 'total'
            WHEN i.is_total AND (i.n = 1 OR u.is_blank) THEN 'total'
            WHEN CASE WHEN u.is_blank OR i.is_blank
                THEN regexp_full_match(trim(first_cell), {literal(rules.TOTAL)}) END THEN 'total'
            WHEN ragged AND NOT (u.is_blank AND i.is_blank AND r.is_blank) THEN 'ragged'
            WHEN r.is_blank AND (u.is_blank OR i.is_blank) THEN 'empty'
            WHEN r.is_unrated THEN 'unrated'
            WHEN u.key IS NULL THEN 'user'
            WHEN i.key IS NULL THEN 'item'
            WHEN r.key IS NULL THEN 'rating'
            WHEN {time.is_bad_sql} THEN 'time'
            ELSE 'rated' END::ENUM {_ALL} AS verdict
        FROM (SELECT *, {time.sql} AS time FROM {cells}) AS c
        JOIN {users.spellings} AS u ON u.cell = user_cell
        JOIN {items.spellings} AS i ON i.cell = item_cell
        JOIN {ratings} AS r ON r.cell = rating_cell"""
    judged = work.keep("judged", query, "VIEW")
    work.run("SET preserve_insertion_order = false")  # keeping it would take a third of this step's time
    coded = work.keep("coded", f"SELECT user_key, item_key, rating_key, time, verdict FROM {judged}")
    work.run("RESET preserve_insertion_order")
    counts = dict(work.run(f"SELECT verdict, count(*) FROM {coded} GROUP BY verdict"))
    return Verdicts(users, items, ratings, judged, coded, counts)


def left_out_totals(n: int, first_lines: list[int], unit: str) -> str:
    where = ", ".join(f"{unit} {line}" for line in first_lines)
    return f"Left out rows of totals, {n:,} in all: {where}."


def count_bad_lines(work: Workspace, table: Table, found: Verdicts, options: Options, scale: values.Scale) -> int:
    """Note what was left out, and refuse a source with bad lines, unless they are to be skipped."""
    if "total" in found.counts:
        lines = work.run(f"SELECT line FROM {found.judged} WHERE verdict = 'total' ORDER BY line LIMIT 5")
        work.notes.append(left_out_totals(found.counts["total"], [line for (line,) in lines], table.grid.unit))
    if not found.counts.keys() & set(_BAD):
        return 0
    [(n_lines, n_spellings, (line, verdict, user, item, rating, time, value))] = work.run(f"""
        SELECT count(DISTINCT line), count(DISTINCT rating_cell),
            min((line, verdict::VARCHAR, user_cell, item_cell, rating_cell, time_cell, value))
        FROM {found.judged} WHERE verdict IN {_BAD}""")
    user, item, rating, time = (patterns.clean(cell.replace(LINE_BREAK, "\n")) for cell in (user, item, rating, time))
    where = f"{table.grid.unit} {line}"
    remedies: list[Remedy] = []
    if verdict == "ragged":
        complaint = table.ragged_message(line)
    elif verdict == "rating":
        where += f" (user {shown(user)}, item {shown(item)})"
        complaint, remedies = values.complaint(rating, value, options, scale, where)
    elif verdict == "time":
        complaint = f"The time {shown(time)} on {where} is not like the others. {option('ignore')} leaves a column out."
    else:
        complaint = ids.complaint(*((found.users, user) if verdict == "user" else (found.items, item)), where)
    # One marker is spelled in few ways. And if most lines are bad, the table has been misread.
    is_misread = n_lines > 3 and n_lines > found.counts.get("rated", 0) and (n_spellings > 3 or not remedies)
    if is_misread and not options.skip_bad_lines:
        raise Refusal(f"{complaint} Most lines are bad: {n_lines:,}. {table.describe()}")
    settle_bad_lines(work, options, n_lines, complaint, remedies if n_spellings <= 3 else [])
    return int(n_lines)


def settle_bad_lines(work: Workspace, options: Options, n_lines: int, complaint: str, remedies: list[Remedy]) -> None:
    """Stop, or under skip_bad_lines say what was skipped."""
    lines = counted(n_lines, "bad line")
    if not options.skip_bad_lines:
        raise Refusal(complaint, *remedies, (f"To load the rest without {lines}", {"skip_bad_lines": True}))
    work.warnings.append(f"Skipped {lines}. {complaint}")
