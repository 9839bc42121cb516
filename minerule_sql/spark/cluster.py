"""Frames and pieces on Spark itself. This is the only module that imports pyspark."""

from __future__ import annotations

import gc
import itertools
import pickle
import re
import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

import minerule_sql
from minerule_sql.errors import MineRuleError
from minerule_sql.spark.batches import to_ipc
from minerule_sql.spark.frames import Frame, Work
from minerule_sql.spark.shard import ShardError
from minerule_sql.workers import CancelledError

if TYPE_CHECKING:  # pyspark-client, which is for Spark Connect alone, has neither
    from pyspark import RDD, Broadcast

SHARDS_SETTING = "spark.minerule.shards"
_CHUNK_BYTES = 2**25
_INLINE_BYTES = 2**17  # less travels with the tasks, which is quicker than a broadcast
_POLL_SECONDS = 0.05
_VERSIONS = f"minerule-sql=={minerule_sql.__version__} duckdb=={duckdb.__version__}"
_INSTALL = (
    f"Run `pip install {_VERSIONS}` in the Python that the executors use (PYSPARK_PYTHON), or "
    "ship them such an environment with spark.archives."
)
_MISSING = re.compile(r"ModuleNotFoundError: .*|\[PACKAGE_NOT_INSTALLED\].*")


class SparkFrame(Frame):
    def __init__(self, frame: DataFrame) -> None:
        self._frame = frame

    @cached_property
    def _numbered(self) -> DataFrame:
        """Columns go by position, since names may repeat, and Spark reads a dot as syntax."""
        return self._frame.toDF(*(f"c{at}" for at in range(len(self._frame.columns))))

    @property
    def collated(self) -> set[str]:
        fields = zip(self.schema.names, self._frame.schema.fields, strict=True)
        return {name for name, field in fields if "string collate" in field.dataType.simpleString()}

    @cached_property
    def schema(self) -> pa.Schema:
        if self._frame.isStreaming:
            hint = "Mine each batch, with foreachBatch."
            raise MineRuleError("A streaming DataFrame cannot be mined.", hint=hint)
        try:
            empty = self._numbered.limit(0).toArrow()
        except PySparkException as error:
            hint = "Drop or cast that column in Spark."
            raise MineRuleError(f"A Spark DataFrame cannot be read: {error}", hint=hint) from None
        names: list[str] = []
        for name in self._frame.columns:  # a second x is x_1, as in DuckDB
            others = (f"{name}_{number}" for number in itertools.count(1))
            free = (other for other in others if other not in (*names, *self._frame.columns))
            names.append(next(free) if name in names else name)
        return empty.rename_columns(names).schema

    def read(self, columns: list[str]) -> SparkPieces:
        chosen = self._numbered.select(*(f"c{self.schema.names.index(name)}" for name in columns))
        chunks = chosen.mapInArrow(partial(_chunks, columns), "chunk binary").rdd
        if not chunks.getNumPartitions():
            chunks = chunks.context.parallelize([], 1)
        return SparkPieces(chunks.map(_only_field))

    def shard_count(self, pieces: int) -> int:
        session = self._frame.sparkSession
        chosen = session.conf.get(SHARDS_SETTING, None)
        if chosen is None:
            return max(pieces, session.sparkContext.defaultParallelism)
        if not chosen.isdecimal() or not int(chosen):
            raise MineRuleError(f"{SHARDS_SETTING} is {chosen!r}, not a positive whole number.")
        return int(chosen)

    @contextmanager
    def stoppable(self, stop: bytearray) -> Iterator[None]:
        if type(self._frame).__module__.startswith("pyspark.sql.connect"):
            hint = "Use a classic SparkSession."
            raise MineRuleError("Spark Connect is not supported: it has no RDDs.", hint=hint)
        from py4j.protocol import Py4JJavaError

        context = self._frame.sparkSession.sparkContext
        tag, done = f"minerule-{uuid.uuid4().hex}", threading.Event()

        def watch() -> None:
            while not done.wait(_POLL_SECONDS):
                if stop[0]:  # again and again, as a job may be just about to start
                    context.cancelJobsWithTag(tag)

        watcher = threading.Thread(target=watch, daemon=True)
        context.addJobTag(tag)
        watcher.start()
        try:
            yield
        except (Py4JJavaError, PySparkException) as error:
            raise CancelledError if stop[0] else _explained(str(error)) from error
        finally:
            done.set()
            watcher.join()
            context.cancelJobsWithTag(tag)  # those that Ctrl-C left running
            context.removeJobTag(tag)


class SparkPieces:
    def __init__(self, rdd: RDD[Any]) -> None:
        self._rdd = rdd

    @property
    def count(self) -> int:
        return int(self._rdd.getNumPartitions())

    def map(self, work: Work, scope: ExitStack) -> SparkPieces:
        """Spark would broadcast a large function by itself, but would not release it."""
        pickled = pickle.dumps(work, pickle.HIGHEST_PROTOCOL)
        shipped: bytes | Broadcast[bytes] = pickled
        if len(pickled) > _INLINE_BYTES:
            shipped = self._rdd.context.broadcast(pickled)
            scope.callback(shipped.destroy)
        return SparkPieces(self._rdd.mapPartitions(partial(_run, shipped, _VERSIONS)))

    def shuffle(self, count: int) -> SparkPieces:
        return SparkPieces(self._rdd.partitionBy(count, int).values())

    def persist(self, scope: ExitStack) -> SparkPieces:
        scope.callback(self._rdd.persist(StorageLevel.MEMORY_AND_DISK).unpersist)
        return self

    def reduce(self, merge: Callable[[Any, Any], Any]) -> Any:
        """Spark keeps one result of each task, however often it ran. Accumulators would not."""
        return self._rdd.treeReduce(merge)


def _chunks(columns: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Spark's batches are small, and each would cost a query and a round of tiny blobs."""

    def chunk(held: list[pa.RecordBatch]) -> pa.RecordBatch:
        table = pa.Table.from_batches(held).rename_columns(columns)
        return pa.record_batch({"chunk": [to_ipc(table)]})

    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield chunk(held)
            held, size = [], 0
    if held:
        yield chunk(held)
    _freeze_modules(len(sys.modules))


def _only_field(row: tuple[Any]) -> Any:
    return row[0]


def _run(shipped: bytes | Broadcast[bytes], versions: str, values: Iterable[Any]) -> Iterator[Any]:
    if versions != _VERSIONS:  # another DuckDB might hash a group to another shard
        hint = _INSTALL.replace(_VERSIONS, versions)
        raise ShardError(f"A Spark worker has {_VERSIONS}, but the driver has {versions}.", hint)
    yield from pickle.loads(shipped if isinstance(shipped, bytes) else shipped.value)(iter(values))
    _freeze_modules(len(sys.modules))


@cache
def _freeze_modules(_count: int) -> None:
    """Hides what has been imported from the garbage collector, once for each number of modules.

    Spark runs it after every task, and its walk over Numba and pandas takes longer than most tasks.
    """
    gc.collect()
    gc.freeze()


def _explained(report: str) -> MineRuleError:
    """A worker's exception reaches the driver only as text."""
    if reported := ShardError.found_in(report):
        return reported
    if missing := _MISSING.search(report):
        return MineRuleError(f"A Spark worker lacks a package: {missing[0]}", hint=_INSTALL)
    cause = next((line for line in report.splitlines() if line.startswith(": ")), report)
    hint = f"If a worker ran out of memory, raise {SHARDS_SETTING}. The cause has Spark's report."
    return MineRuleError(f"A Spark job failed: {cause.removeprefix(': ')[:500]}", hint=hint)
