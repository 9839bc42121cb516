"""The limits on patterns and on memory. A blow-up is refused before it is built, never truncated.

DuckDB keeps its own work within memory_limit, and spills the rest. It knows neither of the kernel's
arrays, nor of the result, nor of a limit that the system has set on the process.
"""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

from minerule_sql.errors import MineRuleError
from minerule_sql.options import MAX_PATTERNS
from minerule_sql.runtime.gathering import fetch_gathered
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Count, Fetch, Steps

# Pairs of clusters or rows are narrow and may spill, so they get more room than patterns do.
_ROWS_PER_PATTERN = 10
_PAIRS_PER_PATTERN = 60  # they are stored as bits
_PAIRS_PER_ROW = 50
SAMPLED = 31  # a prime, so as not to keep step with a pattern in the data
_NEGLIGIBLE_BYTES = 64 * 2**20
# The rest is DuckDB's. Threads and allocators reserve over half of a small address space unused.
_SHARE_OF_MEMORY_LIMIT = 2
_SHARE_OF_PROCESS_LIMIT = 5
_PER_ITEMSET, _PER_MEMBER = 52, 16  # bytes, by estimate
_TRIAL_SECONDS = 0.3
_STEPS_PER_PATTERN, _STEPS_PER_OCCURRENCE = 800, 500


@dataclass
class LimitError(Exception):
    """A search went past a limit. Whoever catches it adds the causes, and what would help."""

    problem: str
    last_resort: str
    is_of_answer: bool = False  # the result itself is too large, and not only the way to it
    has_answers: bool = True  # if none has turned up, TOP k would have no bound to raise


class SlowTrialError(Exception):
    """A trial in SQL would take longer than starting again in the kernel."""


def too_many(run: Run, problem: str, *, is_of_answer: bool = False) -> LimitError:
    return LimitError(
        f"{problem}, past the limit of max_patterns = {run.encoding.max_patterns:,}.",
        "If memory allows, raise max_patterns.",
        is_of_answer,
    )


def spend(run: Run, seconds: float) -> None:
    """Adds the estimated time of a step in SQL, and ends a trial that has too much."""
    run.sql_seconds += seconds
    if run.is_trial and run.sql_seconds > _TRIAL_SECONDS:
        raise SlowTrialError


def guard_level(
    run: Run, k: int, itemsets: int | None, kind: str = "frequent", at_least: str = ""
) -> None:
    if itemsets and itemsets > run.encoding.max_patterns:
        raise too_many(run, f"Level {k} has {at_least}{itemsets:,} {kind} itemsets")


def guard_work(run: Run, steps: int, occurrences: int) -> None:
    """Ends a search that holds little, and yet would not finish. Steps are not seconds."""
    patterns = max(run.encoding.max_patterns, MAX_PATTERNS)
    limit = _STEPS_PER_PATTERN * patterns + _STEPS_PER_OCCURRENCE * occurrences
    if steps > limit:
        raise LimitError(
            f"The search would take too long: it needs over {limit // 10**6:,} million steps of "
            f"work, which is the limit for max_patterns = {run.encoding.max_patterns:,}.",
            f"To allow more steps, raise max_patterns above {patterns:,}.",
        )


def guard_rules(
    run: Run, at_most: int, rules: str, what: str, *, is_of_answer: bool = False
) -> Steps[int | None]:
    """Counts the rules only if their upper bound is past the limit, and then gives that count."""
    if run.dry or at_most <= run.encoding.max_patterns:
        return None
    [(count,)] = yield Count(f"count the {what}", f"SELECT count(*) FROM ({rules})")
    if count > run.encoding.max_patterns:
        raise too_many(run, f"There are {count:,} {what}", is_of_answer=is_of_answer)
    return int(count)


def guard_rows(run: Run, what: str, way_out: str, count: str) -> Steps[None]:
    """Guards a step that multiplies the source. The query `count` reads only statistics."""
    for (size,) in (yield Fetch(f"count the {what}", count)):
        if size > (limit := (yield from _room(run, size, _ROWS_PER_PATTERN))):
            raise _too_many_rows(run, f"{size:,} {what}", limit, way_out)


def guard_product(
    run: Run, what: str, way_out: str, at_most: str, sample: str | None = None
) -> Steps[None]:
    """Guards a join within groups, whose rows the query `at_most` counts as `n`.

    If that is only a bound, `sample` is one in SAMPLED of the join's rows, so that the guard costs
    far less than the join.
    """
    for (size,) in (yield from fetch_gathered(run.encoding, f"bound the {what}", at_most)):
        limit = yield from _room(run, size, _PAIRS_PER_PATTERN)
        if size <= limit:
            return
        if not sample:
            raise _too_many_rows(run, f"{size:,} {what}", limit, way_out)
        probe = f"SELECT count(*) AS n FROM ({sample} LIMIT {limit // SAMPLED + 1})"
        [(size,)] = yield from fetch_gathered(run.encoding, f"sample the {what}", probe)
        if size * SAMPLED > limit:
            raise _too_many_rows(run, f"too many {what}", limit, way_out)


def _room(run: Run, size: int, per_pattern: int) -> Steps[int]:
    """The limit on such rows. What grows only in step with the source is no blow-up."""
    limit = per_pattern * run.encoding.max_patterns
    if size <= limit:
        return limit
    select = f"SELECT coalesce(sum(n), 0) FROM {run.encoding.table('dictionary')}"
    [(source_rows,)] = yield Fetch("size the input", select)
    return max(limit, _PAIRS_PER_ROW * int(source_rows))


def _too_many_rows(run: Run, rows: str, limit: int, way_out: str) -> MineRuleError:
    return MineRuleError(
        f"This would build {rows}, past the limit of {limit:,} for max_patterns = "
        f"{run.encoding.max_patterns:,}.",
        run.span,
        f"{way_out} If memory allows, raise max_patterns.",
    )


def itemset_bytes(sizes: Iterable[int]) -> int:
    """Takes the number of itemsets of each size, from 1."""
    return sum(size * (_PER_ITEMSET + _PER_MEMBER * k) for k, size in enumerate(sizes, 1) if size)


def shortage(run: Run, outside: float, inside: float = 0) -> str | None:
    """What is wrong, if anything, with so many bytes outside and inside DuckDB's memory."""
    needed = outside + inside
    if needed < _NEGLIGIBLE_BYTES:
        return None
    if (limit := _process_limit()) and needed > limit / _SHARE_OF_PROCESS_LIMIT:
        return f"about {_size(needed)}, too much for this process's memory limit of {_size(limit)}"
    if outside > max(_NEGLIGIBLE_BYTES, run.workers.memory / _SHARE_OF_MEMORY_LIMIT):
        return f"about {_size(outside)}, too much for memory_limit = {_size(run.workers.memory)}"
    return None


def guard_memory(
    run: Run, subject: str, outside: float, inside: float = 0, *, is_of_answer: bool = False
) -> None:
    """`subject` leads up to the size, as in "The 9 rules take"."""
    if too_much := shortage(run, outside, inside):
        raise LimitError(f"{subject} {too_much}.", "Or allow more memory.", is_of_answer)


def _process_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
