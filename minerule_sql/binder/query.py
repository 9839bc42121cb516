"""The bound query. Its SQL is written over our own column names, and DuckDB has accepted it.

The small parts are named tuples, which are five times as quick to define as dataclasses.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from minerule_sql.errors import Span
from minerule_sql.measures import type_of

Role = Literal["body", "head"]
Unit = Literal["groups", "events"]
MINED_CELLS = "minerule_cells"
FIRST, OTHER, BOTH = 1, 2, 3  # the sets of COMPARE that a row is in


@dataclass(frozen=True)
class Column:
    """A column of the source work table."""

    name: str
    sql: str
    type: str
    title: str  # what the user calls it


@dataclass(frozen=True)
class Bins:
    method: Literal["depth", "width", "cuts", "entropy"]
    bound_type: str  # values and bounds are compared as this type
    count: int = 0
    cuts: tuple[str, ...] = ()
    merging: str | None = None  # what a union of bins must meet, over count and group_count
    by: str = ""  # the source column with the class


@dataclass(frozen=True)
class Hierarchy:
    select: str  # one column for each level, from leaf to top
    levels: tuple[str, ...]
    title: str
    reads_cells: bool = False  # its leaves are the mined values: the text `cell` of MINED_CELLS


@dataclass(frozen=True)
class Attribute:
    """A column whose items are text: `name=value`, a range, a level, or its bare name."""

    number: int
    name: str
    type: str
    present: bool = False
    from_list: bool = False
    bins: Bins | None = None
    hierarchies: tuple[Hierarchy, ...] = ()
    # A SELECT of further ranges to offer: (low, high, closed, label), with bounds as text.
    given_ranges: str | None = None
    origin: str = ""  # as an element's
    sql: str = ""  # as the user wrote it
    collation: str = ""  # if it has one: a SELECT of no rows whose column has it too


@dataclass(frozen=True)
class Element:
    """Where a side's items come from: one source column, which may hold a list."""

    column: str
    is_list: bool
    type: str  # of an item in the result
    origin: str  # equal for elements that are the same expression
    attributes: tuple[Attribute, ...] = ()  # if any, the column holds `number=text` cells
    # If each column gives one item, with no range or level: its text, or its test of presence.
    cells: tuple[str, ...] = ()
    written: tuple[str, ...] = ()  # its columns or expressions


@dataclass(frozen=True)
class Members:
    """The columns that conditions compute for each member of a side's list of items."""

    column: str  # of the source, with the list
    derived: tuple[Column, ...] = ()  # over a row named source_row, with one member in that column


class ItemProperty(NamedTuple):
    """The x of `SUM(BODY.x)`, which must have one value for each item."""

    column: Column
    role: Role
    span: Span
    hint: str  # for when it has several


class Window(NamedTuple):
    """A condition on two rows or clusters named body and head, and the order that it implies."""

    condition: str
    equal: tuple[str, ...]  # values of the head that must equal the same of the body
    key: Column | None  # the column of the head that the next three are about
    operator: str  # of any term that is just `body.key operator head.key`
    lower: tuple[str, ...]  # tests that the heads pass from some key on
    upper: tuple[str, ...]  # and those that they pass up to some key
    rest: tuple[str, ...]  # the terms that all this does not settle

    @property
    def is_searched(self) -> bool:
        return bool(self.lower or self.upper)

    @property
    def is_order(self) -> bool:
        """Whether it only equates values, and orders at most one column."""
        return not (self.is_searched or self.rest)

    @property
    def is_narrow(self) -> bool:
        """Whether the key is bounded on both sides."""
        return bool((self.lower or "<" in self.operator) and (self.upper or ">" in self.operator))


class Clusters(NamedTuple):
    keys: tuple[Column, ...]
    aggregates: tuple[Column, ...]
    filters: dict[Role, str]  # over a cluster named body or head
    window: Window


class Link(NamedTuple):
    """The terms of the mining condition that relate a row named body to a row named head."""

    window: Window
    columns: tuple[str, ...]


