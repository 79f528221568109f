"""Split the ratings into those to train on and those to test on."""

from collections.abc import Iterator
from dataclasses import dataclass

from baseline_pg.attach import attached_table
from baseline_pg.db.database import Database
from baseline_pg.errors import InputError
from baseline_pg.load.reading.options import Options, Target
from baseline_pg.load.reading.ratings import read_ratings
from baseline_pg.load.reading.sources import Source
from baseline_pg.words import option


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

    def __post_init__(self) -> None:
        if sum(way is not None for way in (self.test, self.holdout, self.folds, self.latest)) > 1:
            raise InputError(f"Give only one of {', '.join(map(option, ['test', 'holdout', 'folds', 'latest']))}.")
        if not all(share is None or 0 < share < 1 for share in (self.holdout, self.latest)):
            raise InputError("The share to hold out must lie between 0 and 1, such as 0.2.")
        if self.folds is not None and self.folds < 2:
            raise InputError(f"{option('folds')} must be at least 2.")


def splits(db: Database, scratch: Database, plan: Plan, options: Options, target: Target) -> Iterator[None]:
    """Fill the scratch recommender's `ratings` and `test`, and yield, once for each split."""
    train, test, pool = (f"{scratch.schema}.{table}" for table in ("ratings", "test", "pool"))
    # An attached table may hold a pair twice, which must not end up on both sides.
    rated = f"SELECT *, NULL::timestamptz AS rated_at FROM {db.schema}._rated_pairs()"
    if attached_table(db) is None:
        rated = f"SELECT user_id, item_id, rating, rated_at FROM {db.schema}.ratings WHERE rating IS NOT NULL"

    if plan.test is not None:
        with read_ratings(plan.test, options, target) as held:
            db.copy_in(f"{test} ({held.copy_columns})", held.rows(), "binary")
        db.execute(f"INSERT INTO {train} {rated}")
        yield
        return

    order = f"hashtextextended(concat(user_id, '/', item_id, '/split'), {int(plan.seed)}), user_id, item_id"
    if plan.latest:
        order = f"rated_at DESC, {order}"
    db.execute(
        f"CREATE UNLOGGED TABLE {pool} AS SELECT *, row_number() OVER (ORDER BY {order}) AS place FROM ({rated}) r"
    )
    [(n, has_times)] = db.execute(
        f"SELECT count(*), count(rated_at) = count(*) AND min(rated_at) < max(rated_at) FROM {pool}"
    )
    if n < (plan.folds or 2):
        raise InputError(f"The ratings, {n} in all, are too few to split into {plan.folds or 2} parts.")
    if plan.latest and not has_times:
        raise InputError(
            f"{option('latest')} needs a time on every rating in the ratings table. "
            f"Use {option('test')} or {option('holdout')}."
        )

    n_held = min(max(round(n * (plan.latest or plan.holdout or 0.2)), 1), n - 1)
    parts = [f"place % {plan.folds} = {fold}" for fold in range(plan.folds)] if plan.folds else [f"place <= {n_held}"]
    for is_held in parts:
        db.execute(f"TRUNCATE {train}, {test}")
        for table, condition in ((train, f"NOT ({is_held})"), (test, is_held)):
            db.execute(
                f"INSERT INTO {table} SELECT user_id, item_id, rating FROM {pool} WHERE {condition} ORDER BY 1, 2"
            )
        yield
