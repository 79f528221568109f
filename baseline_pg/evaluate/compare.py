"""Compare the methods on held-out ratings.

Each is trained and judged in a scratch recommender, inside a transaction that is always rolled back. So nothing
changes for the real one, and nothing is left behind however the process ends.
"""

import uuid
from collections import defaultdict
from dataclasses import replace
from math import sqrt
from statistics import fmean

from baseline_pg import extras, queries
from baseline_pg.db.database import Database
from baseline_pg.evaluate.splits import Plan, splits
from baseline_pg.install.schema import Installation, install
from baseline_pg.load.reading.options import Options
from baseline_pg.load.store import target_of
from baseline_pg.progress import Progress
from baseline_pg.rows import Comparison, Evaluation, GroupError, MethodResult

_MOST_TRAINING_RATINGS_JUDGED = 500_000
# Users are grouped by their number of training ratings; these are where the groups start.
_GROUP_STARTS = (0, 1, 3, 10, 30, 100, 300, 1000)


def compare(db: Database, installed: Installation, plan: Plan, options: Options, progress: Progress) -> Comparison:
    scratch = Database(db.connection, f"baseline_pg_trial_{uuid.uuid4().hex[:12]}")
    with db.transaction(rollback=True):
        progress("Splitting")
        install(scratch, installed.user_id_type, installed.item_id_type)
        low, high = options.scale or (installed.scale_min, installed.scale_max)
        scratch.run(queries.configure(low, high, installed.clip, installed.rank_damping))
        db.execute(f"CREATE UNLOGGED TABLE {scratch.schema}.test (LIKE {scratch.schema}.ratings)")
        trials = [_Trial(scratch, plan, progress) for _ in splits(db, scratch, plan, options, target_of(installed))]

    methods = [_average(list(results)) for results in zip(*(trial.results for trial in trials), strict=True)]
    squares: dict[tuple[str, int], list[float]] = defaultdict(lambda: [0, 0])
    for key, (n, total) in (entry for trial in trials for entry in trial.squares.items()):
        squares[key][0] += n
        squares[key][1] += total
    return Comparison(
        methods=methods,
        n_test=sum(trial.n_test for trial in trials),
        n_unknown=sum(trial.n_unknown for trial in trials),
        by_user_ratings=[GroupError(*key, int(n), sqrt(total / n)) for key, (n, total) in sorted(squares.items())],
        advice=_advice(methods),
    )


class _Trial:
    """Every method, on the split that the scratch recommender holds."""

    def __init__(self, db: Database, plan: Plan, progress: Progress) -> None:
        self._db, self._plan, self._progress = db, plan, progress
        self.squares: dict[tuple[str, int], tuple[int, float]] = {}
        # Nothing commits here, so nothing else would fold the split, and every query would wade through it.
        db.execute(f"SELECT {db.schema}._settle()")
        db.execute(f"SELECT {db.schema}._drop_links(), {db.schema}.fit('means')")
        db.execute(f"SELECT {db.schema}._analyze(); ANALYZE {db.schema}.test")
        n_train = db.value(f"SELECT n_ratings FROM {db.schema}.global_mean")
        db.execute(f"""
            CREATE OR REPLACE VIEW {db.schema}.train AS SELECT * FROM {db.schema}.ratings
            WHERE hashtextextended(user_id::text, 2) & 1048575
                <= {1048575 * _MOST_TRAINING_RATINGS_JUDGED // max(n_train, 1)}""")

        first, means = self._judge("means")
        self.n_test, self.n_unknown = first.n, first.n_unknown
        mean = f"(SELECT global_mean FROM {db.schema}.global_mean)"
        spread = db.value(f"SELECT sqrt(avg((rating - {mean}) ^ 2)) FROM {db.schema}.ratings")
        progress("Fitting")
        db.execute(f"SELECT {db.schema}.fit('least_squares', $1, $2)", [plan.user_penalty, plan.item_penalty])
        self.results = [
            MethodResult("global_mean", spread, first.global_mean_rmse, first.global_mean_mae),
            means,
            self._judge("least_squares")[1],
            MethodResult(
                "most_rated",
                ndcg=first.most_rated_ndcg,
                recall=first.most_rated_recall,
                coverage=first.most_rated_coverage,
            ),
        ]
        if plan.personal and extras.is_installed("personalize"):
            from baseline_pg.train.personalize import personalize

            db.execute(f"SELECT {db.schema}.fit('means')")
            personalize(db, plan.seed, progress)
            found = self._evaluate("personal")
            self.results.append(MethodResult("personal", ndcg=found.ndcg, recall=found.recall, coverage=found.coverage))

    def _evaluate(self, method: str) -> Evaluation:
        self._progress(f"Judging {method}")
        return self._db.run(queries.evaluate(self._db.regclass("test"), self._plan.k))

    def _judge(self, method: str) -> tuple[Evaluation, MethodResult]:
        db, found = self._db, self._evaluate(method)
        self._group_errors(method)
        query = f"SELECT sqrt(avg((rating - predicted) ^ 2)) FROM {db.schema}._judged($1)"
        on_train = db.value(query, [db.regclass("train")])
        return found, MethodResult(method, on_train, found.rmse, found.mae, found.ndcg, found.recall, found.coverage)

    def _group_errors(self, method: str) -> None:
        db = self._db
        found = db.execute(
            f"""SELECT width_bucket(n_user_ratings, $2::bigint[]), count(*),
                sum((rating - predicted) ^ 2), sum((rating - global_mean) ^ 2)
            FROM {db.schema}._judged($1), {db.schema}.global_mean GROUP BY 1""",
            [db.regclass("test"), list(_GROUP_STARTS)],
        )
        for group, n, ours, of_mean in found:
            self.squares[method, _GROUP_STARTS[group - 1]] = n, ours
            self.squares["global_mean", _GROUP_STARTS[group - 1]] = n, of_mean


def _average(results: list[MethodResult]) -> MethodResult:
    known = {
        name: [value for result in results if (value := getattr(result, name)) is not None]
        for name in vars(results[0])
        if name != "method"
    }
    return replace(results[0], **{name: fmean(values) for name, values in known.items() if values})  # type: ignore[arg-type]


def _advice(methods: list[MethodResult]) -> list[str]:
    how = {
        "means": "the default, `means`",
        "least_squares": "`least_squares`: run `baseline-pg fit`",
        "personal": "`personal`: run `baseline-pg personalize`",
        "global_mean": "the global mean alone: neither method beats it on these ratings",
        "most_rated": "the most-rated items (item_bias, by n_ratings): no method here beats them",
    }
    # On a tie the first wins, which is the simpler.
    errors = {m.method: m.test_rmse for m in methods if m.test_rmse is not None}
    gains = {m.method: m.ndcg for m in methods if m.ndcg is not None}
    advice = [f"For estimates, use {how[min(errors, key=errors.__getitem__)]}."]
    if gains:
        advice.append(f"For lists, use {how[max(gains, key=gains.__getitem__)]}.")
    return advice
