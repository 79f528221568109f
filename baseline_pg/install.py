"""Install, upgrade, recognise and remove a recommender."""

import json
from dataclasses import dataclass, fields

from baseline_pg import script
from baseline_pg.database import Database
from baseline_pg.errors import SchemaError
from baseline_pg.reading.options import Target
from baseline_pg.words import counted


@dataclass(frozen=True)
class Installation:
    """What an installed schema says of itself."""

    version: str
    user_id_type: str
    item_id_type: str
    has_source: bool
    scale_min: float | None
    scale_max: float | None

    @property
    def target(self) -> Target:
        """What a reader of files needs to know of it."""
        return Target(self.user_id_type, self.item_id_type, self.scale_min, self.scale_max)

    def require_current(self, schema: str) -> None:
        ours = script.version()
        if self.version != ours:
            remedy = "Run `baseline-pg install`" if self.version < ours else "Upgrade the baseline-pg package"
            raise SchemaError(
                f'Schema "{schema}" is at version {self.version}, and this package is for {ours}. {remedy}.'
            )
        if not self.has_source:
            raise SchemaError(
                f'Schema "{schema}" has lost its source, to a DROP ... CASCADE or a partial restore. '
                "Run `baseline-pg install`, then attach again."
            )


def inspect(db: Database) -> Installation | None:
    """Return what is installed in the schema, if anything."""
    exists = db.value(
        """SELECT EXISTS (
            SELECT FROM pg_catalog.pg_proc AS f JOIN pg_catalog.pg_namespace AS s ON s.oid = f.pronamespace
            WHERE s.nspname = $1 AND f.proname = '_about')""",
        [db.schema_name],
    )
    if not exists:
        return None
    about = json.loads(db.value(f"SELECT {db.schema}._about()::text"))
    return Installation(*(about[field.name] for field in fields(Installation)))


def template_for(db: Database, user_id_type: str | None = None, item_id_type: str | None = None) -> script.Template:
    """Return the template with the id types asked for, else those installed, else text."""
    known = inspect(db) or script.Template()
    return script.Template(db.schema_name, user_id_type or known.user_id_type, item_id_type or known.item_id_type)


def install(db: Database, user_id_type: str | None = None, item_id_type: str | None = None) -> None:
    is_own, before = db.is_idle, inspect(db)
    with db.transaction():
        template = template_for(db, user_id_type, item_id_type)
        db.execute(script.install_sql(template.schema, template.user_id_type, template.item_id_type))
    # An upgrade leaves a large source to be counted afterwards, when writers need not wait.
    uncounted = f"SELECT not_live_because ~ 'since the upgrade' FROM {db.schema}.model"
    if is_own and before and before.version < script.version() and db.value(uncounted):
        with db.transaction():
            db.execute(f"SELECT {db.schema}.refresh()")


def count_stored(db: Database) -> tuple[int, int]:
    """Return the number of ratings and of catalogue items that uninstalling would drop."""
    [(n_ratings, n_items)] = db.execute(
        f"SELECT (SELECT count(*) FROM {db.schema}.ratings), (SELECT count(*) FROM {db.schema}.items)"
    )
    return n_ratings, n_items


def uninstall(db: Database, drop_ratings: bool) -> None:
    with db.transaction():
        if inspect(db) is None:
            return
        db.execute(f"LOCK TABLE {db.schema}.ratings IN SHARE MODE")
        if not drop_ratings and (n_ratings := count_stored(db)[0]):
            stored = counted(n_ratings, "rating")
            raise SchemaError(f'Schema "{db.schema_name}" holds {stored}. Pass drop_ratings=True to drop them too.')
        db.execute(f"SELECT {db.schema}._uninstall()")
