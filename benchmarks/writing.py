"""What the triggers cost an application, and what its writes cost a list."""

import numpy as np

from baseline_pg import Recommender
from benchmarks.harness import Bench, heading, report
from benchmarks.serving import top_10

INSERT = """
\\set u random(1000000, 2000000000)
\\set i random_zipfian(1, 6000, 1.01)
\\set r random(2, 5)
INSERT INTO {table} VALUES (:u, :i, :r) ON CONFLICT DO NOTHING;
"""
_PAIR = f"BEGIN;{INSERT}\\sleep 5 ms{INSERT}COMMIT;"
_BULK = 200_000
TABLE = """CREATE TABLE {0} (
    user_id {1}, item_id {1}, rating float8, at bigint, PRIMARY KEY (user_id, item_id) INCLUDE (rating))"""
_TABLES = ("watched", "logged", "plain")
# The least that any exact count must do, if writers are to share no row and need no grant. Nothing reads this log.
_BARE_LOG = """
    CREATE TABLE IF NOT EXISTS log (item_id bigint, n bigint, total float8, writer xid8 DEFAULT pg_current_xact_id());
    CREATE INDEX IF NOT EXISTS log_by_writer ON log (writer);
    CREATE OR REPLACE FUNCTION log() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = '' AS $$
    BEGIN
        IF TG_OP <> 'DELETE' THEN
            INSERT INTO public.log SELECT item_id, count(*), sum(rating) FROM added GROUP BY item_id;
        END IF;
        IF TG_OP <> 'INSERT' THEN
            INSERT INTO public.log SELECT item_id, -count(*), -sum(rating) FROM removed GROUP BY item_id;
        END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER i AFTER INSERT ON logged REFERENCING NEW TABLE added EXECUTE FUNCTION log();
    CREATE TRIGGER u AFTER UPDATE ON logged REFERENCING NEW TABLE added OLD TABLE removed EXECUTE FUNCTION log();
    CREATE TRIGGER d AFTER DELETE ON logged REFERENCING OLD TABLE removed EXECUTE FUNCTION log()"""


def _triplets(bench: Bench, partitioned: bool) -> Recommender:
    """Make three equal tables of 1M ratings: one attached, one with a bare log, and one left alone."""
    rec = bench.empty("shop", "bigint")
    for table in _TABLES:
        rec.connection.execute(f"DROP TABLE IF EXISTS {table}")
        rec.connection.execute(TABLE.format(table, "bigint") + " PARTITION BY HASH (user_id)" * partitioned)
        for n in range(4 * partitioned):
            rec.connection.execute(
                f"CREATE TABLE {table}_{n} PARTITION OF {table} FOR VALUES WITH (MODULUS 4, REMAINDER {n})"
            )
        bench.psql(f"\\copy {table} FROM '{bench.data('1M').path}' CSV HEADER")
    rec.connection.execute(_BARE_LOG)
    rec.attach("watched", "user_id", "item_id", "rating")
    bench.settle()
    return rec


def _bulk_writes(bench: Bench, table: str, round_: int) -> dict[str, float]:
    """Write 200,000 new rows in each of several ways, and return the microseconds for a row."""

    def rows(batch: int) -> str:
        first = -10_000 * (4 * round_ + batch + 1)
        return f"SELECT {first} + k / 100, k % 6000, k / 6000 % 5 + 1, k FROM generate_series(1, {_BULK}) AS k"

    path, these = (
        bench.folder / "bulk.txt",
        f"WHERE user_id BETWEEN {-40_000 * round_ - 10_000} AND {-40_000 * round_ - 1}",
    )
    bench.psql(f"\\copy ({rows(1)}) TO '{path}'")
    statements = {
        "one INSERT": f"INSERT INTO {table} {rows(0)}",
        "one COPY": f"\\copy {table} FROM '{path}'",
        "one UPDATE": f"UPDATE {table} SET rating = 6 - rating {these}",
        "one DELETE": f"DELETE FROM {table} {these}",
        "a statement each": f"""DO $$ DECLARE r {table}; BEGIN FOR r IN {rows(2)} LOOP
            INSERT INTO {table} VALUES (r.*); END LOOP; END $$""",
    }
    return {work: bench.psql(statement) / _BULK * 1e6 for work, statement in statements.items()}


