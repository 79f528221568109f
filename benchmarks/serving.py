"""Lists and estimates: from SQL, Python and the command line."""

import sys
import time

import numpy as np

from baseline_pg import Recommender
from benchmarks.data import HEAVY_USER, Data
from benchmarks.harness import COMMAND, Bench, Timing, each, heading, report, run

_OWN_VIEWS = """
    CREATE {kind} {name}.overall AS
    SELECT avg(rating) AS mean, min(rating) AS low, max(rating) AS high FROM {schema}.ratings;
    CREATE {kind} {name}.users AS
    SELECT user_id, count(*) AS n, avg(rating) - (SELECT mean FROM {name}.overall) AS bias
    FROM {schema}.ratings GROUP BY 1;
    CREATE {kind} {name}.items AS
    SELECT item_id, title, n, bias, bias * n / (n + 25) AS lift
    FROM (
        SELECT item_id, count(*) AS n, avg(rating) - (SELECT mean FROM {name}.overall) AS bias
        FROM {schema}.ratings GROUP BY 1
    ) AS biases LEFT JOIN {schema}.items USING (item_id)"""
# The same columns as recommend() gives.
_OWN_LIST = """
    SELECT u.user_id, row_number() OVER () AS rank, best.item_id, title,
        least(greatest(mean + u.bias + best.bias, low), high), mean + u.bias + lift, u.n, best.n
    FROM {name}.overall, {name}.users AS u, LATERAL (
        SELECT * FROM {name}.items AS i
        WHERE NOT EXISTS (SELECT FROM {schema}.ratings AS r WHERE r.user_id = u.user_id AND r.item_id = i.item_id)
        ORDER BY lift DESC, n DESC, item_id LIMIT 10
    ) AS best
    WHERE u.user_id = {user}"""


def top_10(bench: Bench, name: str, more: str = "") -> str:
    return f"SELECT * FROM {bench.schema(name)}.recommend(:u{more})"


def users_of(data: Data, n: int) -> list[int]:
    return np.random.default_rng(1).integers(1, data.last_user, n).tolist()


def check_lists(rec: Recommender, data: Data, allowed: np.ndarray | None = None, **filters: object) -> None:
    for user in [HEAVY_USER, *users_of(data, 5)]:
        found = rec.recommend(user, **filters)  # type: ignore[arg-type]
        assert [int(row.item_id) for row in found] == data.top(user, allowed)
        assert np.allclose([row.predicted_rating for row in found], [data.predict(user, int(r.item_id)) for r in found])


def against_peers(bench: Bench) -> None:
    heading("A top 10 beside the peers")
    for name in ("100k", "1M", "10M"):
        rec, data, schema = bench.loaded(name), bench.data(name), bench.schema(name)
        check_lists(rec, data)
        for kind, views in (("VIEW", "live"), ("MATERIALIZED VIEW", "stale")):
            rec.connection.execute(f"CREATE SCHEMA {views};" + _OWN_VIEWS.format(kind=kind, name=views, schema=schema))
        rec.connection.execute("""CREATE UNIQUE INDEX ON stale.users (user_id);
            CREATE INDEX ON stale.items (lift DESC, n DESC, item_id);
            ANALYZE stale.overall, stale.users, stale.items""")
        theirs = rec.connection.execute(_OWN_LIST.format(name="stale", schema=schema, user="'1'")).fetchall()
        assert [int(row[2]) for row in theirs] == data.top(1)

        lenskit, cost = bench.peer("lenskit_time", data.path, "bias", data.last_user)
        peer = Timing.of(lenskit["milliseconds"])
        ours, stale = bench.queries(name, top_10(bench, name), _OWN_LIST.format(name="stale", schema=schema, user=":u"))
        python = each(rec.recommend, users_of(data, 5000))
        live = each(rec.connection.execute, [_OWN_LIST.format(name="live", schema=schema, user="'1'")] * 3)
        rec.connection.execute("DROP SCHEMA live, stale CASCADE")

        is_large = name == "10M"
        report(f"{name}, SQL", ours, f"hand-written views: {live}", live.median / ours.median, "≥ 2")
        report(f"{name}, SQL", ours, f"stale materialised views: {stale}", ours.median / stale.median, "≤ 4")
        beside = f"LensKit BiasScorer: {peer}"
        report(
            f"{name}, SQL",
            ours,
            f"{beside}, {cost.megabytes:,.0f} MB",
            peer.median / ours.median,
            f"≥ {4 if is_large else 2}",
        )
        report(f"{name}, Python", python, beside, peer.median / python.median, f"≥ {3 if is_large else 2}")


def at_scale(bench: Bench, small: str, large: str) -> None:
    for name in (small, large):
        check_lists(bench.loaded(name), bench.data(name))
    rounds = [[bench.queries(name, top_10(bench, name))[0] for name in (small, large)] for _ in range(2)]
    few, many = (min(timings, key=lambda timing: timing.median) for timings in zip(*rounds, strict=True))
    report(f"top 10, {large}", many, f"{small}: {few}", many.median / few.median, "≤ 1.5")


