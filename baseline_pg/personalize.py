"""Read the ratings, have `links` learn from them, and swap the result in."""

import time
from array import array
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from baseline_pg.database import Database
from baseline_pg.errors import SchemaError
from baseline_pg.links import Learner, Matrix
from baseline_pg.progress import Progress
from baseline_pg.rows import PersonalizeReport


def personalize(db: Database, seed: int, progress: Progress) -> PersonalizeReport:
    started = time.monotonic()
    source = db.value(f"SELECT {db.schema}._source_table()::oid")
    item_ids, ratings = _read(db, progress)
    learner = Learner(ratings, seed, progress)
    # Learning is done before the transaction starts, so that it is short.
    quoted = ['""' + item.replace("\\", "\\\\").replace('"', '\\""') + '""' for item in item_ids]
    lines, n_links = [], 0
    for item, targets, weights in learner.links():
        millionths = [weight for weight in np.rint(weights * 1e6).astype(int).tolist() if weight > 0]
        if millionths:
            n_links += len(millionths)
            names = ",".join(quoted[target] for target in targets[: len(millionths)].tolist())
            name = item_ids[item].replace('"', '""')
            lines.append(f'"{name}","{{{names}}}","{{{",".join(map(str, millionths))}}}"\n'.encode())

    progress("Storing")
    choice = learner.choice
    with db.transaction():
        db.execute(f"SELECT {db.schema}._take_turn('personalize')")
        if db.value(f"SELECT {db.schema}._source_table()::oid") != source:
            raise SchemaError("Another table was attached or detached meanwhile. Run personalize again.")
        db.execute(f"DELETE FROM {db.schema}._links")
        db.copy_in(f"{db.schema}._links", _joined(lines))
        db.execute(f"SELECT {db.schema}._seed()")
        db.execute(f"UPDATE {db.schema}._settings SET liked_from = $1, personalized_at = now()", [choice.liked_from])
    return PersonalizeReport(
        n_items=len(lines),
        n_links=n_links,
        penalty=choice.penalty,
        liked_from=choice.liked_from,
        ndcg=choice.ndcg,
        most_rated_ndcg=choice.most_rated_ndcg,
        beats_most_rated=(choice.ndcg or 0) > (choice.most_rated_ndcg or 0),
        seconds=time.monotonic() - started,
    )


def _joined(lines: list[bytes]) -> Iterator[bytes]:
    rest = iter(lines)
    while chunk := b"".join(islice(rest, 1000)):
        yield chunk


class _Numbers(dict[str, int]):
    def __missing__(self, item: str) -> int:
        self[item] = len(self)
        return self[item]


def _read(db: Database, progress: Progress) -> tuple[list[str], Matrix]:
    """Return the item ids from most rated to least, and the ratings by user and item in that order."""
    progress("Reading")
    total = db.value(f"SELECT n_ratings FROM {db.schema}.global_mean")
    numbers, columns, values, starts = _Numbers(), array("i"), array("d"), array("q", [0])
    query = f"""
        SELECT array_agg(item_id::text), array_agg(rating) FROM {db.schema}._native
        WHERE user_id IS NOT NULL AND item_id IS NOT NULL GROUP BY user_id ORDER BY user_id"""
    for items, ratings in db.stream(query, batch_size=500):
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
