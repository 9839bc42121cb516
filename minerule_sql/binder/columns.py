"""The result's columns, and which measures a statement may use."""

from minerule_sql.binder.quantities import measure_name
from minerule_sql.binder.query import BoundSource
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.measures import CHANGES, DECISIONS, MEASURES, TIMED_MEASURES
from minerule_sql.syntax import tree

_ITEMSET_MEASURES = ("support", "count", "group_count")
_SEQUENCE_MEASURES = (*_ITEMSET_MEASURES, "event_count")


def check_measure(measure: str, span: Span, source: BoundSource) -> str:
    title = measure.upper()
    if measure in TIMED_MEASURES and not source.timeline:
        hint = "Name the time after GROUP BY, as in SEQUENCE BY ts WITHIN INTERVAL 10 MINUTE."
        raise MineRuleError(f"{title} needs SEQUENCE BY.", span, hint)
    if measure not in allowed_measures(source):
        has = "An itemset has SUPPORT, COUNT and GROUP_COUNT"
        if source.timeline:
            has = "A sequence has SUPPORT, COUNT, GROUP_COUNT and EVENT_COUNT"
        hint = f"{has}. MINE RULE gives the others."
        raise MineRuleError(f"{title} needs a body and a head.", span, hint)
    if measure in TIMED_MEASURES or not MEASURES[measure].compares_with_head:
        return measure
    if source.relates_sides:
        time = source.clusters.keys[-1].sql if source.clusters else "day"
        raise MineRuleError(
            f"{title} is not available with CLUSTER BY, or a condition that links BODY and HEAD. "
            "A group can then hold both sides without the rule, so there is no 2x2 table to "
            "compute it from.",
            span,
            "Use COUNT, SUPPORT or CONFIDENCE. If the head is to come later, write "
            f"SEQUENCE BY {time} [WITHIN gap] in the place of that clause or condition: it counts "
            "events, and has every measure.",
        )
    if source.timeline and source.unit == "groups":
        raise MineRuleError(
            f"{title} is not available with COUNTING GROUPS. "
            "A group can hold both sides without the rule, so there is no 2x2 table to "
            "compute it from.",
            span,
            "Use COUNT, SUPPORT, CONFIDENCE or MEDIAN_GAP, or write COUNTING EVENTS, with any "
            "support in EVENTS or as a share.",
        )
    return measure


def allowed_measures(source: BoundSource) -> tuple[str, ...]:
    if "head" in source.elements:
        return measure_words(source)
    return _SEQUENCE_MEASURES if source.timeline else _ITEMSET_MEASURES


def measure_words(source: BoundSource) -> tuple[str, ...]:
    """The words that name a measure in a rule condition."""
    return (*MEASURES, *(TIMED_MEASURES if source.timeline else ()))


def task_columns(source: BoundSource) -> list[str]:
    """Our names for the columns that TOTAL, COMPARE and COVERING add to the measures."""
    names = [total.name for total in source.totals]
    if source.compared:
        names += [*(f"other_{name}" for name in (*MEASURES, *names)), *CHANGES]
    return [*names, *DECISIONS] if source.has_class else names


def with_task_columns(columns: dict[str, str], source: BoundSource, span: Span) -> dict[str, str]:
    """Adds the columns that COMPARE and COVERING always show."""
    added = {name: name for name in DECISIONS} if source.has_class else {}
    if source.compared:
        added = {f"other_{title}": f"other_{name}" for title, name in columns.items()}
        added |= {name: name for name in CHANGES}
    for title in columns:
        if title.lower() in map(str.lower, added):
            raise MineRuleError(f"Two columns are named {title}.", span, "Rename one with AS.")
    return columns | added


def bind_measures(measures: tuple[tree.Measure, ...], source: BoundSource) -> dict[str, str]:
    """The result's measure columns, by title."""
    if not measures:
        others = ["count" if source.relates_sides or source.item_links else "lift"]
        if source.timeline:
            others = [*["lift"] * (source.unit == "events"), "count", "median_gap"]
        names = ("support", "confidence", *others) if "head" in source.elements else ("support",)
        return {name: name for name in names}
    columns: dict[str, str] = {}
    totals = (total.name for total in source.totals)
    for measure in measures:
        if measure.amount:
            name = next(totals)
        else:
            name = check_measure(measure_name(measure.name), measure.name.span, source)
        title = measure.alias.text if measure.alias else measure.name.text.lower()
        if title.lower() in map(str.lower, columns):
            span = (measure.alias or measure.name).span
            raise MineRuleError(f"Two columns are named {title}.", span, "Rename one with AS.")
        columns[title] = name
    return columns


def leading_columns(source: BoundSource) -> dict[str, str]:
    """The result's columns before its measures: title -> our name for it."""
    titles = {
        role: role if "head" in source.elements else source.pattern for role in source.elements
    }
    columns = {key.title: key.name for key in source.shown_keys}
    columns |= {title: role for role, title in titles.items()}
    return columns | {f"{titles[role]}_labels": f"{role}_labels" for role in source.labels}
