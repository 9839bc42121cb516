"""The interest measures, each one formula over a rule's four counts.

A ratio is one division of two whole numbers, so that a rule that lies exactly on a threshold
passes it. The whole numbers are held as DOUBLE, which cannot overflow, is exact below 2^53 and
rounds once above. No expression divides by zero: what that does depends on DuckDB's settings.
"""

from dataclasses import dataclass
from math import inf, tau

from minerule_sql.formulas import (
    Formula,
    call,
    determinant,
    difference,
    product,
    ratio,
    total,
    variable,
)


@dataclass(frozen=True)
class Measure:
    """A formula over the BIGINT columns count, body_count, head_count and group_count."""

    formula: Formula
    low: float
    high: float
    needs_table: bool = False
    """It reads the counts as a 2x2 table, so count must be all groups that hold both sides."""
    costly: bool = False
    """It is worth computing only once for each distinct tuple of counts. The kernel lacks it."""
    has_peak: bool = True
    """Of a head's rules with at most some count, none beats that count at full confidence."""
    is_monotone: bool = False
    """Nor does a rule beat one of the same head that has at least its count and confidence."""

    @property
    def sql(self) -> str:
        return self.formula.sql

    @property
    def compares_with_head(self) -> bool:
        """It sets the rule's count against the head's."""
        return "head_count" in self.sql and "body_count" in self.sql


# The cells and margins of the 2x2 table.
_BOTH, _BODY, _HEAD, _ALL = map(variable, ("count", "body_count", "head_count", "group_count"))
_BODY_ONLY = difference(_BODY, _BOTH)
_HEAD_ONLY = difference(_HEAD, _BOTH)
_EITHER = total(_BODY, _HEAD_ONLY)
_NEITHER = difference(_ALL, _EITHER)
_NO_BODY = difference(_ALL, _BODY)
_NO_HEAD = difference(_ALL, _HEAD)
_EXCESS = determinant(_BOTH, _ALL, _BODY, _HEAD)  # zero under independence


def _let(name: str, value: str, expression: str) -> str:
    """Evaluate `value` once and name it, which SQL can only do through a lambda."""
    return f"list_transform([{value}], lambda {name}: {expression})[1]"


def _log_factorial_rest(k: str) -> str:
    """ln(k!) - (k ln k - k): the small part of a log factorial, by Stirling's series."""
    return (
        f"CASE WHEN {k} = 0 THEN 0 WHEN {k} < 40 THEN lgamma({k} + 1) - {k} * ln({k}) + {k}"
        f" ELSE ln({tau!r}::DOUBLE * {k}) / 2"
        f" + (1 - (1 - 2 / (7 * {k} * {k})) / (30 * {k} * {k})) / (12 * {k}) END"
    )


def _deviance(seen: str, expected: str) -> str:
    """seen ln(seen / expected) - (seen - expected), by a series where the two nearly cancel."""
    gap = f"({seen} - {expected})"
    closeness = f"({gap} / ({seen} + {expected}))"
    series = " + ".join(f"pow({closeness}, {odd}) / {odd}" for odd in (3, 5, 7))
    return (
        f"CASE WHEN {seen} = 0 THEN {expected}"
        f" WHEN abs({closeness}) < 0.01 THEN {gap} * {closeness} + 2 * {seen} * ({series})"
        f" ELSE {seen} * ln({seen} / {expected}) - {gap} END"
    )


def _log_probability() -> str:
    """ln P(the table `cells`), given its margins.

    The nine log factorials are huge and their sum is not. Their leading parts add up to minus
    the cells' deviances, which are small, so no digits are lost.
    """
    a, b, c, d = (f"cells[{i}]" for i in (1, 2, 3, 4))
    total = f"({a} + {b} + {c} + {d})"
    margins = f"[{a} + {b}, {c} + {d}, {a} + {c}, {b} + {d}]"
    expected = ", ".join(
        f"[{cell}, ({cell} + {in_row}) * ({cell} + {in_column}) / {total}]"
        for cell, in_row, in_column in ((a, b, c), (b, a, d), (c, d, a), (d, c, b))
    )
    rest = f"lambda k: {_log_factorial_rest('k')}"
    deviance = f"lambda cell: {_deviance('cell[1]', 'cell[2]')}"
    return (
        f"list_sum(list_transform({margins}, {rest}))"
        f" - list_sum(list_transform(list_append(cells, {total}), {rest}))"
        f" - list_sum(list_transform([{expected}], {deviance}))"
    )


def _tail_over_first_term() -> str:
    """P(cells[1] or more) / P(cells[1]), for a table whose first cell is above its expectation.

    Terms shrink at least as fast as the first one does, and are negligible eight standard
    deviations out. They are summed from the last, in blocks, so that no long list is built.
    """
    a, b, c, d = (f"cells[{i}]" for i in (1, 2, 3, 4))
    block = 256
    spread = f"sqrt(({a} + {b}) * ({c} + {d}) * ({a} + {c}) * ({b} + {d}) / pow(group_count, 3))"
    decay = f"ln(({a} + 1) * ({d} + 1) / greatest({b} * {c}, 1))"
    terms = f"ceil(least({b}, {c}, 8 * {spread} + 25, 36 / greatest({decay}, 1e-9)))::BIGINT"
    step = f"({b} - j + 1) * ({c} - j + 1) / (({a} + j) * ({d} + j))"
    one_block = (
        f"list_reduce(range(top::BIGINT, greatest(top::BIGINT - {block}, 0), -1)::DOUBLE[],"
        f" lambda later, j: 1 + later * {step}, carried)"
    )
    return (
        f"list_reduce(range({terms}, 0, -{block})::DOUBLE[],"
        f" lambda carried, top: {one_block}, 1::DOUBLE)"
    )


