"""Independent solutions in NumPy and SciPy, for data too large for reference.py. The benchmark uses them too."""

import math
from collections import defaultdict

import numpy as np
from psycopg.rows import namedtuple_row
from scipy import sparse
from scipy.sparse.linalg import lsmr


def least_squares(users, items, ratings, user_penalty, item_penalty):
    """Return the biases by user and by item. Started from zero, LSMR finds the solution of minimum norm."""
    (user_ids, u), (item_ids, i) = (np.unique(ids, return_inverse=True) for ids in (users, items))
    n, ratings = len(u), np.asarray(ratings, dtype=float)
    design = sparse.hstack([sparse.csr_array((np.ones(n), side, np.arange(n + 1))) for side in (u, i)], format="csr")
    penalties = np.repeat([user_penalty, item_penalty], [len(user_ids), len(item_ids)]).astype(float)
    stacked = sparse.vstack([design, sparse.diags_array(np.sqrt(penalties))], format="csr")
    # Scaling the columns speeds it up, but changes which solution is the smallest.
    scale = 1 / np.sqrt(design.sum(axis=0) + penalties) if penalties.any() else np.ones(len(penalties))
    errors = np.concatenate([ratings - ratings.mean(), np.zeros(len(penalties))])
    biases = scale * lsmr(stacked @ sparse.diags_array(scale), errors, atol=1e-13, btol=1e-13, maxiter=100_000)[0]
    return (
        dict(zip(user_ids.tolist(), biases[: len(user_ids)], strict=True)),
        dict(zip(item_ids.tolist(), biases[len(user_ids) :], strict=True)),
    )


def interests(history, liked_from, hated_at, is_events):
    """Return each item's interest and last time, from rows of item, value and time, as the manual gives them."""
    found = {}
    for item in {item for item, *_ in history}:
        own = [(time, value) for other, value, time in history if other == item]
        if not is_events and liked_from == hated_at:
            interest = 1
        elif not is_events:
            interest = np.clip(1 + 2 * (max(value for _, value in own) - liked_from) / (liked_from - hated_at), -1, 2)
        else:
            strength, last = sum(max(value, 0) for _, value in own), max(own)[0]
            is_refused = any(time == last and value < 0 for time, value in own)
            interest = -1 if is_refused else 2 * strength / (1 + strength)
        found[item] = interest, max(own)[0]
    return found


def sequence_links(rows, model, is_events):
    """Return the trends and the matrix of links, from rows of user, item, value and day with no two days alike."""
    size, newest = max(item for _, item, *_ in rows) + 1, max(day for *_, day in rows)
    near, people, trend = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    for user in {user for user, *_ in rows}:
        own = interests([row[1:] for row in rows if row[0] == user], model.liked_from, model.hated_at, is_events)
        steps = sorted((day, item, 1 if is_events or w >= 1 else 0.3) for item, (w, day) in own.items() if w > -1)
        for place, (day, item, weight) in enumerate(steps):
            people[item] += weight
            trend[item] += (weight == 1) * 0.5 ** ((newest - day) / model.half_life)
            for distance, (_, later, its_weight) in enumerate(steps[place + 1 : place + 11], 1):
                near[item, later] += weight * its_weight / distance**0.5
                near[later, item] += weight * its_weight / distance**0.5 / 2
    rise = (trend + 0.001) / (people + 1) / ((trend + 0.001).sum() / (people + 1).sum())
    return trend, near / (people[:, None] + 20) ** 0.5 / (people + 5) ** model.popularity * rise**model.momentum


class Links:
    """The stored links and trends, and the list that the manual says they give."""

    def __init__(self, connection, schema="baseline", is_events=False):
        def rows(table):
            return connection.cursor(row_factory=namedtuple_row).execute(f"TABLE {schema}.{table}").fetchall()

        [self.model], self.is_events = rows("_link_model"), is_events
        self.links = {item: (targets, np.array(weights) / 1e6) for item, targets, weights in rows("_links")}
        self.trends = sorted(rows("_trends"), key=lambda row: (-row.score, row.item_id))
        self.rated = {row.item_id for row in rows("item_bias")}

    def _pulls(self, history):
        """Return, for each item reached, the pull of each item of the history on it. That of the trends is None's."""
        model = self.model
        own = interests(history, model.liked_from, model.hated_at, self.is_events)
        latest = sorted((-time, -abs(w), item, w) for item, (w, time) in own.items() if w)[: model.n_recent]
        times = np.array([time for time, *_ in latest])
        weights = {
            item: w / max(((times < time).sum() + 1 + (times <= time).sum()) / 2 - 3 * (w < 0), 1) ** model.fading
            for time, _, item, w in latest
            if item in self.links
        }
        tops = {item: abs(weight * self.links[item][1][0]) for item, weight in weights.items()}
        pulls = defaultdict(dict)
        for item, weight in weights.items():
            depth = math.ceil(model.budget * (tops[item] / sum(tops.values())))
            for target, strength in list(zip(*self.links[item], strict=True))[:depth]:
                pulls[target][item] = weight * strength
        for item, score in self.trends[: 60 * bool(tops and model.trend_share)]:
            pulls[item][None] = model.trend_share * 0.1 * math.ceil(1e6 * (score / self.trends[0].score)) / 1e6
        return pulls

    def list(self, history):
        """Return, best first, each item with its score and possible reasons, from rows of item, value and time."""
        pulls = self._pulls(history)
        pulled = [(target, sum(its.values()), _strongest(its)) for target, its in pulls.items()]
        found = sorted((entry for entry in pulled if entry[1] > 0), key=lambda entry: (-entry[1], entry[0]))
        found += [(item, score, {None}) for item, score in self.trends if item not in pulls]
        seen = {item for item, *_ in history}
        return [entry for entry in found if entry[0] in self.rated and entry[0] not in seen]


def _strongest(pulls):
    likes = {item: pull for item, pull in pulls.items() if item is not None and pull > 0}
    return {item for item, pull in likes.items() if pull > max(likes.values()) - 2e-6} or {None}


def untimed(ratings):
    return [(item, rating, 0) for item, rating in ratings.items()]


class Tastes:
    """The stored factors of the items, and the bias and factors that the manual says they give a user."""

    def __init__(self, connection, schema="baseline"):
        cursor = connection.cursor(row_factory=namedtuple_row, binary=True)
        [self.model] = cursor.execute(f"TABLE {schema}._taste_model")
        self.items = {row.item_id: row for row in cursor.execute(f"TABLE {schema}._item_tastes")}
        self.biases = dict(connection.execute(f"SELECT item_id, item_bias FROM {schema}.item_bias").fetchall())

    def solve(self, ratings):
        """Take pairs of item and rating."""
        model, prior = self.model, np.array(self.model.prior)
        if not ratings:
            return np.zeros(len(prior))
        matrix, wanted = prior[:, :-2], prior[:, -2] + prior[:, -1] * np.log(len(ratings))
        for item, rating in ratings:
            its = self.items.get(item)
            factors = np.array([1, *(its.factors if its else [0] * 16)])
            bias = its.bias if its else self.biases.get(item, 0) / model.spread
            matrix = matrix + np.outer(factors, factors) + (np.diag([0, *its.variances]) if its else 0)
            wanted += ((rating - model.mean) / model.spread - bias) * factors
            wanted += np.array(its.hints if its else 0) / np.sqrt(len(ratings) + model.smoothing)
        return np.linalg.solve(matrix, wanted) * model.spread

    def taste(self, solved, item):
        return float(solved[1:] @ self.items[item].factors) if item in self.items and item in self.biases else 0
