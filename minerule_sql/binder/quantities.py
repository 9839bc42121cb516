"""Numbers that the user gives: thresholds, TOP k and numbers of bins."""

from collections.abc import Iterable
from decimal import Decimal

from minerule_sql.binder.query import Support, Thresholds, Timeline
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.measures import CHANGES, MEASURES, TIMED_MEASURES
from minerule_sql.syntax import tree

_LARGEST = 2**62


def nearest(name: str, known: Iterable[str], what: str) -> str:
    """A hint for a name that is not one of those known."""
    import difflib

    names = list(known)
    close = difflib.get_close_matches(name.lower(), [known.lower() for known in names], n=1)
    spelled = [known for known in names if known.lower() in close]
    return f"Did you mean {spelled[0]}?" if close else f"The {what} are {', '.join(names[:30])}."


def measure_name(name: tree.Name) -> str:
    if name.text.lower() not in (known := (*MEASURES, *TIMED_MEASURES)):
        hint = nearest(name.text, map(str.upper, known), "measures")
        if name.text.lower() in CHANGES or name.text.lower().removeprefix("other_") in known:
            hint = "COMPARE adds that column by itself, for HAVING, TOP k BY and ORDER BY to use."
        elif name.text.lower() == "total":
            hint = "Say what to sum, as in TOTAL(quantity * price) AS revenue."
        raise MineRuleError(f"There is no measure named {name.text}.", name.span, hint)
    return name.text.lower()


def _decimal(quantity: tree.Quantity) -> Decimal:
    assert isinstance(quantity.value, Decimal), "the session fills in parameters"
    return quantity.value


def ratio(quantity: tree.Quantity) -> float:
    """A percentage is shifted as a decimal: in floating point, 0.9 / 100 exceeds 9 / 1000."""
    sign, digits, exponent = _decimal(quantity).as_tuple()
    return float(Decimal((sign, digits, int(exponent) - 2 * (quantity.unit == "percent"))))


def whole_number(quantity: tree.Quantity, what: str, most: int = _LARGEST) -> int:
    value = _decimal(quantity)
    if quantity.unit == "percent" or not 1 <= value <= most or value != int(value):
        hint = "Write 1 or more." if most == _LARGEST else f"Write a number from 1 to {most:,}."
        raise MineRuleError(f"{what} must be a positive whole number.", quantity.span, hint)
    return int(value)


def _check_unit(quantity: tree.Quantity, timeline: Timeline | None) -> None:
    given, unit = quantity.unit.upper(), timeline.unit.upper() if timeline else "GROUPS"
    if given in ("GROUPS", "EVENTS") and given != unit:
        other = f"add COUNTING {given} to SEQUENCE BY" if timeline else "add SEQUENCE BY"
        reason = f"This statement counts {unit.lower()}, not {given.lower()}."
        raise MineRuleError(reason, quantity.span, f"Write {quantity.value} {unit}, or {other}.")


def bind_support(quantity: tree.Quantity, timeline: Timeline | None = None) -> Support:
    _check_unit(quantity, timeline)
    unit = timeline.unit if timeline else "groups"
    if quantity.unit == unit:
        return Support(groups=whole_number(quantity, f"A number of {unit.upper()}"))
    value = ratio(quantity)
    # A bare 1 might be 1%, one group or all of them. 1.0 can only be a share.
    is_bare_one = quantity.unit == "plain" and str(quantity.value) == "1"
    if is_bare_one or not 0 <= value <= 1:
        given = value if 1 <= value < _LARGEST and quantity.unit == "plain" else 25
        percent = given if given <= 100 else 1
        reason = (
            f"A support of 1 could mean 1%, one {unit[:-1]} or 100%."
            if is_bare_one
            else f"A support is a share of the {unit}, from 0 to 1."
        )
        hint = (
            f"Write a share (SUPPORT: {percent / 100:g}), a percentage (SUPPORT: {percent:g}%) "
            f"or a count (SUPPORT: {given:.0f} {unit.upper()})."
        )
        if (parameter := quantity.span.text).startswith(("$", "?")) and quantity.unit == "plain":
            hint = (
                f"Pass a share ({percent / 100:g}), or write SUPPORT: {parameter}% for a "
                f"percentage or SUPPORT: {parameter} {unit.upper()} for a count."
            )
        raise MineRuleError(reason, quantity.span, hint)
    return Support(ratio=value)


