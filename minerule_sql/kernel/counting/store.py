"""What Apriori asks of encoded groups, whether they are in this process or on Spark's shards.

Counts add up over disjoint sets of groups, and closures intersect, so a store may take its groups
in any pieces.
"""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

import pyarrow as pa

from minerule_sql.kernel.arrays import Array
from minerule_sql.kernel.counting.relations import Sides

Columns: TypeAlias = pa.Table | list[Array]


class TooManyPairsError(Exception):
    """Counting stopped, because the frequent pairs are well past the limit."""


@dataclass(frozen=True)
class Items:
    """Arrays indexed by item id, which starts at 1."""

    codes: Array
    parts: Array
    partition_ends: Array  # the first item of the next partition
    min_counts: Array
    sides: Sides

    def __len__(self) -> int:
        return len(self.codes)


class Amounts:
    """For TOTAL: each source row's group and codes, and what the row is worth."""

    def __init__(self) -> None:
        self.coded: list[list[Array]] = []  # pieces of (gid, code, row), with rows from 0
        self.values: list[pa.Table] = []  # pieces with a DOUBLE or DECIMAL column for each total


class GroupStore(Protocol):
    """`is_live` and `required` are by item id. With the second, only groups that hold one count."""

    def restart(self) -> None:
        """The items have been numbered anew."""

    def count_codes(self, last_code: int) -> Array:
        """Each code's groups. Code 0 has the number of groups."""

    def count_pairs(self, items: Items, is_live: Array, required: Array | None, most: int) -> Array:
        """Rows of (item, later item, count) for the pairs that reach their item's min_count."""

    def count_itemsets(self, items: Items, itemsets: Array, required: Array | None) -> Array:
        """Takes a row of ascending items for each itemset, of which the last may repeat."""

    def closures(self, items: Items, itemsets: Array) -> tuple[Array, Array, Array]:
        """An order of the itemsets, and in that order their closures' starts and items."""
