"""The syntax tree. MINE RULE, ITEMSETS and SEQUENCES, and DMQL, all become a `Mine`."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from minerule_sql.errors import Span


@dataclass(frozen=True)
class Name:
    text: str  # without quotes, in the case that it was written in
    span: Span


@dataclass(frozen=True)
class Parameter:
    name: str  # without the dollar sign
    span: Span


@dataclass(frozen=True)
class Subquery:
    """A statement of ours inside SQL. The span leaves out the parentheses around it."""

    statement: Mine | Apply
    # One `WITH a AS (...), b AS (...)` for each enclosing query, outermost first, cut to the
    # CTEs that the statement may see.
    ctes: tuple[Sql, ...]
    span: Span


@dataclass(frozen=True)
class BasketCall:
    """`read_baskets(path, sep := ...)`."""

    path: Sql
    options: tuple[tuple[Name, Sql], ...]
    span: Span


@dataclass(frozen=True)
class Placeholder:
    """Characters `start` to `end` of a `Sql.text`, which DuckDB cannot run as they stand."""

    start: int
    end: int
    content: Parameter | Subquery | BasketCall


@dataclass(frozen=True)
class Sql:
    """SQL that DuckDB will judge. It neither starts nor ends with a comment."""

    text: str
    span: Span
    placeholders: tuple[Placeholder, ...] = ()  # in order, and only the outermost


Number = Decimal | Parameter


@dataclass(frozen=True)
class Quantity:
    value: Number
    unit: Literal["plain", "percent", "groups", "events"]
    span: Span


@dataclass(frozen=True)
class Named:
    """`expression [AS alias]`."""

    expression: Sql
    alias: Name | None = None


@dataclass(frozen=True)
class Columns:
    """`[PRESENT] COLUMNS(arguments)`, with the arguments split at their commas."""

    arguments: tuple[Sql, ...]
    present: bool
    span: Span


Elements = tuple[Sql, ...] | Columns


@dataclass(frozen=True)
class Predicate:
    """One term of a DMQL metarule: `P+(X, Y)` or `age(X, "30..39")`."""

    name: Name
    repeats: bool
    value: str | None  # only a quoted second argument fixes a value


@dataclass(frozen=True)
class Side:
    """`[m..n] elements AS BODY`, with the default cardinality filled in."""

    elements: Elements
    least: int
    most: int | None  # None for `n`
    span: Span
    predicates: tuple[Predicate, ...] = ()  # this side of a metarule


@dataclass(frozen=True)
class Measure:
    name: Name
    alias: Name | None = None
    amount: Sql | None = None  # the x of TOTAL(x)


@dataclass(frozen=True)
class Threshold:
    """`SUPPORT: 1%`, `SUPPORT FOR level: 5%`, `LIFT >= 1.2` or `INTEREST: 1.1`."""

    measure: Name
    minimum: Quantity
    level: Name | None = None


@dataclass(frozen=True)
class Top:
    count: Quantity
    by: Name | None = None


@dataclass(frozen=True)
class Discretize:
    column: Name
    method: Literal["depth", "width", "cuts", "entropy"]
    bins: Quantity | None = None
    cuts: tuple[Sql, ...] = ()
    merging: Quantity | None = None
    by: Sql | None = None  # the class


@dataclass(frozen=True)
class HierarchyUse:
    """`products(item, category) FOR column`. Without levels, it names a defined hierarchy."""

    table: Sql
    levels: tuple[Name, ...] = ()
    column: Name | None = None


@dataclass(frozen=True)
class Hierarchies:
    uses: tuple[HierarchyUse, ...]
    span: Span
    at_levels: tuple[Name, ...] = ()
    same_level: bool = False


@dataclass(frozen=True)
class SequenceBy:
    time: Named
    after: Sql | None = None
    within: Sql | None = None
    length: Sql | None = None  # SPAN
    counting: Literal["events", "groups"] | None = None


@dataclass(frozen=True)
class Source:
    """The clauses that turn tables into groups of items."""

    from_clause: Sql
    where: Sql | None = None
    partition_by: tuple[Named, ...] = ()
    group_by: tuple[Named, ...] = ()
    group_condition: Sql | None = None
    cluster_by: tuple[Named, ...] = ()
    cluster_condition: Sql | None = None
    discretize: tuple[Discretize, ...] = ()
    hierarchies: Hierarchies | None = None
    label_by: Sql | None = None
    head_label_by: Sql | None = None
    sequence_by: SequenceBy | None = None
    compare: tuple[Sql, ...] = ()  # its condition, and any after VERSUS
    cut_by: Sql | None = None  # DMQL's class, by which every number and date is cut


@dataclass(frozen=True)
class Mine:
    body: Side  # or the ITEMSET, or the SEQUENCE
    head: Side | None  # None for MINE ITEMSETS and, with SEQUENCE BY, for MINE SEQUENCES
    source: Source
    span: Span
    name: tuple[Name, ...] = ()  # the parts of `catalog.schema.table`
    replace: bool = False
    measures: tuple[Measure, ...] = ()
    mining_condition: Sql | None = None
    rule_condition: Sql | None = None
    top: Top | None = None
    condensed: Literal["nonredundant", "closed", "maximal", "generator"] | None = None
    thresholds: tuple[Threshold, ...] = ()
    order_by: tuple[Sql, ...] = ()  # each with its DESC and NULLS LAST
    limit: Sql | None = None
    display: Literal["table", "rules"] = "table"
    covering: bool = False


@dataclass(frozen=True)
class Apply:
    rules: Sql  # what may follow FROM: a name, a file, a table function or a subquery
    elements: Elements
    source: Source
    returning: Literal["recommendations", "predictions", "matches", "measures"]
    span: Span
    mining_condition: Sql | None = None
    top: Quantity | None = None
    by: Name | None = None
    head_elements: Elements | None = None  # from `TO item AS BODY, category AS HEAD`
    measures: tuple[Measure, ...] = ()
    including_held: bool = False


@dataclass(frozen=True)
class Explain:
    statement: Mine | Apply
    analyze: bool
    span: Span


@dataclass(frozen=True)
class Ordinary:
    """A statement for DuckDB."""

    sql: Sql

    @property
    def span(self) -> Span:
        return self.sql.span


@dataclass(frozen=True)
class SchemaLevels:
    """`[street, city, country]`: columns of the table, from leaf to top."""

    columns: tuple[Name, ...]


@dataclass(frozen=True)
class Concept:
    """A value or a group of values in a hierarchy: `young`, `'New York'` or `20`."""

    text: str  # without quotes
    span: Span


@dataclass(frozen=True)
class Interval:
    """`20, ..., 39`, with both ends included."""

    low: Decimal
    high: Decimal
    span: Span


@dataclass(frozen=True)
class Grouping:
    """`level2: {20, ..., 39} < level1: young`, or `level_1: thin < level_0: all IF condition`."""

    level: Name
    members: tuple[Concept | Interval, ...]  # a single Concept where there is a condition
    parent_level: Name
    parent: Concept | None  # None for `all`
    condition: Sql | None = None


@dataclass(frozen=True)
class Groupings:
    """A hierarchy of listed sets or, where its lines have conditions, of rules."""

    lines: tuple[Grouping, ...]


@dataclass(frozen=True)
class Bands:
    """`{band(1), ..., band(5)} := cluster(default, age, 5) < all(age)`: equal-depth bins."""

    label: Name
    column: Name
    count: int


@dataclass(frozen=True)
class DefineHierarchy:
    name: Name
    table: Sql
    column: Name | None  # FOR; always there for Bands, and for Groupings without a condition
    definition: SchemaLevels | Groupings | Bands
    span: Span


Statement = Mine | Apply | Explain | Ordinary | DefineHierarchy
