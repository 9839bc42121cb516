"""The one measuring routine. No two routes share a process, so the peak memory is their own."""

import gc
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, Protocol

import duckdb

from benchmarks.digest import digest
from minerule_sql.quoting import literal

MOST_RUNS = 40
FEWEST_RUNS = 6
SLOW_REPEAT_SECONDS = 2.0  # for a route that has not yet had its fewest runs
REPEAT_SECONDS = 0.8  # after the first run, which also warms the process
LONG_SECONDS = 10  # a first run this long is not repeated
WARM_SECONDS = (2.0, 1.0, 0.2)  # in a warm process, enough after one run, after two, and after more
WARM_UP_SECONDS = 1.0  # beyond the cap, for loading code
NO_CAP = 1800.0
LARGE_BYTES = 1e9  # a process that grew so large is not kept for the next case


@dataclass
class Bench:
    """What a route finds when it starts: the input, in `con` and in the file `database`."""

    con: duckdb.DuckDBPyConnection
    database: Path
    scratch: Path
    support: float
    """A share of the groups or, from 1 up, a number of them."""
    frame: Any = None
    notes: list[str] = field(default_factory=list)

    def fill(self, text: str) -> str:
        text = text.replace("$output", literal(str(self.scratch / "output.csv")))
        support = f"{self.support} GROUPS" if self.support >= 1 else f"{self.support:.6f}"
        return text.replace("$support", support)


@dataclass(frozen=True)
class Ready:
    run: Callable[[], Any]
    """All that is timed."""
    rows: Callable[[Any], Any] | None = None
    """Turns the answer into the Arrow table that `digest` reads."""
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
    most_runs: int = MOST_RUNS
    warm_up: int = 0
    """An easy support. With one, the job shares a process with the same route's other jobs on the
    same input. It finds that process warm, and so needs fewer runs."""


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
    notes: Sequence[str] = ()
    error: str = ""


class _Worker:
    """A process that holds one input, and measures the jobs that it is sent."""

    def __init__(self) -> None:
        self._folder = TemporaryDirectory(prefix="minerule-bench-")
        self._log = Path(self._folder.name, "log")
        self._pipe, far_end = Pipe()
        start = (
            f"import benchmarks.measure as m; m.serve({self._folder.name!r}, {far_end.fileno()})"
        )
        with self._log.open("wb") as log, far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-c", start],
                stdout=log,
                stderr=log,
                process_group=0,
                pass_fds=[far_end.fileno()],
            )

    def measure(self, job: Job) -> Figures:
        with suppress(EOFError, ConnectionError):
            self._pipe.send(job)
            figures: Figures = self._pipe.recv()
            return figures
        status = self._process.wait()
        if status == -signal.SIGALRM:
            return Figures(job.route.name, job.cap, capped=True)
        output = self._log.read_text(errors="replace").strip()
        return Figures(job.route.name, error=f"status {status}: {output[-600:]}")

    def end(self) -> None:
        with suppress(ProcessLookupError):  # a capped worker may leave its own child running
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._folder.cleanup()


_workers: dict[tuple[str, Path], _Worker] = {}


@cache
def measure(job: Job) -> Figures:
    key = job.route.name, job.database
    if not job.warm_up or any(database != job.database for _, database in _workers):
        end_workers()
    if key not in _workers:
        _workers[key] = _Worker()
    figures = _workers[key].measure(job)
    if not job.warm_up or not figures.runs or (figures.peak_bytes or 0) > LARGE_BYTES:
        _workers.pop(key).end()
    return figures


def end_workers() -> None:
    while _workers:
        _workers.popitem()[1].end()


def serve(folder: str, descriptor: int) -> None:
    pipe = Connection(descriptor)
    job: Job = pipe.recv()
    loaded = _load(job, Path(folder))
    warm: set[Route] = set()
    while True:
        if job.warm_up and job.route not in warm:
            easy = job.route.prepare(replace(loaded, support=job.warm_up)).run
            for _ in range(2):  # our kernel may be loaded only by the second statement
                _time(easy, job.cap + WARM_UP_SECONDS)
            warm.add(job.route)
        pipe.send(_work(job, replace(loaded, support=job.support, notes=[])))
        job = pipe.recv()


def _work(job: Job, bench: Bench) -> Figures:
    if job.warm_up:
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # forgets the earlier jobs' peak memory
    ready = job.route.prepare(bench)
    times, answer = _repeat(ready.run, job)
    seconds = min(times) * ready.scale
    figures = Figures(job.route.name, seconds, False, _peak_bytes(ready.process), len(times))
    if ready.rows is None:
        return figures
    rows = ready.rows(answer)
    total = digest(rows) if len(rows) else 0
    return replace(figures, rows=len(rows), digest=total, notes=bench.notes)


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


def _time(run: Callable[[], Any], cap: float) -> tuple[float, Any]:
    signal.setitimer(signal.ITIMER_REAL, cap)  # ends the process, even inside C code
    start = perf_counter()
    answer = run()
    seconds = perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    return seconds, answer


def _repeat(run: Callable[[], Any], job: Job) -> tuple[list[float], Any]:
    """The same for every route: the best run counts, and the garbage collector is off."""
    times: list[float] = []
    gc.collect()
    gc.freeze()  # keeps the collections between runs short
    gc.disable()
    while True:
        seconds, answer = _time(run, NO_CAP if times else job.cap)
        times.append(seconds)
        if job.quick or len(times) == job.most_runs or _is_enough(times, job):
            return times, answer
        del answer
        gc.collect()


def _is_enough(times: list[float], job: Job) -> bool:
    if job.warm_up:
        return sum(times) > WARM_SECONDS[: len(times)][-1]
    warm = sum(times[1:]) - max(times[1:], default=0)  # one run may have loaded code
    limit = REPEAT_SECONDS if len(times) > FEWEST_RUNS else SLOW_REPEAT_SECONDS
    return warm > limit or times[0] > LONG_SECONDS


def _peak_bytes(process: int | None) -> int | None:
    """From Linux's /proc, since getrusage would include the peak of the process that started us."""
    status = Path(f"/proc/{process}/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else None
