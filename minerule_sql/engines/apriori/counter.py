"""The interface between the level-wise loop and whatever counts groups.

Each method yields steps. One that returns text returns the SQL of a relation. Counts add up over
disjoint blocks of groups, and closures intersect, so a counter may take the groups in any pieces.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from minerule_sql.steps import Steps

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Itemsets:
    """A work table of itemsets: ascending item1..item{width}, where the last may repeat."""

    table: str
    width: int
    rows: int
    # Only the groups that hold an item of the required table need be counted.
    projected: bool = False


@dataclass(frozen=True)
class Level:
    """Level k, to be made from the table Ck or, at level 2, from the pairs that occur."""

    k: int
    projected: bool
    carried: tuple[str, ...]  # columns that pass from the candidates to the level
    only_generators: bool
    candidates: int = 0
    admitted: Callable[[str], str] | None = None  # filters a relation of (prefix, item, count)


@dataclass(frozen=True)
class SourceFacts:
    """What the notes and refusals would otherwise ask of the stored source."""

    rows_without_key: int
    largest_group: int


class TooManyPairsError(Exception):
    """A counter stopped, because the frequent pairs are well past the limit."""


class Counter(Protocol):
    is_compiled: bool  # whether the kernel is loaded, so that other work may use it for free

    def would_read_source(self, rows: Callable[[], Steps[int]]) -> Steps[bool]:
        """Whether it is quicker to `read_source` than to store it. `rows` estimates its size."""

    def read_source(self) -> Steps[SourceFacts]:
        """Takes the place of `count_codes`, and makes C1 and the table of values."""

    def count_codes(self, rows: int, last_code: int) -> Steps[str]:
        """(code, count) for each code that occurs. Code 0 has the number of groups seen."""

    def restart(self) -> None:
        """The items table, and all that follows from it, has been made anew."""

    def keep_frequent(self, level: Level) -> Steps[int | None]:
        """Counts the candidates and makes the table Lk. The result is its number of rows."""

    def combine_levels(self, depth: int, carried: tuple[str, ...]) -> Steps["pa.Table | None"]:
        """Makes the table `itemsets` of all levels, and gives it too if it is in memory."""

    def count_itemsets(self, itemsets: Itemsets) -> Steps[str]:
        """The table's columns and `count`. An itemset that no group holds may be left out."""

    def closures(self, itemsets: Itemsets) -> Steps[str]:
        """The table's `part` and `count`, and the `items` that all of each set's groups share."""
