"""Each file in installs/ is a dump of a recommender in use, made by the version in its name and never edited.

To add this version's: BASELINE_PG_STORE_INSTALL=1 ./run test -k stored_install, on the oldest PostgreSQL.
"""

import gzip
import itertools
import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from difflib import unified_diff

import psycopg
import pytest
from access import assert_only_a_reader, readable
from cluster import dump, psql, wait_until
from conftest import ROOT, runner
from reference import assert_matches
from sessions import queued
from shop import FILL, attach_reviews, create_reviews

from baseline_pg import Recommender, SchemaError
from baseline_pg.install import script

INSTALLS = ROOT / "tests" / "installs"
STORED = sorted(path.name for path in INSTALLS.glob("*.sql.gz"))
VIEWS = """
    CREATE VIEW own_list AS SELECT user_id, rank, item_id, round(predicted_rating::numeric, 9) AS estimate,
        round(score::numeric, 9) AS score, because FROM baseline.recommend(1, n => NULL);
    CREATE VIEW near AS SELECT rank, item_id, title, score FROM baseline.similar_items(1, 5)"""
NEXT_REVISION = """
revision, down_revision = "9000", "{}"

def upgrade(run):
    run("ALTER TABLE @extschema@._settings ADD added_later integer;")
"""


def set_up(rec):
    """Give a database everything that an upgrade must keep, but for what is learned."""
    rec.connection.execute(create_reviews() + FILL * 3)
    rec.install("bigint", "bigint")
    rec.rate(1, 1, 4)
    rec.connection.execute("INSERT INTO baseline.items VALUES (1, 'One', '{\"new\": true}')")
    attach_reviews(rec)
    rec.configure(scale_min=1, scale_max=5, rank_damping=3)
    rec.grant_access("reader")
    rec.connection.execute("""
        ALTER TABLE reviews RENAME stars TO score;
        CREATE VIEW best AS SELECT user_id, item_id, rank FROM baseline.recommend_all(3);
        CREATE VIEW baseline.harsh AS SELECT user_id, round(user_bias::numeric, 9) FROM baseline.user_bias;
        GRANT SELECT ON baseline.harsh TO PUBLIC""")
    rec.refresh()


def test_this_version_has_a_stored_install(new_database):
    path = INSTALLS / f"{script.version()}.sql.gz"
    if os.environ.get("BASELINE_PG_STORE_INSTALL"):
        with Recommender.connect(dsn := new_database()) as rec:
            set_up(rec)
            rec.fit("least_squares", 2, 3)
            rec.personalize()
        lines = [line for line in dump(dsn) if not line.startswith("GRANT ALL ON SCHEMA public")]
        path.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))
    assert path.exists()


@pytest.fixture(params=["this version", "the next"])
def installer(request, monkeypatch, tmp_path):
    """With one more revision, even the newest stored install goes through all of an upgrade."""
    if request.param == "the next":
        for folder in ("sql", "migrations"):
            shutil.copytree(ROOT / folder, tmp_path / folder)
        (tmp_path / "migrations" / "versions" / "9000_next.py").write_text(NEXT_REVISION.format(script.version()))
        monkeypatch.setattr(script, "ROOT", tmp_path)
        monkeypatch.setattr(script, "version", lambda: "9000")


def stored_install(name):
    return gzip.decompress((INSTALLS / name).read_bytes()).decode()


def definitions(dsn, scratch):
    """Return the lines of a schema after a restore, which respells some expressions."""
    psql(scratch, "\n".join(line for line in dump(dsn, "--schema-only") if "ON SCHEMA public" not in line))
    return dump(scratch, "--schema-only")


