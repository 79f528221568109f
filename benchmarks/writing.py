"""What the triggers cost an application, and what its writes cost a list."""

import numpy as np

from baseline_pg import Recommender
from benchmarks.harness import Bench, each, heading, report
from benchmarks.serving import top_10

_INSERT = """
\\set u random(1000000, 2000000000)
\\set i random_zipfian(1, 6000, 1.01)
\\set r random(2, 5)
INSERT INTO {table} VALUES (:u, :i, :r) ON CONFLICT DO NOTHING;
"""
_PAIR = f"BEGIN;{_INSERT}\\sleep 5 ms{_INSERT}COMMIT;"
TABLE = """CREATE TABLE {0} (
    user_id {1}, item_id {1}, rating float8, at bigint, PRIMARY KEY (user_id, item_id) INCLUDE (rating))"""


def _twins(bench: Bench, partitioned: bool) -> Recommender:
    """Make two equal tables of 1M ratings, `plain` and `watched`, and attach the second."""
    rec = bench.empty("shop", "bigint")
    for table in ("plain", "watched"):
        rec.connection.execute(f"DROP TABLE IF EXISTS {table}")
        rec.connection.execute(TABLE.format(table, "bigint") + " PARTITION BY HASH (user_id)" * partitioned)
        for n in range(4 * partitioned):
            rec.connection.execute(
                f"CREATE TABLE {table}_{n} PARTITION OF {table} FOR VALUES WITH (MODULUS 4, REMAINDER {n})"
            )
        bench.psql(f"\\copy {table} FROM '{bench.data('1M').path}' CSV HEADER")
    rec.attach("watched", "user_id", "item_id", "rating")
    bench.settle()
    return rec


def beside_an_application(bench: Bench) -> None:
    heading("Writes to an attached table, durable commits")
    loads = [("single inserts, 1 client", _INSERT, 1, 0.55), ("single inserts, 8 clients", _INSERT, 8, 0.45)]
    loads.append(("two inserts 5 ms apart, 16 clients", _PAIR, 16, 0.8))
    for partitioned in (False, True):
        rec, kind = _twins(bench, partitioned), ", partitioned" * partitioned
        for work, script, clients, target in loads:
            rounds = [
                [
                    len(bench.pgbench(script.format(table=t), "-c", clients, "-j2", seconds=2)) / 2
                    for t in ("watched", "plain")
                ]
                for _ in range(4)
            ]
            ours, plain = np.median(rounds, axis=0)
            report(work + kind, f"{ours:,.0f}/s", f"unattached: {plain:,.0f}/s", ours / plain, f"≥ {target}")

        statements = {
            "one statement": "INSERT INTO {table} SELECT -{n} - k / 100, k % 6000, 3 FROM generate_series(1, {n}) AS k",
            "one transaction": """DO $$ BEGIN FOR k IN 1..{n} LOOP
                INSERT INTO {table} VALUES (-9 * {n} - k / 100, k % 6000, 3); END LOOP; END $$""",
        }
        for work, statement in statements.items():
            few, many, plain = (
                each(rec.connection.execute, [statement.format(table=table, n=n)])[0] / n * 1000
                for table, n in (("watched", 20_000), ("watched", 200_000), ("plain", 200_000))
            )
            ours = f"{many:.1f} µs a row (unattached: {plain:.1f})"
            report(f"200,000 rows in {work}{kind}", ours, f"20,000 rows: {few:.1f} µs a row", many / few, "≤ 1.5")
        assert rec.verify() == []
        rec.uninstall()


def after_a_burst(bench: Bench) -> None:
    heading("A top 10 straight after writes")
    for name in ("1M", "10M"):
        rec, table = bench.loaded(name), f"{bench.schema(name)}.ratings"
        [quiet] = bench.queries(name, top_10(bench, name))
        # Autovacuum would tidy up at a moment of its own choosing, and flatter the figure.
        rec.connection.execute("ALTER SYSTEM SET autovacuum = off")
        rec.connection.execute("SELECT pg_reload_conf()")
        n = len(bench.pgbench(_INSERT.format(table=table), "-c8", "-j2", seconds=5))
        [after] = bench.queries(name, top_10(bench, name))
        report(f"{name}, after {n:,} inserts", after, f"quiet: {quiet}", after.median / quiet.median, "≤ 2")

        for kind, query in {"reads": "SELECT 1", "writes": "SELECT pg_current_xact_id()"}.items():
            with Recommender.connect(bench.dsn) as other, other.connection.transaction():
                other.connection.execute(f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {query}")
                n = len(bench.pgbench(_INSERT.format(table=table), "-c2", "-t", 5000))
                [during] = bench.queries(name, top_10(bench, name))
            work = f"{name}, {n:,} inserts into the life of a transaction that {kind}"
            report(work, during, f"quiet: {quiet}", during.median / quiet.median)

        assert rec.verify() == []
        rec.connection.execute(f"DELETE FROM {table} WHERE user_id::bigint >= 1000000")
        rec.connection.execute("ALTER SYSTEM RESET autovacuum")
        rec.connection.execute("SELECT pg_reload_conf()")
        bench.settle()
