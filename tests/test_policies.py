"""Nobody gains access through the recommender."""

import re

import psycopg
import pytest
from access import assert_only_a_reader, readable, rows_of
from cluster import client, psql
from conftest import command
from shop import FILL, assert_exact, attach_reviews, create_reviews

from baseline_pg import DatabaseError, Recommender

POLICY = """ALTER TABLE reviews ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON reviews USING (customer_id = nullif(current_setting('app.user_id', true), '')::int);"""
DEFAULTS = "".join(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO app;" for kind in ("TABLES", "FUNCTIONS"))


@pytest.fixture
def dsn(new_database):
    return new_database()


@pytest.fixture
def member(cluster, connect):
    """Return a function that connects as a new role in a predefined one."""

    def connect_as(group):
        role = f"in_{group}"
        if not cluster.admin(f"SELECT FROM pg_roles WHERE rolname = '{role}'"):
            cluster.admin(f"CREATE ROLE {role} LOGIN IN ROLE {group}")
        return connect(role)

    return connect_as


@pytest.mark.parametrize("policies", ["before the attach", "before a refresh"])
def test_pg_read_all_data_reaches_nothing_that_policies_hide(rec, sql, member, policies):
    sql(create_reviews() + POLICY * (policies == "before the attach"))
    attach_reviews(rec)
    rec.fit()
    rec.personalize()
    auditor = member("pg_read_all_data")
    if policies == "before a refresh":
        sql(POLICY)
        assert not [name for name in ("_source_rows", "_source", "user_bias") if name in readable(auditor)]
        rec.refresh()
    sql("INSERT INTO reviews (customer_id, product_id, stars) VALUES (1, 1, 1)")
    assert readable(auditor) == set()


def test_pg_read_all_data_can_still_back_up_a_source_without_policies(rec, sql, dsn, member):
    sql(create_reviews())
    attach_reviews(rec)
    backup = dsn.replace("owner@", member("pg_read_all_data").info.user + "@")
    assert "COPY baseline._totals" in client("pg_dump", backup)


def test_default_privileges_add_nothing_to_a_reader(rec, sql, connect):
    sql(DEFAULTS + "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app;" + create_reviews())
    attach_reviews(rec)
    assert sql("SELECT has_schema_privilege('app', 'baseline', 'USAGE, CREATE')") == [(False,)]
    rec.grant_access("app")
    attach_reviews(rec)
    assert_only_a_reader(connect("app"))


@pytest.mark.parametrize("view", ["_source_rows", "_source"])
def test_nothing_of_ours_can_write_to_the_source(rec, sql, view):
    sql(create_reviews())
    attach_reviews(rec)
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="cannot delete from view"):
        sql(f"DELETE FROM baseline.{view}")


@pytest.mark.parametrize("source", ["reviews", "recent"])
def test_plain_grant_is_refused_and_the_wrapper_that_it_shows_works(rec, sql, connect, source):
    sql(create_reviews() + POLICY + "CREATE VIEW recent AS TABLE reviews")
    rec.attach(source, "customer_id", "product_id", "stars", live=source == "reviews")
    with pytest.raises(DatabaseError, match="row-level security") as refusal:
        rec.grant_access("app")
    wrapper, across = re.search(r"(CREATE FUNCTION.*) Or let it see them all: (.*)", str(refusal.value)).groups()
    sql(wrapper)
    app = connect("app")
    app.execute("SET app.user_id = 3")
    assert app.execute("SELECT item_id FROM my_recommendations()").fetchall() == [
        (r.item_id,) for r in rec.recommend(3)
    ]
    assert readable(app) == set()
    sql(across)
    assert_only_a_reader(app)
    assert rows_of(app, "TABLE baseline.user_bias") == 23


def test_policies_added_after_a_grant_shut_the_reader_out(rec, sql, connect, dsn):
    sql(create_reviews())
    attach_reviews(rec)
    rec.grant_access("reader")
    reader = Recommender(connect("reader"))
    assert reader.recommend(1) == rec.recommend(1)
    sql(POLICY + FILL)
    assert readable(reader.connection) == set()
    assert "across_policies" in command("recommend", "1", "--dsn", dsn.replace("owner@", "reader@"), fails=True).stderr
    assert_exact(rec)
    rec.grant_access("reader", across_policies=True)
    assert reader.user_bias() == rec.user_bias()


def test_restore_under_default_privileges_opens_nothing_that_policies_hide(rec, sql, dsn, new_database):
    sql(create_reviews() + POLICY)
    attach_reviews(rec)
    psql(target := new_database(), DEFAULTS + "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app")
    psql(target, client("pg_dump", "--no-acl", dsn))
    with psycopg.connect(target, user="app", autocommit=True) as app:
        assert readable(app) == set()
        assert rows_of(app, "SELECT baseline.detach()") is rows_of(app, "SELECT baseline.recommend(1)") is None
