import uuid

import psycopg
import pytest
from cluster import dump
from conftest import GIBI, as_json
from reference import assert_matches
from shop import COUNTED, FILL, assert_exact, attach_reviews, create_reviews

from baseline_pg import DatabaseError, Error, InputError, Recommender, SchemaError


@pytest.fixture
def dsn(new_database):
    return new_database()


@pytest.fixture(params=["plain", "partitioned"])
def shop(request, rec, sql):
    sql(create_reviews(partitioned=request.param == "partitioned"))
    assert attach_reviews(rec) == []
    return rec


def test_application_writes_count_at_once_with_no_new_grant(shop, connect):
    app = connect("app")
    for statement in [
        "INSERT INTO reviews (customer_id, product_id, stars) VALUES (1, 100, 5), (1, 100, 2)",
        "UPDATE reviews SET deleted_at = now() WHERE product_id = 4",
        "UPDATE reviews SET deleted_at = NULL WHERE customer_id = 2",
        "UPDATE reviews SET customer_id = customer_id + 1, stars = stars - 1 WHERE id % 3 = 0",
        "UPDATE reviews SET product_id = 101 WHERE id = 7",
        "DELETE FROM reviews WHERE customer_id = 3",
        "TRUNCATE reviews",
        FILL * 4,
    ]:
        app.execute(statement)
        assert_exact(shop)


def test_null_and_nan_fail_no_write_and_count_as_for_avg(shop, sql):
    sql("""INSERT INTO reviews (customer_id, product_id, stars) VALUES
        (1, 1, NULL), (1, 2, 'NaN'), (1, 3, 'Infinity'), (NULL, 4, 1), (1, NULL, 5), (NULL, NULL, 2)""")
    assert_exact(shop)
    sql("UPDATE reviews SET stars = CASE WHEN stars = 'NaN' THEN 3 ELSE 'NaN'::numeric END WHERE customer_id = 1")
    sql("UPDATE reviews SET product_id = NULL WHERE id < 30")
    assert_exact(shop)


def test_application_migrations_go_on(shop, sql, connect):
    app = connect("app")
    app.execute(FILL + "UPDATE reviews SET stars = 1 WHERE id = 1")  # so that it has plans from before
    sql("""ALTER TABLE reviews DROP body; ALTER TABLE reviews ADD r int DEFAULT 0, ADD written int, ADD rating int;
        ALTER TABLE reviews ADD luck float DEFAULT random();
        ALTER TABLE reviews ALTER id TYPE bigint; ALTER TABLE reviews RENAME stars TO score;
        ALTER TABLE reviews RENAME customer_id TO stars; ALTER TABLE reviews RENAME deleted_at TO hidden_at;
        ALTER TABLE reviews RENAME TO opinions""")
    for writer in (app, connect("app")):
        writer.execute("INSERT INTO opinions (stars, product_id, score) VALUES (1, 200, 5)")
        writer.execute("UPDATE opinions SET score = 6 - score, hidden_at = CASE id % 9 WHEN 0 THEN now() END")
        writer.execute("DELETE FROM opinions WHERE id = 1")
    app.execute("INSERT INTO opinions (stars, product_id, score) SELECT 2, generate_series(300, 400), 3")
    assert_exact(shop, "SELECT stars, product_id, score FROM opinions WHERE hidden_at IS NULL")
    assert shop.model().source == "opinions"
    assert sql("SELECT baseline._unrenamed()") == [("opinions",)]  # so writes are quick again


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_renamed_columns_skew_nothing_even_under_an_older_snapshot(shop, sql, connect, level):
    app = connect("app")
    app.execute("INSERT INTO reviews (customer_id, product_id, stars) VALUES (1, 50, 2)")
    app.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    sql("ALTER TABLE reviews RENAME stars TO score; ALTER TABLE reviews RENAME product_id TO stars")
    app.execute("INSERT INTO reviews (customer_id, stars, score) VALUES (1, 51, 3); COMMIT")
    assert_exact(shop, "SELECT customer_id, stars, score FROM reviews")


def test_write_to_another_column_leaves_no_trace(shop, sql):
    before = sql("SELECT count(*) FROM baseline._pending")
    sql("UPDATE reviews SET body = 'x'; UPDATE reviews SET body = 'y' WHERE id = 1")
    assert sql("SELECT count(*) FROM baseline._pending") == before


