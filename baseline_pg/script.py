"""Turn migrations/ and sql/ into the text that installs or upgrades one recommender."""

import hashlib
import re
import runpy
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from baseline_pg.errors import InputError

DEFAULT_SCHEMA = "baseline"
ID_TYPES = ("text", "bigint", "uuid")
# Held while installing: none of the caller's ways to read SQL, and nothing copied to the workers of a Citus cluster.
# The role is listed to be put back, since an upgrade runs as the owner of what is installed.
_PINNED = """'{"search_path": "pg_catalog, pg_temp", "standard_conforming_strings": "on", "role": null,
    "quote_all_identifiers": "off", "citus.enable_ddl_propagation": "off"}'::pg_catalog.jsonb"""
PIN_SETTINGS = f"""
    SELECT pg_catalog.jsonb_object_agg(key, previous)
    FROM pg_catalog.jsonb_each_text({_PINNED}), pg_catalog.current_setting(key, true) AS previous
    WHERE CASE WHEN previous IS NULL THEN false WHEN value IS NULL THEN true
        ELSE pg_catalog.set_config(key, value, true) IS NOT NULL END"""

# A wheel holds sql/, migrations/ and examples/ inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent


def quote_schema(name: str) -> str:
    """Return the name as an identifier that is also safe inside dollar quotes and format()."""
    if not 0 < len(name.encode(errors="replace")) <= 63 or "\0" in name or name.startswith("pg_"):
        raise InputError(f"{name!r} cannot name a schema: use 1 to 63 bytes, not starting with pg_")
    escaped = _escaped(name, "\\+{:06X}")
    return f'"{name}"' if escaped == name else f'U&"{escaped}"'


def _escaped(name: str, form: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", lambda found: form.format(ord(found[0])), name)


@dataclass(frozen=True)
class Template:
    """The values that stand for the @names@ in our SQL."""

    schema: str = DEFAULT_SCHEMA
    user_id_type: str = "text"
    item_id_type: str = "text"

    def __post_init__(self) -> None:
        for id_type in (self.user_id_type, self.item_id_type):
            if id_type not in ID_TYPES:
                raise InputError(f"an id type must be one of {', '.join(ID_TYPES)}, not {id_type!r}")

    def render(self, text: str) -> str:
        # Recommenders may share a session and a source table, so each names its own setting and triggers.
        instance = hashlib.sha256(self.schema.encode()).hexdigest()[:8]
        values = {
            "extschema": quote_schema(self.schema),
            "schema_name": "E'" + _escaped(self.schema, "\\U{:08X}") + "'",
            "schema_in_text": _escaped('"' + self.schema.replace('"', '""') + '"', "\\U{:08X}"),
            "user_id": self.user_id_type,
            "item_id": self.item_id_type,
            "bytewise": 'COLLATE "C"' if self.item_id_type == "text" else "",
            "collated": 'COLLATE "default"' if self.item_id_type == "text" else "",
            "user_collated": 'COLLATE "default"' if self.user_id_type == "text" else "",
            "setting": f"baseline_pg.in_{instance}",
            "trigger": f"baseline_pg_{instance}",
            "version": version(),
        }
        return re.sub(r"@(\w+)@", lambda found: values[found[1]], text)


def _revision_files() -> list[Path]:
    return sorted((ROOT / "migrations" / "versions").glob("[0-9]*.py"))


@cache
def version() -> str:
    """Return the newest revision. A revision's file is named after it."""
    return _revision_files()[-1].name.partition("_")[0]


def preparation() -> str:
    return (ROOT / "migrations" / "prepare.sql").read_text(encoding="utf-8")


def locking() -> str:
    return "".join((ROOT / path).read_text(encoding="utf-8") for path in ("sql/05_patience.sql", "migrations/lock.sql"))


def definitions() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted((ROOT / "sql").glob("*.sql")))


def _revision_steps() -> str:
    # Not through Alembic's runner: that would take over the `op` and `context` of a calling migration.
    steps = []
    for path in _revision_files():
        revision = runpy.run_path(str(path))
        statements: list[str] = []
        revision["upgrade"](run=statements.append)
        steps.append(f"IF _installed < '{revision['revision']}' THEN\n{''.join(statements)}\nEND IF;\n")
    return "".join(steps)


def install_sql(schema: str = DEFAULT_SCHEMA, user_id_type: str = "text", item_id_type: str = "text") -> str:
    """Return one SQL statement that installs the recommender, upgrades it, or finds it up to date.

    Being one statement, it is atomic both inside a migration tool's transaction and outside any.
    """
    return Template(schema, user_id_type, item_id_type).render(f"""\
-- Installs or upgrades baseline_pg to schema version @version@.
DO $baseline_pg$
DECLARE
    _settings pg_catalog.jsonb := ({PIN_SETTINGS});
BEGIN
-- A block of its own, to be read under those settings.
DO $pinned$
DECLARE
    _installed text;
BEGIN
{preparation()}
_installed := current_setting('baseline_pg.installed');
IF _installed = '@version@' THEN
    IF @extschema@._about() ->> 'has_source' THEN
        RETURN;
    END IF;
END IF;
{locking()}
{_revision_steps()}
{definitions()}
DELETE FROM @extschema@._alembic_version;
INSERT INTO @extschema@._alembic_version VALUES ('@version@');
END
$pinned$;
PERFORM pg_catalog.set_config(key, value, true) FROM pg_catalog.jsonb_each_text(_settings);
END
$baseline_pg$;
""")
