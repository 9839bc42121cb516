"""Chooses a counter. With `auto`, SQL counts until loading the kernel would have been cheaper."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from minerule_sql.binder.query import Role
from minerule_sql.engines.apriori import counts
from minerule_sql.engines.apriori.counter import Counter, Itemsets, Level, SourceFacts
from minerule_sql.engines.apriori.in_sql import SqlCounter, candidates_of
from minerule_sql.planner.plan import Encoding
from minerule_sql.steps import Fetch, Steps
from minerule_sql.workers import Workers

if TYPE_CHECKING:
    import pyarrow as pa

# Estimates in seconds: importing Numba and loading its compiled code, and the units of SQL's work.
_LOADING_THE_KERNEL = 1.0
_SIGN_OF_MORE = 0.3  # a process that has spent this on earlier statements will likely run more
_PER_PASS = 0.01
_PER_ROW = 300e-9
_PASSES_PER_ROW = 4  # a whole search costs about so many first passes
_PER_PAIR = 40e-9
_PER_WORD = 12e-9
_PER_LOOKUP = 200e-9
_PER_CLUSTER = 100e-9
_KERNEL_MODULE = "minerule_sql.engines.apriori.in_blocks"


def choose_counter(
    counting: str, encoding: Encoding, single_sides: frozenset[Role], workers: Workers
) -> Counter:
    def kernel() -> Counter:
        from minerule_sql.engines.apriori.in_blocks import KernelCounter

        return KernelCounter(encoding, single_sides, workers)

    if counting == "kernel" or (counting == "auto" and _KERNEL_MODULE in sys.modules):
        return kernel()
    in_sql = SqlCounter(encoding, single_sides)
    return in_sql if counting == "sql" else CheaperCounter(encoding, in_sql, kernel)


class CheaperCounter:
    # By all statements of this process, since a kernel, once loaded, serves them all.
    _spent_in_sql = 0.0

    def __init__(self, encoding: Encoding, in_sql: SqlCounter, kernel: Callable[[], Counter]):
        self._encoding = encoding
        self._sql = in_sql
        self._load_kernel = kernel
        self._counter: Counter = in_sql
        self._size = 0, 0
        self._spent = 0.0
        self.is_compiled = False

    def would_read_source(self, rows: Callable[[], Steps[int]]) -> Steps[bool]:
        self._spend(0, soon=_PASSES_PER_ROW * _PER_ROW * (yield from rows()))
        return (yield from self._counter.would_read_source(rows))

    def read_source(self) -> Steps[SourceFacts]:
        return self._counter.read_source()

    def count_codes(self, rows: int, last_code: int) -> Steps[str]:
        self._size = rows, last_code
        self._spend(_PER_PASS + rows * _PER_ROW, soon=(_PASSES_PER_ROW - 1) * rows * _PER_ROW)
        return (yield from self._counter.count_codes(rows, last_code))

    def restart(self) -> None:
        self._counter.restart()

    def keep_frequent(self, level: Level) -> Steps[int | None]:
        if level.k > 2:
            yield from self._consider_itemsets(candidates_of(self._encoding, level), level.k)
        elif not self.is_compiled:
            rows = yield from self._sql.occurrences(projected=level.projected)
            yield from self._consider(counts.pair_work(rows), _PER_PAIR)
        return (yield from self._counter.keep_frequent(level))

    def combine_levels(self, depth: int, carried: tuple[str, ...]) -> Steps["pa.Table | None"]:
        return (yield from self._counter.combine_levels(depth, carried))

    def count_itemsets(self, itemsets: Itemsets) -> Steps[str]:
        yield from self._consider_itemsets(itemsets, itemsets.width)
        return (yield from self._counter.count_itemsets(itemsets))

    def closures(self, itemsets: Itemsets) -> Steps[str]:
        yield from self._consider_itemsets(itemsets, min(self._size[1], 200))
        return (yield from self._counter.closures(itemsets))

    def _consider_itemsets(self, itemsets: Itemsets, lookups: int) -> Steps[None]:
        unit = _PER_CLUSTER if self._encoding.source.relates_sides else _PER_WORD
        if not self.is_compiled:
            work = counts.itemset_work(self._encoding, itemsets.table)
            joins = itemsets.rows * itemsets.width * _PER_LOOKUP  # however few the groups are
            yield from self._consider(work, unit * lookups, joins)

    def _consider(self, work: str, unit: float, besides: float = 0.0) -> Steps[None]:
        [(units,)] = yield Fetch("estimate the cost of counting in SQL", work)
        self._spend(_PER_PASS + float(units) * unit + besides)
        if self.is_compiled:
            yield from self._counter.count_codes(*self._size)  # which is how it reads the groups

    def _spend(self, seconds: float, soon: float = 0.0) -> None:
        if self.is_compiled:
            return
        earlier = CheaperCounter._spent_in_sql - self._spent
        if earlier > _SIGN_OF_MORE or self._spent + seconds + soon > _LOADING_THE_KERNEL:
            self._counter, self.is_compiled = self._load_kernel(), True
        else:
            self._spent += seconds
            CheaperCounter._spent_in_sql += seconds
