"""The manual's formulas by brute force, in exact fractions, to hold the SQL against."""

import random
from collections import defaultdict
from fractions import Fraction

from pytest import approx


class Reference:
    def __init__(self, rows, damping=None):
        """Take rows of user, item and rating. A None rating counts nowhere; a None id, everywhere else."""
        self.rows = [(user, item, Fraction(str(rating))) for user, item, rating in rows if rating is not None]
        self.users, self.items, self.rated = defaultdict(list), defaultdict(list), defaultdict(set)
        for user, item, rating in self.rows:
            self.users[user].append(rating)
            self.items[item].append(rating)
            self.rated[user].add(item)
        self.mean = mean([rating for *_, rating in self.rows])
        self.user_bias = {user: mean(given) - self.mean for user, given in self.users.items() if user is not None}
        self.item_bias = {item: mean(got) - self.mean for item, got in self.items.items() if item is not None}
        self.is_large = len(self.rows) >= 1000
        self.damping = Fraction(str(damping)) if damping is not None else 25 * self.is_large

    def unclipped(self, user, item):
        return self.mean + self.user_bias.get(user, 0) + self.item_bias.get(item, 0)

    def lift(self, item):
        n = len(self.items[item])
        return self.item_bias[item] * n / (n + self.damping) if n else 0

    def order(self, items):
        return sorted(items, key=lambda item: (-self.lift(item), -len(self.items[item]), bytewise(item)))


def random_ratings(seed, groups=1, users=40, items=25, density=0.3):
    chance = random.Random(seed)
    quality = [chance.gauss(0, 0.7) for _ in range(items)]
    return [
        (f"{group}u{user}", f"{group}i{item}", round(3 + group + user % 3 / 2 + quality[item] + chance.gauss(0, 1), 1))
        for group in range(groups)
        for user in range(users // (group + 1))
        for item in range(items)
        if chance.random() < density
    ]


def mean(values):
    return sum(values) / len(values) if values else None


def bytewise(item):
    return item.encode() if isinstance(item, str) else item


def assert_matches(rec, rows, *, users=None, n=10, damping=None, among=None, excluding=None, matching=(None, None)):
    """Check every view and list. `matching` is the argument, and the items that it should keep."""
    expected, model = Reference(rows, damping), rec.model()
    overall = rec.global_mean()
    assert (overall.n_ratings, overall.global_mean) == (len(expected.rows), approx(expected.mean))
    assert {row.user_id: row.user_bias for row in rec.user_bias()} == close(expected.user_bias)
    assert {row.item_id: row.item_bias for row in rec.item_bias()} == close(expected.item_bias)
    assert rec.verify() == []
    filters = {"n": n, "among": among, "excluding": excluding, "matching": matching[0]}
    everyone = defaultdict(list)
    for row in rec.recommend_all(**filters):
        everyone[row.user_id].append(row)
    if not expected.rows:
        assert not everyone
        return

    # The range may stay wide after deletes, but never narrow.
    ratings = [float(rating) for *_, rating in expected.rows]
    assert model.scale_min <= min(ratings)
    assert model.scale_max >= max(ratings)

    def predicted(user, item):
        plain = float(expected.unclipped(user, item))
        return min(max(plain, model.scale_min), model.scale_max) if expected.is_large else plain

    allowed = set(expected.item_bias if among is None else among) - set(excluding or ())
    order = expected.order(allowed if matching[0] is None else allowed & matching[1])
    for user in users or expected.user_bias:
        best = [item for item in order if item not in expected.rated[user]][:n]
        found = rec.recommend(user, **filters)
        assert [(row.rank, row.item_id, row.n_item_ratings, row.n_user_ratings) for row in found] == [
            (rank, item, len(expected.items[item]), len(expected.users[user])) for rank, item in enumerate(best, 1)
        ]
        assert [row.predicted_rating for row in found] == approx([predicted(user, item) for item in best])
        assert [row.score for row in found] == approx(
            [float(expected.unclipped(user, None) + expected.lift(item)) for item in best]
        )
        assert [rec.predict(user, item) for item in best[:2]] == approx([predicted(user, item) for item in best[:2]])
        if user in expected.user_bias:
            assert [(row.rank, row.item_id, approx(row.score)) for row in found] == [
                (row.rank, row.item_id, row.score) for row in everyone[user]
            ]
            assert {row.item_id: row.predicted_rating for row in rec.estimates(user)} == close(
                {item: predicted(user, item) for item in expected.item_bias if item not in expected.rated[user]}
            )


def close(figures):
    return approx({key: float(value) for key, value in figures.items()}, abs=1e-9)
