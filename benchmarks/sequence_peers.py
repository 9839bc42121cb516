"""The peers for sequences. Each reads `log(who, step, item)`, and keeps its answer in memory."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow import feather

from benchmarks.measure import Bench, Ready

SPARK_PYTHON = Path(sys.prefix).with_name(".venv-spark") / "bin" / "python"
# The digest ignores the order of items, so a sequence is compared as one item: its text.
AS_TEXT = "SELECT [sequence::VARCHAR] AS itemset, count FROM answer"


def _as_text(sequences: Any, counts: Any, steps: str) -> Any:
    answer = duckdb.from_arrow(pa.table({"found": sequences, "count": counts}))
    return answer.project(f"[({steps})::VARCHAR] AS itemset, count").to_arrow_table()


_SINGLES = "[[item] FOR item IN found]"


@dataclass(frozen=True)
class RusketPrefixSpan:
    """Given arrays, which spares it any list or frame."""

    name: str = "rusket"

    def prepare(self, bench: Bench) -> Ready:
        from rusket import PrefixSpan

        def run() -> Any:
            rows = bench.con.sql("SELECT who, item::UINTEGER FROM log ORDER BY who, step")
            who, items = rows.fetchnumpy().values()
            starts = np.flatnonzero(np.diff(who, prepend=-1, append=-1)).astype(np.uintp)
            return PrefixSpan((starts, items), min_support=int(bench.support)).mine()

        return Ready(run, lambda found: _as_text(found["sequence"], found["support"], _SINGLES))


@dataclass(frozen=True)
class Seq2Pat:
    """It gives sequences of two steps or more."""

    limit: str  # WITHIN or SPAN
    length: int
    name: str = "seq2pat"

    def prepare(self, bench: Bench) -> Ready:
        from sequential import seq2pat

        def run() -> Any:
            lists = "list(item ORDER BY step), list(step ORDER BY step)"
            table = bench.con.sql(f"SELECT {lists} FROM log GROUP BY who").to_arrow_table()
            miner = seq2pat.Seq2Pat(table[0].to_pylist(), max_span=None)
            steps = seq2pat.Attribute(table[1].to_pylist())
            miner.add_constraint(
                (steps.gap() if self.limit == "WITHIN" else steps.span()) <= self.length
            )
            return miner.get_patterns(int(bench.support))

        def rows(found: Any) -> Any:
            return _as_text([one[:-1] for one in found], [one[-1] for one in found], _SINGLES)

        return Ready(run, rows, process=None)


@dataclass(frozen=True)
class SparkPrefixSpan:
    """On a cluster that is running already, with the rows cached there."""

    name: str = "Spark"

    def prepare(self, bench: Bench) -> Ready:
        source, answer = bench.scratch / "log.parquet", bench.scratch / "sequences.arrow"
        if not source.exists():
            bench.con.table("log").write_parquet(str(source))
        server = _spark_server(source, answer)

        def run() -> None:
            assert server.stdin and server.stdout
            print(int(bench.support), file=server.stdin, flush=True)
            if not server.stdout.readline():
                raise RuntimeError("Spark has stopped")

        def rows(_: None) -> Any:
            sequences, counts = feather.read_table(answer).columns
            return _as_text(sequences, counts, "[list_sort(step) FOR step IN found]")

        return Ready(run, rows, process=None)


@cache
def _spark_server(source: Path, answer: Path) -> "subprocess.Popen[str]":
    command = [str(SPARK_PYTHON), "-m", "benchmarks.spark_sequences", str(source), str(answer)]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert server.stdout
    server.stdout.readline()
    return server