@pytest.mark.parametrize("stored", STORED)
def test_upgrade_keeps_everything_and_equals_a_fresh_install(new_database, installer, stored):
    old, fresh = new_database(), new_database()
    psql(old, stored_install(stored))
    kept = [
        "SELECT * FROM best ORDER BY user_id, rank",
        "SELECT * FROM baseline.harsh ORDER BY 1",
        "TABLE own_list",
        "TABLE near",
        "SELECT user_id, item_id, rating FROM baseline.ratings",
        "SELECT item_id, title, attributes FROM baseline.items",
        "SELECT method, item_penalty, scale_min, rank_damping, source, live, personalized_at FROM baseline.model",
    ]
    with Recommender.connect(old) as rec, Recommender.connect(fresh) as new:
        # Version 0002 followed the links of an item once for each row that liked it.
        rec.connection.execute("""DELETE FROM reviews WHERE id NOT IN (
            SELECT min(id) FROM reviews GROUP BY customer_id, product_id)""")
        rec.connection.execute(VIEWS)
        if stored >= "0004":  # how far trends count is up to the ranker, and not stored
            rec.connection.execute("UPDATE baseline._link_model SET trend_share = 0")
        new.install("bigint", "bigint")
        new.connection.execute(VIEWS)
        before = list(map(runner(rec.connection), kept))
        assert all(before)
        rec.install()
        assert list(map(runner(rec.connection), kept)) == before
        set_up(new)
        for each in (rec, new):  # what is generated for a source remembers its former names
            each.attach("reviews", "customer_id", "product_id", "score", "deleted_at IS NULL")
        assert "\n".join(unified_diff(definitions(old, new_database()), definitions(fresh, new_database()))) == ""

        rec.connection.execute("UPDATE reviews SET score = 1 WHERE id < 50")
        assert rec.verify() == []
    with Recommender.connect(old.replace("owner@", "reader@")) as reader:
        assert len(reader.recommend(1, n=2)) == len(reader.item_bias()[:2]) == 2


def test_upgrade_leaves_the_applications_writes_alone(new_database, installer):
    dsn = new_database()
    psql(dsn, stored_install(max(STORED)))
    with Recommender.connect(dsn) as rec, Recommender.connect(dsn) as app, rec.connection.transaction():
        rec.install()
        app.connection.execute("SET lock_timeout = '2s'")
        for _ in range(15):
            app.connection.execute("INSERT INTO reviews (customer_id, product_id, score) VALUES (1, 1, 1)")
        assert (rec.global_mean().n_ratings, rec.verify()) == (1215, [])


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize(
    ("before", "left"), [("DELETE FROM reviews WHERE id > 100", 100), ("DROP TABLE reviews CASCADE", 1)]
)
def test_upgrade_in_the_transaction_of_another_migration(new_database, stored, before, left):
    psql(dsn := new_database(), stored_install(stored))
    with Recommender.connect(dsn) as rec:
        with rec.connection.transaction():
            rec.connection.execute(before)
            rec.install()
        assert (rec.global_mean().n_ratings, rec.verify()) == (left, [])


@pytest.fixture
def dsn(new_database):
    psql(dsn := new_database(), stored_install("0002.sql.gz"))
    return dsn


@pytest.mark.parametrize(
    ("columns", "condition", "kind", "live"),
    [
        ("u int, i int, r real", None, "", True),
        (
            'r smallint, "user_id" bigint, "a ""b"" AND" int',
            "r > 1 AND (r < 4 OR user_id = 2) AND r::text <> ');'",
            "",
            True,
        ),
        ("i bigint, u smallint, r numeric", "t.r <> 2", "PARTITION BY HASH (u)", True),
        ("u int, r double precision, i int", "u IN (SELECT id FROM reviews WHERE id < 9)", "", False),
    ],
)
def test_upgrade_keeps_the_columns_and_condition_of_any_attachment(rec, sql, columns, condition, kind, live):
    user, item = ("user_id", 'a "b" AND') if "user_id" in columns else ("u", "i")
    sql(f"CREATE TABLE t ({columns}) {kind}")
    for n in range(2 * bool(kind)):
        sql(f"CREATE TABLE t_{n} PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER {n})")
    names = f"""{user}, "{item.replace('"', '""')}", r"""
    fill = f"INSERT INTO t ({names}) SELECT n % 11, n * n % 17, n % 5 + 1 FROM generate_series(1, 90) AS n"
    sql(fill)
    sql("SELECT baseline.attach('t', %s, %s, 'r', %s, %s)", [user, item, condition, live])
    rec.install()
    if live:
        sql(fill + "; ALTER TABLE t DETACH PARTITION t_0" * bool(kind))
    assert rec.model().live == live
    rec.configure(reset=["scale_min", "scale_max"])
    assert_matches(rec, sql(f"SELECT {names} FROM t WHERE {condition or 'true'}"), damping=3)


