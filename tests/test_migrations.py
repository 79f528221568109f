"""Around the application's migrations, an answer is exact or says that it is not."""

import psycopg
import pytest
from reference import Reference
from sessions import queued, work_of, write_singly
from shop import BY_RANGE, COUNTED, FILL, assert_exact, attach_reviews, create_reviews

from baseline_pg import Recommender, SchemaError

RELOAD = (
    "INSERT INTO reviews (customer_id, product_id, stars) SELECT n % 7, n % 31, n % 3 + 1 FROM generate_series(1, 90) n"
)
REWRITES = {
    "retype": "ALTER TABLE reviews ALTER id TYPE bigint",
    "volatile default": "ALTER TABLE reviews ADD luck float DEFAULT random()",
    "reload": f"TRUNCATE reviews; {RELOAD}",
}
LIST = "SELECT * FROM baseline.recommend(1)"


@pytest.fixture
def dsn(new_database):
    return new_database()


@pytest.fixture(params=["plain", "partitioned"])
def shop(request, rec, sql):
    sql(create_reviews(partitioned=request.param == "partitioned"))
    attach_reviews(rec)
    return rec


@pytest.fixture
def months(rec, sql):
    """Reviews in three partitions by id, with a fourth that is newer than the attach."""
    sql(BY_RANGE + FILL)
    attach_reviews(rec)
    sql("CREATE TABLE reviews_new PARTITION OF reviews FOR VALUES FROM (301) TO (MAXVALUE);" + FILL)
    return rec


def assert_live_and_exact(rec, query=COUNTED):
    assert rec.model().live
    assert_exact(rec, query)


def assert_says_so_until_refresh(rec, query=COUNTED):
    assert not rec.model().live
    write_singly(rec.connection, 300)
    assert not rec.model().live
    rec.refresh()
    assert_live_and_exact(rec, query)


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("call", ["refresh", "fit", "verify"])
def test_upkeep_queued_behind_a_rewrite_sees_the_rows(shop, connect, rewrite, call):
    migration = connect(autocommit=False)
    migration.execute(REWRITES[rewrite])
    with queued(connect, shop.connection, getattr(shop, call)) as upkeep:
        migration.commit()
    if call == "fit":
        assert upkeep.result().n_ratings == (90 if rewrite == "reload" else 300)
        report, biases = upkeep.result(), [row.item_bias for row in shop.item_bias()]
        shop.fit(user_penalty=report.user_penalty, item_penalty=report.item_penalty)
        assert biases == pytest.approx([row.item_bias for row in shop.item_bias()])
        shop.fit("means")
    else:
        assert not upkeep.result()
    assert_live_and_exact(shop)


@pytest.mark.parametrize("rewrite", ["retype", "reload"])
def test_every_query_queued_behind_a_rewrite_is_exact(shop, sql, connect, rewrite):
    queries = [
        LIST,
        "SELECT * FROM baseline.recommend_all(2)",
        "SELECT baseline.predict(1, 4)",
        "SELECT * FROM baseline.explain(1, 4)",
        "SELECT * FROM baseline.predict_many('{1, 2}', '{4, 9}')",
        *(f"SELECT * FROM baseline.{view} ORDER BY 1, 2" for view in ("user_bias", "estimates")),
    ]
    for query in queries:
        migration = connect(autocommit=False)
        migration.execute(REWRITES[rewrite])
        migration.execute(FILL + "ALTER TABLE reviews ALTER id TYPE integer")
        with queued(connect, shop.connection, lambda query=query: sql(query)) as answer:
            migration.commit()
        assert answer.result() == sql(query), query
    assert_live_and_exact(shop)


