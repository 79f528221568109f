"""A restore or a subscription of the whole database gives the same answers, and goes on counting."""

import pytest
from cluster import Cluster, client, psql, wait_until
from conftest import runner
from pytest import approx
from sessions import write_singly
from shop import BY_RANGE, FILL, assert_exact, attach_reviews, create_reviews

from baseline_pg import Recommender

TABLES = {"plain": create_reviews(), "partitioned": create_reviews(partitioned=True)}
FIGURES = "SELECT count(*), sum(stars) FROM reviews"


@pytest.fixture
def dsn(new_database):
    return new_database()


def in_use(rec, table, live=True):
    """Give a recommender folded and pending changes, settings, a fit and links."""
    rec.connection.execute(TABLES[table] + FILL * 3)
    rec.install("bigint", "bigint")
    rec.rate(1, 1, 4)
    attach_reviews(rec, live=live)
    rec.configure(rank_damping=2)
    rec.fit(user_penalty=3, item_penalty=4)
    rec.personalize()
    rec.connection.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; DELETE FROM reviews WHERE id < 9; COMMIT")


def answers(rec):
    model = rec.model()
    figures = [row.score for row in rec.recommend_all(30)] + [row.item_bias for row in rec.item_bias()]
    return rec.global_mean(), figures, model.live, model.fitted_at, [row.item_id for row in rec.recommend(999)]


def assert_same(copy, original):
    mean, figures, *rest = answers(original)
    assert answers(copy) == (mean, approx(figures), *rest)


def assert_goes_on(copy):
    copy.fit("means")
    copy.personalize(remove=True)
    copy.configure(reset=["rank_damping"])
    write_singly(copy.connection, 200)
    assert copy.model().live
    assert_exact(copy)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("first", ["SET session_replication_role = replica;", ""])
@pytest.mark.parametrize("live", [True, False])
def test_schema_and_then_data(rec, dsn, new_database, table, first, live):
    in_use(rec, table, live)
    psql(target := new_database(), client("pg_dump", "--schema-only", "--no-acl", dsn))
    psql(target.replace("owner@", "postgres@"), first + client("pg_dump", "--data-only", dsn))
    with Recommender.connect(target) as copy:
        assert_same(copy, rec)
        if live:
            assert_goes_on(copy)


def test_data_into_a_database_that_its_migrations_have_made(rec, dsn, new_database):
    in_use(rec, "plain")
    with Recommender.connect(target := new_database()) as copy:
        copy.connection.execute(TABLES["plain"] + "TRUNCATE reviews")
        attach_reviews(copy)
        psql(target, client("pg_dump", "--data-only", dsn))
        assert_same(copy, rec)
        assert_goes_on(copy)


def test_data_with_triggers_disabled_is_exact_and_says_that_they_were(rec, dsn, new_database):
    rec.connection.execute(TABLES["plain"])
    attach_reviews(rec)
    psql(target := new_database(), client("pg_dump", "--schema-only", "--no-acl", dsn))
    psql(target.replace("owner@", "postgres@"), client("pg_dump", "--data-only", "--disable-triggers", dsn))
    with Recommender.connect(target) as copy:
        assert_exact(copy)
        assert not copy.model().live
        copy.refresh()
        assert copy.model().live


def test_source_restored_without_our_totals_is_not_live(rec, dsn, new_database):
    rec.connection.execute(TABLES["plain"])
    attach_reviews(rec)
    psql(target := new_database(), client("pg_dump", "--no-acl", "--exclude-table-data=baseline.*", dsn))
    with Recommender.connect(target) as copy:
        assert not copy.model().live
        copy.refresh()
        assert_exact(copy)


