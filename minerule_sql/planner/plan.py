"""The plan: all that the SQL steps need to know, with every choice made."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from minerule_sql.binder.query import BoundSource, MeasureBound, Query, Role, Sizes, Term

# Sums are added in another order in the search than in the rule condition, and may round apart.
SLACK = 0.999999


@dataclass(frozen=True)
class Encoding:
    """How groups and items become numbers."""

    source: BoundSource
    suffix: str  # of every work table's name
    max_patterns: int
    # Whether an item as a body and as a head are two items. A rule is then one itemset.
    tagged: bool
    # Where a group's number comes from: its row, its partition, its one integer key, or a table.
    numbering: Literal["row", "part", "key", "table"]
    # Whether the groups lie in shards on other machines.
    sharded: bool = False
    # If not, C1 has each code's rows, which is enough to tell the rare items from the common.
    counts_groups: bool = True

    def table(self, name: str) -> str:
        return name + self.suffix


@dataclass(frozen=True)
class SumBound:
    """An anti-monotone constraint: the weights of an itemset's items add up to at most a limit."""

    weight: str  # over the items table, and never negative while the limit is finite
    limit: str
    spare: int  # so many items may go to the other side, where they weigh nothing


@dataclass(frozen=True)
class Pushed:
    sizes: dict[Role, Sizes]
    sum_bounds: tuple[SumBound, ...] = ()
    required: tuple[str, ...] = ()  # every answer holds an item that passes each of these
    remarks: tuple[str, ...] = ()
    # Branch and bound tests these itself. Together they say all that the `exact_terms` do.
    needed: tuple[tuple[Role, str], ...] = ()  # that side has an item that passes the test
    barred: tuple[tuple[Role, str], ...] = ()  # that side has none
    bounds: tuple[MeasureBound, ...] = ()
    exact_terms: tuple[Term, ...] = ()

    @property
    def fewest_items(self) -> int:
        """Of an answer, on all its sides together."""
        return sum(sizes.least for sizes in self.sizes.values())


@dataclass(frozen=True)
class Plan:
    query: Query
    encoding: Encoding
    pushed: Pushed
    longest: int | None  # the last level that can matter
    condenses: bool  # the search itself keeps only the closed, maximal or generator sets
    lowers_support: bool  # TOP k, by searching again at falling supports
    most_items: int | None = None  # a probe looks only at the commonest
    most_held: int | None = None  # past so many patterns, branch and bound is the better search

    @property
    def other_terms(self) -> list[Term]:
        """Those that only DuckDB can test."""
        return [term for term in self.query.output.terms if term not in self.pushed.exact_terms]

    @property
    def has_long_heads(self) -> bool:
        """Whether a rule's head may have several items."""
        return self.query.is_rules and self.pushed.sizes["head"].most != 1

    @property
    def keeps_all(self) -> bool:
        """Whether the result has each set that the search gives, or each confident rule."""
        query, thresholds = self.query, self.query.thresholds
        drops = (
            self.most_items or query.top or query.output.terms or query.output.limit,
            query.condensed and (not self.condenses or query.condensed == "generator"),
            thresholds.level_supports or thresholds.interest is not None,
            thresholds.other_minimums,
            any(sizes.least > 1 for sizes in query.sizes.values()),
        )
        return not any(drops)

    def table(self, name: str) -> str:
        return self.encoding.table(name)

    def with_query(self, **changes: Any) -> "Plan":
        return replace(self, query=replace(self.query, **changes))

    def with_output(self, **changes: Any) -> "Plan":
        return replace(self, query=self.query.with_output(**changes))
