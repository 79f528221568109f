"""Makes ids canonical for their type in the database. Each distinct spelling is looked at once."""

from baseline_pg.load.reading import rules
from baseline_pg.load.reading.grid import clean_sql
from baseline_pg.load.reading.options import Target
from baseline_pg.load.reading.workspace import Workspace, literal
from baseline_pg.words import listed, shown

_CANONICAL = {
    "text": f"CASE WHEN text <> '' AND strlen(text) <= {rules.MAX_ID_BYTES} THEN text END",
    # The cast alone would round 1.5, and take 1e3 and 0x10.
    "bigint": r"CASE WHEN regexp_full_match(text, '[+-]?[0-9]+(\.0+)?') THEN try_cast(text AS BIGINT) END",
    "uuid": "try_cast(text AS UUID)::VARCHAR",
}
_ASCII = "".join(map(chr, range(0x21, 0x7F)))
_FULL_WIDTH = "".join(map(chr, range(0xFF01, 0xFF5F)))
_LOOSE_SPELLING = f"""replace(rtrim(lower(CASE WHEN strlen(id) = length(id) THEN id
    ELSE translate(id, {literal(_FULL_WIDTH + chr(0xA0))}, {literal(_ASCII + " ")}) END), '.'), ' ', '')"""


def define(work: Workspace, role: str, target: Target, spellings: str) -> None:
    """From a query of `cell, n`, make the tables `users` and `user_ids`, or `items` and `item_ids`.

    `id` is NULL where a cell is no id of the type. `key` numbers the ids in PostgreSQL's order.
    """
    work.run(f"""
        CREATE TABLE {role}s AS
        SELECT cell, n, id::VARCHAR AS id, text = '' AS is_blank,
            regexp_full_match(text, {literal(rules.TOTAL)}) AS is_total,
            CASE WHEN id IS NOT NULL THEN dense_rank() OVER (ORDER BY id)::INTEGER END AS key
        FROM (
            SELECT *, {_CANONICAL[target.id_type(role)]} AS id
            FROM (SELECT *, {clean_sql("cell")} AS text FROM ({spellings})));
        CREATE TABLE {role}_ids AS
        SELECT DISTINCT key AS {role}_key, id FROM {role}s WHERE key IS NOT NULL""")


def complaint(role: str, target: Target, text: str, where: str) -> str:
    """Say why a cell is not an id."""
    id_type = target.id_type(role)
    if not text:
        return f"The {role} is missing on {where}."
    if id_type == "text":
        return f"The {role} on {where} is longer than {rules.MAX_ID_BYTES:,} bytes: {shown(text)}."
    return f"The {role} {shown(text)} on {where} is not a {id_type}, the type of {role} ids in this schema."


def warn_of_oddities(work: Workspace, role: str) -> None:
    """Point out ids that are loaded as written, but may not be what was meant."""
    alike = work.run(f"""
        WITH alike AS (
            SELECT min({role}_key) AS one, max({role}_key) AS other FROM {role}_ids
            GROUP BY {_LOOSE_SPELLING} HAVING one < other ORDER BY one LIMIT 3)
        SELECT min(id), max(id) FROM {role}_ids JOIN alike ON {role}_key IN (one, other)
        GROUP BY one ORDER BY one""")
    if alike:
        pairs = "; ".join(f"{shown(one)} and {shown(other)}" for one, other in alike)
        work.warnings.append(f"Some {role}s differ only in case, spacing, width or a period, and stay apart: {pairs}.")
    damaged = work.run(f"""
        SELECT id FROM {role}_ids WHERE regexp_full_match(id, {literal(rules.DAMAGED_ID)})
        ORDER BY id LIMIT 9""")
    if damaged:
        work.warnings.append(
            f"Some {role}s look like missing values or reformatted numbers, and are taken as written: "
            f"{listed([text for (text,) in damaged])}."
        )
    totals = work.run(f"""
        SELECT DISTINCT id FROM {role}s
        WHERE is_total AND key IN (SELECT DISTINCT {role}_key FROM rated) ORDER BY id LIMIT 9""")
    if totals:
        work.warnings.append(
            f"Some {role}s are named like totals, but have several rows and are loaded: "
            f"{listed([text for (text,) in totals])}."
        )
