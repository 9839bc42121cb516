"""Minimums and sort keys in the form that branch and bound takes."""

import sys
from collections.abc import Iterable
from math import inf, nextafter
from typing import NamedTuple

from minerule_sql.binder.query import MeasureBound
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Plan

Key = tuple[str, bool]  # a column, and whether it descends


class Criterion(NamedTuple):
    """A formula that is to be great, once it is multiplied by its sign."""

    postfix: tuple[str, ...]
    sign: int
    has_peak: bool = True  # as a `Measure` has it
    is_monotone: bool = True
    least: float = -inf


def _criterion(plan: Plan, measure: str, sign: int) -> Criterion | None:
    """None if the kernel cannot compute it. It does not count a head of several items."""
    known = MEASURES.get(measure)
    if not known or not known.formula.postfix:
        return None
    if "head_count" in known.formula.postfix and plan.has_long_heads:
        return None
    return Criterion(
        known.formula.postfix, sign, known.has_peak and sign > 0, known.is_monotone and sign > 0
    )


def _bounds(plan: Plan) -> list[MeasureBound]:
    given = plan.query.thresholds.minimums.items()
    return [*(MeasureBound(name, ">=", least) for name, least in given), *plan.pushed.bounds]


def _minimums(plan: Plan, bound: MeasureBound) -> list[Criterion]:
    found = []
    for sign in {"=": (1, -1), ">": (1,), ">=": (1,)}.get(bound.operator, (-1,)):
        if criterion := _criterion(plan, bound.measure, sign):
            least = min(max(sign * bound.value, -sys.float_info.max), sys.float_info.max)
            is_strict = "=" not in bound.operator
            found.append(criterion._replace(least=nextafter(least, inf) if is_strict else least))
    return found


def minimums(plan: Plan) -> list[Criterion]:
    """But for the least confidence, which the search has by itself."""
    own = MeasureBound("confidence", ">=", plan.query.thresholds.confidence)
    return [one for bound in _bounds(plan) if bound != own for one in _minimums(plan, bound)]


def is_exact(plan: Plan) -> bool:
    """Whether branch and bound tests all of the thresholds and the rule condition itself."""
    if plan.other_terms or plan.query.thresholds.level_supports:
        return False
    return all(_minimums(plan, bound) for bound in _bounds(plan))


def sort_keys(plan: Plan, order: Iterable[Key]) -> list[Criterion]:
    """The leading keys of an order, as far as the kernel can compute them."""
    found: list[Criterion] = []
    for column, descends in order:
        if column == "body_id":
            found += [Criterion(("body_size",), -1), Criterion(("body_serial",), 1)]
        elif column == "head_id":
            found += [Criterion(("head_size",), -1), Criterion(("serial",), 1)]
            found += [Criterion(("last_item",), -1)]
        elif column == "part":
            found.append(Criterion(("part",), -1))
        elif criterion := _criterion(plan, column, 1 if descends else -1):
            found.append(criterion)
        else:
            break
    return found
