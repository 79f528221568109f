"""Gives each would-be rating a verdict, and words the refusal of the first bad one."""

from baseline_pg.errors import InputError
from baseline_pg.load.reading import ids, rules, times, values
from baseline_pg.load.reading.options import Options, Target
from baseline_pg.load.reading.table import Table
from baseline_pg.load.reading.workspace import Workspace, literal
from baseline_pg.words import counted, option, shown

_BAD = ("ragged", "user", "item", "rating", "time")
_ALL = ("rated", "unrated", "empty", "total", *_BAD)


def judge(work: Workspace, table: Table, options: Options, target: Target, time: times.Times) -> dict[str, int]:
    """From `cells`, make the other relations, and count the rows of each verdict."""
    work.run("""
        CREATE TABLE spellings AS
        SELECT user_cell, item_cell, rating_cell, count(*) AS n FROM cells
        GROUP BY GROUPING SETS (user_cell, item_cell, rating_cell)""")
    spellings = "SELECT {0}_cell AS cell, n FROM spellings WHERE {0}_cell IS NOT NULL".format
    for role in ("user", "item"):
        ids.define(work, role, target, spellings(role))
    values.define(work, options, target, spellings("rating"))
    work.run(f"""
        DROP TABLE spellings;
        CREATE VIEW judged AS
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
        FROM (SELECT *, {time.sql} AS time FROM cells) AS c
        JOIN users AS u ON u.cell = user_cell
        JOIN items AS i ON i.cell = item_cell
        JOIN ratings AS r ON r.cell = rating_cell;
        CREATE TABLE coded AS SELECT user_key, item_key, rating_key, time, verdict FROM judged""")
    counts = dict(work.run("SELECT verdict, count(*) FROM coded GROUP BY verdict"))
    if "total" in counts:
        lines = work.run("SELECT line FROM judged WHERE verdict = 'total' ORDER BY line LIMIT 5")
        where = ", ".join(f"{table.grid.unit} {line}" for (line,) in lines)
        work.notes.append(f"Left out rows of totals, {counts['total']:,} in all: {where}.")
    return counts


def count_bad_lines(work: Workspace, table: Table, options: Options, target: Target, counts: dict[str, int]) -> int:
    """Refuse the source if it has bad lines, unless they are to be skipped."""
    if not counts.keys() & set(_BAD):
        return 0
    [(n_lines, (line, verdict, user, item, rating, time, value))] = work.run(f"""
        SELECT count(DISTINCT line),
            min((line, verdict::VARCHAR, user_cell, item_cell, rating_cell, time_cell, value))
        FROM judged WHERE verdict IN {_BAD}""")
    user, item, rating, time = map(rules.clean, (user, item, rating, time))
    where = f"{table.grid.unit} {line}"
    if verdict == "ragged":
        complaint = table.ragged_message(line)
    elif verdict == "rating":
        where += f" (user {shown(user)}, item {shown(item)})"
        complaint = values.complaint(rating, value, options, target, where)
    elif verdict == "time":
        complaint = f"The time {shown(time)} on {where} is not like the others. {option('ignore')} leaves a column out."
    else:
        complaint = ids.complaint(verdict, target, user if verdict == "user" else item, where)
    settle_bad_lines(work, options, n_lines, complaint)
    return int(n_lines)


def settle_bad_lines(work: Workspace, options: Options, n_lines: int, first_complaint: str) -> None:
    """Stop, or under skip_bad_lines say what was skipped."""
    lines = counted(n_lines, "bad line")
    if not options.skip_bad_lines:
        raise InputError(f"{first_complaint} {option('skip_bad_lines', True)} loads the rest, without {lines}.")
    work.warnings.append(f"Skipped {lines}. {first_complaint}")