def beside_an_application(bench: Bench) -> None:
    heading("Writes to an attached table, durable commits")
    loads = [("single inserts, 1 client", INSERT, 1, 0.75), ("single inserts, 8 clients", INSERT, 8, 0.65)]
    loads.append(("two inserts 5 ms apart, 16 clients", _PAIR, 16, 0.9))
    for partitioned in (False, True):
        rec, kind = _triplets(bench, partitioned), ", partitioned" * partitioned
        for work, script, clients, target in loads:
            rounds = [
                [len(bench.pgbench(script.format(table=t), "-c", clients, "-j2", seconds=4)) / 4 for t in _TABLES]
                for _ in range(5)
            ]
            ours, logged, plain = np.median(rounds, axis=0)
            beside = f"unattached: {plain:,.0f}/s (a bare log: {logged / plain:.2f})"
            report(work + kind, f"{ours:,.0f}/s", beside, ours / plain, f"≥ {target}")

        bulk = [[_bulk_writes(bench, table, n) for table in _TABLES] for n in range(3)]
        for work in bulk[0][0]:
            ours, logged, plain = np.median([[side[work] for side in sides] for sides in bulk], axis=0)
            target = "≤ 2" if work.startswith("one") else ""
            report(
                f"{_BULK:,} rows, {work}{kind}",
                f"{ours:.1f} µs a row",
                f"unattached: {plain:.1f} (a bare log: {logged / plain:.2f})",
                ours / plain,
                target,
            )
        assert (rec.verify(), rec.model().live) == ([], True)
        rec.uninstall()


def after_a_burst(bench: Bench) -> None:
    heading("A top 10 straight after writes")
    for name in ("1M", "10M"):
        rec, table = bench.loaded(name), f"{bench.schema(name)}.ratings"
        [quiet] = bench.queries(name, top_10(bench, name))
        # Autovacuum would tidy up at a moment of its own choosing, and flatter the figure.
        rec.connection.execute("ALTER SYSTEM SET autovacuum = off")
        rec.connection.execute("SELECT pg_reload_conf()")
        n = len(bench.pgbench(INSERT.format(table=table), "-c8", "-j2", seconds=5))
        [after] = bench.queries(name, top_10(bench, name))
        report(f"{name}, after {n:,} inserts", after, f"quiet: {quiet}", after.median / quiet.median, "≤ 2")

        for kind, query in {"reads": "SELECT 1", "writes": "SELECT pg_current_xact_id()"}.items():
            with Recommender.connect(bench.dsn) as other, other.connection.transaction():
                other.connection.execute(f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {query}")
                n = len(bench.pgbench(INSERT.format(table=table), "-c2", "-t", 5000))
                [during] = bench.queries(name, top_10(bench, name))
            work = f"{name}, {n:,} inserts into the life of a transaction that {kind}"
            report(work, during, f"quiet: {quiet}", during.median / quiet.median, "≤ 3")

        assert rec.verify() == []
        rec.connection.execute(f"DELETE FROM {table} WHERE user_id::bigint >= 1000000")
        rec.connection.execute("ALTER SYSTEM RESET autovacuum")
        rec.connection.execute("SELECT pg_reload_conf()")
        bench.settle()


def after_an_upheaval(bench: Bench) -> None:
    heading("A top 10 after the mean moves or a partition goes, with no refresh")
    rec, name = bench.empty("moved", "bigint"), "1M"
    rec.connection.execute(f"""
        {TABLE.format("aging", "bigint")} PARTITION BY RANGE (user_id);
        CREATE TABLE aging_old PARTITION OF aging FOR VALUES FROM (MINVALUE) TO (0);
        CREATE TABLE aging_new PARTITION OF aging DEFAULT;
        INSERT INTO aging SELECT -1 - k / 100, k % 100000, 1 + k::bigint * k % 7919 % 5
        FROM generate_series(1, 500000) AS k""")
    bench.psql(f"\\copy aging FROM '{bench.data(name).path}' CSV HEADER")
    rec.attach("aging", "user_id", "item_id", "rating")
    bench.settle()
    query = "SELECT * FROM moved.recommend(:u)"
    [quiet] = bench.queries(name, query)
    changes = {
        "one wild rating moves the mean by 0.8": "INSERT INTO aging VALUES (-1, -1, -1200000)",
        "a partition with 100,000 items is dropped": "DROP TABLE aging_old",
    }
    for change, statement in changes.items():
        bench.psql(statement)
        [at_once] = bench.queries(name, query)
        bench.pgbench(INSERT.format(table="aging"), "-c2", "-t", 5500)
        [later] = bench.queries(name, query)
        report(f"{change}: at once", at_once, f"quiet: {quiet}", at_once.median / quiet.median)
        report("11,000 inserts later", later, f"quiet: {quiet}", later.median / quiet.median, "≤ 3")
    assert (rec.verify(), rec.model().live) == ([], True)
    rec.uninstall()
    rec.connection.execute("DROP TABLE aging")