class ItemLink(NamedTuple):
    """A term of the mining condition that relates only the two items, and so chooses rules."""

    sql: str  # over body_item and head_item
    text: str  # as the user wrote it
    has_subquery: bool


class Gap(NamedTuple):
    sql: str  # a constant
    is_interval: bool
    span: Span


class Timeline(NamedTuple):
    """SEQUENCE BY."""

    time: Column
    gaps: dict[str, Gap]  # those given of AFTER, WITHIN and SPAN
    unit: Unit  # what is counted
    gap_type: str  # of a difference of two times


class Total(NamedTuple):
    name: str
    type: str
    amount: Column  # DOUBLE, or DECIMAL with that scale
    scale: int


class GroupCondition(NamedTuple):
    sql: str  # over the fields of the source's `kept` struct
    grouped: tuple[str, ...]  # the keys as the condition may spell them
    aliases: dict[str, str]  # the user's name for a key -> our column


@dataclass(frozen=True)
class BoundSource:
    """How tables become groups of items. MINE and APPLY share it."""

    select: str
    elements: dict[Role, Element]  # only a body, for itemsets
    partition_keys: tuple[Column, ...] = ()
    group_keys: tuple[Column, ...] = ()
    group_condition: GroupCondition | None = None
    row_filters: dict[Role, Column] = field(default_factory=dict)
    link: Link | None = None
    item_links: tuple[ItemLink, ...] = ()
    clusters: Clusters | None = None
    timeline: Timeline | None = None
    # Under COMPARE, each row's set. It is the last partition key, which no result shows.
    compared: Column | None = None
    totals: tuple[Total, ...] = ()
    has_class: bool = False  # under COVERING: each group has one head
    properties: tuple[ItemProperty, ...] = ()
    members: dict[Role, Members] = field(default_factory=dict)
    label: Column | None = None  # of the body
    head_label: Column | None = None
    odd_word: Column | None = None  # a row's [column, word] that PRESENT COLUMNS cannot read
    # For each column under a star of PRESENT COLUMNS that may be a key, a SELECT of its values.
    key_probes: dict[Attribute, str] = field(default_factory=dict)
    # Numbered columns, such as item1 and item2, by a COLUMNS pattern that matches them.
    slots: dict[str, tuple[Attribute, ...]] = field(default_factory=dict)
    at_levels: tuple[str, ...] = ()
    same_level: bool = False
    notes: tuple[str, ...] = ()
    streamed: str = ""  # `select`, with the body's cells as columns if it has any

    @property
    def distinct_elements(self) -> list[Element]:
        return list({element.column: element for element in self.elements.values()}.values())

    @property
    def attributes(self) -> list[Attribute]:
        found = (a for element in self.distinct_elements for a in element.attributes)
        return list({attribute.number: attribute for attribute in found}.values())

    @property
    def labels(self) -> dict[Role, Column]:
        given: dict[Role, Column | None] = {"body": self.label, "head": self.head_label}
        return {role: label for role, label in given.items() if label}

    @property
    def adds_columns(self) -> bool:
        """Whether TOTAL, COMPARE or COVERING works on the patterns, after the search."""
        return bool(self.totals or self.compared or self.has_class)

    @property
    def shown_keys(self) -> tuple[Column, ...]:
        return tuple(key for key in self.partition_keys if key != self.compared)

    @property
    def unit(self) -> Unit:
        return self.timeline.unit if self.timeline else "groups"

    @property
    def pattern(self) -> str:
        """What a row of the result is called."""
        return "rule" if "head" in self.elements else "sequence" if self.timeline else "itemset"

    def list_type(self, role: Role, item_type: str) -> str:
        """A sequence, and so a body under SEQUENCE BY, is a list of steps."""
        return item_type + ("[][]" if self.timeline and role == "body" else "[]")

    def measure_type(self, name: str) -> str:
        for total in self.totals:
            if total.name == name.removeprefix("other_"):
                return total.type
        return self.timeline.gap_type if self.timeline and name == "median_gap" else type_of(name)

    @property
    def has_closures(self) -> bool:
        """They exist only where any items that share a group may share an itemset."""
        excludes_pairs = any(a.hierarchies or (a.bins and a.bins.merging) for a in self.attributes)
        return not (excludes_pairs or self.clusters or self.timeline)

    @property
    def relates_sides(self) -> bool:
        """Whether holding all of a rule's items is not enough for a group to count."""
        return bool(self.clusters or self.link)


