"""Run one session beside another, and measure a call's work without a clock."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from cluster import wait_until


@contextmanager
def queued(connect, connection, call):
    """Start a call on a connection, and go on once it waits for a lock. Yield its future."""
    watcher = connect("postgres")
    waits = "SELECT FROM pg_stat_activity WHERE pid = %s AND (wait_event_type = 'Lock' OR wait_event = 'PgSleep')"
    pid = connection.info.backend_pid
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(call)
        wait_until(lambda: future.done() or watcher.execute(waits, [pid]).rowcount)
        yield future


def work_of(connection, statement, tables="%"):
    """Return how many rows and index entries of the recommender a statement visits."""
    visited = """SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
        WHERE relnamespace = 'baseline'::regnamespace AND relkind IN ('r', 'i') AND relname LIKE %s"""
    with connection.transaction():
        [(before,)] = connection.execute(visited, [tables])
        connection.execute(statement)
        [(after,)] = connection.execute(visited, [tables])
    return after - before


def write_singly(connection, n, row="k, k % 40, k % 5 + 1"):
    """Commit n reviews one by one."""
    connection.execute(
        f"""DO $$ BEGIN FOR k IN 1..{n} LOOP
            INSERT INTO reviews (customer_id, product_id, stars) VALUES ({row}); COMMIT;
        END LOOP; END $$"""
    )
