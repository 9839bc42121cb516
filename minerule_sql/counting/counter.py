"""The interface between the level-wise loop and whatever counts groups.

Each method yields steps and returns the SQL of a relation. Counts add up over disjoint blocks of
groups, and closures intersect, so a counter may take the groups in any pieces that suit it.
"""

from dataclasses import dataclass
from typing import Protocol

from minerule_sql.steps import Steps


@dataclass(frozen=True)
class Itemsets:
    """A work table of itemsets: ascending item1..item{width}, where the last may repeat."""

    table: str
    width: int
    rows: int
    shortest: int
    # Only the groups that hold an item of the anchors table need be counted.
    narrowed: bool = False


class TooManyPairsError(Exception):
    """A counter stopped, because the frequent pairs are well past the limit."""


class Counter(Protocol):
    is_compiled: bool  # whether the kernel is loaded, so that other work may use it for free

    def count_codes(self, rows: int, last_code: int) -> Steps[str]:
        """(code, count) for each code that occurs. Code 0 has the number of groups seen."""

    def restart(self) -> None:
        """The items table, and all that follows from it, has been made anew."""

    def count_pairs(self, *, narrowed: bool) -> Steps[str]:
        """(item1, item2, count) for at least the frequent pairs of the items in L1."""

    def count_itemsets(self, itemsets: Itemsets) -> Steps[str]:
        """The table's columns and `count`. An itemset that no group holds may be left out."""

    def closures(self, itemsets: Itemsets) -> Steps[str]:
        """The table's `part` and `count`, and the `items` that all of each set's groups share."""
