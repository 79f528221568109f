"""Takes the valid ratings out of DuckDB in the order of their ids, in batches that can be sorted in memory."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baseline_pg.load.reading import binary
from baseline_pg.load.reading.options import Target
from baseline_pg.load.reading.workspace import Workspace

_BATCH_ROWS = 500_000
# Each batch is a pass over the ratings, so a very large source gets larger batches rather than more.
_MOST_BATCHES = 40
# Few enough to encode before the server has emptied the socket.
_BLOCK_ROWS = 2048
_PAIR = "user_key::BIGINT * 4294967296 + item_key"


class Export:
    def __init__(self, work: Workspace, target: Target, n_rows: int) -> None:
        self._work, self._target = work, target
        ranges = work.run(f"""
            WITH running AS (
                SELECT user_key, sum(count(*)) OVER (ORDER BY user_key) AS n FROM rated GROUP BY user_key)
            SELECT min(user_key), max(user_key), count(*) FROM running
            GROUP BY n // {max(_BATCH_ROWS, n_rows // _MOST_BATCHES)} ORDER BY 1""")
        self._batches = [(low, f"user_key BETWEEN {low} AND {high}") for low, high, _ in ranges]
        self.n_users = sum(n for *_, n in ranges)

    def find_repeats(self) -> int:
        """Make the table `repeats` of the pairs rated more than once, and count their extra ratings."""
        work, n_repeats = self._work, 0
        work.run("CREATE TABLE repeats (user_key INTEGER, item_key INTEGER)")
        for _, batch in self._batches:
            pairs = np.sort(work.columns(f"SELECT {_PAIR} FROM rated WHERE {batch}")[0])
            # Sorting tells whether there are any in a quarter of the time that grouping takes.
            if n_found := int(np.count_nonzero(pairs[1:] == pairs[:-1])):
                n_repeats += n_found
                work.run(f"""
                    INSERT INTO repeats SELECT user_key, item_key FROM rated
                    WHERE {batch} GROUP BY user_key, item_key HAVING count(*) > 1""")
        return n_repeats

    def rows(self, has_times: bool, progress: Callable[[int], None]) -> Iterator[list[binary.Fields]]:
        """Yield blocks of user, item, rating and perhaps time."""
        items, done = self._ids("item"), 0
        [values] = self._work.columns("SELECT value FROM ratings WHERE key IS NOT NULL ORDER BY key")
        # Each distinct rating is encoded once, unless they are so many that this would fill the memory.
        ratings = binary.floats(values) if len(values) < _BATCH_ROWS else None

        def fetch(first_user: int, batch: str) -> tuple[binary.Fields, list[NDArray[Any]]]:
            pairs, *columns = self._work.columns(f"""
                SELECT {_PAIR}, user_key - {first_user}, item_key - 1, rating_key - 1{", time" * has_times}
                FROM rated WHERE {batch}""")
            order = np.argsort(pairs)
            return self._ids("user", batch, 3 + has_times), [column[order] for column in columns]

        self._work.run("SET threads = 1")  # PostgreSQL needs a core to take the rows
        with ThreadPoolExecutor(1) as thread:
            ahead = thread.submit(fetch, *self._batches[0])
            for following in [*self._batches[1:], None]:
                users, columns = ahead.result()
                if following:
                    ahead = thread.submit(fetch, *following)
                for start in range(0, len(columns[0]), _BLOCK_ROWS):
                    user, item, rating, *time = (column[start : start + _BLOCK_ROWS] for column in columns)
                    rated = binary.floats(values[rating]) if ratings is None else ratings[rating]
                    yield [users[user], items[item], rated, *map(binary.times, time)]
                progress(done := done + len(columns[0]))

    def _ids(self, role: str, condition: str = "true", n_fields: int | None = None) -> binary.Fields:
        [texts] = self._work.columns(f"SELECT id FROM {role}_ids WHERE {condition} ORDER BY {role}_key")
        return binary.ids(texts, self._target.id_type(role), n_fields)
