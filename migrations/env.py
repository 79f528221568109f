"""Alembic's way in: `alembic [-x dsn=... -x schema=... -x user_id_type=...] upgrade head`."""

import logging

from alembic import context
from alembic.util import CommandError
from sqlalchemy import Connection, NullPool, create_engine

from baseline_pg import Error, database, script
from baseline_pg.dsn import connect
from baseline_pg.install import template_for

logging.basicConfig(format="%(message)s")
logging.getLogger("alembic.runtime.migration").setLevel(logging.INFO)
arguments = context.get_x_argument(as_dictionary=True)
schema = arguments.get("schema", script.DEFAULT_SCHEMA)
id_types = {name: arguments[name] for name in ("user_id_type", "item_id_type") if name in arguments}


def migrate(connection: Connection, db: database.Database) -> None:
    template = template_for(db, **id_types)

    def run(text: str) -> None:
        db.execute(template.render(text))

    context.configure(connection, version_table="_alembic_version", version_table_schema=schema)
    migration = context.get_context()
    if "destination_rev" not in migration.opts:  # `alembic current` and the like only look
        context.run_migrations()
        return
    run(script.PIN_SETTINGS)
    run(script.preparation())
    before = migration.get_current_revision()
    if before != script.version() and context.get_revision_argument() is not None:
        run(script.locking())
    context.run_migrations(run=run)
    after = migration.get_current_revision()
    if after is None and before is None:
        connection.rollback()
    elif after is None:
        run("SELECT @extschema@._uninstall()")
    elif after != script.version():
        raise CommandError("sql/ fits only the newest revision: use `upgrade head` or `downgrade base`")
    elif after != before:
        run(script.definitions())
    connection.commit()


try:
    if context.is_offline_mode():
        context.config.print_stdout("%s", script.install_sql(schema, **id_types))
    else:
        driver = connect(arguments.get("dsn") or context.config.get_main_option("sqlalchemy.url"))
        driver.autocommit = False
        engine = create_engine("postgresql+psycopg://", creator=lambda: driver, poolclass=NullPool)
        with engine.connect().execution_options(isolation_level="READ COMMITTED") as connection:
            connection.exec_driver_sql("SELECT")  # opens the one transaction that holds every step
            migrate(connection, database.Database(driver, schema))
except Error as error:
    raise CommandError(str(error)) from error
