"""Chooses the engine, and whether the kernel is worth loading."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.options import Options
from minerule_sql.planner.plan import Encoding

# SQL mines so many rows in about the time that the kernel takes to load.
SMALL_ROWS = 60_000
_TINY_ROWS = 1_000
# A trial gives up long before this limit, so it never refuses what the kernel would answer.
_ROOMY_LIMIT = 1_000_000


@dataclass(frozen=True)
class Strategy:
    engine: Literal["apriori", "depth_first"]  # for groups that the kernel holds
    # A trial is Apriori in SQL, which starts again in the kernel if the search grows.
    counting: Literal["sql", "trial", "kernel"]
    reason: str
    is_forced: bool = False  # by an option, where the other engine could serve

    @property
    def first_engine(self) -> str:
        return self.engine if self.counting == "kernel" else "apriori"


def choose_strategy(
    encoding: Encoding,
    options: Options,
    estimated_rows: Callable[[], int],
    span: Span,
    *,
    is_warm: bool,
    explained: bool,
    exported: bool,
) -> Strategy:
    """A process `is_warm` if it has the kernel, or has mined enough to be better off with it."""
    if encoding.source.timeline:  # it has one search, so a note names an option for another
        asked = 'counting="sql"' if options.counting == "sql" else 'algorithm="apriori"'
        is_asked = options.counting == "sql" or options.algorithm == "apriori"
        return Strategy("depth_first", "kernel", asked if is_asked else "", is_forced=is_asked)
    obstacle = _obstacle(encoding, exported=exported)
    if options.algorithm == "depth_first":
        if obstacle and not exported:
            reason = f"The depth-first engine cannot mine this statement: {obstacle}."
            raise MineRuleError(reason, span, 'Leave out algorithm="depth_first".')
        if not obstacle:
            return Strategy("depth_first", "kernel", "the option asks for it", is_forced=True)
    if options.counting == "sql":
        return Strategy("apriori", "sql", 'counting="sql" asks for it', is_forced=not obstacle)
    is_forced = options.algorithm == "apriori" and not obstacle
    if options.algorithm == "apriori":
        obstacle = "the option asks for it"
    engine: Literal["apriori", "depth_first"] = "apriori" if obstacle else "depth_first"
    # EXPLAIN shows a tiny input as a new process would mine it, whatever this one ran before.
    may_try = encoding.max_patterns >= _ROOMY_LIMIT and not encoding.sharded
    is_tiny = may_try and explained and estimated_rows() <= _TINY_ROWS
    if is_tiny and options.counting == "kernel":
        return Strategy("apriori", "kernel", obstacle or "the input is tiny")
    may_try &= options.counting == "auto"
    if may_try and (is_tiny or (not is_warm and estimated_rows() <= SMALL_ROWS)):
        small = "the input is small: a new process counts in SQL, unless the search grows"
        return Strategy(engine, "trial", obstacle or small, is_forced)
    usual = "it needs no candidates. Groups that do not fit in memory go to Apriori"
    return Strategy(engine, "kernel", obstacle or usual, is_forced)


def _obstacle(encoding: Encoding, *, exported: bool) -> str | None:
    """Why only Apriori will do."""
    if encoding.sharded:
        return "the groups lie on Spark"
    if encoding.source.clusters:
        return "it has clusters"
    if encoding.source.link:
        return "a condition links its sides"
    return "it is exported as SQL" if exported else None