def test_upgrade_mends_totals_that_had_gone_wrong(rec, sql):
    sql("ALTER TABLE reviews DISABLE TRIGGER USER; DELETE FROM reviews WHERE id > 100")
    rec.install()
    assert (rec.global_mean().n_ratings, rec.model().live) == (100, True)


@pytest.mark.parametrize(
    "swap",
    ["ALTER TABLE reviews RENAME TO old; CREATE TABLE reviews AS TABLE old", "ALTER TABLE reviews ADD stars int"],
)
def test_upgrade_notices_an_earlier_swap(rec, sql, swap):
    sql(swap)
    rec.install()
    with pytest.raises(SchemaError, match="Attach again"):
        rec.recommend(1)


def test_large_source_is_counted_after_the_upgrade_has_committed(rec, sql, dsn):
    sql(
        """INSERT INTO reviews (customer_id, product_id, score)
        SELECT n / 99, n % 99, 3 FROM generate_series(1, 1000000) AS n"""
    )
    with rec.connection.transaction(force_rollback=True):
        rec.install()
        assert (rec.model().live, rec.global_mean().n_ratings) == (False, 1_001_200)
    rec.install()
    assert (rec.model().live, rec.global_mean().n_ratings) == (True, 1_001_200)


def test_upgrade_by_a_superuser_leaves_everything_to_the_owner(rec, sql, connect):
    Recommender(admin := connect("postgres")).install()
    assert admin.execute("SELECT current_user").fetchall() == [("postgres",)]
    sql("DELETE FROM reviews WHERE id > 100")
    rec.refresh()
    assert rec.global_mean().n_ratings == 100


def test_upgrade_closes_what_default_privileges_opened_and_keeps_grants(rec, sql, connect):
    for kind in ("TABLES", "FUNCTIONS"):
        sql(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO app, stranger")
        sql(f"GRANT ALL ON ALL {kind} IN SCHEMA baseline TO app, stranger")  # as they would have at the install
    sql("SELECT baseline.grant_access('app'), baseline.grant_access('reader', 'write')")
    sql("GRANT USAGE ON SCHEMA baseline TO stranger; GRANT EXECUTE ON FUNCTION baseline.refresh TO reader")
    sql("ALTER TABLE reviews ENABLE ROW LEVEL SECURITY; DROP VIEW baseline.harsh")
    rec.install()
    assert_only_a_reader(connect("app"))
    assert readable(connect("stranger")) == set()
    connect("reader").execute("INSERT INTO baseline.items VALUES (2); SELECT baseline.refresh(), baseline.recommend(1)")


@pytest.mark.parametrize(
    "query", ["SELECT * FROM baseline.recommend(1)", "SELECT baseline.predict(1, 4)", "TABLE baseline.item_bias"]
)
def test_transactions_that_read_and_then_write_survive_an_upgrade(rec, dsn, installer, query):
    write, stop = "INSERT INTO reviews (customer_id, product_id, score) VALUES (2, 1, 1)", threading.Event()

    def serve(steps):
        with psycopg.connect(dsn) as app:
            for n_done in itertools.count(1):
                for statement in steps:
                    assert app.execute(statement).rowcount
                    time.sleep(0.003)
                app.commit()
                if stop.wait(0.005):
                    return n_done

    with ThreadPoolExecutor(4) as pool:
        serving = [pool.submit(serve, steps) for steps in [(query, write)] * 3 + [(write, query)]]
        try:
            wait_until(lambda: rec.connection.execute("SELECT count(*) > 1220 FROM reviews").fetchone()[0])
            rec.install()
            time.sleep(0.2)
        finally:
            stop.set()
    assert (rec.global_mean().n_ratings, rec.verify()) == (1200 + sum(job.result() for job in serving), [])


def test_writers_pass_while_an_upgrade_waits_for_an_open_transaction(rec, connect):
    write = "INSERT INTO reviews (customer_id, product_id, score) VALUES (1, 1, 1)"
    slow, quick = connect(autocommit=False), connect()
    slow.execute(write)
    quick.execute("SET lock_timeout = '3s'")
    with queued(connect, rec.connection, rec.install) as upgrading:
        try:
            for _ in range(30):
                quick.execute(write)
        finally:
            slow.execute("SELECT pg_sleep(1.2); SELECT baseline.recommend(1)")
            slow.commit()
    upgrading.result()
    assert (rec.global_mean().n_ratings, rec.verify()) == (1231, [])