def tail_probability(cells: str) -> str:
    """P(a first cell as high or higher), for a list [a, b, c, d] whose a is above expectation."""
    return _let("cells", cells, f"exp({_log_probability()} + ln({_tail_over_first_term()}))")


def _fisher() -> str:
    """P(count or more). At or below the expected count, it is one minus the opposite tail."""
    upper = f"[{_BOTH}, {_BODY_ONLY}, {_HEAD_ONLY}, {_NEITHER}]"
    opposite = f"[{_BODY_ONLY} + 1, {_BOTH} - 1, {_NEITHER} - 1, {_HEAD_ONLY} + 1]"
    cells = f"(CASE WHEN {_EXCESS} > 0 THEN {upper} ELSE {opposite} END)::DOUBLE[]"
    return (
        f"(CASE WHEN group_count = 0 OR list_min({upper}) < 0 THEN NULL"
        f" WHEN {_BOTH} = 0 OR {_NEITHER} = 0 THEN 1::DOUBLE"
        f" ELSE abs(({_EXCESS} <= 0)::INTEGER - {tail_probability(cells)}) END)"
    )


_MARGINS = product(_BODY, _NO_BODY, _HEAD, _NO_HEAD)
_AGREEING = product(_BOTH, _NEITHER)
_DISAGREEING = product(_BODY_ONLY, _HEAD_ONLY)
_RISK_WITH_BODY = product(_BOTH, _NO_BODY)
_RISK_WITHOUT_BODY = product(_BODY, _HEAD_ONLY)

MEASURES: dict[str, Measure] = {
    "count": Measure(_BOTH, 0, inf, is_monotone=True),
    "body_count": Measure(_BODY, 0, inf, has_peak=False),
    "head_count": Measure(_HEAD, 0, inf, is_monotone=True),
    "group_count": Measure(_ALL, 0, inf, is_monotone=True),
    "support": Measure(ratio(_BOTH, _ALL), 0, 1, is_monotone=True),
    "body_support": Measure(ratio(_BODY, _ALL), 0, 1, has_peak=False),
    "head_support": Measure(ratio(_HEAD, _ALL), 0, 1, is_monotone=True),
    "confidence": Measure(ratio(_BOTH, _BODY), 0, 1, is_monotone=True),
    "lift": Measure(ratio(product(_BOTH, _ALL), product(_BODY, _HEAD)), 0, inf, is_monotone=True),
    # Below -1/4 only where a condition keeps the sides from pairing.
    "leverage": Measure(ratio(_EXCESS, product(_ALL, _ALL)), -1, 0.25),
    "added_value": Measure(ratio(_EXCESS, product(_BODY, _ALL)), -1, 1, is_monotone=True),
    "certainty": Measure(
        ratio(_EXCESS, product(_BODY, _NO_HEAD), unbounded=True), -inf, 1, is_monotone=True
    ),
    "conviction": Measure(
        ratio(product(_BODY, _NO_HEAD), product(_ALL, _BODY_ONLY), unbounded=True),
        0,
        inf,
        is_monotone=True,
    ),
    "zhang": Measure(ratio(_EXCESS, call("greatest", _RISK_WITH_BODY, _RISK_WITHOUT_BODY)), -1, 1),
    "jaccard": Measure(ratio(_BOTH, _EITHER), 0, 1, is_monotone=True),
    "cosine": Measure(ratio(_BOTH, call("sqrt", product(_BODY, _HEAD))), 0, 1, is_monotone=True),
    "kulczynski": Measure(
        ratio(product(_BOTH, total(_BODY, _HEAD)), product(total(_BODY, _BODY), _HEAD)),
        0,
        1,
        is_monotone=True,
    ),
    "imbalance": Measure(
        ratio(call("abs", difference(_BODY, _HEAD)), _EITHER), 0, 1, has_peak=False
    ),
    "phi": Measure(
        # Paired like this, the product is a square when the sides coincide, and phi exactly 1.
        ratio(_EXCESS, call("sqrt", product(product(_BODY, _NO_BODY), product(_HEAD, _NO_HEAD)))),
        -1,
        1,
        needs_table=True,
    ),
    "chi_squared": Measure(
        ratio(product(_EXCESS, _EXCESS, _ALL), _MARGINS), 0, inf, has_peak=False, needs_table=True
    ),
    "odds_ratio": Measure(ratio(_AGREEING, _DISAGREEING, unbounded=True), 0, inf, needs_table=True),
    "yule_q": Measure(ratio(_EXCESS, total(_AGREEING, _DISAGREEING)), -1, 1, needs_table=True),
    "relative_risk": Measure(
        ratio(_RISK_WITH_BODY, _RISK_WITHOUT_BODY, unbounded=True), 0, inf, needs_table=True
    ),
    "p_value": Measure(Formula(_fisher(), ()), 0, 1, has_peak=False, needs_table=True, costly=True),
}


# Only SEQUENCE BY has these. They are found by its search, and so have no formula.
TIMED_MEASURES = ("event_count", "median_gap")
# COMPARE and COVERING add these.
CHANGES = ("change", "change_p", "change_q")
DECISIONS = ("position", "covered", "correct")
# change_p is rounded, so that equal chances tie however they were summed.
P_DIGITS, LEAST_ROUNDED = 11, 1e-290
LEAST_IS_BEST = ("p_value", "median_gap", "other_p_value", "change_p", "change_q")


def type_of(measure: str) -> str:
    return "BIGINT" if measure.endswith("count") or measure in DECISIONS else "DOUBLE"