def hard_cases(bench: Bench) -> None:
    heading("Scale and filters")
    at_scale(bench, "100k", "10M")
    at_scale(bench, "5,000 items", "500,000 items")

    name = "500,000 items"
    rec, data = bench.loaded(name), bench.data(name)
    among = np.arange(7, 500_000, 500)
    check_lists(rec, data, np.arange(0, 500_000, 1000), matching={"tags": "rare"})
    check_lists(rec, data, np.arange(0), matching={"tags": "absent"})
    check_lists(rec, data, among, among=among)
    filters = {
        "`matching` keeps 0.1%": """, matching => '{"tags": "rare"}'""",
        "`matching` keeps none": """, matching => '{"tags": "absent"}'""",
        "`matching` keeps all": """, matching => '{"tags": "all"}'""",
        "`among` of 1,000": f", among => '{{{','.join(map(str, among))}}}'",
    }
    plain, *timings = bench.queries(name, *(top_10(bench, name, more) for more in ["", *filters.values()]))
    check_lists(bench.loaded("500,000 liked"), bench.data("500,000 liked"))
    timings += bench.queries("500,000 liked", top_10(bench, "500,000 liked"))
    for work, timing in zip([*filters, "all ratings equal"], timings, strict=True):
        report(f"{name}, {work}", timing, f"no filter: {plain}", timing.median / plain.median, "≤ 20")
    [heavy] = bench.queries(name, top_10(bench, name).replace(":u", str(HEAVY_USER)))
    report("a user with 5,000 ratings", heavy, f"any user: {plain}", heavy.median / plain.median)


def other_queries(bench: Bench) -> None:
    heading("Other queries, at 10M")
    rec, data, schema = bench.loaded("10M"), bench.data("10M"), bench.schema("10M")
    singles = {
        "`predict`": f"SELECT {schema}.predict(:u, :i)",
        "one row of `user_bias`": f"SELECT * FROM {schema}.user_bias WHERE user_id = :u",
        "one row of `item_bias`": f"SELECT * FROM {schema}.item_bias WHERE item_id = :i",
    }
    assert np.isclose(rec.predict(1, 2), data.predict(1, 2))
    assert np.isclose(rec.user_bias(1)[0].user_mean + rec.item_bias(2)[0].item_bias, data.predict(1, 2))
    top, *timings = bench.queries("10M", top_10(bench, "10M"), *singles.values())
    for work, timing in zip(singles, timings, strict=True):
        report(f"{work}, SQL", timing, f"top 10: {top}", timing.median / top.median, "≤ 1")
    users = users_of(data, 3000)
    top_python, predict_python = each(rec.recommend, users), each(lambda user: rec.predict(user, user % 999), users)
    report(
        "`predict`, Python", predict_python, f"top 10: {top_python}", predict_python.median / top_python.median, "≤ 1"
    )

    def per_row(work: str, seconds: float, n: int, single: Timing, memory: str = "") -> None:
        taken = seconds / n * 1000
        report(work, f"{taken:.2g} ms each{memory}", f"single calls: {single}", single.median / taken, "≥ 3")

    def seconds_of(query: str) -> float:
        return each(rec.connection.execute, [query]).median / 1000

    n_users = data.last_user + 1
    per_row("`recommend_all`, SQL", seconds_of(f"SELECT count(*) FROM {schema}.recommend_all()"), n_users, top)
    started = time.perf_counter()
    assert [int(row.item_id) for row in rec.recommend_all() if row.user_id == "1"] == data.top(1)
    per_row("`recommend_all`, Python", time.perf_counter() - started, n_users, top_python)
    everyone = run(COMMAND, "recommend", "--format", "csv", "--dsn", bench.dsn, "--schema", schema)
    report(f"`baseline-pg recommend` for all {n_users:,} users, as CSV", everyone)

    rec.connection.execute(f"""CREATE TEMP TABLE pairs AS
        SELECT (n::bigint * 7919 % {data.last_user})::text AS u, (n % 11000)::text AS i
        FROM generate_series(1, 1000000) AS n""")
    arrays = f"{schema}.predict_many(ARRAY(SELECT u FROM pairs), ARRAY(SELECT i FROM pairs))"
    per_row("a million pairs, `predict_many`, SQL", seconds_of(f"SELECT count(*) FROM {arrays}"), 1_000_000, timings[0])
    by_row = f"SELECT sum({schema}.predict(u, i)) FROM (SELECT * FROM pairs LIMIT 30000) AS some_pairs"
    per_row("pairs, `predict` on each row, SQL", seconds_of(by_row), 30_000, timings[0])
    pairs = np.random.default_rng(2).integers(1, [data.last_user, 11_000], (1_000_000, 2)).T.tolist()
    started = time.perf_counter()
    *_, last = (row.predicted_rating for row in rec.predict_many(*pairs))
    per_row("a million pairs, `predict_many`, Python", time.perf_counter() - started, 1_000_000, predict_python)
    assert np.isclose(last, data.predict(pairs[0][-1], pairs[1][-1]))

    commands = [
        (COMMAND, "recommend", 1, "--dsn", bench.dsn, "--schema", schema),
        (sys.executable, "-c", "import psycopg"),
    ]
    rounds = [[run(*words).seconds * 1000 for words in commands] for _ in range(20)]
    ours, bare = map(Timing.of, zip(*rounds, strict=True))
    report("`baseline-pg recommend USER`", ours, f"`import psycopg`: {bare}", ours.median / bare.median, "≤ 2")


def huge(bench: Bench) -> None:
    heading("100M ratings")
    bench.data("100M")
    started = time.perf_counter()
    bench.loaded("100M")
    report("load, vacuum and checkpoint", f"{time.perf_counter() - started:.0f} s")
    at_scale(bench, "1M", "100M")
