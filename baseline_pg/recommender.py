"""The Python face of one recommender. Every figure is worked out in SQL."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import psycopg

from baseline_pg import attach, database, extras, install, rows
from baseline_pg.arguments import as_id, as_ids, as_json, as_number
from baseline_pg.dsn import connect, named_dsn
from baseline_pg.errors import InputError, SchemaError
from baseline_pg.install import Installation
from baseline_pg.progress import Progress, silent
from baseline_pg.rows import Id
from baseline_pg.script import DEFAULT_SCHEMA, quote_schema

if TYPE_CHECKING:
    from baseline_pg.reading.sources import Source

_T = TypeVar("_T")
Ids = Iterable[Id] | None
Matching = Mapping[str, object] | str | None


@cache
def _query(schema: str, source: str) -> str:
    """Return the very same string each time, by which a cursor knows that it may keep its adapters."""
    return f"SELECT * FROM {schema}.{source}"


def _build(row_type: Any, found: Iterable[database.Row]) -> Iterator[Any]:
    """Make frozen dataclasses without their slow __init__. Columns that a later version adds are left out."""
    for values in found:
        row = object.__new__(row_type)
        row.__dict__.update(zip(row_type.__match_args__, values, strict=False))
        yield row


def _filters(n: int | None, among: Ids, excluding: Ids, matching: Matching) -> list[object]:
    return [as_number(n), as_ids(among), as_ids(excluding), as_json(matching)]


class Recommender:
    """One schema of one database.

    On a caller's connection, each call is a savepoint in the open transaction or, if none is open, a
    transaction of its own. Threads may share one, and take turns on its connection.
    """

    def __init__(self, connection: psycopg.Connection[Any], schema: str = DEFAULT_SCHEMA) -> None:
        if not isinstance(connection, psycopg.Connection):
            raise InputError("Recommender takes a psycopg 3 connection. For a DSN, use Recommender.connect.")
        self._database = database.Database(connection, schema)
        self._owns_connection = False
        self._installs_itself = False
        self._is_checked = False

    @classmethod
    def connect(cls, dsn: str | None = None, schema: str = DEFAULT_SCHEMA) -> Recommender:
        """Connect to `dsn`, else DATABASE_URL, else libpq's PG* variables, else the private server."""
        quote_schema(schema)  # refuses a bad name before there is a connection to close
        recommender = cls(connect(dsn), schema)
        recommender._owns_connection = True
        recommender._installs_itself = named_dsn(dsn) is None
        return recommender

    def close(self) -> None:
        """Close the connection, if `connect` opened it."""
        if self._owns_connection:
            self.connection.close()

    def __enter__(self) -> Recommender:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def connection(self) -> psycopg.Connection[Any]:
        return self._database.connection

    # Setting up

    def install(self, user_id_type: str | None = None, item_id_type: str | None = None) -> None:
        """Install or upgrade. An id type is text (the default), bigint or uuid."""
        install.install(self._database, user_id_type, item_id_type)

    def uninstall(self, *, drop_ratings: bool = False) -> None:
        """Remove the recommender. Stored ratings stop that unless `drop_ratings` is set."""
        install.uninstall(self._database, drop_ratings)
        self._is_checked = False

    def configure(
        self,
        scale_min: float | None = None,
        scale_max: float | None = None,
        clip: bool | None = None,
        rank_damping: float | None = None,
        reset: Sequence[str] | None = None,
    ) -> None:
        """Set the settings given, and make those named in `reset` automatic again."""
        names = [reset] if isinstance(reset, str) else as_ids(reset)
        self._call("configure", as_number(scale_min), as_number(scale_max), clip, as_number(rank_damping), names)

    def grant_access(self, role: str, level: str = "read", across_policies: bool = False) -> None:
        """Let a role use the views and queries or, with "write", also the ratings and items tables.

        Where row-level security on the source binds the role, `across_policies` must say that it may see all users.
        """
        self._call("grant_access", role, level, across_policies)

    def attach(
        self,
        source: str,
        user_column: str,
        item_column: str,
        rating_column: str,
        condition: str | None = None,
        live: bool = True,
    ) -> list[str]:
        """Read an application's table, installing first if need be. Return advice, such as an index to add."""
        return attach.attach(self._database, source, user_column, item_column, rating_column, condition, live)

    def detach(self) -> bool:
        """Go back to the ratings table, and return whether another was attached."""
        return attach.detach(self._db)

    def refresh(self) -> None:
        """Bring the totals in line with the source."""
        attach.refresh(self._db)

    def verify(self) -> list[rows.Difference]:
        """Return the items whose totals differ from the source. None is healthy."""
        return self._select(rows.Difference, "verify()")

    # Writing

    def load(
        self,
        source: Source | None = None,
        items: Source | None = None,
        *,
        replace: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
        **options: Any,
    ) -> rows.LoadReport:
        """Load a file, a data frame or rows, and a catalogue: all of it, or nothing. See docs/loading.md."""
        from baseline_pg.load import load
        from baseline_pg.reading.options import Options

        return load(
            self._database,
            self._installation(),
            source,
            items,
            Options(**options),
            replace_all=replace,
            dry_run=dry_run,
            progress=progress,
        )

    def rate(self, user_id: Id, item_id: Id, rating: float | None) -> None:
        """Store or replace one rating. None takes it back."""
        db, pair = self._db, [as_id(user_id), as_id(item_id)]
        if rating is None:
            db.execute(f"DELETE FROM {db.schema}.ratings WHERE user_id = $1 AND item_id = $2", pair)
            return
        db.execute(
            f"""INSERT INTO {db.schema}.ratings (user_id, item_id, rating) VALUES ($1, $2, $3)
            ON CONFLICT (user_id, item_id) DO UPDATE SET rating = excluded.rating, rated_at = excluded.rated_at""",
            [*pair, as_number(rating)],
        )

    # Learning

    def fit(
        self, method: str = "least_squares", user_penalty: float | None = None, item_penalty: float | None = None
    ) -> rows.FitReport:
        """Solve for the least-squares biases, choosing a penalty that is None by validation."""
        arguments = [method, as_number(user_penalty), as_number(item_penalty)]
        with self._db.transaction():
            return self._select(rows.FitReport, "fit($1, $2, $3)", arguments)[0]

    def personalize(
        self, *, remove: bool = False, seed: int = 0, progress: Progress = silent
    ) -> rows.PersonalizeReport | None:
        """Learn links between items, so that lists follow what each user likes; or remove them."""
        if remove:
            with self._db.transaction():
                self._call("_drop_links")
            return None
        extras.require("personalize")
        from baseline_pg.personalize import personalize

        return personalize(self._db, seed, progress)

    def evaluate(self, test: str, k: int = 10) -> rows.Evaluation:
        """Measure the current model on a table of user_id, item_id and rating. For a file, see `compare`."""
        return self._select(rows.Evaluation, "evaluate($1, $2)", [test, as_number(k)])[0]

    def compare(self, test: Source | None = None, *, progress: Progress = silent, **options: Any) -> rows.Comparison:
        """Compare the methods on held-out ratings, as `baseline-pg evaluate` does and with its options."""
        from baseline_pg.compare import compare
        from baseline_pg.reading.options import Options
        from baseline_pg.splits import Plan

        plan = Plan(test, **{field.name: options.pop(field.name) for field in fields(Plan) if field.name in options})
        return compare(self._database, self._installation(), plan, Options(**options), progress)

    # Asking

    def recommend(
        self,
        user_id: Id,
        n: int | None = 10,
        among: Ids = None,
        excluding: Ids = None,
        matching: Matching = None,
    ) -> list[rows.Recommendation]:
        """Return the best `n` items that the user has not rated; with None, all of them."""
        arguments = [as_id(user_id), *_filters(n, among, excluding, matching)]
        return self._select(rows.Recommendation, "recommend($1, $2, $3, $4, $5)", arguments)

    def recommend_all(
        self, n: int | None = 10, among: Ids = None, excluding: Ids = None, matching: Matching = None
    ) -> Iterator[rows.Recommendation]:
        """Yield the list of every user who has a rating."""
        arguments = _filters(n, among, excluding, matching)
        return self._stream(rows.Recommendation, "recommend_all($1, $2, $3, $4)", arguments)

    def recommend_for(
        self,
        ratings: Mapping[Any, float | None],
        n: int | None = 10,
        among: Ids = None,
        excluding: Ids = None,
        matching: Matching = None,
    ) -> list[rows.Recommendation]:
        """Return the list of a visitor with these ratings, by item id. Stores nothing."""
        arguments = [as_json({as_id(item): r for item, r in ratings.items()}), *_filters(n, among, excluding, matching)]
        return self._select(rows.Recommendation, "recommend_for($1, $2, $3, $4, $5)", arguments)

    def similar_items(self, item_id: Id, n: int | None = 10) -> list[rows.SimilarItem]:
        """Return where liking this item leads, after `personalize`."""
        return self._select(rows.SimilarItem, "similar_items($1, $2)", [as_id(item_id), as_number(n)])

    def predict_many(self, user_ids: Iterable[Id], item_ids: Iterable[Id]) -> Iterator[rows.Explanation]:
        """Yield `explain` for each pair, in order."""
        return self._stream(rows.Explanation, "predict_many($1, $2)", [as_ids(user_ids), as_ids(item_ids)])

    def predict(self, user_id: Id, item_id: Id) -> float | None:
        """Return the estimated rating, or None while there are no ratings."""
        estimate: float | None = self._call("predict", as_id(user_id), as_id(item_id))
        return estimate

    def explain(self, user_id: Id, item_id: Id) -> rows.Explanation:
        """Return the estimated rating with its parts."""
        return self._select(rows.Explanation, "explain($1, $2)", [as_id(user_id), as_id(item_id)])[0]

    def global_mean(self) -> rows.GlobalMean:
        return self._select(rows.GlobalMean, "global_mean")[0]

    def user_bias(self, user_id: Id | None = None) -> list[rows.UserBias]:
        """Return every user's row, most lenient first, or one user's."""
        if user_id is None:
            return self._select(rows.UserBias, "user_bias ORDER BY user_bias DESC, user_id")
        return self._select(rows.UserBias, "user_bias WHERE user_id = $1", [as_id(user_id)])

    def item_bias(self, item_id: Id | None = None) -> list[rows.ItemBias]:
        """Return every rated item's row, strongest first, or one item's."""
        if item_id is None:
            return self._select(rows.ItemBias, "item_bias ORDER BY item_bias DESC, n_ratings DESC, item_id")
        return self._select(rows.ItemBias, "item_bias WHERE item_id = $1", [as_id(item_id)])

    def estimates(self, user_id: Id | None = None, limit: int | None = None) -> Iterator[rows.Estimate]:
        """Yield the estimate of every missing rating, or of one user's, in no particular order."""
        if user_id is None:
            return self._stream(rows.Estimate, "estimates LIMIT $1", [limit])
        return self._stream(rows.Estimate, "estimates WHERE user_id = $1 LIMIT $2", [as_id(user_id), limit])

    def model(self) -> rows.Model:
        """Return the method, settings and source in force."""
        # In binary, since psycopg reads times as text only under the ISO DateStyle.
        columns = ", ".join(field.name + "::text" * (field.name == "source") for field in fields(rows.Model))
        return rows.Model(*self._db.execute(f"SELECT {columns} FROM {self._db.schema}.model", binary=True)[0])

    # The way to the SQL

    def _installation(self) -> Installation:
        schema = self._database.schema_name
        installed = install.inspect(self._database)
        if installed is None and self._installs_itself:
            self.install()
            logging.getLogger("baseline_pg").info('Installed the recommender in schema "%s".', schema)
            installed = install.inspect(self._database)
        if installed is None:
            raise SchemaError(f'No recommender is installed in schema "{schema}". Run `baseline-pg install`.')
        installed.require_current(schema)
        return installed

    @property
    def _db(self) -> database.Database:
        """The database, once its schema is known to be of this package's version."""
        if not self._is_checked:
            self._installation()
            self._is_checked = True
        return self._database

    def _call(self, function: str, *arguments: object) -> Any:
        places = ", ".join(f"${n + 1}" for n in range(len(arguments)))
        return self._db.value(f"SELECT {self._db.schema}.{function}({places})", arguments)

    def _select(self, row_type: type[_T], source: str, arguments: Sequence[object] = ()) -> list[_T]:
        db = self._db
        return list(_build(row_type, db.execute(_query(db.schema, source), arguments)))

    def _stream(self, row_type: type[_T], source: str, arguments: Sequence[object]) -> Iterator[_T]:
        db = self._db
        return _build(row_type, db.stream(_query(db.schema, source), arguments))
