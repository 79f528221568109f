"""Learn links between items from a matrix of ratings. No database here.

Among the most rated items the links are those of EASE (Steck, 2019): the ridge regression of each item on all
the others, cut down to each item's strongest. Every other item gets the same regression one pair at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import blas, lapack

from baseline_pg.progress import Progress

HEAD = 4000
HEAD_LINKS, TAIL_LINKS = 30, 10
# A rating below the mean still shows interest, if less.
_WEIGHT_BELOW_MEAN = 0.3
_PENALTIES = (3, 10, 30, 100, 300, 1000, 3000, 10000)
# Where liking starts, in standard deviations below the mean.
_LENIENCIES = (0, 0.5, 1)
_MOST_VALIDATION_USERS = 5000
_MOST_TAIL_PAIRS = 200_000_000
_PAIRS_AT_ONCE = 5_000_000
_K = 10

Matrix = Any  # a scipy.sparse.csr_array of users by items, with the items from most rated to least
Links = tuple[int, NDArray[Any], NDArray[Any]]  # an item, its targets and their weights, strongest first


@dataclass(frozen=True)
class Choice:
    """The settings that validation chose, and its nDCG@10 for them and for the most-rated items."""

    penalty: float
    liked_from: float
    ndcg: float | None = None
    most_rated_ndcg: float | None = None


class Learner:
    def __init__(self, ratings: Matrix, seed: int, progress: Progress) -> None:
        self._ratings = ratings
        self._random = np.random.default_rng(seed % 2**64)
        self._progress = progress
        self._head = min(HEAD, ratings.shape[1])
        # Held within the range, which rounding could otherwise leave when all ratings are equal.
        self._mean = float(np.clip(ratings.data.mean(), ratings.data.min(), ratings.data.max()))
        self._gram = _gram(self._interest(ratings)[:, : self._head], progress)
        self.choice = self._validate()

    def links(self) -> Iterator[Links]:
        self._progress("Solving")
        yield from zip(range(self._head), *_strongest(_ease(self._gram, self.choice.penalty), HEAD_LINKS), strict=True)
        yield from self._tail_links()

    def _interest(self, ratings: Matrix) -> Matrix:
        return _with_values(ratings, np.where(ratings.data >= self._mean, 1, _WEIGHT_BELOW_MEAN))

    def _validate(self) -> Choice:
        """Hide a fifth of some users' ratings, and keep the settings whose lists find most of the good ones."""
        ratings, head = self._ratings, self._head
        able = np.flatnonzero(np.diff(ratings.indptr) >= 2)
        users = ratings[np.sort(self._random.permutation(able)[:_MOST_VALIDATION_USERS])]
        is_hidden = self._random.random(users.nnz) < 0.2
        shown = _only(users, ~is_hidden)
        relevant = _only(users, is_hidden & (users.data >= self._mean))
        judged = np.flatnonzero((np.diff(relevant.indptr) > 0) & (np.diff(shown.indptr) > 0))
        if not judged.size:
            return Choice(10, self._mean)

        gram = self._gram - _gram(self._interest(users)[:, :head]) + _gram(self._interest(shown)[:, :head])
        counts = np.bincount(ratings.indices) - np.bincount(users.indices[is_hidden], minlength=ratings.shape[1])
        shown, relevant = shown[judged], relevant[judged]
        is_rated, is_relevant = (_with_values(m, 1)[:, :head].astype(bool).toarray() for m in (shown, relevant))
        discounts = 1 / np.log2(np.arange(_K) + 2)
        ideal = np.cumsum(discounts)[np.minimum(np.diff(relevant.indptr), _K) - 1]

        def ndcg(scores: NDArray[Any]) -> float:
            listed, strengths = _strongest(np.where(is_rated, np.float32(0), scores), _K)
            hits = np.take_along_axis(is_relevant, listed, axis=1) & (strengths > 0)
            return float(np.mean(hits @ discounts[: hits.shape[1]] / ideal))

        spread, lowest = float(ratings.data.std()), ratings.data.min()
        # The lowest rating is never a like, unless it is the only one.
        thresholds = [self._mean] + [t for t in (self._mean - k * spread for k in _LENIENCIES[1:]) if t > lowest]
        likes = {t: _with_values(shown, shown.data >= t)[:, :head] for t in thresholds}
        most_rated = ndcg(counts[:head].astype(np.float32))
        tried: dict[int, Choice] = {}

        def quality(place: int) -> float:
            if place not in tried:
                self._progress("Validating", len(tried), 4)
                targets, weights = _strongest(_ease(gram, _PENALTIES[place]), HEAD_LINKS)
                starts = np.arange(head + 1) * targets.shape[1]
                links = sparse.csr_array((weights.clip(0).ravel(), targets.ravel(), starts), shape=(head, head))
                found = {t: ndcg((liked @ links).toarray()) for t, liked in likes.items()}
                threshold = max(found, key=found.__getitem__)
                tried[place] = Choice(_PENALTIES[place], threshold, found[threshold], most_rated)
            return tried[place].ndcg or 0

        best = _PENALTIES.index(100)
        for step in (1, -1):
            while 0 <= best + step < len(_PENALTIES) and quality(best + step) > quality(best):
                best += step
        return tried[best]

    def _tail_links(self) -> Iterator[Links]:
        interest, head = self._interest(self._ratings), self._head
        if head == interest.shape[1]:
            return
        tail = interest[:, head:].T.tocsr()
        # A pair counts once for each user who rated both. Where that is too many, keen users count with a sample.
        lengths = np.diff(interest.indptr)
        in_tail = np.bincount(tail.indices, minlength=len(lengths))
        cap = int(lengths.max())
        while cap > 1 and in_tail @ np.minimum(lengths, cap) > _MOST_TAIL_PAIRS:
            cap = cap * 3 // 4
        chance = np.repeat(np.minimum(1, cap / np.maximum(lengths, 1)).astype(np.float32), lengths)
        sampled = _only(interest, self._random.random(interest.nnz, dtype=np.float32) < chance)
        usual = (sampled.sum(axis=0) / len(lengths)).astype(np.float32)

        pairs = np.cumsum(_with_values(tail, 1) @ np.diff(sampled.indptr).astype(float))
        cuts = np.flatnonzero(np.diff(pairs // _PAIRS_AT_ONCE)) + 1
        for start, end in zip([0, *cuts], [*cuts, len(pairs)], strict=True):
            self._progress("Linking less rated items", int(start), len(pairs))
            block = tail[start:end]
            together, size = (block @ sampled).tocsr(), block.sum(axis=1)
            for row in range(end - start):
                span = slice(together.indptr[row], together.indptr[row + 1])
                item, others = head + start + row, together.indices[span]
                weights = (together.data[span] - size[row] * usual[others]) / (size[row] + self.choice.penalty)
                weights[others == item] = 0
                best = np.argpartition(-weights, TAIL_LINKS)[:TAIL_LINKS] if len(others) > 200 else slice(None)
                order = np.lexsort((others[best], -weights[best]))[:TAIL_LINKS]
                yield int(item), others[best][order], weights[best][order]


def _with_values(matrix: Matrix, values: Any) -> Matrix:
    data = np.broadcast_to(values, matrix.nnz).astype(np.float32)
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def _only(matrix: Matrix, keep: NDArray[np.bool_]) -> Matrix:
    """Return the entries to keep. A stored 0 is a rating, so masking by multiplication would not do."""
    starts = np.concatenate([[0], np.cumsum(keep, dtype=matrix.indptr.dtype)])[matrix.indptr]
    return sparse.csr_array((matrix.data[keep], matrix.indices[keep], starts), shape=matrix.shape)


def _gram(interest: Matrix, progress: Progress | None = None) -> NDArray[np.float32]:
    """Return the upper triangle of XᵀX. Long rows are quicker dense, and short ones sparse."""
    is_long = np.diff(interest.indptr) > interest.shape[1] / 30
    short, long = interest[np.flatnonzero(~is_long)], interest[np.flatnonzero(is_long)]
    gram: NDArray[np.float32] = (short.T @ short).toarray(order="F")
    for start in range(0, long.shape[0], 4000):
        if progress:
            progress("Counting pairs", start, long.shape[0])
        gram = blas.ssyrk(1, long[start : start + 4000].toarray().T, beta=1, c=gram, overwrite_c=True)
    return gram


def _ease(gram: NDArray[np.float32], penalty: float) -> NDArray[np.float32]:
    matrix = gram.copy(order="F")
    matrix[np.diag_indices_from(matrix)] += penalty
    factor, failed = lapack.spotrf(matrix, overwrite_a=True)
    if failed:  # rounding has eaten a penalty that is tiny beside the counts
        return _ease(gram, penalty * 10)
    inverse = lapack.spotri(factor, overwrite_c=True)[0]
    weights: NDArray[np.float32] = (inverse + inverse.T) / -np.diag(inverse)
    np.fill_diagonal(weights, 0)
    return weights


def _strongest(scores: NDArray[Any], keep: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the columns and values of each row's largest entries, in order."""
    keep = min(keep, scores.shape[1])
    columns = np.sort(np.argpartition(-scores, keep - 1, axis=1)[:, :keep])
    values = np.take_along_axis(scores, columns, axis=1)
    order = np.argsort(-values, axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1), np.take_along_axis(values, order, axis=1)
