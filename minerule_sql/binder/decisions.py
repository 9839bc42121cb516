"""COMPARE, TOTAL and COVERING: what each takes from the source, and what it does not work with."""

import re

from minerule_sql.binder.query import BoundSource, Column, Query, Total
from minerule_sql.binder.references import Sides
from minerule_sql.binder.scope import Scope
from minerule_sql.binder.types import FLOATS, is_number
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.measures import MEASURES
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression


def bind_comparison(conditions: tuple[tree.Sql, ...], scope: Scope) -> Column:
    """Each row's set: FIRST, OTHER or BOTH, or else 0."""
    for clause, written in zip(("COMPARE", "VERSUS"), conditions, strict=False):
        _, kind = scope.describe(Expression.of(written), clause)
        if kind not in ("BOOLEAN", '"NULL"'):
            raise MineRuleError(
                f"{clause} takes a condition, but {written.span.text} is {kind}.",
                written.span,
                "Say which rows form each set, as in COMPARE country = 'DE' VERSUS country = 'FR'.",
            )
    first, *second = (f"(({written.text}) IS TRUE)::INTEGER" for written in conditions)
    number = f"{first} + 2 * {second[0]}" if second else f"2 - {first}"
    return scope.take("set", number, "INTEGER", "COMPARE")


def bind_totals(measures: tuple[tree.Measure, ...], sides: Sides) -> tuple[Total, ...]:
    totals: list[Total] = []
    for written in (measure.amount for measure in measures if measure.amount):
        amount, scope = Expression.of(written), sides.scope
        if found := sides.references(amount):
            bare = amount.edited((one.first, one.first + 2, "") for one in found)
            reason = "TOTAL sums over the rows of the whole pattern, so it names no side."
            raise MineRuleError(reason, written.span, f"Write TOTAL({bare}).")
        _, kind = scope.describe(amount, "TOTAL")
        if not is_number(kind) and kind != "BOOLEAN":
            reason = f"TOTAL sums numbers, but {written.span.text} is {kind}."
            hint = f"If it holds numbers, write TOTAL(CAST({written.span.text} AS DOUBLE))."
            raise MineRuleError(reason, written.span, hint)
        scale = int(decimal[1]) if (decimal := re.search(r"(\d+)\)", kind)) else 0
        held = "DOUBLE" if kind in FLOATS else f"DECIMAL(38,{scale})"
        column = scope.take("amount", f"CAST(({amount.text}) AS {held})", held, amount.text)
        summed = held if decimal or kind in FLOATS else "HUGEINT"  # as DuckDB's sum
        totals.append(Total(f"row_total{len(totals) + 1}", summed, column, scale))
    return tuple(totals)


def refuse_combinations(statement: tree.Mine | tree.Apply) -> None:
    source = statement.source
    totals = [measure.name.span for measure in statement.measures if measure.amount]
    compared = [condition.span for condition in source.compare]
    by_class = [clause.by.span for clause in source.discretize if clause.by]
    is_covering = isinstance(statement, tree.Mine) and statement.covering
    if source.sequence_by:
        whose = "SEQUENCE BY"
        _refuse("TOTAL", whose, totals, "Join the rows to APPLY RULES ... RETURNING MATCHES.")
        hint = "Mine one set, and measure its rules on the other with APPLY RULES."
        _refuse("COMPARE", whose, compared, hint)
        _refuse("DISCRETIZE ... BY", whose, by_class, "Write INTO 5 BINS, or give cuts with AT.")
        hint = "Leave out SEQUENCE BY, and give each group one class."
        _refuse("COVERING", whose, [source.sequence_by.time.expression.span] * is_covering, hint)
    if isinstance(statement, tree.Apply):
        times = [source.sequence_by.time.expression.span] if source.sequence_by else []
        hint = "For what comes next, write RETURNING TOP 1 RECOMMENDATIONS."
        _refuse("PREDICTIONS", "SEQUENCE BY", times * (statement.returning == "predictions"), hint)
        hint = "Write PARTITION BY, or apply the rules twice with a WHERE after FROM."
        _refuse("COMPARE", "APPLY RULES", compared, hint)
        return
    names = {(m.alias or m.name).text.lower() for m in statement.measures if m.amount}
    for name in (t.measure for t in statement.thresholds if t.measure.text.lower() not in MEASURES):
        if name.text.lower() in names:
            hint = f"Write a rule condition before FROM, as in HAVING {name.span.text} >= 1000."
            raise MineRuleError("A TOTAL takes no threshold.", name.span, hint)
    if is_covering:
        hint = "Store the list, and write APPLY RULES ... RETURNING MEASURES (TOTAL(...))."
        _refuse("TOTAL", "COVERING", totals, hint)
        _refuse("COMPARE", "COVERING", compared, "For a list for each set, write PARTITION BY.")
        clusters = [key.expression.span for key in source.cluster_by]
        _refuse("CLUSTER BY", "COVERING", clusters, "Add its key to GROUP BY.")
        ranking = [statement.top.by.span] if statement.top and statement.top.by else []
        _refuse("TOP k BY", "COVERING", ranking, "Write TOP k COVERING RULES for k rules at most.")


def _refuse(clause: str, other: str, places: list[Span], hint: str) -> None:
    if places:
        raise MineRuleError(f"{clause} does not work with {other}.", places[0], hint)


def check_total_terms(statement: tree.Mine, query: Query) -> None:
    """Rules are condensed during the search, and a total is known only after it."""
    names = {total.name for total in query.source.totals}
    is_tested = any(term.reads & names for term in query.output.terms) and not query.source.compared
    places = [statement.rule_condition.span] if is_tested and statement.rule_condition else []
    hint = "Test the total around the statement: FROM (MINE RULE ...) WHERE revenue > 1000."
    if query.condensed == "nonredundant":
        _refuse("HAVING on a TOTAL", "NONREDUNDANT", places, hint)
    if query.thresholds.interest is not None:
        _refuse("HAVING on a TOTAL", "INTEREST", places, hint)


def check_class(statement: tree.Mine, source: BoundSource) -> None:
    """The head of a rule list must give each group one value, whatever the body."""
    head, element = statement.head, source.elements["head"]
    assert head
    is_chosen = "head" in source.row_filters  # it may be picked out of the group's items
    if head.least > 1 or (element.is_list and not is_chosen):
        hint = "Name the class alone, as in income AS HEAD."
        reason = "COVERING predicts one column, with one value in each group."
        raise MineRuleError(reason, head.span, hint)
    if element == source.elements["body"] and not is_chosen:
        hint = "Mine other columns as the body, as in COLUMNS(age, city) AS BODY, income AS HEAD."
        raise MineRuleError("Under COVERING, the head cannot predict itself.", head.span, hint)
    if source.link and statement.mining_condition:
        places, hint = [statement.mining_condition.span], "Test each side by itself."
        _refuse("A condition that links BODY and HEAD", "COVERING", places, hint)
