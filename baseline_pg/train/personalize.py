"""Take SQL's personalize step by step, and in between let EASE compete under the same validation."""

import json
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from baseline_pg.db.database import Database
from baseline_pg.db.driver import Row
from baseline_pg.progress import Progress
from baseline_pg.rows import PersonalizeReport
from baseline_pg.train.ease import Learner, Links, Matrix
from baseline_pg.train.reading import as_matrix

_PENALTIES = (5, 15, 50, 150, 500, 1500, 5000, 15000)


def personalize(db: Database, seed: int, progress: Progress, *, keeps_half_life: bool = False) -> PersonalizeReport:
    started = time.monotonic()
    progress("Validating")
    # The contest is SQL's own. It passes through here as text, so that no step keeps a transaction or a table.
    [(contest,)] = _step(db, "_validate($1, $2) AS contest", [str(seed), keeps_half_life], "contest::text")
    links = None
    if won := _try_ease(db, contest, seed, progress):
        contest, penalty = won
        item_ids, interest = _read(db, contest, progress, is_whole=True)
        learner = Learner(interest, seed, progress)
        links = _as_json(item_ids, chain(learner.head_links(penalty), learner.tail_links(penalty)))
    progress("Learning")
    [report] = _step(db, "_adopt($1, $2)", [contest, links])
    return replace(PersonalizeReport(*report), seconds=time.monotonic() - started)


def _step(db: Database, call: str, arguments: list[Any], columns: str = "*") -> list[Row]:
    with db.transaction():
        return db.execute(f"SELECT {columns} FROM {db.schema}.{call}", arguments)


def _try_ease(db: Database, contest: str, seed: int, progress: Progress) -> tuple[str, float] | None:
    """Return the contest with EASE's settings, and its penalty, if EASE wins."""
    item_ids, interest = _read(db, contest, progress, is_whole=False)
    if not item_ids:
        return None
    learner = Learner(interest, seed, progress)

    @cache
    def links(place: int) -> str:
        progress("Trying EASE")
        return _as_json(item_ids, learner.head_links(_PENALTIES[place]))

    @cache
    def judged(place: int, is_last: bool = False) -> Row:
        return _step(db, "_try_ease($1, $2, $3, $4)", [contest, links(place), _PENALTIES[place], is_last])[0]

    best = _PENALTIES.index(500)
    for step in (1, -1):
        while 0 <= best + step < len(_PENALTIES) and judged(best + step)[0] > judged(best)[0]:
            best += step
    _, if_won = judged(best, is_last=True)
    return (if_won, _PENALTIES[best]) if if_won else None


def _as_json(item_ids: list[str], links: Iterable[Links]) -> str:
    ids, rows = np.array(item_ids, dtype=object), []
    for item, targets, weights in links:
        millionths = np.rint(weights * 1e6).astype(int)
        if (kept := millionths != 0).any():
            row = {"item_id": ids[item], "targets": ids[targets[kept]].tolist(), "weights": millionths[kept].tolist()}
            rows.append(json.dumps(row, ensure_ascii=False, separators=(",", ":")))
    return f"[{','.join(rows)}]"


def _read(db: Database, contest: str, progress: Progress, *, is_whole: bool) -> tuple[list[str], Matrix]:
    progress("Reading")
    query = f"SELECT * FROM {db.schema}._examples_by_user($1, $2)"
    return as_matrix(db.stream(query, [contest, is_whole], batch_size=500), "f")
