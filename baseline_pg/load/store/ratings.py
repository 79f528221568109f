"""Merges ratings into the table `ratings`."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

from baseline_pg.db.database import STAGE, Database
from baseline_pg.load.read import Ratings
from baseline_pg.load.store import export
from baseline_pg.progress import Progress
from baseline_pg.rows import LoadReport
from baseline_pg.words import option

# From this many ratings on, building an empty table's key afterwards is worth locking the table for.
_BULK = 50_000


class Writer:
    def __init__(self, db: Database, ratings: Ratings, item_id_type: str, progress: Progress) -> None:
        self._db = db
        self._ratings = ratings
        self._item_id_type = item_id_type
        self._progress = progress
        self._table = f"{db.schema}.ratings"
        self._report = LoadReport(**asdict(ratings.summary))

    def write(self, replace_all: bool, dry_run: bool) -> LoadReport:
        report = replace(self._report, dry_run=dry_run)
        if not dry_run and report.n_ratings >= _BULK and self._fill_empty_table():
            return replace(report, n_added=report.n_ratings)

        with self._db.staged(f"LIKE {self._table}", export.columns(self._ratings), self._chunks(), "binary"):
            self._progress("Merging")
            if not replace_all and self._shares_nothing():
                warning = (
                    "The file shares no user and no item with the stored ratings. "
                    f"To keep data sets apart use {option('schema')}, "
                    f"and to start afresh use {option('replace', True)}."
                )
                report = replace(report, warnings=(*report.warnings, warning))
            n_removed = self._remove_others(dry_run) if replace_all else 0
            n_added, n_updated = self._merge(replace_all, dry_run)
        n_unchanged = report.n_ratings - n_added - n_updated
        return replace(report, n_added=n_added, n_updated=n_updated, n_unchanged=n_unchanged, n_removed=n_removed)

    def _chunks(self) -> Iterator[bytes]:
        return export.rows(self._ratings, lambda done: self._progress("Copying", done, self._report.n_ratings))

    def _is_empty(self) -> bool:
        return not self._db.execute(f"SELECT 1 FROM {self._table} LIMIT 1")

    def _fill_empty_table(self) -> bool:
        """Copy straight in, then build the key and add the totals, if the table is empty, ours and not in use."""
        db = self._db
        if not (self._is_empty() and db.may_call("_begin_first_load")):
            return False
        if not db.value(f"SELECT {db.schema}._begin_first_load()"):
            return False
        db.copy_in(f"{self._table} ({export.columns(self._ratings)})", self._chunks(), "binary")
        self._progress("Indexing")
        with ThreadPoolExecutor(1) as thread:
            tally = thread.submit(export.tally, self._ratings)
            db.execute(f"SELECT {db.schema}._key_first_load()")
        shape = f"item_id {self._item_id_type}, rating double precision, n integer"
        with db.staged(shape, "item_id, rating, n", tally.result()):
            db.execute(f"SELECT {db.schema}._end_first_load('{STAGE}')")
        return True

    def _shares_nothing(self) -> bool:
        return not self._is_empty() and not self._db.value(f"""
            SELECT EXISTS (SELECT FROM {STAGE} JOIN {self._db.schema}.item_bias USING (item_id))
                OR EXISTS (SELECT FROM {STAGE} JOIN {self._table} USING (user_id))""")

    def _remove_others(self, dry_run: bool) -> int:
        others = f"""FROM {self._table} AS stored
            WHERE NOT EXISTS (SELECT FROM {STAGE} WHERE (user_id, item_id) = (stored.user_id, stored.item_id))"""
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
                FROM {STAGE} AS excluded LEFT JOIN {self._table} AS stored USING (user_id, item_id)
                WHERE stored.user_id IS NULL OR {differs}"""
        else:
            rows = f"""
                INSERT INTO {self._table} AS stored (user_id, item_id, rating, rated_at)
                SELECT user_id, item_id, rating, rated_at FROM {STAGE}
                ON CONFLICT (user_id, item_id) DO UPDATE SET rating = excluded.rating, rated_at = excluded.rated_at
                WHERE {differs} RETURNING xmax = 0 AS is_new"""
        [(n_added, n_updated)] = self._db.execute(f"""
            WITH written AS ({rows})
            SELECT count(*) FILTER (WHERE is_new), count(*) FILTER (WHERE NOT is_new) FROM written""")
        return n_added, n_updated
