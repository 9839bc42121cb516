"""The interface between Apriori's loop and whatever counts groups. A counter only counts."""

from dataclasses import dataclass
from typing import Protocol

from minerule_sql.steps import Steps


@dataclass(frozen=True)
class Candidates:
    """A work table of itemsets: ascending item1..item{width}, where the last may repeat."""

    table: str
    width: int
    rows: int
    projected: bool = False  # only the groups that hold a required item need be counted


class Counter(Protocol):
    """It serves one table of items. Each method yields steps, and returns the SQL of a relation."""

    def count_pairs(self, *, projected: bool) -> Steps[str]:
        """(item1, item2, count) for the pairs of L1 that occur. Infrequent ones may be missing."""

    def count_itemsets(self, candidates: Candidates) -> Steps[str]:
        """The table's columns and `count`. An itemset that no group holds may be left out."""

    def closures(self, candidates: Candidates) -> Steps[str]:
        """The table's `part` and `count`, and the `items` that all of each set's groups share."""
