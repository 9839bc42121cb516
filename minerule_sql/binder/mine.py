"""Binds MINE RULE, MINE ITEMSETS and MINE SEQUENCES."""

from dataclasses import replace

from minerule_sql.binder.columns import check_measure
from minerule_sql.binder.decisions import check_class, check_total_terms, refuse_combinations
from minerule_sql.binder.hierarchies import Definitions
from minerule_sql.binder.output import OutputBinder
from minerule_sql.binder.quantities import bind_thresholds, whole_number
from minerule_sql.binder.query import Query, Role, Sizes
from minerule_sql.binder.scope import Catalog, as_written
from minerule_sql.binder.source import SourceBinder
from minerule_sql.errors import MineRuleError
from minerule_sql.syntax import tree


def bind_mine(statement: tree.Mine, catalog: Catalog, definitions: Definitions) -> Query:
    refuse_combinations(statement)
    sides: dict[Role, tree.Side] = {"body": statement.body}
    if statement.head:
        sides["head"] = statement.head
    elements = {role: side.elements for role, side in sides.items()}
    binder = SourceBinder(statement.source, elements, catalog, definitions)
    metarule = None
    if statement.body.predicates:
        from minerule_sql.binder.metarules import Metarule

        metarule = Metarule(sides, binder)
    source = binder.bind(statement.mining_condition, statement.measures)
    if statement.covering:
        check_class(statement, source)
        source = replace(source, has_class=True)
    thresholds = bind_thresholds(statement.thresholds, binder.attributes.levels(), source.timeline)
    for threshold in statement.thresholds:
        if threshold.measure.text.lower() in thresholds.minimums:
            check_measure(threshold.measure.text.lower(), threshold.measure.span, source)
    output_binder = OutputBinder(statement, source, binder.sides)
    output = output_binder.bind()
    query = Query(
        binder.finish(source, tuple(output_binder.properties)),
        {role: Sizes(side.least, side.most) for role, side in sides.items()},
        thresholds,
        output,
        statement.span,
        statement.condensed,
    )
    if statement.top:
        query = _with_top(query, statement, statement.top, output_binder)
    _check_support(query, statement)
    check_total_terms(statement, query)
    return metarule.applied_to(query) if metarule else query


def _with_top(query: Query, statement: tree.Mine, top: tree.Top, output: OutputBinder) -> Query:
    count = whole_number(top.count, "TOP k")
    if top.by:
        measure = output.ranked_by(top.by)
        by = None if measure in ("support", "count") else measure
        return replace(query, top=count, top_by=by, in_rank_order=True)
    for measure in output.sort_measures if not statement.covering else ():
        if measure not in ("support", "count"):
            titles = (t for t, name in query.output.columns.items() if name == measure)
            named = as_written(next(titles, measure)) if "total" in measure else measure.upper()
            raise MineRuleError(
                f"TOP {count} keeps the most frequent, whatever the ORDER BY.",
                statement.order_by[0].span,
                f"For the best by that measure, write TOP {count} BY {named}. To sort "
                f"the most frequent by it, write TOP {count} BY SUPPORT.",
            )
    return replace(query, top=count)


def _check_support(query: Query, statement: tree.Mine) -> None:
    thresholds = query.thresholds
    if thresholds.interest is not None and not query.is_rules:
        hint = "Use MINE RULE."
        raise MineRuleError("INTEREST compares rules, not itemsets.", statement.span, hint)
    if thresholds.support:
        return
    span = statement.thresholds[0].measure.span if statement.thresholds else statement.span
    hint = "Add WITH SUPPORT: 1%, or ask for the most frequent with EXTRACTING TOP 20."
    if thresholds.level_supports:
        attributes = query.source.attributes
        levels = query.source.at_levels or [
            level for attribute in attributes for h in attribute.hierarchies for level in h.levels
        ]
        all_levelled = all(e.attributes for e in query.source.distinct_elements)
        all_levelled &= all(attribute.hierarchies for attribute in attributes)
        if all_levelled and set(levels) <= set(thresholds.level_supports):
            return
        raise MineRuleError("Some items have no support.", span, "Add a SUPPORT without FOR.")
    source = query.source
    needy = {"TOTAL": source.totals, "COMPARE": source.compared, "COVERING": source.has_class}
    for clause in filter(needy.get, needy):
        raise MineRuleError(f"{clause} needs a minimum support.", span, "Add WITH SUPPORT: 1%")
    if not statement.top:
        raise MineRuleError("A minimum support is required.", span, hint)
    span, hint = statement.top.count.span, "Add WITH SUPPORT: 1%"
    if query.top_by:
        reason = f"TOP k BY {query.top_by.upper()} needs a support: one-off rules would fill it."
        raise MineRuleError(reason, span, hint)
    if query.condensed == "maximal":
        reason = "MAXIMAL needs a support: it means that no superset is frequent."
        raise MineRuleError(reason, span, hint)
