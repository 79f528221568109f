"""Independent solutions in NumPy and SciPy, for data too large for reference.py. The benchmark uses them too."""

import numpy as np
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


class Links:
    """The stored links, and the list that the manual says they give."""

    def __init__(self, connection, schema="baseline"):
        rows = connection.execute(f"SELECT * FROM {schema}._links").fetchall()
        self.links = {item: (targets, np.array(weights)) for item, targets, weights in rows}
        self.counts = dict(connection.execute(f"SELECT item_id, n_ratings FROM {schema}.item_bias").fetchall())
        self.liked_from = connection.execute(f"SELECT liked_from FROM {schema}._link_model").fetchone()[0]

    def list(self, ratings):
        """Return, best first, each reached item with its score and the liked items whose link to it is strongest."""
        liked = [item for item, rating in ratings.items() if rating >= self.liked_from]
        liked = sorted(liked, key=lambda item: (ratings[item], item), reverse=True)[:1000]
        depth = max(2, 600 // max(len(liked), 1))
        sources = [item for item in liked if item in self.links]
        reached = sorted({target for item in sources for target in self.links[item][0][:depth]})
        column = {target: n for n, target in enumerate(reached)}
        weights = np.zeros((len(sources), len(reached)), dtype=np.int32)
        for row, item in enumerate(sources):
            targets, strengths = self.links[item]
            weights[row, [column[target] for target in targets[:depth]]] = strengths[:depth]
        found = [
            (target, into.sum() / 1e6, {sources[row] for row in np.flatnonzero(into == into.max())})
            for target, into in zip(reached, weights.T, strict=True)
            if target not in ratings and target in self.counts
        ]
        return sorted(found, key=lambda entry: (-entry[1], -self.counts[entry[0]]))