def test_write_succeeds_and_counts_even_if_it_cannot_be_folded(rec, sql):
    sql("CREATE TABLE t (u text, i text, r int)")
    rec.attach("t", "u", "i", "r")
    too_long_to_index = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) AS n)"
    sql(f"INSERT INTO t SELECT n, {too_long_to_index}, 4 FROM generate_series(1, 50) AS n")
    assert (rec.item_bias()[0].n_ratings, rec.verify()) == (50, [])
    sql("DELETE FROM t")
    rec.refresh()
    assert sql("SELECT count(*) FROM baseline._pending") == [(0,)]


def test_disabling_and_enabling_all_triggers_counts_nothing_twice(shop, sql):
    sql("ALTER TABLE reviews DISABLE TRIGGER ALL; ALTER TABLE reviews ENABLE TRIGGER ALL;" + FILL)
    assert_exact(shop)


@pytest.mark.parametrize("drop", ["ALTER TABLE reviews DROP deleted_at CASCADE", "DROP TABLE reviews CASCADE"])
def test_drop_with_cascade_fails_no_write_and_install_mends_it(shop, sql, dsn, drop):
    sql("INSERT INTO baseline.items VALUES (1, 'Kept')")
    shop.fit()
    sql(drop)
    if drop.startswith("ALTER"):
        sql(FILL + "UPDATE reviews SET stars = 1 WHERE id = 1; TRUNCATE reviews")
        with pytest.raises(SchemaError, match="lost its source"):
            shop.global_mean()
    with Recommender.connect(dsn) as rec:
        with pytest.raises(SchemaError, match="baseline-pg install"):
            rec.recommend(1)
        rec.install()
        rec.rate(1, 1, 4)
        assert_matches(rec, [(1, 1, 4)])
        assert (rec.item_bias()[0].title, rec.model().method) == ("Kept", "means")
        sql("DROP TABLE IF EXISTS reviews;" + create_reviews())
        attach_reviews(rec)
        assert_exact(rec)


def test_lastval_is_still_the_applications(shop, sql):
    [(new_id,)] = sql("INSERT INTO reviews (customer_id, product_id, stars) VALUES (1, 1, 1) RETURNING id")
    assert sql("SELECT lastval()") == [(new_id,)]


def test_partitions_written_truncated_and_detached_one_by_one(rec, sql):
    sql(create_reviews(partitioned=True))
    attach_reviews(rec)
    for statement in ("DELETE FROM reviews_1 WHERE id < 99", "TRUNCATE reviews_0", FILL):
        sql(statement)
        assert_exact(rec)
    sql("ALTER TABLE reviews DETACH PARTITION reviews_1; SELECT baseline.refresh(); TRUNCATE reviews_1")
    assert_exact(rec)


@pytest.mark.parametrize(
    ("id_type", "rating_type", "make_id"),
    [
        ("smallint", "smallint", int),
        ("bigint", "real", int),
        ("varchar(9)", "numeric(2, 1)", str),
        ('text COLLATE "C"', "double precision", str),
        ("uuid", "grade", lambda n: uuid.UUID(int=n)),
    ],
)
def test_any_names_and_types_with_the_users_rows_read_by_index(rec, sql, id_type, rating_type, make_id):
    sql(f'''CREATE DOMAIN grade AS int; CREATE SCHEMA "My App";
        CREATE TABLE "My App"."user" ("item_id" {id_type}, "order" {id_type}, "100% ""x""" {rating_type})''')
    rows = [(make_id(n % 500), make_id(n % 13), n % 5) for n in range(4000)]
    with rec.connection.cursor().copy('COPY "My App"."user" FROM STDIN') as copy:
        for row in rows:
            copy.write_row(row)
    [advice] = rec.attach('"My App"."user"', "item_id", "order", '100% "x"')
    sql(advice.partition("Run: ")[2])
    sql('ANALYZE "My App"."user"')
    sql('INSERT INTO "My App"."user" VALUES (%s, %s, %s)', rows[1])
    assert_matches(rec, [*rows, rows[1]], users=[make_id(1), make_id(2)])

    scans = """SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'user'"""
    with rec.connection.transaction():
        [(before,)] = sql(scans)
        rec.recommend(make_id(7))
        if "COLLATE" not in id_type:
            rec.user_bias(make_id(7))
        assert sql(scans)[0][0] - before < 50


