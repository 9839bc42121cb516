"""What the generators of one statement share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from minerule_sql.errors import Span
from minerule_sql.planner.plan import Encoding
from minerule_sql.planner.strategy import Strategy
from minerule_sql.steps import Check, Remark, Steps
from minerule_sql.workers import Workers

if TYPE_CHECKING:
    from minerule_sql.kernel.counting.store import Amounts, GroupStore

_SHOWN_ROUNDS = 3


@dataclass
class Run:
    encoding: Encoding
    strategy: Strategy
    workers: Workers
    span: Span
    estimated_rows: Callable[[], int]
    dry: bool = False
    analyzing: bool = False
    # For each loop, the round after which nothing was left. A dry run follows a real run's.
    depths: dict[str, int] = field(default_factory=dict)
    # The encoded groups, once the kernel has them. Until then they are counted in SQL.
    groups: GroupStore | None = None
    coded_rows: int = 0  # of a stored source, at most
    last_code: int = 0
    sql_seconds: float = 0  # what a trial has cost so far, by estimate
    is_settled: bool = False  # the search is done, so what is left to count stays where it is
    # Of a source that was streamed, and so cannot be asked later.
    rows_without_key: int | None = None
    largest_group: int | None = None
    group_count: int | None = None  # or of events, if those are counted
    amounts: Amounts | None = None  # for TOTAL

    @property
    def is_trial(self) -> bool:
        return self.strategy.counting == "trial" and not (
            self.groups or self.dry or self.is_settled
        )

    def goes_on(self, loop: str, number: int, left: int | None, leftovers: str) -> Steps[bool]:
        """Whether a loop needs another round: `left` counts the rows of the query `leftovers`."""
        if not self.dry:
            self.depths[loop] = number + bool(left)  # the next round may be a capped loop's last
            return bool(left)
        if number < self.depths.get(loop, _SHOWN_ROUNDS):
            return True
        yield Remark("and so on", f"-- The {loop} go on in the same way until one is empty.")
        failure = (
            f"This data needs more {loop} than the script was exported for, so results would be "
            "missing. Export it again, or give the statement a largest cardinality."
        )
        yield Check(f"check that no {loop} are missing", leftovers, failure)
        return False
