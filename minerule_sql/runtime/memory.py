"""Refuses what is within max_patterns, level by level, but would not fit in memory.

DuckDB keeps its own work within memory_limit, and spills the rest. It knows neither of the kernel's
levels, nor of the result, nor of a limit that the system has set on the process.
"""

import sys

from minerule_sql.binder.types import SMALL_INTEGERS
from minerule_sql.engines.itemsets import Lattice
from minerule_sql.rules import result as results
from minerule_sql.runtime.limits import guard_rules, refusal
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import listed
from minerule_sql.steps import Count, Fetch, Steps

_NEGLIGIBLE = 64 * 2**20  # below this, not even the limits are looked up
_FEW_RULES = 10_000
# The rest is DuckDB's. Threads and allocators reserve over half of a small address space unused.
_SHARE_OF_MEMORY_LIMIT = 2
_SHARE_OF_PROCESS_LIMIT = 5
# Estimates in bytes.
_PER_ITEMSET, _PER_MEMBER = 52, 16
_PER_JOINED_ITEMSET = 240
_SQL_OVERHEAD = 3  # its counting joins a bitmap for each item of each candidate
_PER_RULE, _PER_COLUMN, _PER_VALUE = 48, 8, 4


def _process_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def _shortage(run: Run, outside: float, inside: float = 0) -> Steps[str | None]:
    """What is wrong, if anything, with so many bytes outside and inside DuckDB's memory."""
    needed = outside + inside
    if needed < _NEGLIGIBLE:
        return None
    if (limit := _process_limit()) and needed > limit / _SHARE_OF_PROCESS_LIMIT:
        return f"about {_size(needed)}, too much for this process's memory limit of {_size(limit)}"
    if outside < _NEGLIGIBLE:
        return None
    if not run.workers.memory:
        yield from run.workers.read_settings()
    if outside > run.workers.memory / _SHARE_OF_MEMORY_LIMIT:
        return f"about {_size(outside)}, too much for memory_limit = {_size(run.workers.memory)}"
    return None


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _levels_bytes(sizes: list[int] | tuple[int, ...]) -> int:
    return sum(size * (_PER_ITEMSET + _PER_MEMBER * k) for k, size in enumerate(sizes, 1))


def guard_levels(run: Run, sizes: list[int], candidates: int = 0) -> Steps[None]:
    """Comes before the join of the last level, and again before its candidates are counted."""
    outside = _levels_bytes([*sizes, candidates])
    inside = 0 if candidates else sizes[-1] * _PER_JOINED_ITEMSET
    if not run.counter.is_compiled:
        outside, inside = 0, inside + outside * _SQL_OVERHEAD
    if too_much := (yield from _shortage(run, outside, inside)):
        coming = f"{candidates:,} candidates" if candidates else f"{sizes[-1]:,} itemsets to join"
        problem = (
            f"Level {len(sizes) + 1} has {coming}. With the {sum(sizes):,} itemsets found so far "
            f"that takes {too_much}."
        )
        raise (yield from refusal(run, problem, "Or allow more memory."))


def guard_result(run: Run, lattice: Lattice, at_most: int, rules: str) -> Steps[None]:
    """Counts the rules only if their upper bound is too many, or too large."""
    plan = lattice.plan
    what = "rules" if plan.query.is_rules else "itemsets"
    count = yield from guard_rules(run, at_most, rules, what)
    if run.dry or (count is not None and count < _FEW_RULES) or at_most < _FEW_RULES:
        return
    each = yield from _rule_bytes(lattice)
    held = _levels_bytes(lattice.sizes) if run.counter.is_compiled else 0
    if count is None and (yield from _shortage(run, held + at_most * each)):
        [(count,)] = yield Count(f"count the {what}", f"SELECT count(*) FROM ({rules})")
    if count and (too_much := (yield from _shortage(run, held + count * each))):
        problem = f"The {count:,} {what} take {too_much}."
        ways_out = "Raise the support or another threshold, cap a cardinality, or ask for TOP k."
        raise (yield from refusal(run, problem, "Or allow more memory.", ways_out))


def _rule_bytes(lattice: Lattice) -> Steps[float]:
    plan, sizes = lattice.plan, lattice.sizes
    shown = dict.fromkeys(column for _, column in results.list_sources(plan).values())
    source, widths = plan.query.source, [_PER_VALUE]
    if source.label or any(e.type not in SMALL_INTEGERS for e in source.distinct_elements):
        lengths = listed(f"coalesce(avg(strlen({column}::VARCHAR)), 0)" for column in shown)
        [widths] = yield Fetch("size the items", f"SELECT {lengths} FROM {plan.table('items')}")
    members = sum(k * size for k, size in enumerate(sizes, 1)) / max(sum(sizes), 1)
    per_member: float = sum(width + _PER_VALUE for width in widths)
    return _PER_RULE + _PER_COLUMN * len(results.columns(plan)) + members * per_member
