"""The one measuring routine. Each route runs in a process of its own, so the peak memory is its."""

import gc
import os
import pickle
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, Protocol

import duckdb

from minerule_sql.quoting import literal

MOST_RUNS = 40
FEWEST_RUNS = 6
SLOW_REPEAT_SECONDS = 2.0  # for a route that has not yet had its fewest runs
REPEAT_SECONDS = 0.8  # after the first run, which also warms the process
LONG_SECONDS = 10  # a first run this long is not repeated
NO_CAP = 1800.0


@dataclass
class Bench:
    """What a route finds when it starts: the input, in `con` and in the file `database`."""

    con: duckdb.DuckDBPyConnection
    database: Path
    scratch: Path
    support: float
    frame: Any = None
    notes: list[str] = field(default_factory=list)

    def fill(self, text: str) -> str:
        text = text.replace("$output", literal(str(self.scratch / "output.csv")))
        return text.replace("$support", f"{self.support:.6f}")


@dataclass(frozen=True)
class Ready:
    run: Callable[[], Any]
    """All that is timed."""
    rows: Callable[[Any], Any] | None = None
    """Turns the answer into an Arrow table of `body`, `head` and `count`, for comparison."""
    process: int | None = field(default_factory=os.getpid)
    """Whose memory counts."""
    scale: float = 1
    """For a route that is timed on a sample."""


class Route(Protocol):
    """One way from the input to the answer."""

    @property
    def name(self) -> str: ...
    def prepare(self, bench: Bench) -> Ready: ...


@dataclass(frozen=True)
class Job:
    route: Route
    database: Path
    frame: str
    support: float
    cap: float = NO_CAP
    quick: bool = False


@dataclass(frozen=True)
class Figures:
    name: str
    seconds: float | None = None
    capped: bool = False
    """It was stopped, so `seconds` is a lower bound."""
    peak_bytes: int | None = None
    runs: int = 0
    rows: int | None = None
    digest: int | None = None
    notes: tuple[str, ...] = ()
    error: str = ""


@cache
def measure(job: Job) -> Figures:
    with TemporaryDirectory(prefix="minerule-bench-") as folder:
        scratch = Path(folder)
        (scratch / "job").write_bytes(pickle.dumps(job))
        start = "import sys, benchmarks.measure as m; m.work(sys.argv[1])"
        with (scratch / "log").open("wb") as log:
            worker = subprocess.Popen(
                [sys.executable, "-c", start, folder], stdout=log, stderr=log, process_group=0
            )
        try:
            status = worker.wait()
        finally:
            with suppress(ProcessLookupError):  # a capped worker may leave its own child running
                os.killpg(worker.pid, signal.SIGKILL)
        if status == -signal.SIGALRM:
            return Figures(job.route.name, job.cap, capped=True)
        if status:
            output = (scratch / "log").read_text(errors="replace").strip()
            return Figures(job.route.name, error=f"status {status}: {output[-600:]}")
        figures: Figures = pickle.loads((scratch / "figures").read_bytes())
        return figures


def work(folder: str) -> None:
    scratch = Path(folder)
    job: Job = pickle.loads((scratch / "job").read_bytes())
    bench = _load(job, scratch)
    ready = job.route.prepare(bench)
    times, answer = _repeat(ready.run, job)
    peak = _peak_bytes(ready.process)
    rows, digest = _digest(ready.rows(answer)) if ready.rows else (None, None)
    seconds = min(times) * ready.scale
    figures = Figures(
        job.route.name, seconds, False, peak, len(times), rows, digest, (*bench.notes,)
    )
    (scratch / "figures").write_bytes(pickle.dumps(figures))
    os._exit(0)  # freeing millions of a peer's tuples one by one would only cost time


def _load(job: Job, scratch: Path) -> Bench:
    con = duckdb.connect(config={"temp_directory": str(scratch / "spill")})
    if job.quick:
        con.execute("SET max_temp_directory_size = '3GB'")
    con.execute(f"""ATTACH {literal(str(job.database))} AS stored (READ_ONLY);
        COPY FROM DATABASE stored TO memory; DETACH stored""")
    bench = Bench(con, job.database, scratch, job.support)
    if job.frame:
        bench.frame = _FRAMES[job.frame](con.table("sales"))
        con.execute("DROP TABLE sales")
        con.register("sales", bench.frame)
    return bench


def _one_hot(sales: duckdb.DuckDBPyRelation) -> Any:
    import numpy as np
    import pandas as pd

    basket, item = (np.asarray(column) for column in sales.fetchnumpy().values())
    cells = np.zeros((basket.max() + 1, item.max() + 1), dtype=bool, order="F")
    cells[basket, item] = True
    return pd.DataFrame(cells, columns=[f"p{i}" for i in range(cells.shape[1])], copy=False)


_FRAMES: dict[str, Callable[[duckdb.DuckDBPyRelation], Any]] = {
    "pandas": lambda sales: sales.df(),
    "polars": lambda sales: sales.pl(),
    "one-hot": _one_hot,
}


def _repeat(run: Callable[[], Any], job: Job) -> tuple[list[float], Any]:
    """The same for every route: the best run counts, and the garbage collector is off."""
    times: list[float] = []
    gc.collect()
    gc.freeze()  # keeps the collections between runs short
    gc.disable()
    while True:
        signal.setitimer(signal.ITIMER_REAL, job.cap)  # ends the process, even inside C code
        start = perf_counter()
        answer = run()
        times.append(perf_counter() - start)
        signal.setitimer(signal.ITIMER_REAL, 0)
        warm = sum(times[1:]) - max(times[1:], default=0)  # one run may have loaded code
        is_enough = warm > (REPEAT_SECONDS if len(times) > FEWEST_RUNS else SLOW_REPEAT_SECONDS)
        is_enough = is_enough or len(times) == MOST_RUNS
        if job.quick or is_enough or times[0] > LONG_SECONDS:
            return times, answer
        del answer
        gc.collect()


def _peak_bytes(process: int | None) -> int | None:
    """From Linux's /proc, since getrusage would include the peak of the process that started us."""
    status = Path(f"/proc/{process}/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else None


def _digest(rules: Any) -> tuple[int, int]:
    """The number of rules, and a sum of hashes that no order of rules or of items changes."""
    body, head = (
        f"coalesce(list_sum([hash(x::TEXT) >> 16 FOR x IN {side}]), 0)::UBIGINT"
        for side in ("body", "head")
    )
    rule = f"hash(xor(hash(xor(hash({body}), {head})), count::UBIGINT))"
    totals = duckdb.from_arrow(rules).aggregate(f"count(*), coalesce(sum({rule}), 0)")
    [(rows, digest)] = totals.fetchall()
    return rows, digest