@pytest.mark.parametrize(
    "query", ["TABLE baseline.global_mean", "TABLE baseline.item_bias", "SELECT baseline.recommend_for('{}')"]
)
def test_query_of_the_totals_alone_is_exact_behind_a_second_migration(shop, sql, connect, query):
    sql(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {REWRITES['retype']}; COMMIT")
    migration = connect(autocommit=False)
    migration.execute(REWRITES["reload"])
    with queued(connect, shop.connection, lambda: sql(query)) as answer:
        migration.commit()
    assert sorted(answer.result()) == sorted(sql(query))
    assert_live_and_exact(shop)


def test_list_of_a_view_queued_behind_a_rewrite_leaves_out_rated_items(rec, sql, connect):
    sql(create_reviews() + "CREATE VIEW recent AS SELECT * FROM reviews")
    rec.attach("recent", "customer_id", "product_id", "stars", live=False)
    before, migration = rec.recommend(1), connect(autocommit=False)
    migration.execute(REWRITES["volatile default"])
    with queued(connect, rec.connection, lambda: rec.recommend(1)) as answer:
        migration.commit()
    assert answer.result() == before


def test_snapshot_older_than_a_rewrite_is_told_to_retry(shop, sql, connect):
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    sql(REWRITES["retype"])
    with pytest.raises(psycopg.errors.SerializationFailure, match="rewritten"):
        old.execute(LIST)


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
@pytest.mark.parametrize(
    "statements",
    [
        "DROP TABLE reviews_100",
        "DROP TABLE reviews_new",
        "ALTER TABLE reviews DETACH PARTITION reviews_200; DELETE FROM reviews_200 WHERE id < 250",
        "TRUNCATE reviews_200",
        "TRUNCATE reviews_new;" + FILL,
        f"TRUNCATE reviews; {FILL} TRUNCATE reviews; {RELOAD}",
        f"{FILL} TRUNCATE reviews_new; {FILL} {REWRITES['volatile default']}; {FILL}",
        "DROP TABLE reviews_new; CREATE TABLE reviews_new PARTITION OF reviews DEFAULT;" + FILL,
        "DROP TABLE reviews_100; CREATE TABLE reviews_100 PARTITION OF reviews FOR VALUES FROM (1) TO (101);"
        "INSERT INTO reviews VALUES (5, 1, 1, 1)",
        "ALTER TABLE reviews_100 RENAME TO january; DELETE FROM reviews WHERE id < 9",
        "ALTER TABLE reviews_100 RENAME TO x; DELETE FROM reviews WHERE id < 9; ALTER TABLE x RENAME TO y;"
        + REWRITES["volatile default"],
        "UPDATE reviews SET id = 1000 - id WHERE id % 3 = 0 AND id < 500",
    ],
)
def test_partitions_come_and_go(months, sql, connect, level, statements):
    migration = connect()
    migration.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    sql("INSERT INTO reviews VALUES (101, 1, 77, 5), (1000, 2, 78, 1)")  # which an older snapshot does not see
    if level != "READ COMMITTED":
        write_singly(months.connection, 130)
    migration.execute(f"{statements}; COMMIT")
    assert_live_and_exact(months)
    if "DROP TABLE reviews_new" not in statements:
        write_singly(months.connection, 300)
        assert_live_and_exact(months)


def test_partition_detached_concurrently_stops_counting(months, sql):
    sql("ALTER TABLE reviews DETACH PARTITION reviews_100 CONCURRENTLY")
    assert_live_and_exact(months)


def test_lists_are_quick_again_after_a_retention_job(months, sql):
    sql("INSERT INTO reviews SELECT 50, n % 99, 100 + n, 5 FROM generate_series(1, 5000) AS n;" + FILL * 3)
    sql("DROP TABLE reviews_100")
    assert_exact(months)
    write_singly(months.connection, 1000)
    work_of(months.connection, LIST)  # which marks the dead index entries
    assert work_of(months.connection, LIST) < 1000


@pytest.mark.parametrize(
    "statements",
    [
        "CREATE TABLE old (LIKE reviews); INSERT INTO old VALUES (-5, 1, 1, 1);"
        "ALTER TABLE reviews ATTACH PARTITION old FOR VALUES FROM (-9) TO (0)",
        "ALTER TABLE reviews DETACH PARTITION reviews_100; UPDATE reviews_100 SET stars = 1;"
        "ALTER TABLE reviews ATTACH PARTITION reviews_100 FOR VALUES FROM (-9) TO (101)",
        "CREATE TABLE old PARTITION OF reviews FOR VALUES FROM (-9) TO (0); INSERT INTO reviews VALUES (-5, 1, 1, 1);"
        "ALTER TABLE reviews DETACH PARTITION old; UPDATE old SET product_id = 2;"
        "ALTER TABLE reviews ATTACH PARTITION old FOR VALUES FROM (-9) TO (0)",
        "CREATE TABLE top (LIKE reviews) PARTITION BY LIST (stars); ALTER TABLE top ATTACH PARTITION reviews DEFAULT;"
        "DELETE FROM top WHERE id < 9; ALTER TABLE top DETACH PARTITION reviews",
        "ALTER TABLE reviews_new DISABLE TRIGGER USER; UPDATE reviews_new SET stars = 1;"
        "ALTER TABLE reviews_new ENABLE TRIGGER USER",
    ],
)
def test_partition_with_unseen_rows_ends_live(months, sql, statements):
    sql(statements)
    assert_says_so_until_refresh(months)
    sql("INSERT INTO reviews VALUES (-6, 2, 2, 2)") if "-9" in statements else sql(FILL)
    assert_live_and_exact(months)


@pytest.mark.parametrize("restored", ["TRIGGER USER", "the same modes"])
def test_writing_with_triggers_disabled_ends_live(shop, sql, restored):
    modes = sql("""SELECT format('ALTER TABLE ONLY %s ENABLE %s TRIGGER %I', tgrelid::regclass,
        CASE tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, tgname)
        FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'reviews%'""")
    sql("ALTER TABLE reviews DISABLE TRIGGER USER; UPDATE reviews SET stars = 1 WHERE id < 99")
    assert not shop.model().live
    sql("ALTER TABLE reviews ENABLE TRIGGER USER" if restored == "TRIGGER USER" else ";".join(m for (m,) in modes))
    assert shop.verify()
    assert_says_so_until_refresh(shop)


def test_dropped_trigger_ends_live_and_refresh_brings_it_back(shop, sql):
    [(name,)] = sql("SELECT tgname FROM pg_trigger WHERE tgrelid = 'reviews'::regclass AND tgname LIKE '%insert'")
    sql(f"DROP TRIGGER {name} ON reviews;" + FILL)
    assert_says_so_until_refresh(shop)
    sql(FILL)
    assert_live_and_exact(shop)


def test_trigger_dropped_from_a_partition_comes_back_too(months, sql):
    [(name,)] = sql("SELECT tgname FROM pg_trigger WHERE tgrelid = 'reviews_100'::regclass AND tgname LIKE '%update'")
    sql(f"DROP TRIGGER {name} ON reviews_100")
    assert_says_so_until_refresh(months)
    sql("UPDATE reviews_100 SET stars = 1")
    assert_live_and_exact(months)


@pytest.mark.parametrize(
    ("kind", "value", "setting"),
    [("text", "E'a\\\\b'", "standard_conforming_strings = off"), ("text[]", "ARRAY[NULL]", "array_nulls = off")],
)
def test_writers_settings_do_not_move_a_partitions_bounds(rec, sql, connect, kind, value, setting):
    sql(f"CREATE TABLE t (u int, i int, r int, k {kind}) PARTITION BY LIST (k)")
    sql(f"CREATE TABLE t_1 PARTITION OF t FOR VALUES IN ({value})")
    rec.attach("t", "u", "i", "r")
    (writer := connect()).execute(f"SET {setting}")
    writer.execute(f"INSERT INTO t VALUES (1, 1, 1, {value})")
    assert rec.global_mean().n_ratings == 1


def test_detached_partition_can_be_written_after_the_source_is_dropped(months, sql):
    sql("ALTER TABLE reviews DETACH PARTITION reviews_100; DROP TABLE reviews CASCADE")
    sql("INSERT INTO reviews_100 (id) VALUES (1); UPDATE reviews_100 SET id = 2; DELETE FROM reviews_100 WHERE id = 3")
    assert sql("SELECT count(*) FROM reviews_100") == [(101,)]


def test_writer_just_after_a_rename_waits_for_no_other_partition(months, sql, connect):
    sql("ALTER TABLE reviews RENAME stars TO score")
    with connect().transaction() as holding:
        holding.connection.execute("LOCK TABLE reviews_100")
        sql("SET statement_timeout = '5s'; INSERT INTO reviews VALUES (150, 1, 1, 1), (999, 1, 1, 1)")
    assert_live_and_exact(months, COUNTED.replace("stars", "score"))


def test_new_expression_for_a_generated_rating_ends_live(rec, sql):
    if rec.connection.info.server_version < 170000:
        pytest.skip("SET EXPRESSION needs PostgreSQL 17")
    sql(create_reviews() + "ALTER TABLE reviews ADD score numeric GENERATED ALWAYS AS (stars * 2) STORED")
    rec.attach("reviews", "customer_id", "product_id", "score")
    sql("ALTER TABLE reviews ALTER score SET EXPRESSION AS (stars * 20)")
    assert_says_so_until_refresh(rec, "SELECT customer_id, product_id, score FROM reviews")


def test_new_body_for_the_conditions_function_ends_live(rec, sql):
    define = "CREATE OR REPLACE FUNCTION ok(numeric) RETURNS boolean IMMUTABLE RETURN $1 > {}"
    sql(create_reviews() + define.format(1))
    sql("CREATE FUNCTION fair(numeric) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT public.ok($1)'")
    rec.attach("reviews", "customer_id", "product_id", "stars", "fair(stars)")
    sql(define.format(1))
    assert rec.model().live
    sql(define.format(3))
    assert_says_so_until_refresh(rec, COUNTED + " AND stars > 3")


@pytest.mark.parametrize(
    ("joining", "leaving"),
    [
        (
            "CREATE TABLE kin (LIKE reviews) PARTITION BY LIST (id); ALTER TABLE kin ATTACH PARTITION reviews DEFAULT",
            "ALTER TABLE kin DETACH PARTITION reviews",
        ),
        ("CREATE TABLE kin (LIKE reviews); ALTER TABLE reviews INHERIT kin", "ALTER TABLE reviews NO INHERIT kin"),
    ],
)
def test_table_written_through_a_new_parent_ends_live(rec, sql, joining, leaving):
    sql(create_reviews())
    attach_reviews(rec)
    sql(f"{joining}; UPDATE kin SET stars = 1")
    assert not rec.model().live
    sql(leaving)
    sql("ALTER TABLE reviews ADD extra integer")
    sql("VACUUM FULL reviews")
    assert_says_so_until_refresh(rec)


def test_table_written_along_with_a_child_ends_live(rec, sql):
    sql(create_reviews())
    attach_reviews(rec)
    sql("CREATE TABLE kin () INHERITS (reviews); INSERT INTO kin VALUES (1, 1, 1, 1); DELETE FROM reviews WHERE id = 1")
    assert not rec.model().live
    sql("DROP TABLE kin")
    assert_says_so_until_refresh(rec)


@pytest.mark.parametrize(
    "steps",
    [
        ["CREATE TABLE new AS TABLE reviews", "ALTER TABLE reviews RENAME TO old; ALTER TABLE new RENAME TO reviews"],
        ["ALTER TABLE reviews RENAME TO old", "SELECT baseline.refresh()", "CREATE TABLE reviews AS TABLE old"],
        ["CREATE SCHEMA attic; ALTER TABLE reviews SET SCHEMA attic; CREATE TABLE reviews AS TABLE attic.reviews"],
        [
            "ALTER TABLE reviews ADD new numeric DEFAULT 2",
            "ALTER TABLE reviews RENAME stars TO old",
            "ALTER TABLE reviews RENAME new TO stars",
        ],
        [
            "ALTER TABLE reviews RENAME customer_id TO x; ALTER TABLE reviews RENAME product_id TO customer_id;"
            "ALTER TABLE reviews RENAME x TO product_id"
        ],
    ],
)
def test_swap_of_names_is_an_error_until_attached_again(shop, sql, steps):
    for step in steps:
        sql(step)
    write_singly(shop.connection, 130)
    assert not shop.model().live
    for call in (shop.verify, shop.refresh, shop.fit, shop.item_bias, lambda: shop.recommend(1)):
        with pytest.raises(SchemaError, match="Attach again"):
            call()
    attach_reviews(shop)
    assert_live_and_exact(shop)


def test_view_may_stand_in_for_the_renamed_table(shop, sql):
    sql("ALTER TABLE reviews RENAME TO opinions; CREATE VIEW reviews AS TABLE opinions;" + FILL)
    assert_live_and_exact(shop)


def test_truncate_resets_the_range(shop, sql, dsn):
    sql(f"TRUNCATE reviews; {RELOAD}")
    with Recommender.connect(dsn) as rec:
        assert (rec.model().scale_min, rec.model().scale_max) == (1, 3)
        assert rec.global_mean().global_mean == Reference(sql(COUNTED)).mean