def _minimum(measure: str, threshold: tree.Threshold) -> float:
    quantity, title = threshold.minimum, measure.upper()
    if measure == "p_value":
        raise MineRuleError(
            "A threshold is a minimum, but it is small P_VALUEs that matter.",
            threshold.measure.span,
            "Write a rule condition before FROM: HAVING P_VALUE <= 0.01",
        )
    if measure == "median_gap":
        hint = "Write a rule condition before FROM, as in HAVING MEDIAN_GAP <= INTERVAL 5 MINUTE."
        raise MineRuleError("MEDIAN_GAP takes no threshold.", threshold.measure.span, hint)
    if quantity.unit in ("groups", "events") and not measure.endswith("count"):
        unit = quantity.unit.upper()
        hint = f"{unit} goes with SUPPORT and the counts, as in SUPPORT: 25 {unit}."
        raise MineRuleError(f"{title} is not a number of {quantity.unit}.", quantity.span, hint)
    known = MEASURES.get(measure, MEASURES["count"])
    value, low, high = ratio(quantity), known.low, known.high
    if not low <= value <= high:
        hint = f"Write a value such as {title}: {max(low, 0) + 0.5:g}"
        if high < value <= 100 and quantity.unit == "plain":
            hint = f"Write {title}: {value:g}% or {title}: {value / 100:g}"
        raise MineRuleError(f"{title} lies between {low:g} and {high:g}.", quantity.span, hint)
    return value


def bind_thresholds(
    thresholds: tuple[tree.Threshold, ...], levels: list[str], timeline: Timeline | None = None
) -> Thresholds:
    supports: dict[str | None, Support] = {}
    minimums: dict[str, float] = {}
    interest = None
    for threshold in thresholds:
        quantity, name = threshold.minimum, threshold.measure.text.lower()
        if threshold.level and name != "support":
            hint = "Only SUPPORT can differ by level."
            raise MineRuleError(f"{name.upper()} takes no FOR.", threshold.level.span, hint)
        if name in ("count", "body_count", "head_count"):
            _check_unit(quantity, timeline)
        if name == "interest":
            interest = max(_interest(threshold, levels), interest or 0)
        elif name in ("support", "count"):
            level = level_name(threshold.level, levels) if threshold.level else None
            given = (
                bind_support(quantity, timeline)
                if name == "support"
                else Support(groups=whole_number(quantity, "COUNT"))
            )
            known = supports.get(level, given)
            supports[level] = Support(
                max(known.ratio, given.ratio), max(known.groups, given.groups)
            )
        else:
            value = _minimum(measure_name(threshold.measure), threshold)
            minimums[name] = max(value, minimums.get(name, value))
    by_level = {level: support for level, support in supports.items() if level}
    return Thresholds(supports.get(None), by_level, minimums, interest)


def _interest(threshold: tree.Threshold, levels: list[str]) -> float:
    if not levels:
        hint = "Add USING HIERARCHY. To compare a rule with chance, write LIFT: 1.1"
        raise _needs_hierarchy("INTEREST", threshold.measure.span, hint)
    if threshold.minimum.unit in ("groups", "events") or ratio(threshold.minimum) < 0:
        hint = "Write INTEREST: 1.1 for rules 10% stronger than predicted."
        raise MineRuleError("INTEREST is a factor, 0 or more.", threshold.minimum.span, hint)
    return ratio(threshold.minimum)


def level_name(name: tree.Name, levels: list[str]) -> str:
    if not levels:
        hint = "Add USING HIERARCHY products(item, category)."
        raise _needs_hierarchy("A level", name.span, hint)
    for level in levels:
        if level.lower() == name.text.lower():
            return level
    hint = nearest(name.text, levels, "levels")
    raise MineRuleError(f"There is no level named {name.text}.", name.span, hint)


def _needs_hierarchy(what: str, span: Span, hint: str) -> MineRuleError:
    return MineRuleError(f"{what} needs a hierarchy, and this statement has none.", span, hint)
