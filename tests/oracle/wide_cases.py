"""Random tables with columns of many types, hierarchies over them, and statements on both."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal

from tests.oracle import strategies, tables
from tests.oracle.expressions import literal
from tests.oracle.meaning import answer
from tests.oracle.statement import Side, Statement, Threshold, columns, encoded, present
from tests.oracle.vocabulary import Bins, Hierarchy

QUANTITIES = {
    "age": ("INTEGER", [-10, 0, 1, 7, 20, 30, 100]),
    "serial": ("BIGINT", [2**60 + step for step in (0, 1, 2, 5, 9, 10)]),
    "cost": (
        "DECIMAL(6,2)",
        list(map(Decimal, ("-1.50", "0.00", "0.10", "0.30", "2.25", "10.00"))),
    ),
    "weight": ("DOUBLE", [-0.5, 0.1, 0.2, 0.3, 0.7, 1.0, 100.0]),
    "born": ("DATE", [date(2024, 2, 27) + timedelta(days) for days in (0, 1, 2, 3, 10, 400)]),
    "seen": (
        "TIMESTAMP",
        [datetime(2024, 1, 1) + timedelta(seconds=s) for s in (0, 0.5, 10, 3600, 86400, 90000)],
    ),
}
FLAGS = {"sale": ("BOOLEAN", [True, True, False]), "bags": ("INTEGER", [0, 1, -2])}
EXTRA = QUANTITIES | FLAGS
CATEGORICAL = ("item", "colour", "store", "note", "sale", "items")
COMPANIONS = {
    strategies.source_condition: 0.1,
    strategies.group_condition: 0.15,
    strategies.partitions: 0.3,
    strategies.side_conditions: 0.25,
    strategies.linking_condition: 0.15,
    strategies.clusters: 0.25,
    strategies.rule_condition: 0.15,
    strategies.condensed: 0.25,
    strategies.top: 0.2,
}
MOST_PATTERNS = 400  # the oracle compares every two


@dataclass
class WideCase:
    statement: Statement
    rows: list

    @property
    def setup(self):
        kinds = tables.COLUMNS | {name: kind for name, (kind, _) in EXTRA.items()}
        script = [_table("t", kinds, [[row[name] for name in kinds] for row in self.rows])]
        script += [
            _table(used.name, dict.fromkeys(used.levels, "VARCHAR"), used.paths)
            for used in self.statement.encoding.hierarchies
        ]
        return "\n".join(script)

    def __repr__(self):
        return f"\n{self.setup}\n{self.statement.sql};\n"


def _table(name, kinds, rows):
    def cell(value):
        if isinstance(value, list):
            return f"[{', '.join(map(cell, value))}]"
        return literal(None if value is None else str(value))

    values = ",\n".join(f"  ({', '.join(map(cell, row))})" for row in rows)
    schema = ", ".join(f"{column} {kind}" for column, kind in kinds.items())
    return f"CREATE OR REPLACE TABLE {name} ({schema}); INSERT INTO {name} VALUES\n{values};"


def _rows(rng):
    return [
        row
        | {
            name: None if rng.random() < 0.1 else rng.choice(values)
            for name, (_, values) in EXTRA.items()
        }
        for row in tables.random_rows(rng)
    ]


def _mine(rng, statement, required, most_others=1):
    """Some side gets each required column, and perhaps a plain one."""
    others = [name for name in CATEGORICAL if name not in required]
    names = [*required, *rng.sample(others, rng.randint(not required, most_others))]
    chosen = [names] * len(statement.sides)
    if statement.mines_rules and rng.random() < 0.4:
        chosen = rng.sample([names, rng.sample(names, 1)], 2)
    is_bare = len(names) == 1 and required and rng.random() < 0.7
    statement.sides = [
        replace(side, element=encoded(*own) if is_bare else columns(*own))
        for side, own in zip(statement.sides, chosen, strict=True)
    ]


def plain_columns(rng, statement):
    _mine(rng, statement, rng.sample([*CATEGORICAL, *QUANTITIES], 1), most_others=2)
    statement.sides = [replace(s, element=columns(*s.element.columns)) for s in statement.sides]


def one_hot(rng, statement):
    def element():
        if rng.random() < 0.15:
            return columns("colour")
        return present(*rng.sample([*FLAGS, "age", "cost", "weight", "price"], rng.randint(1, 5)))

    shared = rng.choice((element(), None))
    statement.sides = [replace(side, element=shared or element()) for side in statement.sides]


def _bins(rng, statement, merging):
    names = rng.sample(list(QUANTITIES), rng.choice((1, 1, 2)))
    for name in names:
        count, cuts = rng.randint(2, 4), tuple(rng.sample(QUANTITIES[name][1], rng.randint(1, 3)))
        if name == "age":
            cuts += (Decimal("0.4"),)
        bins = rng.choice((Bins(name, count), Bins(name, count, True), Bins(name, at=cuts)))
        if merging and (name == names[0] or rng.random() < 0.5):
            bins = replace(bins, merging=rng.choice((40, 50, 75, 100)))
        statement.encoding.bins.append(bins)
    _mine(rng, statement, names)


def bins(rng, statement):
    _bins(rng, statement, merging=False)


def merged_bins(rng, statement):
    _bins(rng, statement, merging=True)


def _hierarchy(rng, name, column, levels):
    """A leaf has up to two paths, a path may have gaps, and `a` is a name on every level."""
    paths = [
        (leaf, *(rng.choice(("a", "a", "p", "p", "q", None)) for _ in levels))
        for leaf in tables.ITEMS
        for _ in range(rng.choice((0, 1, 1, 1, 1, 2)))
    ]
    return Hierarchy(name, column, (column, *levels), (*paths, ("unsold", *"q" * len(levels))))


def hierarchies(rng, statement):
    column, encoding = rng.choice(("item", "item", "items")), statement.encoding
    upper = rng.choice((["kind"], ["kind", "aisle"]))
    encoding.hierarchies.append(_hierarchy(rng, "products", column, upper))
    if rng.random() < 0.3:
        encoding.hierarchies.append(_hierarchy(rng, "brands", column, ["brand"]))
    _mine(rng, statement, [column], most_others=rng.choice((0, 0, 1)))
    if column == "item" and rng.random() < 0.9:
        statement.group_by = ["basket"]


def _levels(statement):
    return sorted({level for used in statement.encoding.hierarchies for level in used.levels})


def chosen_levels(rng, statement):
    hierarchies(rng, statement)
    if rng.random() < 0.5:
        statement.encoding.same_level = True
    else:
        statement.encoding.at_levels = tuple(rng.sample(_levels(statement), rng.randint(1, 2)))


def level_supports(rng, statement):
    rng.choice((hierarchies, hierarchies, chosen_levels))(rng, statement)
    for level in rng.sample(_levels(statement), rng.randint(1, 2)):
        figure = rng.choice(("10%", "0.5", "75%", "1 GROUPS", "3 GROUPS"))
        statement.thresholds.append(Threshold("support", figure, level=level))


def interest(rng, statement):
    rng.choice((hierarchies, hierarchies, level_supports))(rng, statement)
    statement.thresholds.append(Threshold("interest", rng.choice(("1", "1.1", "1.2", "1.5", "2"))))


def condensed_itemsets(rng, statement):
    rng.choice((merged_bins, chosen_levels, level_supports, level_supports))(rng, statement)
    strategies.condensed(rng, statement)


def _tests_one_of_several(statement, term):
    """Such a term is refused: it would choose rows, and not the column's items."""
    for side in statement.sides:
        names = re.findall(r"\w+", side.element.sql.partition("(")[2])
        if term.variables == {side.variable} and len(names) > 1:
            return bool(set(names) & set(re.findall(r"\w+", term.sql)))
    return False


