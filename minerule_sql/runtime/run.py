"""What the generators of one statement share."""

from dataclasses import dataclass, field

from minerule_sql.engines.apriori.counter import Counter, SourceFacts
from minerule_sql.errors import Span
from minerule_sql.planner.plan import Encoding
from minerule_sql.steps import Check, Remark, Steps
from minerule_sql.workers import Workers

_SHOWN_ROUNDS = 3


@dataclass
class Run:
    encoding: Encoding
    counter: Counter
    workers: Workers
    span: Span
    dry: bool = False
    analyzing: bool = False
    # For each loop, the round after which nothing was left. A dry run follows a real run's.
    depths: dict[str, int] = field(default_factory=dict)
    source_facts: SourceFacts | None = None  # in place of the source table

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
