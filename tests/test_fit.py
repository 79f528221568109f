import math
import random

import pytest
from conftest import DATA, as_json
from numpy_reference import least_squares
from pytest import approx
from reference import random_ratings
from shop import attach_reviews, create_reviews

from baseline_pg import InputError, Recommender, SchemaError

STORED = "SELECT user_id, item_id, rating FROM baseline.ratings WHERE rating IS NOT NULL"


def biases(rec):
    return {row.user_id: row.user_bias for row in rec.user_bias()}, {r.item_id: r.item_bias for r in rec.item_bias()}


def assert_solved(rec, rows, tolerance=1e-6):
    model = rec.model()
    users, items = least_squares(*zip(*rows, strict=True), model.user_penalty, model.item_penalty)
    assert biases(rec) == (approx(users, abs=tolerance), approx(items, abs=tolerance))


def test_textbook_biases(rec, cli):
    rec.load(DATA / "textbook-train.csv")
    [report] = as_json(cli, "fit", "--user-penalty", "0", "--item-penalty", "0")
    users, films = biases(rec)
    assert (report["converged"], rec.global_mean().global_mean) == (True, approx(3.666667))
    assert [users[str(n)] for n in range(1, 11)] == approx(
        [0.62, 0.42, -0.28, -1.78, 0.52, 0.49, -1.24, 0.45, 0.40, 0.23], abs=0.01
    )
    assert [films[name] for name in "ABCDE"] == approx([0.72, -1.20, 0.60, -0.60, 0.33], abs=0.01)


@pytest.mark.parametrize("penalties", [(0, 0), (15, 10), (0, 3), (2, 0), (1e-3, 1e-4), (1, 1)])
@pytest.mark.parametrize("groups", [1, 4])
def test_biases_equal_scipys_also_for_unconnected_groups(rec, groups, penalties):
    rows = [*random_ratings(groups, groups), ("loner", "only", 1)]
    rec.load(rows)
    assert rec.fit("least_squares", *penalties).converged
    assert_solved(rec, rows)


def test_barely_connected_ratings_converge(rec):
    chain = [(f"u{n}", f"i{n + step}", (n * 7 + step * 3) % 5) for n in range(80) for step in (0, 1)]
    rec.load(chain, scale=(0, 4))
    assert rec.fit("least_squares", 0, 0).converged
    assert_solved(rec, chain)


@pytest.mark.parametrize("penalties", [(15, 10), (0, 0)])
@pytest.mark.parametrize("file", ["ml-latest-small/ratings.csv", "movietweetings-100k/ratings.dat"])
def test_public_set_equals_scipy(rec, sql, public_data, file, penalties):
    rec.load(public_data / file)
    assert rec.fit("least_squares", *penalties).converged
    assert_solved(rec, sql(STORED), tolerance=1e-5)


def test_chosen_penalties_follow_the_noise_and_are_repeatable(rec):
    chance = random.Random(1)
    # Users differ widely and items not at all, so only the items' biases should be held back.
    rec.load([(u, i, u % 5 + chance.gauss(0, 0.5)) for u in range(60) for i in chance.sample(range(200), 20)])
    report = rec.fit()
    assert report.user_penalty < 1 < 10 < report.item_penalty
    assert report.validation_rmse == approx(0.5, abs=0.05)
    assert rec.fit().item_penalty == report.item_penalty
    assert rec.fit(user_penalty=7).user_penalty == 7


@pytest.mark.parametrize("rows", [[("a", "x", 4)], [("a", "x", 0), ("b", "y", 0)], [(u, u % 3, 1) for u in range(30)]])
def test_tiny_or_constant_data_fits_to_no_bias(rec, rows):
    rec.load(rows)
    assert rec.fit().converged
    assert rec.predict(*rows[0][:2]) == approx(rows[0][2])


def test_after_fit_new_ratings_users_and_items_count_at_once(rec, sql):
    rec.load(random_ratings(1))
    rec.fit("least_squares", 2, 3)
    before = rec.predict("0u1", "0i1")
    for n in range(5):
        rec.rate(f"fan {n}", "0i1", 9)
    rec.rate("fan 0", "fresh", 9)
    mean, (users, items) = rec.global_mean().global_mean, biases(rec)
    assert rec.predict("0u1", "0i1") > before + 0.5
    assert items["fresh"] == approx((9 - mean) / (1 + 3))
    assert users["fan 0"] == approx((18 - 2 * mean - items["0i1"] - items["fresh"]) / (2 + 2))


