"""maintain does what is due and no more, and health says what is stale."""

import json
import re

import psycopg
import pytest
from access import rows_of
from cluster import PROGRAMS, Cluster, wait_until
from conftest import as_json, runner
from logs import attach_log, ids, journeys, store
from manual import example
from sessions import queued
from shop import FILL, assert_exact, attach_reviews, create_reviews

from baseline_pg import DatabaseError, Recommender

BURST = [(1000 + user, item, 1, 140 + user / 100 + item / 1e5) for user in range(40) for item in (700, 701)]
TWO_CAMPS = """INSERT INTO reviews (customer_id, product_id, stars)
    SELECT viewer, film, CASE WHEN viewer % 2 = film % 2 THEN 5 ELSE 1 END
    FROM generate_series({}, {}) AS viewer, generate_series(101, 130) AS film WHERE (viewer + film) % 5 > 0"""


@pytest.fixture
def dsn(new_database):
    return new_database()


@pytest.fixture
def log(rec, sql):
    attach_log(rec, journeys(1))
    sql("CREATE INDEX ON log (who)")
    rec.personalize(ease=False)
    return settled(rec)


@pytest.fixture
def shop(rec, sql):
    sql(create_reviews())
    attach_reviews(rec)
    return settled(rec)


def settled(rec):
    """PostgreSQL 14 counts a session's writes a moment late, which would pass for new ones. Hide all so far."""
    if rec.connection.info.server_version < 150000:
        rec.connection.execute("SELECT pg_sleep(0.6)")
        rec.connection.execute("SELECT pg_sleep(0.6)")
        rec.maintain()
    return rec


def steps(rec, outcome="done"):
    rows = rec.maintain()
    assert {row.outcome for row in rows} <= {outcome}, rows
    return [row.step for row in rows]


def failing(rec):
    return {row.name: row.detail for row in rec.health() if not row.ok}


def age(rec, interval):
    rec.connection.execute("UPDATE baseline._runs SET ran_at = ran_at - %s::interval", [interval])


def test_nothing_is_due_or_stale_while_nothing_is_written(log, sql):
    age(log, "1 year")
    with log.connection.transaction():
        assert (log.maintain(), failing(log)) == ([], {})
        assert sql("SELECT pg_current_xact_id_if_assigned()") == [(None,)]


