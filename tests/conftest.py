import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from cluster import Cluster

from baseline_pg import Recommender
from baseline_pg.words import on_command_line

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
GIBI = ROOT / "examples" / "gibi.csv"
_numbers = itertools.count()


@pytest.fixture(autouse=True)
def _no_database_of_the_developer(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG") or name == "DATABASE_URL"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BASELINE_PG_HOME", "/dev/null/home")


@pytest.fixture(scope="session")
def cluster():
    with Cluster("fsync=off", "wal_level=logical", "max_prepared_transactions=4", "statement_timeout=120s") as server:
        server.create_owner()
        server.admin("CREATE DATABASE installed TEMPLATE test OWNER owner")
        with Recommender.connect(server.url(database="installed", user="owner")) as rec:
            rec.install()
        yield server


@pytest.fixture
def new_database(cluster):
    """Return a function that makes a database, and returns its owner's DSN."""
    names = []

    def create(template="test"):
        names.append(f"test_{next(_numbers)}")
        cluster.admin(f"CREATE DATABASE {names[-1]} TEMPLATE {template} OWNER owner")
        return cluster.url(database=names[-1], user="owner")

    yield create
    for name in names:
        cluster.admin(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def dsn(new_database):
    return new_database("installed")


@pytest.fixture
def rec(dsn):
    with Recommender.connect(dsn) as recommender:
        yield recommender


@pytest.fixture
def sql(rec):
    return runner(rec.connection)


@pytest.fixture
def connect(dsn):
    """Return a function that opens another connection to the test's database."""
    opened = []

    def open_connection(user="owner", autocommit=True, **more):
        opened.append(psycopg.connect(dsn, user=user, autocommit=autocommit, **more))
        return opened[-1]

    yield open_connection
    for connection in opened:
        connection.close()


@pytest.fixture
def gibi(rec):
    rec.load(GIBI)
    return rec


@pytest.fixture
def cli(dsn):
    """Return a function that runs the command line on the test's database."""
    return lambda *arguments, **more: command(*arguments, env={"DATABASE_URL": dsn}, **more)


@pytest.fixture
def command_line_words():
    """Have messages name --options, as they do on the command line."""
    token = on_command_line.set(True)
    yield
    on_command_line.reset(token)


@pytest.fixture
def public_data():
    if not (folder := os.environ.get("BASELINE_PG_DATA")):
        pytest.skip("BASELINE_PG_DATA does not name the folder with ml-latest-small and movietweetings-100k")
    return Path(folder)


def runner(connection):
    def run(statement, parameters=None):
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.rownumber is not None else None

    return run


def command(*arguments, env=None, stdin="", fails=False):
    done = subprocess.run(
        [sys.executable, "-m", "baseline_pg", *map(str, arguments)],
        env=os.environ | (env or {}),
        input=stdin,
        capture_output=True,
        text=True,
    )
    assert (done.returncode != 0) == fails, done.stderr
    assert "Traceback" not in done.stderr
    assert "unexpected" not in done.stderr
    return done


def as_json(cli, *arguments):
    return json.loads(cli(*arguments, "--format", "json").stdout)
