"""Hypothesis strategies for a table and a statement over it.

A feature is a function that adds its clause to a statement. To cover a new clause, give
`Statement` a field and its text, give `meaning` its effect, and list a function in FEATURES. A new
kind of element (columns, bins, ancestors) only needs an `Element` that lists a row's items.
"""

from dataclasses import dataclass, replace

from hypothesis import strategies as st

from tests.oracle import conditions
from tests.oracle.conditions import combined
from tests.oracle.expressions import binary, column, upper
from tests.oracle.meaning import ITEMSET_KINDS, answer
from tests.oracle.measures import IRRATIONAL, NAMES, WITHOUT_BASELINE
from tests.oracle.statement import Side, Statement, Threshold, members, plain, tupled
from tests.oracle.tables import random_rows, table_sql

CARDINALITIES = (None, None, (1, None), (1, None), (1, 1), (1, 2), (2, 2), (2, None), (2, 3))
SUPPORTS = (
    *(["0.1"], ["0.2"], ["0.25"], ["0.5"], ["20%"], ["40%"], ["33.3%"]),
    *(["1 GROUPS"], ["1 GROUPS"], ["2 GROUPS"], ["2 GROUPS"], ["0.4", "2 GROUPS"]),
)


@dataclass
class Case:
    statement: Statement
    rows: list

    def __repr__(self):
        return f"\n{table_sql(self.rows)}\n{self.statement.sql};\n"


def _variables(statement):
    return [side.variable for side in statement.sides]


def _measures(statement):
    if not statement.mines_rules:
        return ["support", "count", "group_count"]
    return list(WITHOUT_BASELINE if statement.pairs_sides else NAMES)


def _use(statement, *elements):
    statement.sides = [
        replace(side, element=element)
        for side, element in zip(statement.sides, elements, strict=False)
    ]


def lists(rng, statement):
    _use(statement, members("items"), members("items"))
    statement.group_by = rng.choice(([], [], ["basket"]))


def tuples(rng, statement):
    _use(statement, tupled("item", "colour"), tupled("item", "colour"))


def different_sides(rng, statement):
    others = (plain("colour"), plain("store"), tupled("colour", "store"), members("items"))
    _use(statement, *rng.sample([plain("item"), rng.choice(others)], 2))


def source_condition(rng, statement):
    statement.source_condition = [combined(rng, lambda: conditions.row_term(rng))]


def group_condition(rng, statement):
    statement.group_by = rng.choice((["basket"], ["basket"], ["basket", "store"]))
    statement.group_condition = [combined(rng, lambda: conditions.group_term(rng))]


def partitions(rng, statement):
    statement.partition_by = rng.choice((["region"], ["region"], ["region", "note"]))


def side_conditions(rng, statement):
    for variable in rng.choices(_variables(statement), k=rng.randint(1, 2)):
        term = combined(rng, lambda variable=variable: conditions.row_term(rng, variable))
        statement.mining_condition.append(term)


def linking_condition(rng, statement):
    for _ in range(rng.choice((1, 1, 2))):
        statement.mining_condition.append(combined(rng, lambda: conditions.linking_term(rng)))


def clusters(rng, statement):
    statement.group_by = statement.group_by or ["basket"]
    statement.cluster_by = rng.choice(
        [{"day": column("day")}] * 3
        + [
            {"period": binary(column("day"), "//", 2)},
            {"day": column("day"), "store": column("store")},
        ]
    )
    key, *other_keys = statement.cluster_by
    terms = []
    if statement.mines_rules:
        terms += rng.choice(
            [
                [],
                [conditions.key_term(rng, key, ("<", ">"))],
                [conditions.key_term(rng, key, ("<=", ">="))],
                [conditions.key_term(rng, key, ("=",))],
                [conditions.key_term(rng, key, ("<>",))],
                conditions.window_terms(rng, key),
                [conditions.cluster_aggregate_term(rng)],
                [conditions.key_term(rng, key), conditions.cluster_aggregate_term(rng)],
                [combined(rng, lambda: conditions.key_term(rng, rng.choice([key, *other_keys])))],
            ]
        )
        terms += [conditions.key_term(rng, other) for other in other_keys if rng.random() < 0.6]
        if rng.random() < 0.1:
            same_item = binary(column("item", "BODY"), "=", column("item", "HEAD"))
            statement.mining_condition.append(same_item)
    for variable in _variables(statement):
        if rng.random() < 0.25:
            terms.append(conditions.one_cluster_term(rng, key, variable))
    statement.cluster_condition = terms


