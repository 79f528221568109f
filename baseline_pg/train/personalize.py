"""Read the ratings, have `ease` learn from them, and swap the result in."""

import time
from array import array

import numpy as np
from scipy import sparse

from baseline_pg.db.database import STAGE, Database
from baseline_pg.errors import SchemaError
from baseline_pg.progress import Progress
from baseline_pg.rows import PersonalizeReport
from baseline_pg.train.ease import Learner, Matrix


def personalize(db: Database, seed: int, progress: Progress) -> PersonalizeReport:
    started = time.monotonic()
    source = db.value(f"SELECT {db.schema}._source_id()")
    item_ids, ratings = _read(db, progress)
    learner = Learner(ratings, seed, progress)
    # Learning is done before the transaction starts, so that it is short.
    links = []
    for item, targets, weights in learner.links():
        if millionths := [weight for weight in np.rint(weights * 1e6).astype(int).tolist() if weight > 0]:
            links.append((item_ids[item], [item_ids[target] for target in targets[: len(millionths)]], millionths))

    progress("Storing")
    choice = learner.choice
    with db.transaction(), db.staged_rows({"item_id": "text", "targets": "text[]", "millionths": "integer[]"}, links):
        db.execute(f"SELECT {db.schema}._store_links($1, '{STAGE}', $2)", [str(source), choice.liked_from])
    return PersonalizeReport(
        n_items=len(links),
        n_links=sum(len(targets) for _, targets, _ in links),
        penalty=choice.penalty,
        liked_from=choice.liked_from,
        ndcg=choice.ndcg,
        most_rated_ndcg=choice.most_rated_ndcg,
        beats_most_rated=(choice.ndcg or 0) > (choice.most_rated_ndcg or 0),
        seconds=time.monotonic() - started,
    )


class _Numbers(dict[str, int]):
    def __missing__(self, item: str) -> int:
        self[item] = len(self)
        return self[item]


def _read(db: Database, progress: Progress) -> tuple[list[str], Matrix]:
    """Return the item ids from most rated to least, and the ratings by user and item in that order."""
    progress("Reading")
    total = db.value(f"SELECT n_ratings FROM {db.schema}.global_mean")
    numbers, columns, values, starts = _Numbers(), array("i"), array("d"), array("q", [0])
    for items, ratings in db.stream(f"SELECT * FROM {db.schema}._ratings_by_user()", batch_size=500):
        # An attached table may hold a pair more than once. The highest rating says whether it was liked.
        own = dict(zip(items, ratings, strict=True))
        if len(own) < len(items):
            own = dict(sorted(zip(items, ratings, strict=True)))
        columns.extend(map(numbers.__getitem__, own))
        values.extend(own.values())
        starts.append(len(columns))
        if len(starts) % 1000 == 0:
            progress("Reading", len(columns), total)
    if not columns:
        raise SchemaError("There are no ratings to learn from.")

    ids, indices = list(numbers), np.frombuffer(columns, dtype=np.int32)
    counts = np.bincount(indices).tolist()
    order = sorted(range(len(ids)), key=lambda number: (-counts[number], ids[number]))
    places = np.argsort(order).astype(np.int32)
    matrix = sparse.csr_array((np.frombuffer(values), places[indices], np.array(starts, dtype=np.int32)))
    matrix.sort_indices()
    return [ids[number] for number in order], matrix
