"""Alembic's way in: `alembic [-x dsn=... -x schema=... -x user_id_type=...] upgrade head`.

The revisions are run by the script that every other way of installing uses.
"""

import logging

from alembic import context
from alembic.util import CommandError
from sqlalchemy import NullPool, create_engine

from baseline_pg import Error, Recommender, install_sql
from baseline_pg.install import script
from baseline_pg.install.template import DEFAULT_SCHEMA

logging.basicConfig(format="%(message)s")
arguments = context.get_x_argument(as_dictionary=True)
schema = arguments.get("schema", DEFAULT_SCHEMA)
id_types = {name: arguments[name] for name in ("user_id_type", "item_id_type") if name in arguments}


def migrate(rec: Recommender) -> None:
    engine = create_engine(
        "postgresql+psycopg://", creator=lambda: rec.connection, poolclass=NullPool, isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as connection:
        context.configure(connection, version_table="_alembic_version", version_table_schema=schema)
        if "destination_rev" not in context.get_context().opts:  # `alembic current` and the like only look
            context.run_migrations()
        elif context.get_revision_argument() is None:
            rec.uninstall(drop_ratings=True)
        elif context.get_revision_argument() == script.version():
            rec.install(**id_types)
        else:
            raise CommandError("sql/ fits only the newest revision: use `upgrade head` or `downgrade base`")


try:
    if context.is_offline_mode():
        context.config.print_stdout("%s", install_sql(schema, **id_types))
    else:
        with Recommender.connect(
            arguments.get("dsn") or context.config.get_main_option("sqlalchemy.url"), schema
        ) as rec:
            migrate(rec)
except Error as error:
    raise CommandError(str(error)) from error
