"""A mining statement as data, which gives its text here and its answer in `meaning`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal

from tests.oracle.expressions import Expression
from tests.oracle.vocabulary import Encoding, Origin


@dataclass(frozen=True)
class Element:
    """How a row gives items. An item is (the expression or column it came from, its value)."""

    sql: str
    items: Callable | None = None
    columns: tuple = ()
    """In place of `items`: the columns whose text items the partition's vocabulary gives."""


def plain(name):
    return Element(name, lambda row: [] if row[name] is None else [(name, row[name])])


def members(name):
    return Element(name, lambda row: [(name, v) for v in row[name] or () if v is not None])


def tupled(*names):
    def items(row):
        values = tuple(row[name] for name in names)
        return [] if None in values else [(names, values)]

    return Element(", ".join(names), items)


def columns(*names):
    return Element(f"COLUMNS({', '.join(names)})", columns=names)


def encoded(name):
    """A bare column that has bins or a hierarchy."""
    return Element(name, columns=(name,))


def present(*names):
    def items(row):
        return [(Origin(f"present {name}"), name) for name in names if (row[name] or 0) > 0]

    return Element(f"PRESENT COLUMNS({', '.join(names)})", items)


@dataclass(frozen=True)
class Side:
    variable: str
    element: Element
    cardinality: tuple | None = None
    """(least, most), where most is None for `n`; or None, for the default."""

    @property
    def most(self):
        return self.cardinality[1] if self.cardinality else 1 if self.variable == "HEAD" else None

    def allows(self, size):
        return (self.cardinality or (1,))[0] <= size <= (self.most or size)

    @property
    def sql(self):
        least, most = self.cardinality or (None, None)
        cardinality = f"{least}..{most or 'n'} " if least else ""
        return f"{cardinality}{self.element.sql} AS {self.variable}"


@dataclass(frozen=True)
class Threshold:
    measure: str
    figure: str
    sign: str = ":"
    level: str = ""

    def met_by(self, pattern):
        if self.figure.endswith("GROUPS"):
            return pattern.measure("count") >= int(self.figure.split()[0])
        least = Decimal(self.figure.rstrip("%")) / (100 if self.figure.endswith("%") else 1)
        value = pattern.measure(self.measure)
        return value is not None and value >= float(least)

    @property
    def sql(self):
        level = f" FOR {self.level}" if self.level else ""
        return f"{self.measure.upper()}{level}{self.sign} {self.figure}"


@dataclass
class Statement:
    """Two sides make it MINE RULE, and one MINE ITEMSETS. A condition is a list of AND terms."""

    sides: list[Side]
    measures: list[str] = field(default_factory=list)
    mining_condition: list[Expression] = field(default_factory=list)
    rule_condition: list[Expression] = field(default_factory=list)
    source_condition: list[Expression] = field(default_factory=list)
    partition_by: list[str] = field(default_factory=list)
    group_by: list[str] = field(default_factory=list)
    group_condition: list[Expression] = field(default_factory=list)
    cluster_by: dict[str, Expression] = field(default_factory=dict)
    cluster_condition: list[Expression] = field(default_factory=list)
    label_by: Expression | None = None
    top: int | None = None
    top_by: str | None = None
    condensed: str | None = None
    thresholds: list[Threshold] = field(default_factory=list)
    order_by: list[tuple[str, str]] = field(default_factory=list)
    limit: int | None = None
    encoding: Encoding = field(default_factory=Encoding)

    @property
    def mines_rules(self):
        return len(self.sides) == 2

    @property
    def pairs_sides(self):
        """Whether holding the body and the head is not enough for a group to hold the rule."""
        return bool(self.cluster_by) or any(len(t.variables) > 1 for t in self.mining_condition)

    @property
    def labelled_sides(self):
        """One label serves the sides that are written like the body."""
        return [
            s for s in self.sides if self.label_by and s.element.sql == self.sides[0].element.sql
        ]

    @property
    def shown_measures(self):
        if self.measures or not self.mines_rules:
            return self.measures or ["support"]
        return ["support", "confidence", "count" if self.pairs_sides else "lift"]

    @property
    def sql(self):
        def terms(condition):
            return " AND ".join(term.sql for term in condition)

        selected = [side.sql for side in self.sides] + [name.upper() for name in self.measures]
        keys = [n if key.sql == n else f"{key.sql} AS {n}" for n, key in self.cluster_by.items()]
        extracted = (
            self.top and f"TOP {self.top}",
            self.top_by and f"BY {self.top_by.upper()}",
            self.condensed,
            "RULES" if self.mines_rules else "ITEMSETS",
        )
        clauses = (
            ("MINE", "RULE" if self.mines_rules else "ITEMSETS"),
            ("SELECT DISTINCT", ", ".join(selected)),
            ("WHERE", terms(self.mining_condition)),
            ("HAVING", terms(self.rule_condition)),
            ("FROM", "t"),
            ("WHERE", terms(self.source_condition)),
            ("PARTITION BY", ", ".join(self.partition_by)),
            ("GROUP BY", ", ".join(self.group_by)),
            ("HAVING", terms(self.group_condition)),
            ("CLUSTER BY", ", ".join(keys)),
            ("HAVING", terms(self.cluster_condition)),
            ("DISCRETIZE", ", ".join(bins.sql for bins in self.encoding.bins)),
            ("USING HIERARCHY", ", ".join(used.sql for used in self.encoding.hierarchies)),
            ("AT LEVEL", ", ".join(self.encoding.at_levels)),
            ("SAME", self.encoding.same_level and "LEVEL"),
            ("LABEL BY", self.label_by and self.label_by.sql),
            ("EXTRACTING", " ".join(word for word in extracted if word)),
            ("WITH", ", ".join(threshold.sql for threshold in self.thresholds)),
            ("ORDER BY", ", ".join(f"{name.upper()} {way}" for name, way in self.order_by)),
            ("LIMIT", self.limit),
        )
        return "\n".join(f"{keyword} {text}" for keyword, text in clauses if text)
