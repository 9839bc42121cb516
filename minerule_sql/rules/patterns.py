"""Rules or itemsets on their way to the result."""

from dataclasses import dataclass

from minerule_sql.engines.itemsets import Itemsets


@dataclass(frozen=True)
class Patterns:
    """`select` has part, body_id and count. A rule also has head_id, body_count and head_count."""

    itemsets: Itemsets  # which the ids refer to
    select: str
    at_most: int
    is_held: bool = False  # the kernel has these very rows, since no filter has been applied
    is_partial: bool = False  # the itemsets are only those patterns' sides, not all frequent sets