def labels(rng, statement):
    elements = {side.element.sql for side in statement.sides}
    # A label that varies is used only where it is beyond doubt which rows get a vote.
    narrowed = statement.group_condition or statement.mining_condition or statement.cluster_by
    if not narrowed and "items" not in elements:
        statement.label_by = column("note")
    elif elements <= {"item", "item, colour"}:
        statement.label_by = upper(column("item"))


def rule_condition(rng, statement):
    def term():
        return conditions.rule_term(rng, statement.sides, _measures(statement))

    statement.rule_condition = [combined(rng, term) for _ in range(rng.choice((1, 1, 2)))]


def measures(rng, statement):
    names = _measures(statement)
    statement.measures = rng.sample(names, rng.choice((1, 3, len(names))))
    if statement.mines_rules and rng.random() < 0.6:
        name = rng.choice([n for n in names if n not in ("support", "confidence", "p_value")])
        statement.thresholds.append(Threshold(name, str(conditions.figure(rng, name))))


def condensed(rng, statement):
    kinds = ["NONREDUNDANT"] if statement.mines_rules else list(ITEMSET_KINDS)
    statement.condensed = rng.choice(kinds)


def top(rng, statement):
    statement.top = rng.choice((1, 2, 3, 5, 12))
    if statement.mines_rules and rng.random() < 0.4:
        statement.top_by = rng.choice([n for n in _measures(statement) if n != "p_value"])
        if statement.top_by in IRRATIONAL and statement.top_by not in statement.measures:
            # Rounding may split a tie, so the ranking has to be read from the result.
            statement.measures.append(statement.top_by)
    elif statement.condensed not in ("MAXIMAL", "NONREDUNDANT") and rng.random() < 0.7:
        statement.thresholds = [t for t in statement.thresholds if t.measure != "support"]


def ordering(rng, statement):
    names = [name for name in _measures(statement) if name not in IRRATIONAL]
    if statement.top and not statement.top_by:
        statement.order_by = [("support", "DESC")]
    else:
        chosen = rng.sample(names, rng.choice((0, 1, 1, 2)))
        statement.order_by = [(name, rng.choice(("ASC", "DESC"))) for name in chosen]
    statement.limit = rng.choice((None, 1, 4, 10))


# Each with its chance of joining in unasked. A feature may depend on those above it.
FEATURES = {
    lists: 0.12,
    tuples: 0.1,
    different_sides: 0.12,
    source_condition: 0.15,
    group_condition: 0.15,
    partitions: 0.25,
    side_conditions: 0.25,
    linking_condition: 0.2,
    clusters: 0.3,
    labels: 0.1,
    rule_condition: 0.3,
    measures: 0.5,
    condensed: 0.15,
    top: 0.15,
    ordering: 0.1,
}
ELEMENTS = {lists, tuples, different_sides}
RULES_ONLY = {different_sides, linking_condition}


def _random_statement(rng, variables, required):
    sides = [Side(variable, plain("item"), rng.choice(CARDINALITIES)) for variable in variables]
    statement = Statement(sides, group_by=["basket"])
    sign = rng.choice((":", ":", " >="))
    statement.thresholds = [Threshold("support", figure, sign) for figure in rng.choice(SUPPORTS)]
    if statement.mines_rules and rng.random() < 0.5:
        figure = rng.choice(("0", "0.5", "60%", "0.75", "100%"))
        statement.thresholds.append(Threshold("confidence", figure, sign))
    barred = set() if statement.mines_rules else set(RULES_ONLY)
    if ELEMENTS.intersection(required):
        barred |= ELEMENTS
    for feature, chance in FEATURES.items():
        if feature in required or (feature not in barred and rng.random() < chance):
            feature(rng, statement)
    return statement


def _random_case(rng, variables, required):
    """Nine cases in ten are drawn again until they have an answer: an empty one shows little."""
    may_be_empty = rng.random() < 0.1
    while True:
        statement = _random_statement(rng, variables, required)
        # New rows first, so that selective clauses are not crowded out by lenient ones.
        for _ in range(10):
            case = Case(statement, random_rows(rng))
            if may_be_empty or answer(statement, case.rows):
                return case


def _cases(variables, required):
    # Hypothesis supplies the seed alone. Given the choices too, it spends a budget of a dozen
    # examples on near copies of the simplest one.
    return st.randoms(use_true_random=True).map(lambda rng: _random_case(rng, variables, required))


def rule_cases(*required):
    """MINE RULE statements with these features, and others by chance."""
    return _cases(("BODY", "HEAD"), required)


def itemset_cases(*required):
    return _cases(("ITEMSET",), required)
