"""Store the rows that `reading` has validated: all of them, or none."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace

from baseline_pg.attach import attached_table
from baseline_pg.database import Database
from baseline_pg.errors import Error, InputError
from baseline_pg.install import Installation
from baseline_pg.progress import Progress
from baseline_pg.reading.catalogue import read_catalogue
from baseline_pg.reading.options import Options
from baseline_pg.reading.ratings import Ratings, read_ratings
from baseline_pg.reading.sources import Source
from baseline_pg.rows import LoadReport
from baseline_pg.script import Template

# From this many ratings on, building an empty table's key afterwards is worth locking the table for.
_BULK = 50_000
_STAGE = "pg_temp.baseline_pg_stage"


def load(
    db: Database,
    installed: Installation,
    source: Source | None,
    items: Source | None,
    options: Options,
    *,
    replace_all: bool,
    dry_run: bool,
    progress: Progress,
) -> LoadReport:
    if source is None and (items is None or replace_all):
        raise InputError("Name a file of ratings to load.")
    if source is not None and (attached := attached_table(db)):
        raise InputError(f"Ratings are read from the attached table {attached}. Write there, or detach first.")
    target = installed.target
    report = LoadReport(dry_run=dry_run)

    with ExitStack() as stack:
        progress("Reading")
        catalogue = None if items is None else stack.enter_context(read_catalogue(items, options, target))
        ratings = None if source is None else stack.enter_context(read_ratings(source, options, target))
        with db.transaction(rollback=dry_run):
            if ratings:
                report = _Writer(db, ratings, progress).write(replace_all, dry_run)
            if not dry_run:
                if options.scale:
                    db.execute(f"SELECT {db.schema}.configure($1, $2)", [*map(float, options.scale)])
                progress("Storing titles")
                if ratings and "title" in ratings.summary.columns:
                    _store_items(db, "item_id, title", ratings.titles())
                if catalogue:
                    _store_items(db, "item_id, title, attributes", catalogue.rows())
                progress("Ordering items")
                _settle(db, narrow=replace_all, n_written=report.n_added + (catalogue.n_items if catalogue else 0))
    if catalogue is None:
        return report
    return replace(
        report,
        n_catalogue_items=catalogue.n_items,
        notes=report.notes + catalogue.notes,
        warnings=report.warnings + catalogue.warnings,
    )


@contextmanager
def _staged(db: Database, shape: str, columns: str, chunks: Iterable[bytes], form: str = "csv") -> Iterator[None]:
    db.execute(f"CREATE TABLE {_STAGE} ({shape})")
    db.copy_in(f"{_STAGE} ({columns})", chunks, form)
    db.execute(f"ANALYZE {_STAGE} ({columns.partition(',')[0]})")
    yield
    db.execute(f"DROP TABLE {_STAGE}")


def _store_items(db: Database, columns: str, chunks: Iterable[bytes]) -> None:
    """Add to the catalogue. A title or attribute that the file lacks is kept."""
    merged = "(coalesce(excluded.title, stored.title), coalesce(stored.attributes, '{}') || excluded.attributes)"
    with _staged(db, f"LIKE {db.schema}.items", columns, chunks):
        db.execute(f"""
            INSERT INTO {db.schema}.items AS stored (item_id, title, attributes)
            SELECT item_id, title, coalesce(attributes, '{{}}') FROM {_STAGE}
            ON CONFLICT (item_id) DO UPDATE SET (title, attributes) = {merged}
            WHERE (stored.title, stored.attributes) IS DISTINCT FROM {merged}""")


def _settle(db: Database, narrow: bool, n_written: int) -> None:
    # Otherwise the fold is left to the commit. In a stricter transaction it would conflict with others.
    if narrow and db.value("SHOW transaction_isolation") == "read committed":
        db.execute(f"SELECT {db.schema}._settle(narrow => true)")
    # Autovacuum would get to it, but the first queries after a large change should not be planned blind.
    if n_written >= 10_000 and n_written >= db.value(f"SELECT n_ratings / 5 FROM {db.schema}.global_mean"):
        db.execute(f"ANALYZE (SKIP_LOCKED) {db.schema}.ratings, {db.schema}.items, {db.schema}._totals")


class _Writer:
    def __init__(self, db: Database, ratings: Ratings, progress: Progress) -> None:
        self._db = db
        self._ratings = ratings
        self._progress = progress
        self._table = f"{db.schema}.ratings"
        self._report = LoadReport(**asdict(ratings.summary))

    def write(self, replace_all: bool, dry_run: bool) -> LoadReport:
        report = replace(self._report, dry_run=dry_run)
        if not dry_run and report.n_ratings >= _BULK and self._fill_empty_table():
            return replace(report, n_added=report.n_ratings)

        with _staged(self._db, f"LIKE {self._table}", self._ratings.copy_columns, self._chunks(), "binary"):
            self._progress("Merging")
            if not replace_all and self._shares_nothing():
                warning = (
                    "The file shares no user and no item with the stored ratings. "
                    "To keep data sets apart use --schema, and to start afresh use --replace."
                )
                report = replace(report, warnings=(*report.warnings, warning))
            n_removed = self._remove_others(dry_run) if replace_all else 0
            n_added, n_updated = self._merge(replace_all, dry_run)
        n_unchanged = report.n_ratings - n_added - n_updated
        return replace(report, n_added=n_added, n_updated=n_updated, n_unchanged=n_unchanged, n_removed=n_removed)

    def _chunks(self) -> Iterator[bytes]:
        return self._ratings.rows(lambda done: self._progress("Copying", done, self._report.n_ratings))

    def _is_empty(self) -> bool:
        return not self._db.execute(f"SELECT 1 FROM {self._table} LIMIT 1")

    def _fill_empty_table(self) -> bool:
        """Copy straight in, then build the key and add the totals, if the table is empty, ours and not in use."""
        db, table = self._db, self._table
        prefix = Template(db.schema_name).render("@trigger@_")
        # Another trigger would make the reader's counts wrong, and a disabled one must stay so.
        is_plain = """SELECT current_setting('transaction_isolation') = 'read committed' AND NOT EXISTS (
            SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = $1::regclass AND NOT tgisinternal
                AND (NOT starts_with(tgname, $2) OR tgenabled = 'D'))"""
        if not self._is_empty() or not db.value(is_plain, [db.regclass("ratings"), prefix]):
            return False
        try:
            with db.transaction():
                db.execute(f"LOCK TABLE {table} NOWAIT")
                db.execute(f"""
                    ALTER TABLE {table}
                    DROP CONSTRAINT ratings_pkey, ALTER rated_at DROP DEFAULT, DISABLE TRIGGER USER""")
                if not self._is_empty():
                    raise InputError("another writer came first")
        except Error:
            return False
        db.copy_in(f"{table} ({self._ratings.copy_columns})", self._chunks(), "binary")
        self._progress("Indexing")
        db.execute(f"""
            ALTER TABLE {table} ALTER rated_at SET DEFAULT now(), ENABLE TRIGGER USER,
            ADD CONSTRAINT ratings_pkey PRIMARY KEY (user_id, item_id) INCLUDE (rating)""")
        self._progress("Counting")
        # The reader's counts take a tenth of the time of a recount.
        with _staged(db, f"LIKE {db.schema}._rating, n integer", "item_id, rating, n", self._ratings.tally()):
            db.execute(f"SELECT {db.schema}._take_turn('load')")
            db.execute(f"SELECT {db.schema}._recount('SELECT NULL::oid AS leaf, * FROM {_STAGE}')")
        return True

    def _shares_nothing(self) -> bool:
        return not self._is_empty() and not self._db.value(f"""
            SELECT EXISTS (SELECT FROM {_STAGE} JOIN {self._db.schema}.item_bias USING (item_id))
                OR EXISTS (SELECT FROM {_STAGE} JOIN {self._table} USING (user_id))""")

    def _remove_others(self, dry_run: bool) -> int:
        others = f"""FROM {self._table} AS stored
            WHERE NOT EXISTS (SELECT FROM {_STAGE} WHERE (user_id, item_id) = (stored.user_id, stored.item_id))"""
        rows = f"SELECT 1 {others}" if dry_run else f"DELETE {others} RETURNING 1"
        return int(self._db.value(f"WITH removed AS ({rows}) SELECT count(*) FROM removed"))

    def _merge(self, replace_all: bool, dry_run: bool) -> tuple[int, int]:
        """Return the numbers added and updated. As within one file, the later of two known times wins."""
        differs = "(stored.rating IS DISTINCT FROM excluded.rating"
        differs += " OR stored.rated_at IS DISTINCT FROM excluded.rated_at)" if self._ratings.has_times else ")"
        if not replace_all:
            differs += " AND (stored.rated_at > excluded.rated_at AND stored.rating IS NOT NULL) IS NOT true"
        if dry_run:
            rows = f"""
                SELECT stored.user_id IS NULL AS is_new
                FROM {_STAGE} AS excluded LEFT JOIN {self._table} AS stored USING (user_id, item_id)
                WHERE stored.user_id IS NULL OR {differs}"""
        else:
            rows = f"""
                INSERT INTO {self._table} AS stored (user_id, item_id, rating, rated_at)
                SELECT user_id, item_id, rating, rated_at FROM {_STAGE}
                ON CONFLICT (user_id, item_id) DO UPDATE SET rating = excluded.rating, rated_at = excluded.rated_at
                WHERE {differs} RETURNING xmax = 0 AS is_new"""
        [(n_added, n_updated)] = self._db.execute(f"""
            WITH written AS ({rows})
            SELECT count(*) FILTER (WHERE is_new), count(*) FILTER (WHERE NOT is_new) FROM written""")
        return n_added, n_updated
