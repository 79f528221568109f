"""From a file, a frame or an application's table to ready to serve."""

from dataclasses import replace
from statistics import median
from typing import Any

import pandas as pd
import polars as pl

from baseline_pg import Recommender
from benchmarks.data import Data
from benchmarks.harness import Bench, Cost, each, heading, in_turns, report
from benchmarks.serving import check_lists
from benchmarks.writing import TABLE

_SCHEMA = "loading"
_TARGETS = {"100": "", "1M": "≥ 1", "10M": "≥ 1.5"}
_ROUNDS = {"100k": 3, "1M": 7, "10M": 3, "10M by time": 1}


def _copy(bench: Bench, data: Data) -> float:
    """Time psql, and leave an empty recommender ready for our turn."""
    bench.empty(_SCHEMA).close()
    bench.psql("DROP TABLE IF EXISTS plain", TABLE.format("plain", "text"))
    bench.settle()
    copy = bench.psql(f"\\copy plain FROM '{data.path}' CSV HEADER")
    bench.settle()
    return copy


def loading(bench: Bench) -> None:
    heading("Loading")
    for name, rounds in _ROUNDS.items():
        data = bench.data(name)
        turns = [(_copy(bench, data), bench.command(_SCHEMA, "load", data.path)) for _ in range(rounds)]
        copies, costs = zip(*turns, strict=True)
        copy, ours = median(copies), sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]
        rec = Recommender.connect(bench.dsn, _SCHEMA)
        check_lists(rec, data)
        report(f"{name}, file to ready", ours, f"`\\copy`: {copy:.3g} s", copy / ours.seconds, _TARGETS[name[:3]])
        if name == "1M":
            _other_sources(bench, data)
        elif name == "10M":
            _further_million(bench, data)
        elif name == "10M by time":
            _attached(bench, data)
        rec.uninstall(drop_ratings=True)
    bench.psql("DROP TABLE plain")
    _large_catalogue(bench)


def _from_python(bench: Bench, data: Data, source: Any) -> tuple[float, float]:
    """Return psql's seconds and ours."""
    with Recommender.connect(bench.dsn, _SCHEMA) as rec:
        copy, ours = in_turns(lambda _: [_copy(bench, data) * 1000], lambda _: each(rec.load, [source]))
        check_lists(rec, data)
    return copy.median / 1000, ours.median / 1000


def _other_sources(bench: Bench, data: Data) -> None:
    frame, parquet, quoted = pl.read_csv(data.path), bench.folder / "ratings.parquet", bench.folder / "quoted.csv"
    frame.write_parquet(parquet)
    frame.write_csv(quoted, quote_style="always")
    frame.write_ndjson(lines := bench.folder / "ratings.jsonl")
    sources = {"CSV": data.path, "pandas": pd.read_csv(data.path), "Polars": frame, "tuples": frame.rows()}
    for kind, source in (sources | {"Parquet": parquet, "quoted text": quoted, "JSON Lines": lines}).items():
        copy, seconds = _from_python(bench, data, source)
        target = "≥ 1" * (kind in ("CSV", "pandas", "Polars", "Parquet"))
        report(
            f"{data.shape.name}, {kind}, from Python", Cost(seconds), f"`\\copy`: {copy:.3g} s", copy / seconds, target
        )
    bench.empty(_SCHEMA)
    report(f"{data.shape.name}, as events", bench.command(_SCHEMA, "load", data.path, "--weight=rating"))


def _large_catalogue(bench: Bench) -> None:
    n_items, words = 1_000_000, " ".join(f"word{n}" for n in range(140))
    with (path := bench.folder / "catalogue.csv").open("w") as file:
        file.write("id,title,year,description\n")
        file.writelines(f"{n},Title {n},{1900 + n % 120},{n} {words}\n" for n in range(n_items))
    rec = bench.empty(_SCHEMA)
    cost = bench.command(_SCHEMA, "load", "--items", path)
    assert rec.stored().n_items == n_items
    target = "1 GB" + " **missed**" * (cost.megabytes > 1024)
    report(f"a catalogue of {path.stat().st_size / 1e9:.2f} GB", cost, target=target)
    rec.uninstall(drop_ratings=True)
    path.unlink()


def _further_million(bench: Bench, data: Data) -> None:
    # A tenth of these users are known, so some ratings are updates.
    more = Data(replace(data.shape, n_ratings=1_000_000), bench.folder, 1, data.last_user - 700)
    bench.settle()
    upsert = bench.psql(
        "CREATE TEMP TABLE stage (LIKE plain)",
        f"\\copy stage FROM '{more.path}' CSV HEADER",
        """INSERT INTO plain SELECT * FROM stage
        ON CONFLICT (user_id, item_id) DO UPDATE SET rating = excluded.rating, at = excluded.at""",
    )
    bench.settle()
    ours = bench.command(_SCHEMA, "load", more.path)
    bench.psql(f"""DO $$ BEGIN
        ASSERT (SELECT count(*) FROM plain) = (SELECT n_ratings FROM {_SCHEMA}.global_mean);
        ASSERT NOT EXISTS (SELECT FROM {_SCHEMA}.verify()); END $$""")
    report("a further 1M into those", ours, f"upsert, no triggers: {upsert:.3g} s", ours.seconds / upsert, "≤ 1.33")


def _attached(bench: Bench, data: Data) -> None:
    rec = bench.empty(_SCHEMA)
    cost = bench.command(_SCHEMA, "attach", "plain", "--user=user_id", "--item=item_id", "--rating=rating")
    check_lists(rec, data)
    report(f"{data.shape.name}, `attach` to the copied table", cost)
    report("a top 10 from that table", *bench.queries(data.shape.name, f"SELECT * FROM {_SCHEMA}.recommend(:u)"))
