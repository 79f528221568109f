"""Events, times and trends."""

import psycopg
import pytest
from conftest import GIBI, as_json
from logs import attach_log, ids, journeys, store
from pytest import approx

from baseline_pg import InputError, Recommender, SchemaError

ORDERS = """
    CREATE TABLE orders (id int PRIMARY KEY, customer int, day date);
    CREATE TABLE lines (order_id int, product int, quantity int);
    INSERT INTO orders VALUES (1, 1, '2020-01-01'), (2, 2, '2020-01-01'), (3, 3, '2020-01-15'), (4, 1, '2020-01-15');
    INSERT INTO lines VALUES (1, 10, 1), (2, 10, 900), (2, 11, NULL), (3, 12, 1), (4, 10, 1), (4, 13, 0);
    CREATE VIEW bought AS SELECT * FROM orders JOIN lines ON order_id = id"""


@pytest.fixture
def dsn(new_database):
    return new_database()


def test_view_over_orders_gives_trending_lists_and_no_estimates(rec, sql, cli):
    sql(ORDERS)
    said = cli("attach", "bought", "--user", "customer", "--item", "product", "--time", "day", "--weight", "quantity")
    assert "events on 4 user-item pairs" in said.stderr
    trends = [(10, approx(1.25)), (12, approx(1)), (11, approx(0.25))]  # two weeks are two half-lives
    assert [(row["item_id"], row["score"]) for row in as_json(cli, "trending")] == trends
    assert [(row.item_id, row.score) for row in rec.recommend(99)] == trends
    assert [(r.item_id, r.predicted_rating, r.n_user_ratings, r.n_item_ratings) for r in rec.recommend(1)] == [
        (12, None, 1, 1),
        (11, None, 1, 1),
    ]
    assert [row for row in rec.recommend_all() if row.user_id == 1] == rec.recommend(1)
    assert (rec.model().feedback, rec.predict(1, 12), rec.global_mean().global_mean) == ("events", None, None)
    assert tuple(vars(rec.explain(1, 10)).values()) == (1, 10, *[None] * 6, 1, 2, None)
    assert sql("SELECT n_ratings, user_mean, user_bias FROM baseline.user_bias WHERE user_id = 1") == [(1, None, None)]
    assert sql("SELECT DISTINCT predicted_rating, item_bias FROM baseline.estimates") == [(None, None)]
    assert rec.verify() == []
    with pytest.raises(SchemaError, match="the source has events"):
        rec.fit()


def test_events_get_no_triggers_and_a_users_own_count_at_once(rec, sql):
    attach_log(rec, [(1, 1, 1, 0), (2, 2, 1, 0)])
    assert sql("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'log'::regclass") == [(0,)]
    store(rec, "log", [(1, 2, 1, 1), (2, 3, 1, 1)])
    assert (ids(rec.recommend(1)), ids(rec.trending())) == ([], [1, 2])
    rec.refresh()
    assert (ids(rec.recommend(1)), ids(rec.trending())) == ([3], [2, 3, 1])
    rec.detach()
    assert (rec.model().feedback, rec.trending()) == ("ratings", [])


def test_people_count_and_not_rows(rec, sql):
    attach_log(rec, [(1, 1, 1, 0), (2, 1, 1, 0), (None, 3, 1, 0), (3, None, 1, 0)])
    sql("INSERT INTO log SELECT 9, 2, 1000, max(at) FROM log, generate_series(1, 4000) AS n GROUP BY n")
    rec.refresh()
    assert [(row.item_id, row.score, row.n_item_ratings) for row in rec.recommend(5)] == [(1, 2, 2), (2, 1, 1)]


def test_weight_strengthens_with_diminishing_returns_and_a_negative_one_counts_against(rec):
    attach_log(rec, journeys(1))
    rec.personalize(ease=False)
    with rec.connection.transaction(force_rollback=True):
        rec.connection.execute("UPDATE baseline._link_model SET trend_share = 0")
        one, five, many = (rec.recommend_for({20: weight})[0] for weight in (1, 5, 4000))
    assert (five.score / one.score, many.score / one.score) == approx((5 / 3, 2), rel=1e-3)

    one, five, many = (rec.recommend_for({20: weight})[0] for weight in (1, 5, 4000))
    # The trends add the same to each.
    assert one.score < five.score == approx(one.score + (many.score - one.score) * 2 / 3, rel=1e-3)
    assert many.score <= 2 * one.score

    hot = rec.trending()[0].item_id
    store(rec, "log", [(900, (hot - 1) % 60, 3, 1), (900, (hot - 1) % 60, -1, 2)])
    assert hot not in ids(rec.recommend(900))
    store(rec, "log", [(900, (hot - 1) % 60, 1, 3)])
    assert hot in ids(rec.recommend(900))


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date"])
def test_ages_count_back_from_the_newest_time_that_is_not_in_the_future(rec, sql, kind):
    sql(f"""CREATE TABLE seen (who int, what int, at {kind});
        INSERT INTO seen VALUES (1, 1, '1999-01-01'), (2, 2, '1999-01-08'), (3, 3, '2999-01-01'), (4, 3, 'infinity'),
            (5, 4, NULL), (6, 5, '-infinity'), (7, 1, '1999-01-01'), (8, 1, '1999-01-01')""")
    rec.attach("seen", "who", "what", time_column="at")
    assert [(row.item_id, row.score) for row in rec.trending()] == [
        (item, approx(score)) for item, score in [(3, 2), (1, 1.5), (2, 1), (4, 0), (5, 0)]
    ]


