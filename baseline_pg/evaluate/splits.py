"""Split the ratings or events into those to train on and those to test on."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

from baseline_pg import queries
from baseline_pg.attach import attached_table
from baseline_pg.db.database import Database
from baseline_pg.errors import InputError
from baseline_pg.evaluate.scratch import Scratch
from baseline_pg.load.formats.sources import Source
from baseline_pg.load.options import Options, Target
from baseline_pg.progress import Progress, silent
from baseline_pg.words import option
lazy from baseline_pg.load.read import read_ratings
lazy from baseline_pg.load.store import export

_COLUMNS = "user_id, item_id, rating, rated_at"


@dataclass(frozen=True)
class Plan:
    """How to split the ratings, and what to try on them."""

    test: Source | None = None
    holdout: float | None = None
    folds: int | None = None
    latest: float | None = None
    seed: int = 0
    k: int = 10
    user_penalty: float | None = None
    item_penalty: float | None = None
    personal: bool = True
    factors: bool = True
    ease: bool | None = None
    lists: int = 3000

    def __post_init__(self) -> None:
        if sum(way is not None for way in (self.test, self.holdout, self.folds, self.latest)) > 1:
            raise InputError(f"Give only one of {', '.join(map(option, ['test', 'holdout', 'folds', 'latest']))}.")
        if not all(share is None or 0 < share < 1 for share in (self.holdout, self.latest)):
            raise InputError("The share to hold out must lie between 0 and 1, such as 0.2.")
        if self.folds is not None and self.folds < 2:
            raise InputError(f"{option('folds')} must be at least 2.")
        if min(self.k, self.lists) < 1:
            raise InputError(f"{option('k')} and {option('lists')} must be at least 1.")


@dataclass(frozen=True)
class Split:
    """What a split is good for, and which random part it holds out, if any."""

    for_estimates: bool
    for_lists: bool
    fold: int | None = None


class _Copy:
    """Rows in a file with no name, which several threads can send to a table."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.columns, self._turn = file, _COLUMNS, threading.Lock()

    def chunks(self) -> Iterator[bytes]:
        done = 0
        while True:
            with self._turn:
                self.file.seek(done)
                chunk = self.file.read(1 << 20)
            if not chunk:
                return
            done += len(chunk)
            yield chunk