def _statement(rng, feature):
    is_itemsets = rng.random() < {interest: 0, condensed_itemsets: 1}.get(feature, 0.3)
    sizes = ((1, 1), (1, 2), (1, 2), (2, 2), (1, 3), None)
    variables = ("ITEMSET",) if is_itemsets else ("BODY", "HEAD")
    statement = Statement([Side(variable, None, rng.choice(sizes)) for variable in variables])
    statement.group_by = rng.choice(([], ["basket"]))
    statement.thresholds = [Threshold("support", one) for one in rng.choice(strategies.SUPPORTS)]
    if not is_itemsets and rng.random() < 0.4:
        statement.thresholds.append(Threshold("confidence", rng.choice(("0.5", "75%"))))
    feature(rng, statement)
    supports, elements = statement.thresholds, [side.element for side in statement.sides]
    # The companions write terms on an item's price, which a range or a category does not have.
    statement.sides = [replace(s, element=replace(s.element, sql="")) for s in statement.sides]
    for companion, chance in COMPANIONS.items():
        if rng.random() < chance and not (is_itemsets and companion in strategies.RULES_ONLY):
            companion(rng, statement)
    statement.sides = [
        replace(side, element=element)
        for side, element in zip(statement.sides, elements, strict=True)
    ]
    statement.mining_condition = [
        term for term in statement.mining_condition if not _tests_one_of_several(statement, term)
    ]
    if statement.condensed == "MAXIMAL" or any(threshold.level for threshold in supports):
        statement.thresholds = supports
    return statement


def random_case(rng, feature):
    """A case with an answer, since an empty one shows little."""
    while True:
        case = WideCase(_statement(rng, feature), _rows(rng))
        uncondensed = replace(
            case.statement,
            condensed=None,
            thresholds=[t for t in case.statement.thresholds if t.measure != "interest"],
        )
        if 0 < len(answer(uncondensed, case.rows)) <= MOST_PATTERNS:
            return case
