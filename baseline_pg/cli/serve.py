"""Commands for the database server itself."""

import os
import shutil

import click
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from baseline_pg import Recommender, database
from baseline_pg.cli import options, output


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@options.dsn
@options.schema
def psql(dsn: str | None, schema: str, arguments: tuple[str, ...]) -> None:
    """Open psql on the database. Other ARGUMENTS go to psql.

    \b
    Example:
      baseline-pg psql -c "SELECT * FROM baseline.recommend('Okan')"
    """
    from baseline_pg import binaries

    with Recommender.connect(dsn, schema) as rec:
        if database.named_dsn(dsn) is None:
            rec.model()  # the private server installs itself on first use
    settings = conninfo_to_dict(database.resolve_dsn(dsn))
    # Other users can read a command line, but not the environment.
    if password := settings.pop("password", None):
        os.environ["PGPASSWORD"] = str(password)
    program = shutil.which("psql") or str(binaries.find().folder / "psql")
    os.execv(program, [program, f"--dbname={make_conninfo('', **settings)}", *arguments])


@click.group()
def server() -> None:
    """Manage the private server, which starts by itself when no database is named.

    \b
    Example:
      baseline-pg server stop
    """


@server.command()
def stop() -> None:
    """Stop the private server. Its data stays.

    \b
    Example:
      baseline-pg server stop
    """
    from baseline_pg.server import PrivateServer

    output.note("Stopped the private server." if PrivateServer().stop() else "The private server is not running.")
