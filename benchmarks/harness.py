"""A server to measure on, ways to time, and the table of results."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from baseline_pg import Recommender, binaries
from baseline_pg.server import PrivateServer
from benchmarks.data import SHAPES, Data

PEERS = ["lenskit==2025.8.1", "scikit-surprise==1.1.5"]
COMMAND = str(Path(sys.executable).with_name("baseline-pg"))


@dataclass(frozen=True)
class Timing:
    """Latencies in milliseconds."""

    median: float
    p99: float

    @classmethod
    def of(cls, milliseconds: Iterable[float]) -> "Timing":
        return cls(*np.percentile(list(milliseconds), [50, 99]).tolist())

    def __str__(self) -> str:
        return f"{self.median:,.3g} ms ({self.p99:,.3g})" if self.p99 < 999 else f"{self.median:,.0f} ms"


@dataclass
class Cost:
    seconds: float = 0
    megabytes: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.megabytes:,.0f} MB"


def report(work: str, ours: object, other: object = "", ratio: float | None = None, target: str = "") -> None:
    """Print a row. A target such as "≥ 2" applies to the ratio."""
    if ratio is not None and target:
        bound = float(target.split()[1])
        target += "" if (ratio >= bound if target[0] == "≥" else ratio <= bound) else " **missed**"
    print(f"| {work} | {ours} | {other} | {'' if ratio is None else f'{ratio:,.2f}'} | {target} |", flush=True)


def heading(title: str) -> None:
    print(f"\n### {title}\n\n| work | baseline_pg | beside | ratio | target |\n|---|---|---|---|---|", flush=True)


@contextmanager
def measured(pid: int, field: str = "RssAnon") -> Iterator[Cost]:
    """Time a block, and sample a process's memory during it. RssAnon leaves out the server's shared buffers."""
    cost, done = Cost(), threading.Event()

    def sample() -> None:
        while not done.wait(0.05):
            try:
                status = Path(f"/proc/{pid}/status").read_text()
            except OSError:
                return
            if f"{field}:" in status:
                cost.megabytes = max(cost.megabytes, int(status.split(f"{field}:")[1].split()[0]) / 1024)

    threading.Thread(target=sample).start()
    started = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - started
        done.set()


def run(*words: object, output: Any = subprocess.DEVNULL) -> Cost:
    """Run a program to its end, and return its time and peak memory."""
    with subprocess.Popen(list(map(str, words)), stdout=output, stderr=subprocess.PIPE, text=True) as child:
        with measured(child.pid, "VmHWM") as cost:
            errors = child.communicate()[1]
        assert child.returncode == 0, errors
    return cost


def each(call: Callable[[Any], object], arguments: Iterable[Any]) -> Timing:
    def timed(argument: Any) -> float:
        started = time.perf_counter()
        call(argument)
        return (time.perf_counter() - started) * 1000

    return Timing.of(map(timed, arguments))


class Bench:
    """A durable server with default settings but for its memory, and the data sets loaded into it so far."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.programs = binaries.find().folder
        self.server = PrivateServer(folder / "server", settings={"shared_buffers": "2GB", "max_wal_size": "8GB"})
        self.dsn = self.server.start()
        self.data = cache(lambda name: Data(SHAPES[name], folder))
        self._loaded: dict[str, Recommender] = {}

    def empty(self, schema: str, id_type: str = "text") -> Recommender:
        rec = Recommender.connect(self.dsn, schema)
        rec.uninstall(drop_ratings=True)
        rec.install(id_type, id_type)
        return rec

    def schema(self, name: str) -> str:
        return f"set_{list(SHAPES).index(name)}"

    def loaded(self, name: str) -> Recommender:
        """Return a recommender with a data set and titles. Item i has the tag "rare" if 1,000 divides it."""
        if name not in self._loaded:
            data, schema = self.data(name), self.schema(name)
            rec = self._loaded[name] = self.empty(schema, data.shape.id_type)
            rec.load(data.path)
            rec.connection.execute(f"""
                INSERT INTO {schema}.items
                SELECT i, 'Title ' || i, jsonb_build_object('tags', ARRAY[CASE i % 1000 WHEN 0 THEN 'rare' END, 'all'])
                FROM generate_series(0, {data.shape.n_items - 1}) AS i""")
            self.settle(rec)
        return self._loaded[name]

    def settle(self, rec: Recommender) -> None:
        """Do now what the server would otherwise do in the midst of a measurement."""
        rec.connection.execute("VACUUM ANALYZE")
        rec.connection.execute("CHECKPOINT")

    def pgbench(self, script: str, *options: object, seconds: int = 1) -> list[float]:
        """Return the latency of each transaction, with prepared statements."""
        (self.folder / "script.sql").write_text(script + "\n")
        limit = [] if "-t" in options else ["-T", seconds]
        words = ["-nl", "-M", "prepared", "-f", self.folder / "script.sql", f"--log-prefix={self.folder}/pgbench"]
        run(self.programs / "pgbench", *words, *limit, *options, self.dsn)
        latencies = []
        for log in self.folder.glob("pgbench.*"):
            latencies += [int(line.split()[2]) / 1000 for line in log.read_text().splitlines()]
            log.unlink()
        return latencies

    def queries(self, name: str, *queries: str) -> list[Timing]:
        """Time queries of a random user :u and item :i. They take turns, so that drift favours none."""
        data = self.data(name)
        drawn = f"\\set u random(1, {data.last_user})\n\\set i random(0, {data.shape.n_items - 1})\n"
        rounds = [[self.pgbench(drawn + query) for query in queries] for _ in range(3)]
        return [Timing.of(np.concatenate(latencies)) for latencies in zip(*rounds, strict=True)]

    def peer(self, task: str, *arguments: object) -> tuple[dict[str, Any], Cost]:
        """Run a task of peers.py, in an environment of its own."""
        python = os.environ.get("BASELINE_PG_PEERS_PYTHON") or str(Path(sys.prefix, "peers", "bin", "python"))
        if not Path(python).exists():
            print(f"Installing {' and '.join(PEERS)} for the comparison", file=sys.stderr)
            run(sys.executable, "-m", "venv", Path(python).parent.parent)
            run(python, "-m", "pip", "install", *PEERS)
        with (self.folder / "peer.json").open("w+") as answer:
            cost = run(python, Path(__file__).with_name("peers.py"), task, *arguments, output=answer)
            answer.seek(0)
            return json.loads(answer.readlines()[-1]), cost