@dataclass(frozen=True)
class Sizes:
    least: int
    most: int | None


class Support(NamedTuple):
    ratio: float = 0.0
    groups: int = 1  # or events, if those are counted


class SideAggregate(NamedTuple):
    """One value for each body or head, from one value for each of its items."""

    name: str
    role: Role
    function: str  # of a list
    of_item: str  # over the items table


class Comparison(NamedTuple):
    """A term `aggregate operator other` of the rule condition."""

    aggregate: SideAggregate
    operator: str
    other: "str | SideAggregate"  # text is a constant


class Membership(NamedTuple):
    """A term `constant [NOT] IN BODY`."""

    role: Role
    constant: str
    negated: bool


class MeasureBound(NamedTuple):
    """A minimum, or a term `measure operator number`."""

    measure: str
    operator: str
    value: float


class SortKey(NamedTuple):
    column: str  # "" for any other expression
    direction: str  # of a column, as written
    is_stable: bool = True  # it is sure to give a row the same value each time


class Term(NamedTuple):
    """One AND term of the rule condition."""

    sql: str
    text: str  # as the user wrote it
    # The constraints that the planner may push into the search.
    shapes: tuple[Comparison | MeasureBound | Membership, ...] = ()
    reads: frozenset[str] = frozenset()  # our names for the columns that it mentions
    is_whole: bool = False  # its shapes say all that it does


@dataclass(frozen=True)
class Output:
    """What the rule condition, ORDER BY and the result need to know of a rule."""

    columns: dict[str, str]  # title -> measure
    terms: tuple[Term, ...]
    order_by: tuple[str, ...]
    limit: str | None
    measures: frozenset[str]  # every one that is mentioned
    aggregates: tuple[SideAggregate, ...]
    reads_lists: frozenset[Role]
    members: tuple[Membership, ...]  # every constant that is looked for in a side
    sorted_by: frozenset[str] = frozenset()  # our names for the columns that ORDER BY mentions
    sort_keys: tuple[SortKey, ...] = ()
    last_row: str | None = None  # the last place that LIMIT can return, unless it is a share

    @property
    def early_limit(self) -> str | None:
        """The LIMIT that a search may apply batch by batch. A random order allows none."""
        return self.last_row if all(key.is_stable for key in self.sort_keys) else None

    @property
    def reads_body(self) -> bool:
        """Whether a clause looks at the body's items, and not only at counts."""
        return "body" in self.reads_lists or any(one.role == "body" for one in self.aggregates)


@dataclass(frozen=True)
class Thresholds:
    support: Support | None
    level_supports: dict[str, Support]
    minimums: dict[str, float]
    interest: float | None

    @property
    def confidence(self) -> float:
        return self.minimums.get("confidence", 0.0)

    @property
    def has_support(self) -> bool:
        return bool(self.support or self.level_supports)

    @property
    def other_minimums(self) -> set[str]:
        """The measures besides confidence that have a minimum."""
        return self.minimums.keys() - {"confidence"}


NO_THRESHOLDS = Thresholds(None, {}, {}, None)


@dataclass(frozen=True)
class Query:
    source: BoundSource
    sizes: dict[Role, Sizes]
    thresholds: Thresholds
    output: Output
    span: Span
    condensed: str | None = None
    top: int | None = None
    top_by: str | None = None
    in_rank_order: bool = False  # TOP k BY also sorts the rows
    # From a metarule: a test of each side's items, and the attributes that a rule may use once.
    item_filters: dict[Role, str] = field(default_factory=dict)
    single_attributes: tuple[int, ...] = ()

    @property
    def roles(self) -> list[Role]:
        return list(self.sizes)

    @property
    def is_rules(self) -> bool:
        return "head" in self.sizes

    def with_output(self, **changes: Any) -> "Query":
        return replace(self, output=replace(self.output, **changes))