def test_sql_attach_reads_the_condition_as_its_caller_would(rec, sql):
    sql(create_reviews() + "CREATE FUNCTION is_fair(numeric) RETURNS boolean IMMUTABLE RETURN $1 > 1")
    rec.install("bigint", "bigint")
    sql("""SELECT baseline.attach('reviews', 'customer_id', 'product_id', 'stars',
        condition => 'is_fair(reviews.stars) OR id < 50 -- early days')""")
    sql(FILL)
    assert_exact(rec, COUNTED + " AND (stars > 1 OR id < 50)")


def test_view_is_counted_at_refresh_and_its_users_side_is_current(rec, sql):
    sql(create_reviews() + "CREATE VIEW recent AS SELECT * FROM reviews")
    with pytest.raises(SchemaError, match="live => false"):
        rec.attach("recent", "customer_id", "product_id", "stars")
    rec.attach("recent", "customer_id", "product_id", "stars", "now() > '2000-01-01'", live=False)
    [best] = rec.recommend(999, n=1)
    sql("INSERT INTO reviews (customer_id, product_id, stars) VALUES (999, %s, 1)", [best.item_id])
    assert (rec.model().live, rec.global_mean().n_ratings) == (False, 300)
    assert best.item_id not in [row.item_id for row in rec.recommend(999)]
    rec.refresh()
    assert_exact(rec)


def test_foreign_table_is_counted_at_refresh(rec, sql, cluster):
    database = rec.connection.info.dbname
    sql(create_reviews().replace("reviews", "remote"))
    cluster.admin(
        f"""CREATE EXTENSION postgres_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '127.0.0.1', port '{cluster.settings["port"]}', dbname '{database}');
        CREATE USER MAPPING FOR owner SERVER far OPTIONS (password_required 'false');
        GRANT USAGE ON FOREIGN SERVER far TO owner""",
        database,
    )
    sql("""CREATE FOREIGN TABLE reviews (customer_id int, product_id bigint, stars numeric, deleted_at timestamptz)
        SERVER far OPTIONS (table_name 'remote')""")
    attach_reviews(rec, live=False)
    assert_exact(rec)


@pytest.mark.parametrize(
    ("preparation", "changes", "message"),
    [
        ("", {"source": "absent"}, "no table or view absent"),
        ("", {"user_column": "who"}, "Its columns are: id, customer_id"),
        ("", {"rating_column": "body"}, "not a number"),
        ("", {"item_column": "customer_id"}, "must be different columns"),
        ("", {"item_column": "deleted_at"}, "Attach a view that casts it"),
        ("", {"condition": "deleted_at > now()"}, "live => false"),
        ("", {"condition": "id IN (SELECT 1)"}, "live => false"),
        ("", {"condition": "colour = 1"}, "colour"),
        ("CREATE TABLE child () INHERITS (reviews)", {}, "inherit"),
        ("ALTER TABLE reviews SET UNLOGGED", {}, "unlogged"),
        ("ALTER TABLE reviews ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", {}, "row-level security hides"),
    ],
)
def test_refusal_names_the_way_out_and_installs_nothing(rec, sql, preparation, changes, message):
    sql(create_reviews() + preparation)
    usual = {"source": "reviews", "user_column": "customer_id", "item_column": "product_id", "rating_column": "stars"}
    with pytest.raises(Error, match=message):
        rec.attach(**usual | changes)
    assert sql("SELECT to_regnamespace('baseline')") == [(None,)]


def test_mismatched_id_types_are_refused(rec, sql):
    sql(create_reviews())
    rec.install()
    with pytest.raises(InputError, match="with bigint as the user id type"):
        attach_reviews(rec)


