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
# Held while installing: no search path of the caller's, and nothing copied to the workers of a Citus cluster.
_PINNED = """'{"search_path": "pg_catalog, pg_temp", "citus.enable_ddl_propagation": "off"}'::pg_catalog.jsonb"""
PIN_SETTINGS = f"""
    SELECT pg_catalog.jsonb_object_agg(key, previous)
    FROM pg_catalog.jsonb_each_text({_PINNED}), pg_catalog.current_setting(key, true) AS previous
    WHERE CASE WHEN previous IS NOT NULL THEN pg_catalog.set_config(key, value, true) IS NOT NULL END"""

# A wheel holds sql/, migrations/ and examples/ inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent


def quote_schema(name: str) -> str:
    """Return the name as an identifier that is also safe inside quotes, dollar quotes and format()."""
    return _quote(name, '"')


def _quote(name: str, mark: str) -> str:
    if not 0 < len(name.encode(errors="replace")) <= 63 or "\0" in name or name.startswith("pg_"):
        raise InputError(f"{name!r} cannot name a schema: use 1 to 63 bytes, not starting with pg_")
    escaped = re.sub(r"[^A-Za-z0-9_]", lambda found: f"\\+{ord(found[0]):06X}", name)
    return f"{'' if escaped == name else 'U&'}{mark}{escaped}{mark}"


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
            "schema_name": _quote(self.schema, "'"),
            "user_id": self.user_id_type,
            "item_id": self.item_id_type,
            "bytewise": 'COLLATE "C"' if self.item_id_type == "text" else "",
            "collated": 'COLLATE "default"' if self.item_id_type == "text" else "",
            "user_collated": 'COLLATE "default"' if self.user_id_type == "text" else "",
            "counter": f"baseline_pg.writes_{instance}",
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


def definitions() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted((ROOT / "sql").glob("*.sql")))


def _revision_steps() -> str:
    # Not through Alembic's runner: that would take over the `op` and `context` of a calling migration.
    steps = []
    for path in _revision_files():
        revision = runpy.run_path(str(path))
        statements: list[str] = []
        revision["upgrade"](run=statements.append)
        steps.append(f"IF coalesce(_installed, '') < '{revision['revision']}' THEN\n{''.join(statements)}\nEND IF;\n")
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
    _installed text;
    _is_whole boolean := false;
BEGIN
{preparation()}
SELECT version_num INTO _installed FROM @extschema@._alembic_version;
IF _installed = '@version@' THEN
    _is_whole := @extschema@._about() ->> 'has_source';
END IF;
IF NOT _is_whole THEN
{_revision_steps()}
{definitions()}
DELETE FROM @extschema@._alembic_version;
INSERT INTO @extschema@._alembic_version VALUES ('@version@');
END IF;
PERFORM pg_catalog.set_config(key, value, true) FROM pg_catalog.jsonb_each_text(_settings);
END
$baseline_pg$;
""")