@pytest.mark.parametrize("table", TABLES)
def test_subscription_to_all_tables(cluster, rec, sql, dsn, table):
    in_use(rec, table)
    sql("ALTER TABLE reviews ADD PRIMARY KEY (id, customer_id)")
    cluster.admin("CREATE PUBLICATION everything FOR ALL TABLES", rec.connection.info.dbname)
    with Cluster("fsync=off") as green, Recommender.connect(target := green.create_owner()) as copy:
        psql(target, client("pg_dump", "--schema-only", "--no-acl", "--no-publications", dsn))
        blue = dsn.replace("owner@", "postgres@")
        green.admin(f"CREATE SUBSCRIPTION everything CONNECTION '{blue}' PUBLICATION everything", "test")
        try:
            wait_until(lambda: not green.admin("SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r'", "test"), 90)
            for change in (
                rec.refresh,
                rec.fit,
                lambda: write_singly(rec.connection, 300),
                lambda: sql("TRUNCATE reviews"),
            ):
                change()
                sql(FILL)
                wait_until(lambda: runner(copy.connection)(FIGURES) == sql(FIGURES))
                assert_same(copy, rec)
        finally:
            green.admin("DROP SUBSCRIPTION everything", "test")
        copy.connection.execute("SELECT setval('reviews_id_seq', 100000)")
        assert_goes_on(copy)


def test_round_trip_through_a_younger_server_loses_no_write(rec, sql, dsn, new_database):
    sql(TABLES["plain"])
    attach_reviews(rec)
    sql("DO $$ BEGIN FOR n IN 1..3000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$")
    rec.refresh()
    with Cluster("fsync=off") as younger:
        psql(away := younger.create_owner(), client("pg_dump", "--no-acl", dsn))
        psql(away, "BEGIN ISOLATION LEVEL SERIALIZABLE; DELETE FROM reviews WHERE id <= 3; COMMIT")
        psql(back := new_database(), client("pg_dump", "--no-acl", away))
    with Recommender.connect(back) as copy:
        assert copy.global_mean().n_ratings == 297
        assert_goes_on(copy)


@pytest.mark.parametrize(
    "unfolded",
    [
        "DROP TABLE reviews_100",
        "TRUNCATE reviews_200; INSERT INTO reviews VALUES (150, 1, 1, 1)",
        "CREATE TABLE reviews_new PARTITION OF reviews DEFAULT;" + FILL,
    ],
)
def test_dump_taken_before_any_fold_has_seen_a_change_of_partitions(rec, sql, dsn, new_database, unfolded):
    sql(BY_RANGE + FILL)
    attach_reviews(rec)
    sql(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {unfolded}; COMMIT")
    psql(target := new_database(), client("pg_dump", "--no-acl", dsn))
    with Recommender.connect(target) as copy:
        assert copy.model().live
        assert_exact(copy)
        copy.connection.execute("UPDATE reviews SET stars = 6 - stars")
        assert_exact(copy)


def test_maintain_recounts_once_after_a_restore(rec, sql, dsn, new_database):
    sql(create_reviews())
    attach_reviews(rec)
    [(name,)] = sql("SELECT tgname FROM pg_trigger WHERE tgrelid = 'reviews'::regclass AND tgname LIKE '%update'")
    sql(f"""ALTER TABLE reviews DISABLE TRIGGER {name}; UPDATE reviews SET stars = 1;
        ALTER TABLE reviews ENABLE ALWAYS TRIGGER {name}""")
    psql(target := new_database(), client("pg_dump", "--no-acl", dsn))
    with Recommender.connect(target) as copy:
        assert ["totals" in [row.step for row in copy.maintain()] for _ in range(2)] == [True, False]
        assert_exact(copy)


@pytest.mark.parametrize(
    "unseen",
    [
        "ALTER TABLE reviews DETACH PARTITION reviews_100; UPDATE reviews_100 SET stars = 1;"
        "ALTER TABLE reviews ATTACH PARTITION reviews_100 FOR VALUES FROM (1) TO (101)",
        "ALTER TABLE reviews DISABLE TRIGGER {0}; UPDATE reviews SET stars = 1; ALTER TABLE reviews ENABLE TRIGGER {0}",
    ],
)
def test_restore_keeps_a_doubt(rec, sql, dsn, new_database, unseen):
    sql(BY_RANGE + FILL)
    attach_reviews(rec)
    [(name,)] = sql("SELECT tgname FROM pg_trigger WHERE tgrelid = 'reviews'::regclass AND tgname LIKE '%update'")
    sql(unseen.format(name))
    psql(target := new_database(), client("pg_dump", "--no-acl", dsn))
    with Recommender.connect(target) as copy:
        assert not copy.model().live