@dataclass
class Rows:
    """A copy of the source, and of the test file if there is one."""

    plan: Plan
    has_ratings: bool
    source: _Copy
    test: _Copy
    cut: float | None = None

    @property
    def tries_ease(self) -> bool:
        """EASE seldom wins where there are times, and takes as long again."""
        return self.cut is None if self.plan.ease is None else self.plan.ease

    def splits(self) -> list[Split]:
        """Where there are times, lists are judged only on later rows."""
        plan, has_ratings, has_times = self.plan, self.has_ratings, self.cut is not None
        if plan.test is not None:
            return [Split(has_ratings, for_lists=True)]
        if plan.latest and not has_times:
            raise InputError(
                f"{option('latest')} needs a time on most rows, and not the same on all. "
                f"Use {option('test')} or {option('holdout')}."
            )
        if has_times and not has_ratings and (plan.folds or plan.holdout):
            raise InputError(f"Events with times are judged on their latest share, which {option('latest')} sets.")
        splits = [Split(has_ratings and bool(plan.latest), for_lists=True)] if has_times else []
        if not plan.latest and (has_ratings or not has_times):
            splits += [Split(has_ratings, not has_times, fold) for fold in range(plan.folds or 1)]
        return splits

    def fill(self, db: Database, split: Split) -> None:
        """Put the training rows in an empty recommender, and the others in a table `test` beside it."""
        table, value, time = (
            ("ratings", "rating", "rated_at") if self.has_ratings else ("events", "weight", "happened_at")
        )
        train, test, columns = f"{db.schema}.{table}", f"{db.schema}.test", f"user_id, item_id, {value}, {time}"
        with db.transaction():
            db.execute(f"SELECT {db.schema}._turn_to(is_events => $1)", [not self.has_ratings])
            db.execute(f"""CREATE TABLE {test} (
                LIKE {db.schema}.ratings, weight float8 GENERATED ALWAYS AS (rating) STORED)""")
            is_bare = self.has_ratings and db.value(f"SELECT {db.schema}._begin_first_load()")
            db.copy_in(f"{train} ({columns})", self.source.chunks(), "binary")
            if self.plan.test is not None:
                db.copy_in(f"{test} ({self.test.columns})", self.test.chunks(), "binary")
            else:
                is_later = f"date_part('epoch', {time}) >= '{self.cut}'"
                is_held = is_later if split.fold is None else self._random_part(db, train, split.fold)
                db.execute(f"""WITH held AS (DELETE FROM {train} WHERE {is_held} RETURNING {columns})
                    INSERT INTO {test} ({_COLUMNS}) TABLE held""")
            if is_bare:
                db.execute(f"""CREATE VIEW {db.schema}.counts AS
                    SELECT item_id, rating, count(*) AS n FROM {train} GROUP BY 1, 2""")
                db.execute(f"SELECT {db.schema}._key_first_load()")
                db.execute(f"SELECT {db.schema}._end_first_load($1)", [db.regclass("counts")])
        if not is_bare:
            db.run(queries.refresh())
        db.execute(f"SELECT {db.schema}._analyze(); ANALYZE {train}, {test}")

    def _random_part(self, db: Database, table: str, fold: int) -> str:
        """Return the condition for a part of the pairs, which are put in the order of a hash."""
        plan, n_parts = self.plan, self.plan.folds or 2
        lot = f"hashtextextended(concat(user_id, '/', item_id, '/split'), {int(plan.seed)})"
        distinct = "" if self.has_ratings else "DISTINCT"
        db.execute(f"CREATE TABLE {db.schema}.lots AS SELECT {distinct} {lot} AS lot FROM {table}")
        n = db.value(f"SELECT count(*) FROM {db.schema}.lots")
        if n < n_parts:
            raise InputError(f"The ratings, {n} in all, are too few to split into {n_parts} parts.")
        start, end = n * fold // n_parts, n * (fold + 1) // n_parts
        if not plan.folds:
            end = min(max(round(n * (plan.holdout or 0.2)), 1), n - 1)
        [(low, high)] = db.execute(f"""SELECT min(lot), max(lot)
            FROM (TABLE {db.schema}.lots ORDER BY 1 OFFSET {start} LIMIT {end - start}) AS part""")
        return f"{lot} BETWEEN {low} AND {high}"


@contextmanager
def copied(db: Database, scratch: Scratch, plan: Plan, options: Options, target: Target) -> Iterator[Rows]:
    """Read the source, which is all that the live recommender has to do."""
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as test:
        rows = Rows(plan, db.run(queries.model()).feedback == "ratings", _Copy(source), _Copy(test))
        if plan.test is not None:
            _read_test(rows, plan.test, options, target)

        def find_cut(holder: Database) -> None:
            rows.cut = holder.value(f"SELECT {holder.schema}._later_cut($1)", [float(plan.latest or 0.1)])

        def find_cut_in_a_copy(trial: Database, progress: Progress) -> None:
            with trial.transaction():
                trial.copy_in(f"{trial.schema}.ratings ({_COLUMNS})", rows.source.chunks(), "binary")
            find_cut(trial)

        if rows.has_ratings and not attached_table(db):
            db.copy_out(f"SELECT {_COLUMNS} FROM {db.schema}.ratings WHERE rating IS NOT NULL", source)
        else:
            db.copy_out(f"SELECT * FROM {db.schema}._rated_rows()", source)
        if db.may_call("_later_cut"):
            find_cut(db)
        else:  # a role that may only use the ratings table
            scratch.run([find_cut_in_a_copy], silent)
        yield rows


def _read_test(rows: Rows, test: Source, options: Options, target: Target) -> None:
    if not rows.has_ratings:
        options = replace(options, events=True, rating=None, weight=options.weight or options.rating)
    with read_ratings(test, options, target) as held:
        if rows.has_ratings and held.summary.feedback == "events":
            raise InputError("The test has events, and the recommender has ratings.")
        rows.test.columns = export.columns(held)
        rows.test.file.writelines(export.rows(held))