def test_lists_follow_the_fitted_biases_through_later_writes(rec):
    rec.load(random_ratings(2, users=70, items=60))
    rec.fit("least_squares", 4, 6)
    for step in range(30):
        rec.rate(f"late {step}", f"0i{step * 7 % 60}", step % 9)
        lifts = {row.item_id: row.item_bias * row.n_ratings / (row.n_ratings + 25) for row in rec.item_bias()}
        assert [row.item_id for row in rec.recommend("nobody")] == sorted(lifts, key=lifts.get, reverse=True)[:10]


@pytest.mark.parametrize("n_pairs", [3, 500])
def test_bulk_answers_equal_single_ones_after_fit(rec, sql, n_pairs):
    rec.load(random_ratings(2, users=70, items=60))
    rec.fit("least_squares", 4, 6)
    sql("BEGIN ISOLATION LEVEL SERIALIZABLE")  # leaves the changes pending
    sql("INSERT INTO baseline.ratings VALUES ('0u3', 'fresh', 9), ('late', '0i1', 1); COMMIT")
    singles = [row for user in sorted(row.user_id for row in rec.user_bias()) for row in rec.recommend(user)]
    assert [vars(row) for row in rec.recommend_all()] == [approx(vars(row)) for row in singles]
    pairs = [(f"0u{n * 3 % 71}", f"0i{n % 61}") for n in range(n_pairs)]
    assert [row.predicted_rating for row in rec.predict_many(*zip(*pairs, strict=True))] == approx(
        [rec.predict(*pair) for pair in pairs]
    )


def test_means_goes_back(gibi):
    before = biases(gibi), gibi.recommend("Deniz")
    gibi.fit()
    assert (gibi.model().method, biases(gibi) != before[0]) == ("least_squares", True)
    gibi.fit("means")
    assert (biases(gibi), gibi.recommend("Deniz")) == before
    assert (gibi.model().method, gibi.model().fitted_at, gibi.model().user_penalty) == ("means", None, None)


def test_fit_blocks_nobody_and_takes_effect_at_commit(gibi, sql, connect):
    writer, fitter = connect(autocommit=False), connect(autocommit=False)
    writer.execute("INSERT INTO baseline.ratings VALUES ('open', '1', 2)")
    fitter.execute("SET lock_timeout = '2s'; SELECT baseline.fit()")
    sql("SET lock_timeout = '2s'")
    for n in range(30):
        gibi.rate(n, 3, 4)
    writer.commit()
    assert (gibi.model().method, gibi.recommend("Okan")[0].item_id) == ("means", "3")
    fitter.commit()
    assert (gibi.model().method, gibi.verify()) == ("least_squares", [])


def test_attached_table_with_repeated_pairs_fits_and_detaching_forgets_it(new_database):
    with Recommender.connect(new_database()) as rec:
        rec.connection.execute(create_reviews() + "INSERT INTO reviews SELECT * FROM reviews WHERE id < 90")
        attach_reviews(rec, live=False)
        rec.connection.execute("DELETE FROM reviews WHERE id > 280")
        rec.fit("least_squares", 1, 2)
        assert_solved(rec, rec.connection.execute("SELECT customer_id, product_id, stars FROM reviews").fetchall())
        rec.detach()
        assert rec.model().method == "means"


@pytest.mark.parametrize("penalty", [0, 2])
def test_row_with_a_null_id_counts_as_if_that_side_had_no_bias(new_database, penalty):
    with Recommender.connect(new_database()) as rec:
        rec.connection.execute(create_reviews())
        rec.connection.execute("""UPDATE reviews SET customer_id = NULL WHERE id % 11 = 0;
            UPDATE reviews SET product_id = NULL WHERE id % 7 = 0""")
        attach_reviews(rec)
        rec.fit("least_squares", penalty, penalty)
        mean, (users, items) = rec.global_mean().global_mean, biases(rec)
        rows = rec.connection.execute("SELECT customer_id, product_id, stars::float8 FROM reviews").fetchall()
    # At the optimum each item's errors sum to its penalty times its bias.
    for item, bias in items.items():
        errors = [rating - mean - users.get(u, 0) - bias for u, i, rating in rows if i == item]
        assert sum(errors) == approx(penalty * bias, abs=1e-6)


@pytest.mark.parametrize("arguments", [("median",), ("means", 1), ("least_squares", -1), ("least_squares", math.nan)])
def test_bad_arguments_are_refused(gibi, arguments):
    with pytest.raises(InputError):
        gibi.fit(*arguments)


def test_nothing_to_fit_is_an_error(rec):
    with pytest.raises(SchemaError, match="no ratings"):
        rec.fit()
