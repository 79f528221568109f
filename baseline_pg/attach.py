"""Attach an application's table, and detach it, without holding up its writers."""

from baseline_pg import queries
from baseline_pg.db.database import Database
from baseline_pg.errors import InputError
from baseline_pg.install import schema

# Only a first guess, to install with: the SQL function has the last word on types.
_ID_TYPE = """
    SELECT CASE WHEN t.typcategory = 'N' THEN 'bigint' WHEN t.typoutput = 'uuid_out'::regproc THEN 'uuid'
        ELSE 'text' END
    FROM pg_catalog.pg_attribute AS a JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid
    WHERE a.attrelid = $1::regclass AND a.attname = $2"""


def attach(db: Database, source: str, user: str, item: str, *more: object) -> list[str]:
    """Attach a table, installing first if need be, and return the server's advice. The arguments are SQL's."""
    with db.transaction(), db.notices() as advice:
        if db.value("SELECT pg_catalog.to_regclass($1) IS NULL", [source]):
            raise InputError(f"There is no table or view {source}. Write its name as SQL would.")
        if installed := schema.inspect(db):
            schema.require_current(installed, db.schema_name)
        else:
            found = (db.execute(_ID_TYPE, [source, column]) for column in (user, item))
            schema.install(db, *(rows[0][0] if rows else None for rows in found))
        db.execute(
            f"SELECT {db.schema}.begin_attach($1::regclass, $2, $3, $4, $5, $6, $7, $8)",
            [source, user, item, *more],
        )
    db.run(queries.refresh())
    return advice


def attached_table(db: Database) -> str | None:
    """Return the name of the attached table, if there is one."""
    query = f"SELECT nullif(source, $1::regclass)::regclass::text FROM {db.schema}.model"
    name: str | None = db.value(query, [db.regclass("ratings")])
    return name


def detach(db: Database) -> bool:
    with db.transaction():
        was_attached: bool = db.value(f"SELECT {db.schema}._begin_detach()")
    if was_attached:
        db.run(queries.refresh())
    return was_attached