@pytest.mark.parametrize("call", ["maintain", "health"])
def test_judging_reads_no_row_of_the_source(shop, sql, call):
    shop.fit()
    read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname LIKE 'reviews%'"""
    with shop.connection.transaction():
        before = sql(read)
        sql(f"SELECT baseline.{call}()")
        assert sql(read) == before


def test_burst_of_another_session_trends_and_gets_links_in_one_call(log, dsn):
    with Recommender.connect(dsn) as application:
        store(application, "log", BURST * 4)
    wait_until(lambda: {"totals", "trends", "links"} == set(failing(log)))
    assert steps(log) == ["links", "trends", "totals"]
    assert set(ids(log.trending(2))) == {700, 701}
    assert ids(log.recommend_for([700], 1)) == [701]
    assert (failing(settled(log)), log.maintain()) == ({}, [])


def test_relearning_keeps_the_half_life_and_health_misses_new_links(log, sql):
    sql("UPDATE baseline._link_model SET half_life = 2.5")
    store(log, "log", BURST[:30])
    log.refresh()
    assert "a trending item has none" in failing(log)["links"]
    assert "links" in steps(log)
    assert ("half-life of 2.5 days" in log.health()[4].detail, failing(settled(log))) == (True, {})
    assert log.personalize(ease=False).half_life_days != 2.5


def test_small_burst_relearns_only_if_a_new_item_trends(log):
    store(log, "log", [(5000, 1, 1, 100), (5000, 2, 1, 101), (5001, 1, 1, 100)])
    assert steps(settled(log) and log) in (["trends", "totals"], [])  # on 14, settling has done them
    assert log.item_bias(1)[0].n_ratings == 2 + len({user for user, item, *_ in journeys(1) if item == 1})
    learned = log.model().personalized_at
    store(log, "log", BURST[:30])
    wait_until(lambda: "links" in steps(log))
    assert (ids(log.similar_items(700, 1)), log.model().personalized_at > learned) == ([701], True)


def test_trending_item_that_can_have_no_links_is_not_learned_again_and_again(log):
    store(log, "log", [(1000 + user, 800, 1, 140) for user in range(30)])
    wait_until(lambda: "links" in steps(log))
    store(settled(log), "log", [(2000 + user, 800, 1, 140) for user in range(3)])
    wait_until(lambda: steps(log) == ["trends", "totals"], seconds=3)


def test_one_write_makes_a_step_due_in_time_and_stale_later(shop, sql):
    sql(FILL * 9)
    shop.fit(user_penalty=7)
    shop.refresh()
    settled(shop)
    sql("INSERT INTO reviews (customer_id, product_id, stars) VALUES (1, 1, 1)")
    assert (steps(settled(shop)), failing(shop)) == ([], {})
    age(shop, "2 hours")
    assert (failing(shop), steps(shop)) == ({}, ["trends"])
    age(shop, "8 days")
    assert (list(failing(shop)), steps(shop), failing(shop)) == (["biases"], ["biases"], {})


def test_relearning_keeps_a_penalty_that_was_given_and_learns_nothing_new(shop, sql):
    shop.fit(user_penalty=7)
    sql(TWO_CAMPS.format(100, 160))
    assert steps(shop) == ["biases", "trends"]
    model, fresh = shop.model(), shop.fit(user_penalty=7)
    assert (model.user_penalty, model.item_penalty, model.personalized_at) == (7, fresh.item_penalty, None)
    assert f"validated RMSE {fresh.validation_rmse:.4f}" in shop.health()[6].detail


def test_health_gives_the_validated_score_of_the_links(log):
    report = log.personalize(ease=False)
    [detail] = [row.detail for row in log.health() if row.name == "links"]
    assert f"nDCG@10 {report.ndcg:.4f}, where trending has {report.trending_ndcg:.4f}" in detail


def test_totals_that_are_not_live_fail_and_are_recounted(shop, sql):
    sql(f"ALTER TABLE reviews DISABLE TRIGGER USER; {FILL} ALTER TABLE reviews ENABLE TRIGGER USER")
    assert "triggers" in failing(shop)["totals"]
    assert "totals" in steps(shop)
    assert (shop.model().live, failing(settled(shop))) == (True, {})
    assert_exact(shop)


@pytest.mark.parametrize("partitioned", [False, True])
def test_table_of_another_owner_is_not_live_until_replication_is_followed(rec, sql, connect, partitioned):
    sql("GRANT ALL ON SCHEMA public TO app")
    app, replica = connect("app"), connect("postgres", options="-c session_replication_role=replica")
    app.execute(create_reviews(partitioned) + "GRANT SELECT, TRIGGER ON ALL TABLES IN SCHEMA public TO owner")
    [advice] = attach_reviews(rec)
    [statement] = re.findall("ALTER TABLE.*", advice)
    assert statement in settled(rec).model().not_live_because
    assert statement in failing(rec)["totals"]
    assert steps(rec) == []

    replica.execute(FILL * 9)
    assert rec.verify()
    assert not rec.model().live
    assert "totals" in steps(rec)
    assert_exact(rec)

    app.execute(statement)
    assert "totals" in steps(rec)
    replica.execute(FILL)
    assert rec.model().live
    assert_exact(rec)


def test_backlog_fails_and_is_folded(shop, sql):
    sql("""BEGIN ISOLATION LEVEL SERIALIZABLE;
        INSERT INTO reviews (customer_id, product_id, stars) SELECT 1, 100 + n, 3 FROM generate_series(1, 1500) AS n;
        COMMIT""")
    assert "1500" in failing(shop)["backlog"]
    assert "backlog" in steps(shop)
    assert (sql("SELECT count(*) FROM baseline._pending"), shop.verify()) == ([(0,)], [])


@pytest.mark.parametrize("kind", ["", 'PARTITION BY HASH ("Who")'])
@pytest.mark.parametrize("id_type", ["int", "varchar(9)", "uuid"])
def test_missing_index_comes_with_the_statement_that_mends_it(rec, sql, kind, id_type):
    sql(f'CREATE TABLE log (what int, "Who" {id_type}, state text, PRIMARY KEY (what, "Who")) {kind}')
    if kind:
        sql("CREATE TABLE part PARTITION OF log FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
    rec.attach("log", "Who", "what", condition="state = 'paid'")
    sql(re.fullmatch(r"each list reads the whole of public.log. Run: (.*);", failing(rec)["index"])[1])
    assert failing(rec) == {}


def test_missing_indexes_are_found_under_a_view_and_in_the_catalogue(rec, sql):
    sql("""CREATE TABLE orders AS SELECT n AS id, n % 50 AS customer FROM generate_series(1, 900) AS n;
        CREATE TABLE lines AS SELECT n AS order_id, n % 20 AS product FROM generate_series(1, 900) AS n;
        CREATE TABLE products AS SELECT n AS id FROM generate_series(1, 20) AS n;
        CREATE VIEW purchases AS SELECT * FROM orders JOIN lines ON order_id = id""")
    rec.attach("purchases", "customer", "product")
    rec.attach_items("products", "id")
    assert re.findall(r"whole of public.(\w+)", failing(rec)["index"]) == ["lines", "orders", "products"]
    for statement in re.findall(r"Run: (.*?);", failing(rec)["index"]):
        sql(statement)
    assert "index" not in failing(rec)


def test_catalogue_with_nothing_to_list_or_lost_fails(shop, sql):
    sql("CREATE TABLE products (id int PRIMARY KEY, stock int); INSERT INTO products VALUES (1, 1)")
    shop.attach_items("products", "id", condition="stock > 0")
    assert failing(shop) == {}
    sql("UPDATE products SET stock = 0")
    assert "every list is empty" in failing(shop)["catalogue"]
    sql("DROP TABLE products CASCADE")
    assert "lost its catalogue" in failing(shop)["catalogue"]


def test_swapped_or_lost_source_is_a_row_and_no_error(shop, sql):
    sql("ALTER TABLE reviews RENAME TO old; CREATE TABLE reviews (LIKE old)")
    assert list(failing(shop)) == ["totals"]
    assert "swapped" in shop.maintain()[0].detail
    sql("DROP TABLE old CASCADE")
    assert sql("SELECT name, ok FROM baseline.health()") == [("totals", False)]


def test_failed_relearning_leaves_the_old_links_and_the_other_steps_go_on(log, sql, cli):
    before = log.similar_items(5)
    store(log, "log", BURST * 4)
    sql("ALTER TABLE baseline._links ADD CONSTRAINT disk_is_full CHECK (item_id <> 700)")
    rows = json.loads(cli("maintain", "--format", "json", fails=True).stdout)
    assert [(row["step"], row["outcome"]) for row in rows] == [
        ("links", "failed"),
        ("trends", "done"),
        ("totals", "done"),
    ]
    assert (log.similar_items(5), "disk_is_full" in failing(log)["links"]) == (before, True)
    sql("ALTER TABLE baseline._links DROP CONSTRAINT disk_is_full")
    assert "links" in steps(log)
    assert failing(settled(log)) == {}


def test_cancelled_relearning_changes_nothing_and_a_second_call_stands_back(log, connect, dsn):
    store(log, "log", BURST * 4)
    before = log.similar_items(5), log.trending(), log.model()
    (blocker := connect(autocommit=False)).execute("LOCK TABLE baseline._links IN SHARE MODE")
    with Recommender.connect(dsn) as other:
        with queued(connect, log.connection, log.maintain) as first:
            assert steps(other, "skipped") == ["maintain"]
            assert (other.similar_items(5), other.trending(), other.model()) == before
            log.connection.cancel_safe()
        blocker.rollback()
        with pytest.raises(DatabaseError, match="cancel"):
            first.result()
        assert (other.similar_items(5), other.trending(), other.model()) == before
    assert "links" in steps(log)


def test_long_step_rests(log, sql):
    sql("SELECT baseline._note_attempt('links', 100, NULL)")
    store(log, "log", BURST * 4)
    assert steps(log) == ["trends", "totals"]
    sql("UPDATE baseline._runs SET rests_until = rests_until - interval '500 s'")
    assert "links" in steps(log)


def test_maintainer_relearns_what_needs_python_and_can_do_no_more(shop, sql, connect, dsn, cli):
    sql(TWO_CAMPS.format(100, 160))
    assert shop.fit("factors").has_tastes
    shop.personalize()
    sql("UPDATE baseline._link_model SET method = 'ease'")
    shop.grant_access("reader")
    shop.grant_access("app", "maintain")
    before = shop.model()
    sql(TWO_CAMPS.format(200, 260))
    in_sql = sql("SELECT step, outcome FROM baseline.maintain()")
    assert (in_sql, shop.model()) == ([("links", "skipped"), ("tastes", "skipped"), ("trends", "done")], before)
    assert "baseline-pg maintain" in failing(shop)["tastes"]

    as_app = "--dsn", dsn.replace("owner@", "app@")
    wait_until(lambda: "tastes" in cli("status", "--check", *as_app, fails=True).stdout)
    assert {(row["step"], row["outcome"]) for row in as_json(cli, "maintain", *as_app)} >= {
        ("links", "done"),
        ("tastes", "done"),
    }
    after = shop.model()
    assert (after.method, after.fitted_at > before.fitted_at) == ("factors", True)
    assert shop.explain(200, 105).taste < -1 < 1 < shop.explain(200, 110).taste

    allowed = ["maintain()", "health()", "refresh()", "verify()", "fit()", "personalize()"]
    others = ["configure(clip => false)", "detach()", "grant_access('app', 'write')", "ratings", "_totals"]
    for role, wanted in (("app", allowed), ("reader", [])):
        connection = connect(role)
        assert [c for c in allowed + others if rows_of(connection, f"SELECT FROM baseline.{c}") is not None] == wanted
    assert "No health checks" in cli("status", "--dsn", dsn.replace("owner@", "reader@")).stderr


def test_maintainer_whom_later_policies_bind_learns_nothing(shop, sql, connect):
    shop.grant_access("app", "maintain")
    sql("ALTER TABLE reviews ENABLE ROW LEVEL SECURITY")
    calls = ["maintain()", "health()", "_validate(0)", "_ratings_by_user()", "_note_attempt('links', 0, NULL)"]
    assert [rows_of(connect("app"), f"SELECT * FROM baseline.{call}") for call in calls] == [None] * len(calls)
    assert steps(shop) == ["totals"]
    assert sql("SELECT relrowsecurity FROM pg_class WHERE oid = 'baseline._totals'::regclass") == [(True,)]


def test_status_shows_health_and_check_fails_with_it(log, cli):
    assert re.search(r"^links +yes +as of", cli("status").stdout, re.MULTILINE)
    assert [row["ok"] for row in as_json(cli, "status")[0]["health"]] == [True] * 8
    cli("status", "--check")
    store(log, "log", BURST * 10)
    assert re.search(r"^trends +no +stale", cli("status", "--check", fails=True).stdout, re.MULTILINE)
    cli("status")


def test_pg_cron_runs_the_line_of_the_manual():
    if not list(PROGRAMS.folder.parent.glob("lib/**/pg_cron.so")):
        pytest.skip("this PostgreSQL lacks pg_cron")
    settings = "shared_preload_libraries=pg_cron", "cron.database_name=test", "cron.host=127.0.0.1"
    with Cluster("fsync=off") as server:
        with Recommender.connect(server.create_owner()) as rec:
            attach_log(rec, journeys(1))
            rec.personalize(ease=False)
            rec.grant_access("app", "maintain")
            store(rec, "log", BURST * 4)
        server.restart(*settings)
        server.admin("CREATE EXTENSION pg_cron; GRANT USAGE ON SCHEMA cron TO app", "test")
        with psycopg.connect(server.url(user="app"), autocommit=True) as connection:
            [(job,)] = runner(connection)(example("upkeep.md", "With pg_cron"))
        server.admin(f"SELECT cron.alter_job({job}, schedule => '@reboot')", "test")  # and not in five minutes
        server.restart(*settings)
        wait_until(lambda: server.admin("SELECT FROM cron.job_run_details WHERE status = 'succeeded'", "test"))
        with Recommender.connect(server.url(user="owner")) as rec:
            assert ids(rec.similar_items(700, 1)) == [701]
