"""Seeded mixes of migrations, partitions, restores and upkeep, beside writers. Every answer equals brute force."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from cluster import client, psql
from shop import REVIEWS, assert_exact, attach_reviews

from baseline_pg import Recommender

LEVELS = ["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
# What any application must retry beside its own migrations. A deadlock is among them, since these lock partitions.
RETRIED = (
    psycopg.errors.SerializationFailure,
    psycopg.errors.DeadlockDetected,
    psycopg.errors.CheckViolation,
    psycopg.errors.UndefinedTable,
)


def random_write(chance, ids):
    low, n = chance.choice(ids), chance.choice([1, 1, 1, 5, 60])
    where = f"WHERE id = {low} AND customer_id % 5 = {chance.randrange(5)}"
    rows = f"SELECT {low}, (n * 7 + {chance.randrange(30)}) % 30, nullif((n * n + {chance.randrange(50)}) % 50, 0)"
    return chance.choice(
        [f"INSERT INTO reviews {rows}, {chance.randrange(9)} / 2.0 + n % 2 * 0.3 FROM generate_series(1, {n}) AS n"] * 5
        + [
            f"UPDATE reviews SET stars = 5 - stars {where}",
            f"UPDATE reviews SET id = {chance.choice(ids)} {where}",
            f"UPDATE reviews SET deleted_at = CASE WHEN deleted_at IS NULL THEN now() END {where} AND product_id < 9",
            f"DELETE FROM reviews {where} AND product_id < 20",
        ]
    )


@contextmanager
def writers(dsn, seed, ids):
    stop = threading.Event()

    def write(number):
        chance = random.Random(f"{seed} {number}")
        with psycopg.connect(dsn, autocommit=True) as connection:
            connection.execute("SET lock_timeout = '100ms'")
            while not stop.wait(0.003):
                try:
                    connection.execute(f"BEGIN ISOLATION LEVEL {chance.choice(LEVELS)}; {random_write(chance, ids)}")
                    connection.execute(chance.choice(["COMMIT"] * 5 + ["ROLLBACK"]))
                except (*RETRIED, psycopg.errors.LockNotAvailable):
                    connection.execute("ROLLBACK")

    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(write, number) for number in range(2)]
        try:
            yield
        finally:
            stop.set()
    for job in jobs:
        job.result()


class Operator:
    """Each operation returns True if it may end model.live."""

    def __init__(self, chance, partitioned):
        self.chance, self.partitioned, self.ids, self.numbers = chance, partitioned, [], itertools.count()

    def migrate(self, statements):
        writes = [random_write(self.chance, self.ids or [0]) for _ in range(self.chance.randrange(2) * bool(self.ids))]
        level = self.chance.choice(LEVELS)
        self.sql(f"BEGIN ISOLATION LEVEL {level}; LOCK TABLE reviews; {statements}; {';'.join(writes)}; COMMIT")

    def leaf(self):
        return f"reviews_{self.chance.choice(self.ids)}" if self.partitioned else "reviews"

    def add_partition(self):
        n = next(self.numbers)
        if self.partitioned:
            self.sql(f"CREATE TABLE reviews_{n} PARTITION OF reviews FOR VALUES IN ({n})")
        self.ids.append(n)

    def remove_partition(self):
        if self.partitioned and len(self.ids) > 2:
            n = self.ids.pop(self.chance.randrange(len(self.ids)))
            self.migrate(
                self.chance.choice(["DROP TABLE {}", "ALTER TABLE reviews DETACH PARTITION {}"]).format(f"reviews_{n}")
            )

    def attach_filled(self):
        if self.partitioned:
            n = next(self.numbers)
            self.sql(f"CREATE TABLE reviews_{n} (LIKE reviews); INSERT INTO reviews_{n} VALUES ({n}, 1, 2, 3)")
            self.sql(f"ALTER TABLE reviews ATTACH PARTITION reviews_{n} FOR VALUES IN ({n})")
            self.ids.append(n)
            return True

    def truncate(self):
        self.migrate(f"TRUNCATE {self.leaf()}")

    def rewrite(self):
        self.migrate(f"ALTER TABLE reviews ADD luck_{next(self.numbers)} float DEFAULT random()")

    def vacuum_full(self):
        self.sql(f"VACUUM FULL {self.leaf()}")

    def rename(self):
        self.migrate(
            "ALTER TABLE reviews RENAME stars TO score; UPDATE reviews SET score = 2 WHERE customer_id = 1;"
            "ALTER TABLE reviews RENAME score TO stars"
        )

    def write_unseen(self):
        leaf = self.leaf()
        self.migrate(
            f"ALTER TABLE {leaf} DISABLE TRIGGER USER; UPDATE {leaf} SET stars = 1 WHERE customer_id = 2;"
            f"ALTER TABLE {leaf} ENABLE TRIGGER USER"
        )
        return True

    def refresh(self):
        self.rec.refresh()

    def fit(self):
        if self.rec.global_mean().n_ratings > 200:
            self.rec.fit(user_penalty=1, item_penalty=1)
            self.rec.fit("means")

    def attach_again(self):
        attach_reviews(self.rec)

    def operate(self, rec):
        self.rec, self.sql = rec, rec.connection.execute
        operations = [self.add_partition, self.remove_partition, self.truncate] * 3 + [self.rewrite, self.refresh] * 2
        operations += [
            self.attach_filled,
            self.vacuum_full,
            self.rename,
            self.write_unseen,
            self.fit,
            self.attach_again,
        ]
        return self.chance.choice(operations)()


def check(rec):
    with rec.connection.transaction():
        rec.connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        assert rec.model().live, rec.model()
        assert_exact(rec)


@pytest.mark.parametrize(("seed", "partitioned"), [(1, False), (2, True), (3, True), (4, True)])
def test_answers_stay_exact_or_say_so(new_database, seed, partitioned):
    chance, dsn = random.Random(seed), new_database()
    operator = Operator(chance, partitioned)
    with Recommender.connect(dsn) as rec:
        operator.sql = rec.connection.execute
        operator.sql(REVIEWS.format("PARTITION BY LIST (id)" * partitioned))
        for _ in range(3):
            operator.add_partition()
        attach_reviews(rec)

    for _ in range(3):
        with Recommender.connect(dsn) as rec, writers(dsn, seed, operator.ids):
            check(rec)
            for _ in range(10):
                if operator.operate(rec):
                    assert not rec.model().live
                    rec.refresh()
                if chance.random() < 0.7:
                    check(rec)
        copy = new_database()
        if chance.random() < 0.5:
            psql(copy, client("pg_dump", "--no-acl", dsn))
        else:
            psql(copy, client("pg_dump", "--no-acl", "--schema-only", dsn))
            data = client("pg_dump", "--data-only", dsn)
            psql(copy.replace("owner@", "postgres@"), "SET session_replication_role = replica;" + data)
        dsn = copy
    with Recommender.connect(dsn) as rec:
        check(rec)
