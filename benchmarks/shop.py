"""A shop's rows from its own product table: their speed, and how well buy_again and audience foretell."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from baseline_pg import Recommender
from benchmarks.harness import Bench, Timing, heading, in_turns, report, timed
from benchmarks.replay import Public, attach_until, ndcg, public_sets

# Three quarters are in stock. A tenant, or a price under 0.10, keeps 0.1%.
_PRODUCTS = """
    CREATE TABLE {schema}.products AS
    SELECT id, 'Product ' || id AS name, hashint8extended(n, 1) & 3 AS stock, abs(hashint8(n)) % 1000 AS tenant_id,
        (abs(hashint8extended(n, 2)) % 10000 / 100.0)::numeric(6, 2) AS price, 'category ' || n % 20 AS category
    FROM (SELECT id, row_number() OVER () AS n FROM ({ids}) AS ids (id)) AS numbered;
    ALTER TABLE {schema}.products ADD PRIMARY KEY (id)"""
_RARE = {"a tenant": ('{"tenant_id": 7}', "tenant_id = 7"), "a range": ('{"price": {"$lt": 0.1}}', "price < 0.1")}


@dataclass(frozen=True)
class _Shop:
    name: str
    bench: Bench
    rec: Recommender
    n_users: int

    def attach_items(self) -> None:
        attributes = ["tenant_id", "price", "category"]
        for advice in self.rec.attach_items(f"{self.rec.schema}.products", "id", "name", attributes, "stock > 0"):
            self.bench.psql(advice.partition("run: ")[2])

    def singly(self, call: str, seed: int) -> list[float]:
        script = f"\\set u random(1, {self.n_users})\nSELECT * FROM {self.rec.schema}.{call}"
        return self.bench.pgbench(script, f"--random-seed={seed}")

    def time(self, *calls: str) -> list[Timing]:
        """Time each call, of a random user :u, with the catalogue attached; and first a plain list without it."""

        def side(call: str, is_attached: bool):
            def latencies(seed: int) -> list[float]:
                self.attach_items() if is_attached else self.rec.detach_items()
                return self.singly(call, seed)

            return latencies

        return in_turns(side("recommend(:u)", False), *(side(call, True) for call in calls), rounds=3)

    def everyones(self, filters: str = "", runs: int = 3) -> float:
        """Return the milliseconds for each user of recommend_all, in the best of some runs."""
        query = f"SELECT count(*) FROM {self.rec.schema}.recommend_all({filters})"
        return min(timed(lambda: self.rec.connection.execute(query))[0] for _ in range(runs)) * 1000 / self.n_users


def _retail() -> Public:
    return next(data for data in public_sets() if data.name == "Online Retail")


def _shops(bench: Bench) -> Iterator[_Shop]:
    if os.environ.get("BASELINE_PG_DATA"):
        rows, rec = _retail().rows, Recommender.connect(bench.dsn, "retail")
        rows = rows.assign(user_id=rows.user_id.factorize()[0] + 1, time=pd.to_datetime(rows.time, unit="s"))
        rec.connection.execute("CREATE TABLE order_lines (who bigint, what text, quantity int, at timestamp)")
        with rec.connection.cursor().copy("COPY order_lines FROM STDIN (FORMAT csv)") as copy:
            copy.write(rows.to_csv(header=False, index=False))
        rec.connection.execute("CREATE INDEX ON order_lines (who) INCLUDE (what, quantity, at)")
        rec.attach("order_lines", "who", "what", time_column="at", weight_column="quantity")
        rec.connection.execute(f"""
            INSERT INTO retail.items SELECT DISTINCT what, 'Product ' || what FROM order_lines;
            {_PRODUCTS.format(schema="retail", ids="SELECT item_id FROM retail.items")}""")
        yield _Shop("Online Retail", bench, rec, rows.user_id.max())
    name = "500,000 products"
    rec = bench.loaded(name)
    rec.connection.execute(_PRODUCTS.format(schema=rec.schema, ids="SELECT generate_series(0, 499999)"))
    yield _Shop(name, bench, rec, bench.data(name).last_user)


def _check(shop: _Shop) -> None:
    """A filtered list must be the whole unfiltered one less what fails, followed by the unrated products."""
    rec = shop.rec
    rec.detach_items()
    whole = {user: [row.item_id for row in rec.recommend(user, None)] for user in (1, 2)}
    shop.attach_items()
    for matching, condition in [(None, "true"), *_RARE.values()]:
        query = f"SELECT id FROM {rec.schema}.products WHERE stock > 0 AND {condition}"
        allowed = {item for (item,) in rec.connection.execute(query)}
        for user, order in whole.items():
            listed = [row.item_id for row in rec.recommend(user, matching=matching) if row.n_item_ratings]
            assert listed == [item for item in order if item in allowed][:10]
    [best] = rec.recommend(1, 1)
    with rec.connection.transaction(force_rollback=True):
        rec.connection.execute(f"UPDATE {rec.schema}.products SET stock = 0 WHERE id = %s", [best.item_id])
        assert best.item_id not in [row.item_id for row in rec.recommend(1)]


def _lists(shop: _Shop, name: str, is_personal: bool) -> None:
    shop.attach_items()
    shop.bench.settle()
    _check(shop)
    rare = [f"recommend(:u, matching => '{matching}')" for matching, _ in _RARE.values()]
    plain, stocked, *few = shop.time("recommend(:u)", *rare)
    report(f"{name}, top 10 in stock", stocked, f"no catalogue: {plain}", stocked.median / plain.median, "≤ 2")
    for what, timing in zip(_RARE, few, strict=True):
        report(f"{name}, {what} keeps 0.1%", timing, f"no catalogue: {plain}", timing.median / plain.median, "≤ 20")

    filtered = {"in stock": shop.everyones(), "of a tenant": shop.everyones(f"matching => '{_RARE['a tenant'][0]}'")}
    shop.rec.detach_items()
    in_stock = f"among => ARRAY(SELECT id FROM {shop.rec.schema}.products WHERE stock > 0)"
    filtered["`among` those in stock"], whole = shop.everyones(in_stock), shop.everyones()
    for what, each in filtered.items():
        beside = f"no filter: {whole:.2g} ms"
        report(f"{name}, `recommend_all` {what}", f"{each:.2g} ms each", beside, each / whole, "≤ 2")
    if is_personal:
        _beside_single_calls(shop, f"{name}, `recommend_all`", "≥ 2")
        shop.rec.connection.execute("SET max_parallel_workers = 0")
        _beside_single_calls(shop, f"{name}, that on one core")
        shop.rec.connection.execute("RESET max_parallel_workers")


def _beside_single_calls(shop: _Shop, work: str, target: str = "") -> None:
    single, whole = in_turns(partial(shop.singly, "recommend(:u)"), lambda _: [shop.everyones(runs=1)])
    report(work, f"{whole.median:.2g} ms each", f"single calls: {single}", single.median / whole.median, target)


def speed(bench: Bench) -> None:
    heading("An attached catalogue")
    for shop in _shops(bench):
        rec = shop.rec
        _lists(shop, shop.name, is_personal=False)
        rec.personalize(ease=False)
        _lists(shop, f"{shop.name}, personal", is_personal=True)

        shop.attach_items()
        [best], cheap = rec.trending(1), '{"price": {"$lt": 20}}'
        rec.connection.execute(f"INSERT INTO {rec.schema}.products VALUES ('999999', 'New', 1, 7, 5, 'category 3')")
        calls = {
            "`trending`": "trending()",
            "`similar_items`": f"similar_items('{best.item_id}')",
            "`similar_items` under 20.00": f"similar_items('{best.item_id}', matching => '{cheap}')",
            "`similar_items` of a new product": "similar_items('999999')",
            "`buy_again`": "buy_again(:u)",
            "`audience`": f"audience('{best.item_id}')",
        }
        for work, timing in zip(calls, shop.time(*calls.values())[1:], strict=True):
            report(f"{shop.name}, {work}", timing)
        rec.detach_items()
        rec.personalize(remove=True)


def _buy_again(rec: Recommender, rows: pd.DataFrame, cut: float) -> None:
    ours, by_count, by_recency, repeats = [], [], [], []
    by_user = dict(list(rows.drop_duplicates(["user_id", "item_id", "time"]).groupby("user_id")))
    for (user, time), basket in rows[rows.time >= cut].groupby(["user_id", "time"]).item_id:
        own = by_user[user].query("time < @time").groupby("item_id").time.agg(["size", "max"])
        if again := set(basket) & set(own.index):
            rec.connection.execute(f"SET replay.now = {time}")
            ours.append([row.item_id for row in rec.buy_again(user)])
            by_count.append(own.sort_values("size", ascending=False, kind="stable").index[:10].tolist())
            by_recency.append(own.sort_values(["size", "max"], ascending=False).index[:10].tolist())
            repeats.append(again)
    found, work = ndcg(ours, repeats), f"`buy_again`, nDCG@10 of the repeats in {len(repeats):,} baskets"
    for name, lists in (("the user's own counts", by_count), ("those, the latest first among equals", by_recency)):
        report(work, f"{found:.3f}", f"{name}: {ndcg(lists, repeats):.3f}", found / ndcg(lists, repeats), "≥ 1")


def _audience(rec: Recommender, rows: pd.DataFrame, cut: float) -> None:
    first = rows.drop_duplicates(["user_id", "item_id"])
    before = first[first.time < cut]
    active, holders = before.user_id.value_counts().index, before.groupby("item_id").user_id.agg(set)
    later = first[(first.time >= cut) & first.user_id.isin(active) & first.item_id.isin(holders.index)]
    buyers = later.groupby("item_id").user_id.agg(set).sample(500, random_state=0)
    rec.connection.execute(f"SET replay.now = {cut}")
    found = []
    for item, wanted in buyers.items():
        others = [user for user in active if user not in holders[item]]
        ours = wanted & {row.user_id for row in rec.audience(item)}
        found.append([len(ours), len(wanted) * 100 / len(others), len(wanted.intersection(others[:100]))])
    ours, chance, most_active = np.sum(found, axis=0) / buyers.map(len).sum()
    work = "`audience`, the share of 500 items' later buyers among its 100"
    report(work, f"{ours:.1%}", f"random customers: {chance:.1%}", ours / chance, "≥ 2")
    report(work, f"{ours:.1%}", f"the most active: {most_active:.1%}", ours / most_active)


def later_baskets(bench: Bench) -> None:
    heading("Buying again, and audiences")
    if not os.environ.get("BASELINE_PG_DATA"):
        report("skipped: BASELINE_PG_DATA is not set", "")
        return
    data = _retail()
    rows = data.rows.sort_values("time", kind="stable")
    cut = rows.time.quantile(0.9, interpolation="higher")
    with attach_until(bench, data, cut) as rec:
        rec.personalize(ease=False)
        _buy_again(rec, rows, cut)
        _audience(rec, rows, cut)
        rec.uninstall()
