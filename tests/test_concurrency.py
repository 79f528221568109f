import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from cluster import Cluster, wait_until
from shop import FILL, assert_exact, attach_reviews, create_reviews

from baseline_pg import Recommender

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
INSERT = "INSERT INTO reviews (customer_id, product_id, stars) VALUES (%s, %s, %s)"


@pytest.fixture
def dsn(new_database):
    return new_database()


@pytest.fixture
def shop(rec, sql):
    sql(create_reviews() + FILL * 3)
    attach_reviews(rec)
    return rec


def write(connection, number, level):
    """Yield after each transaction. A client finds its own rows by address, so any conflict would be ours."""
    chance, own = random.Random(number), []
    connection.execute("SET enable_seqscan = off")
    for step in itertools.count():
        rows = own.copy()
        connection.execute(f"BEGIN ISOLATION LEVEL {level}")
        for _ in range(2):
            item = chance.choice([1, 1, 4, 1000 + step])  # hot, or new and wanted by everyone at once
            if not rows or chance.random() < 0.5:
                written = connection.execute(f"{INSERT} RETURNING ctid", [number, item, chance.randint(1, 5)])
            elif chance.random() < 0.6:
                change = "UPDATE reviews SET product_id = %s, stars = 6 - stars WHERE ctid = %s RETURNING ctid"
                written = connection.execute(change, [item, rows.pop()])
            else:
                written = connection.execute("DELETE FROM reviews WHERE ctid = %s", [rows.pop()])
            rows += written.fetchone() if written.description else []
        is_kept = chance.random() < 0.8
        connection.execute("COMMIT" if is_kept else "ROLLBACK")
        own = rows if is_kept else own
        yield


def repeat(connection, statement):
    while True:
        assert connection.execute(statement).fetchall() in ([], [("",)])
        yield time.sleep(0.02)


@contextmanager
def traffic(dsn, levels, *statements, tolerated=()):
    """Keep 16 writers going during a block, and repeat some statements beside them."""
    stop, steps = threading.Event(), itertools.count()

    def keep_on(work, *arguments):
        try:
            with psycopg.connect(dsn, autocommit=True) as connection:
                for _ in work(connection, *arguments):
                    next(steps)
                    if stop.is_set():
                        return
        except tolerated:
            return

    def wait(n):
        goal = next(steps) + n
        wait_until(lambda: next(steps) > goal or any(job.done() for job in jobs), seconds=120)

    with ThreadPoolExecutor(16 + len(statements)) as pool:
        jobs = [pool.submit(keep_on, write, n, levels[n % len(levels)]) for n in range(16)]
        jobs += [pool.submit(keep_on, repeat, statement) for statement in statements]
        try:
            yield wait
        finally:
            stop.set()
    for job in jobs:
        job.result()


@pytest.mark.parametrize("levels", [*([level] for level in LEVELS), LEVELS], ids=[*LEVELS, "mixed"])
def test_sixteen_writers_race_refresh_without_a_conflict(shop, dsn, levels):
    racing = ["SELECT baseline.refresh()"] * 2 + ["SELECT * FROM baseline.verify()"]
    with traffic(dsn, levels, *racing) as wait:
        wait(1200)
    assert_exact(shop)


def test_each_snapshot_is_exact_in_the_midst_of_writes(shop, dsn):
    with traffic(dsn, LEVELS) as wait:
        for _ in range(3):
            wait(200)
            with shop.connection.transaction():
                shop.connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                assert_exact(shop)


@pytest.mark.parametrize("way", ["python", "sql"])
def test_attach_is_exact_while_the_application_writes(rec, sql, dsn, way):
    sql(create_reviews())
    rec.install("bigint", "bigint")
    with traffic(dsn, LEVELS) as wait:
        for _ in range(2):
            wait(100)
            rec.detach()
            if way == "python":
                attach_reviews(rec)
            else:
                sql("SELECT baseline.attach('reviews', 'customer_id', 'product_id', 'stars')")
        wait(100)
    assert_exact(rec)


def test_totals_survive_kill_9_in_mid_write():
    with Cluster() as server:
        dsn = server.create_owner()
        with Recommender.connect(dsn) as rec:
            rec.connection.execute(create_reviews())
            attach_reviews(rec)
        with traffic(dsn, LEVELS, "SELECT baseline.refresh()", tolerated=psycopg.OperationalError) as wait:
            wait(500)
            server.crash()
        with Recommender.connect(dsn) as rec:
            assert_exact(rec)
            with traffic(dsn, LEVELS, "SELECT baseline.refresh()") as wait:
                wait(300)
            assert_exact(rec)


@pytest.mark.parametrize(
    "left_open",
    [
        INSERT % (1, 1, 1),
        INSERT % (1, 777, 1),
        FILL,
        f"SET CONSTRAINTS ALL IMMEDIATE; {FILL}",
        "SELECT baseline.refresh()",
        "SELECT baseline.configure(rank_damping => 1)",
        "SELECT baseline.recommend(1)",
    ],
)
def test_open_transaction_holds_up_no_writer_or_reader(shop, sql, connect, left_open):
    other = connect(autocommit=False)
    other.execute(left_open)
    sql("SET lock_timeout = '2s'")
    for item in [1, 777] * 15:
        sql(INSERT, [2, item, 5])
    sql(FILL)
    assert_exact(shop)
    other.rollback()
    assert_exact(shop)


def test_change_committed_after_later_ones_were_folded_still_counts(shop, sql, connect):
    slow = connect(autocommit=False)
    slow.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")  # so that it does not fold its own change
    slow.execute(INSERT, [1, 777, 1])
    for item in range(50):
        sql(INSERT, [2, item, 5])
    slow.commit()
    assert_exact(shop)
    for item in range(50):
        sql(INSERT, [3, item, 5])
    assert_exact(shop)


def test_list_passes_over_the_changes_that_an_old_snapshot_keeps(shop, sql, connect):
    dumping = connect(autocommit=False)
    dumping.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    dumping.execute("SELECT FROM reviews")
    for item in range(1000):
        sql(INSERT, [2, item % 40, 5])
    with connect().transaction() as reading:
        reading.connection.execute("SELECT baseline.recommend(1)")
        [(visited,)] = reading.connection.execute(
            "SELECT pg_stat_get_xact_tuples_returned('baseline._pending_by_writer'::regclass)"
        )
    assert visited < 500


def test_open_writer_holds_up_no_maintenance(shop, sql, connect):
    other = connect(autocommit=False)
    other.execute(FILL)
    sql("SET lock_timeout = '2s'")
    shop.refresh()
    shop.configure(rank_damping=25)
    other.commit()
    assert_exact(shop)


def test_writers_pass_while_attach_waits_for_an_open_transaction(rec, sql, connect):
    sql(create_reviews())
    slow, quick = connect(autocommit=False), connect()
    slow.execute(FILL)
    quick.execute("SET lock_timeout = '3s'")
    with ThreadPoolExecutor() as pool:
        attaching = pool.submit(attach_reviews, rec)
        wait_until(lambda: quick.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'").rowcount)
        try:
            for _ in range(20):
                quick.execute(INSERT, [1, 1, 1])
                time.sleep(0.03)
        finally:
            slow.commit()
        attaching.result()
    assert_exact(rec)
