"""Reads the cells that hold ratings. Each distinct spelling is looked at once."""

from baseline_pg.errors import InputError
from baseline_pg.load.reading import rules
from baseline_pg.load.reading.grid import clean_sql
from baseline_pg.load.reading.options import Options, Target
from baseline_pg.load.reading.workspace import Workspace, literal
from baseline_pg.words import option, shown


def _scale(options: Options, target: Target) -> tuple[float, float] | None:
    if options.scale is not None or (target.scale_min is None and target.scale_max is None):
        return options.scale
    return (
        -rules.MAX_RATING if target.scale_min is None else target.scale_min,
        rules.MAX_RATING if target.scale_max is None else target.scale_max,
    )


def define(work: Workspace, options: Options, target: Target, spellings: str) -> None:
    """From a query of `cell, n`, make the table `ratings`. `key` numbers the valid ones from 1."""
    low, high = _scale(options, target) or (-rules.MAX_RATING, rules.MAX_RATING)
    missing = ", ".join(literal(rules.clean(text)) for text in ["", *options.missing_texts])
    thousands = f"regexp_full_match(digits, {literal(rules.THOUSANDS)})"
    work.run(f"""
        CREATE TABLE ratings AS
        WITH missing AS (SELECT unnest([{missing}]) AS text),
        cleaned AS (SELECT cell, n, replace({clean_sql("cell")}, '−', '-') AS text FROM ({spellings})),
        matched AS (
            SELECT *, CASE WHEN NOT regexp_full_match(text, {literal(rules.DAY_AND_MONTH)})
                THEN regexp_extract(text, {literal(f"^{rules.RATING}$")}, 1) END AS digits
            FROM cleaned),
        parsed AS (
            -- 1,250 is a decimal only beside a number such as 4,5, which shows what a comma means here.
            SELECT *, CASE
                WHEN NOT {thousands} OR EXISTS (FROM matched WHERE contains(digits, ',') AND NOT {thousands})
                THEN try_cast(replace(digits, ',', '.') AS DOUBLE) + 0 END AS value
            FROM matched),
        judged AS (
            SELECT *, regexp_full_match(text, {literal(rules.UNRATED)})
                OR lower(text) IN (SELECT lower(text) FROM missing)
                OR coalesce(value IN (SELECT try_cast(replace(text, ',', '.') AS DOUBLE) FROM missing), false)
                AS is_unrated
            FROM parsed)
        SELECT cell, value, is_unrated, text = '' AS is_blank,
            CASE WHEN is_valid THEN sum(is_valid::INTEGER) OVER (ROWS UNBOUNDED PRECEDING)::INTEGER END AS key
        FROM (
            SELECT *, NOT is_unrated AND abs(value) <= {rules.MAX_RATING} AND value BETWEEN '{low}' AND '{high}'
                AS is_valid
            FROM judged)""")


def complaint(text: str, value: float | None, options: Options, target: Target, where: str) -> str:
    """Say why a cell is not a rating."""
    if rules.matches(rules.THOUSANDS, text) and value is None:
        return f"The comma in {shown(text)} on {where} may mark decimals or thousands. Write it without one."
    if rules.matches(rules.TRUTH, text):
        return f"{shown(text)} on {where} is not a rating. Write a like as 1, and a dislike as 0 or not at all."
    scale = _scale(options, target)
    if value is None:
        why = "is not a rating"
    elif scale and abs(value) <= rules.MAX_RATING:
        why = f"is outside the scale, {scale[0]:g} to {scale[1]:g}, which {option('scale')} sets"
    else:
        why = f"is beyond ±{rules.MAX_RATING:g}"
    return f'{shown(text)} on {where} {why}. If it means "unrated", pass {option("missing", text[:60])}.'


def range_seen(work: Workspace, options: Options, target: Target, unit: str) -> tuple[float, float]:
    """Return the lowest and highest rating. With no scale declared, stop at one that may mean "unrated"."""
    work.run("""
        CREATE TABLE counts AS
        SELECT value, sum(uses) AS n FROM (SELECT rating_key AS key, count(*) AS uses FROM rated GROUP BY key)
        JOIN ratings USING (key) GROUP BY value""")
    if not _scale(options, target):
        _refuse_markers(work, unit)
    [(lowest, highest)] = work.run("SELECT min(value), max(value) FROM counts")
    return lowest, highest


def _refuse_markers(work: Workspace, unit: str) -> None:
    found = work.run(f"""
        WITH others AS (
            SELECT min(value) AS low, max(value) AS high FROM counts
            WHERE value <> -1 AND value NOT IN {rules.FAR_MARKERS})
        SELECT value, n FROM counts, others
        WHERE CASE value
            WHEN 0 THEN (SELECT count(*) > 2 FROM counts) AND n > (SELECT max(n) FROM counts WHERE value <> 0)
            WHEN -1 THEN low >= 0 AND high > 1
            ELSE greatest(value - high, low - value) > greatest(high - low, 5) END
        ORDER BY n DESC, value LIMIT 1""")
    for value, n in found:
        [(line,)] = work.run(f"SELECT min(line) FROM judged WHERE verdict = 'rated' AND value = {value}")
        raise InputError(
            f'{value:g} looks like a marker for "unrated" (first on {unit} {line}, {n:,} in all). '
            f"If it is, pass {option('missing', f'{value:g}')}. "
            f"If it is a rating, declare the scale with {option('scale')}."
        )