def test_rows_hidden_later_are_an_error_and_not_a_wrong_answer(shop, sql):
    sql("ALTER TABLE reviews ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    sql("CREATE POLICY some_only ON reviews USING (id < 100)")
    for call in (shop.refresh, shop.user_bias, lambda: shop.recommend(1), lambda: list(shop.estimates())):
        with pytest.raises(DatabaseError, match="row-level security"):
            call()


def test_table_of_another_owner_needs_only_select_and_trigger(rec, sql, connect, dsn):
    sql("GRANT ALL ON SCHEMA public TO app")
    app = connect("app")
    app.execute(create_reviews())
    with pytest.raises(DatabaseError, match="GRANT SELECT, TRIGGER"):
        attach_reviews(rec)
    app.execute("GRANT SELECT, TRIGGER ON reviews TO owner")
    before = dump(dsn, "-s")
    assert "ENABLE ALWAYS" in attach_reviews(rec)[0]
    app.execute(FILL)
    assert_exact(rec)
    rec.uninstall()
    assert dump(dsn, "-s") == before


def test_detach_restores_the_table_and_the_stored_ratings(rec, sql, dsn):
    sql(create_reviews())
    rec.install("bigint", "bigint")
    rec.rate(1, 1, 40)
    sql("CREATE VIEW theirs AS SELECT * FROM baseline.user_bias")
    before = dump(dsn, "-s")
    attach_reviews(rec)
    assert (rec.model().scale_max, sql("SELECT count(*) FROM theirs")) == (5, [(23,)])
    for write in (lambda: rec.rate(1, 2, 3), lambda: rec.load(GIBI)):
        with pytest.raises(Error, match="attached table"):
            write()
    assert (rec.detach(), rec.detach()) == (True, False)
    assert dump(dsn, "-s") == before
    rec.rate(1, 2, 3)
    assert_matches(rec, [(1, 1, 40), (1, 2, 3)])


def test_between_the_halves_of_attach_there_is_no_answer(shop, sql):
    sql("SELECT baseline.begin_attach('reviews', 'customer_id', 'product_id', 'stars')")
    sql("UPDATE reviews SET stars = 1;" + FILL)
    with pytest.raises(SchemaError, match="refresh"):
        shop.recommend(1)
    sql("SELECT baseline.refresh()")
    assert_exact(shop)


def test_two_recommenders_share_a_table(shop, sql, dsn):
    with Recommender.connect(dsn, "harsh") as other:
        other.attach("reviews", "customer_id", "product_id", "stars", "stars < 3")
        sql(FILL)
        assert_exact(other, COUNTED + " AND stars < 3")
        other.uninstall()
    sql(FILL)
    assert_exact(shop)


def test_command_line_attaches_and_detaches(cli, sql):
    sql(create_reviews() + "DROP INDEX reviews_customer_id_idx")
    done = cli("attach", "reviews", "--user", "customer_id", "--item", "product_id", "--rating", "stars")
    assert "CREATE INDEX CONCURRENTLY ON public.reviews (customer_id)" in done.stderr
    assert as_json(cli, "recommend", "1")[0]["user_id"] == 1
    cli("detach")
    assert as_json(cli, "status")[0]["n_ratings"] == 0
    with pytest.raises(psycopg.errors.NullValueNotAllowed):
        sql("SELECT baseline.attach('reviews', NULL, 'product_id', 'stars')")


def test_condition_that_fails_on_a_row_changes_nothing(rec, sql):
    sql(create_reviews() + "CREATE TABLE other AS SELECT 1 AS u, 1 AS i, 0 AS s")
    attach_reviews(rec)
    rec.fit()
    before = rec.model()
    with pytest.raises(InputError, match="division by zero"):
        rec.attach("other", "u", "i", "s", "10 / s > 1")
    sql("INSERT INTO other VALUES (1, 2, 0)")
    assert rec.model() == before


def test_writes_go_on_after_the_conditions_function_is_dropped(rec, sql):
    sql(create_reviews() + "CREATE FUNCTION ok(numeric) RETURNS boolean IMMUTABLE RETURN $1 > 1")
    rec.attach("reviews", "customer_id", "product_id", "stars", "ok(stars)")
    sql(FILL)
    sql("DROP FUNCTION ok CASCADE")
    sql(FILL + "TRUNCATE reviews")
    with pytest.raises(SchemaError, match="lost its source"):
        rec.recommend(1)
    rec.install()
    sql(FILL)
    attach_reviews(rec)
    assert_exact(rec)


def test_truncate_goes_on_after_the_source_is_closed_to_us(rec, sql):
    sql(create_reviews())
    attach_reviews(rec)
    sql("ALTER TABLE reviews ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; TRUNCATE reviews")
    sql("ALTER TABLE reviews DISABLE ROW LEVEL SECURITY;" + FILL)
    assert_exact(rec)
