"""Makes ids canonical for their type in the database. Each distinct spelling is looked at once."""

from dataclasses import dataclass

from baseline_pg.load import patterns
from baseline_pg.load.formats.grid import clean_sql
from baseline_pg.load.options import Target
from baseline_pg.load.spreadsheet import rules
from baseline_pg.load.workspace import Workspace, literal
from baseline_pg.words import listed, shown

_CANONICAL = {
    "text": f"if(strlen(text) BETWEEN 1 AND {patterns.MAX_ID_BYTES} AND NOT contains(text, chr(0)), text, NULL)",
    # The cast alone would round 1.5, and take 1e3 and 0x10.
    "bigint": r"CASE WHEN regexp_full_match(text, '[+-]?[0-9]+(\.0+)?') THEN try_cast(text AS BIGINT) END",
    "uuid": "try_cast(text AS UUID)::VARCHAR",
}
_ASCII = "".join(map(chr, range(0x21, 0x7F)))
_FULL_WIDTH = "".join(map(chr, range(0xFF01, 0xFF5F)))
_LOOSE_SPELLING = f"""replace(rtrim(lower(CASE WHEN strlen(id) = length(id) THEN id
    ELSE translate(id, {literal(_FULL_WIDTH + chr(0xA0))}, {literal(_ASCII + " ")}) END), '.'), ' ', '')"""


@dataclass(frozen=True)
class Ids:
    """The users or the items. A key numbers the ids in PostgreSQL's order."""

    role: str
    id_type: str
    spellings: str
    """A table of each distinct `cell`, with its `n`, `key`, `is_blank` and `is_total`. A bad id has no key."""
    by_key: str
    """A table of `key` and `id`."""


def define(work: Workspace, role: str, target: Target, counted_cells: str) -> Ids:
    """Take a query of `cell, n`."""
    query = f"""
        SELECT cell, n, id::VARCHAR AS id, text = '' AS is_blank,
            regexp_full_match(text, {literal(rules.TOTAL)}) AS is_total,
            CASE WHEN id IS NOT NULL THEN dense_rank() OVER (ORDER BY id)::INTEGER END AS key
        FROM (
            SELECT *, {_CANONICAL[target.id_type(role)]} AS id
            FROM (SELECT *, {clean_sql("cell")} AS text FROM ({counted_cells})))"""
    spellings = work.keep(f"{role}s", query)
    by_key = work.keep(f"{role}_ids", f"SELECT DISTINCT key, id FROM {spellings} WHERE key IS NOT NULL")
    return Ids(role, target.id_type(role), spellings, by_key)


def complaint(ids: Ids, text: str, where: str) -> str:
    """Say why a cell is not an id."""
    role, id_type = ids.role, ids.id_type
    if not text:
        return f"The {role} is missing on {where}."
    if "\0" in text:
        return f"The {role} on {where} holds a NUL."
    if id_type == "text":
        return f"The {role} on {where} is longer than {patterns.MAX_ID_BYTES:,} bytes: {shown(text)}."
    return f"The {role} {shown(text)} on {where} is not a {id_type}, the type of {role} ids in this schema."


def warn_of_oddities(work: Workspace, ids: Ids, rated: str) -> None:
    """Point out ids that are loaded as written, but may not be what was meant."""
    role = ids.role
    alike = work.run(f"""
        WITH alike AS (
            SELECT min(key) AS one, max(key) AS other FROM {ids.by_key}
            GROUP BY {_LOOSE_SPELLING} HAVING one < other ORDER BY one LIMIT 3)
        SELECT min(id), max(id) FROM {ids.by_key} JOIN alike ON key IN (one, other)
        GROUP BY one ORDER BY one""")
    if alike:
        pairs = "; ".join(f"{shown(one)} and {shown(other)}" for one, other in alike)
        work.warnings.append(f"Some {role}s differ only in case, spacing, width or a period, and stay apart: {pairs}.")
    damaged = work.run(f"""
        SELECT id FROM {ids.by_key} WHERE regexp_full_match(id, {literal(patterns.DAMAGED_ID)})
        ORDER BY id LIMIT 9""")
    if damaged:
        work.warnings.append(
            f"Some {role}s look like missing values or reformatted numbers, and are taken as written: "
            f"{listed([text for (text,) in damaged])}."
        )
    if not work.run(f"SELECT 1 FROM {ids.spellings} WHERE is_total LIMIT 1"):
        return
    totals = work.run(f"""
        SELECT DISTINCT id FROM {ids.spellings}
        WHERE is_total AND key IN (SELECT DISTINCT {role}_key FROM {rated}) ORDER BY id LIMIT 9""")
    if totals:
        work.warnings.append(
            f"Some {role}s are named like totals, but have several rows and are loaded: "
            f"{listed([text for (text,) in totals])}."
        )
