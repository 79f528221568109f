"""The manual's examples run, in order, and its reference names everything public."""

import re
import subprocess
import sys

import pytest
from cluster import psql
from conftest import ROOT, command
from manual import examples

from baseline_pg import Recommender
from baseline_pg.cli import cli as commands

SHOP = """
    CREATE TABLE products (id bigint PRIMARY KEY, name text, stock int);
    INSERT INTO products SELECT n, 'Product ' || n, n % 3 FROM generate_series(1, 60) AS n;
    CREATE TABLE reviews (customer_id bigint, product_id bigint, stars smallint, deleted_at timestamptz);
    INSERT INTO reviews SELECT n % 50, n * n % 59 + 1, n % 7 % 5 + 1 FROM generate_series(1, 600) AS n;
    CREATE INDEX ON reviews (customer_id);"""
DJANGO = """
import os, django.conf, psycopg
found = psycopg.conninfo.conninfo_to_dict(os.environ["DATABASE_URL"])
database = {key.upper(): value for key, value in found.items()} | {"NAME": found["dbname"]}
django.conf.settings.configure(DATABASES={"default": database | {"ENGINE": "django.db.backends.postgresql"}})
"""


def run_examples(page, dsn, folder, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", dsn)
    monkeypatch.setenv("PATH", str(ROOT.joinpath(sys.executable).parent), prepend=":")
    (folder / "examples").exists() or (folder / "examples").symlink_to(ROOT / "examples")
    printed = {}
    for heading, language, text in examples(page):
        if language == "sql":
            printed[heading] = printed.get(heading, "") + psql(dsn, text)
        elif language in ("python", "sh"):
            words = [sys.executable, "-c", DJANGO + text] if language == "python" else ["sh", "-ec", text]
            done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, text + done.stderr
            printed[heading] = printed.get(heading, "") + done.stdout
    return printed


def test_integrating_and_operating(new_database, tmp_path, monkeypatch):
    dsn = new_database()
    psql(dsn, SHOP)
    printed = run_examples("integrating.md", dsn, tmp_path, monkeypatch)
    with Recommender.connect(dsn) as rec:
        order = [row.item_id for row in rec.recommend(42, n=None)]
        in_stock = [row.item_id for row in rec.recommend(42, among=[n for n in range(1, 61) if n % 3])]

    def numbers(heading):
        return [int(number) for number in re.findall(r"Product (\d+)", printed[heading])]

    assert numbers("Products in stock") == in_stock
    assert numbers("Paging") == order[10:20]
    assert numbers("SQLAlchemy") == numbers("Django") == order[:5]
    assert psql(dsn, "SELECT count(DISTINCT user_id), max(rank) FROM nightly_lists") == "50|5\n"

    as_app = dsn.replace("owner@", "app@")
    assert psql(as_app, "SET app.user_id = 42; SELECT DISTINCT user_id FROM my_recommendations()") == "42\n"
    assert psql(as_app, "SELECT count(*) FROM my_recommendations()") == "0\n"
    assert "permission denied" in command("recommend", "41", "--dsn", as_app, fails=True).stderr

    assert "least_squares" in "".join(run_examples("operating.md", dsn, tmp_path, monkeypatch).values())


@pytest.mark.parametrize(
    ("page", "shown"), [("method.md", "4.038462"), ("personal.md", "Nu Model"), ("../README.md", "Nu Model")]
)
def test_other_pages(dsn, tmp_path, monkeypatch, page, shown):
    assert shown in "".join(run_examples(page, dsn, tmp_path, monkeypatch).values())


def test_reference_has_an_entry_for_everything_public(sql):
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    in_sql = sql("SELECT substring(identity, '\\.(\\w+)') FROM baseline._contents WHERE type ~ 'function|view|table'")
    names = [name for (name,) in in_sql] + dir(Recommender) + list(commands.commands)
    assert [name for name in names if name[0] != "_" and not re.search(f"`{name}\\b", text)] == []