@pytest.mark.parametrize("day", ["NULL", "'2020-01-01'", "'2999-01-01'::date + who", "CASE who WHEN 7 THEN now() END"])
def test_times_that_are_missing_alike_or_yet_to_come_mean_no_time(rec, sql, day):
    rows = journeys(6)
    store(rec, "log", rows)
    sql(f"UPDATE log SET at = {day}")
    rec.attach("log", "who", "what", time_column="at")
    assert [(row.item_id, row.score) for row in rec.trending()] == sql(
        "SELECT what, count(DISTINCT who) FROM log GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"
    )
    report = rec.personalize()
    assert (report.validation, report.ndcg > 2 * report.trending_ndcg) == ("holdout", True)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"time_column": "value"}, "of type numeric, not a timestamptz, timestamp or date"),
        ({"time_column": "when"}, 'no column "when". Its columns are'),
        ({"weight_column": "at"}, "not a number"),
        ({"weight_column": "what"}, "different columns"),
        ({"weight_column": "value", "rating_column": "value"}, "a weight is for events"),
    ],
)
def test_bad_column_is_named(rec, columns, message):
    store(rec, "log", [])
    with pytest.raises(InputError, match=message):
        rec.attach("log", "who", "what", **columns)


def test_no_rows_and_one_user(rec):
    attach_log(rec, [])
    assert rec.trending() == rec.recommend(1) == []
    with pytest.raises(SchemaError, match="no ratings or events"):
        rec.personalize()
    store(rec, "log", [(1, item, 1, item) for item in range(200)])
    rec.personalize()
    assert (rec.recommend(1), ids(rec.recommend(2, n=2))) == ([], [199, 198])


def test_user_with_200000_events_sets_nobodys_list(rec, sql):
    attach_log(rec, journeys(7))
    sql("INSERT INTO log SELECT 999, 100 + n % 5000, 1, to_timestamp(1.6e9 + n * 50) FROM generate_series(1, 200000) n")
    report = rec.personalize(ease=False)
    assert report.ndcg > 2 * report.trending_ndcg
    assert max(ids(rec.recommend(1) + rec.recommend(1000, n=3))) < 100
    assert [row.n_user_ratings for row in rec.recommend(999)] == [5000] * 10


def test_trending_of_ratings_counts_likes_and_is_never_empty(rec, sql):
    rec.install()
    assert rec.trending() == []
    sql("INSERT INTO baseline.ratings VALUES ('a', 'x', 5), ('b', 'x', 4), ('a', 'y', 5), ('c', 'z', 1), ('d', 'z', 1)")
    for _ in ("before any refresh", "and after"):
        assert [(row.item_id, row.score) for row in rec.trending()] == [("x", 2), ("y", 1)]
        rec.refresh()
    sql("DELETE FROM baseline.ratings WHERE item_id = 'x'")
    assert ids(rec.trending()) == ["y"]
    rec.load([("a", "new", 3)], replace=True)
    assert ids(rec.trending()) == ["new"]


def test_trending_filters_apply_before_the_limit(rec, sql, connect):
    attach_log(rec, [(user, item, 1, 0) for item in range(2000) for user in range(1 + (item < 30) * (30 - item))])
    sql("""INSERT INTO baseline.items
        SELECT n, 'No. ' || n, jsonb_build_object('k', n % 600) FROM generate_series(0, 1999) AS n""")
    rec.grant_access("reader")
    reader = Recommender(connect("reader"))
    assert ids(reader.trending(3, excluding=range(0, 200, 2))) == [1, 3, 5]
    assert ids(reader.trending(2, among=[1500, 7, 5000, 40])) == [7, 40]
    assert [row.title for row in reader.trending(3, matching={"k": 599})] == ["No. 599", "No. 1199", "No. 1799"]
    assert (len(reader.trending(None)), reader.trending(0), reader.item_bias(0)[0].n_ratings) == (2000, [], 31)
    assert ids(reader.recommend(0, among=[5000, 1])) == [5000]
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        reader.connection.execute("SELECT baseline.personalize()")


def test_ratings_with_a_time_stay_live_and_follow_its_rename(rec, sql):
    attach_log(rec, [(1, 1, 5, 0), (2, 2, 5, 7)], "ratings")
    sql("ALTER TABLE log RENAME at TO rated; UPDATE log SET rated = rated + '14 days' WHERE who = 1")
    store(rec, "log", [(3, 3, 2, 0)])
    assert (rec.model().live, rec.global_mean().global_mean, ids(rec.trending())) == (True, 4, [2, 1])
    rec.refresh()
    assert ids(rec.trending()) == [1, 2]


def test_commands_say_what_does_not_apply_to_events(rec, cli):
    attach_log(rec, journeys(8))
    store(rec, "log", [(1, 900, 1, 1)])
    for words, said in [
        (["load", GIBI], "attached table log."),
        (["similar", 900], "after the next refresh"),
        (["evaluate", "--folds", 2], "which --latest sets"),
        (["evaluate", "--test", GIBI], "is not a bigint"),
    ]:
        assert said in cli(*words, fails=True).stderr
    assert "no rating to estimate" in cli("predict", 1, 2).stderr


def test_placeholder_dates_leave_the_half_life_alone(rec):
    attach_log(rec, [(1, 1, 1, 0), (2, 2, 1, 7), (3, 3, 1, -700_000)])
    assert [row.score for row in rec.trending(2)] == approx([1, 0.5])
