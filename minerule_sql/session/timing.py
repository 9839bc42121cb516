"""Reads from a statement's clauses when a rule's head comes, for its record to put in words."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from minerule_sql.binder.query import BoundSource
from minerule_sql.binder.types import is_moment
from minerule_sql.errors import Span
from minerule_sql.syntax.expressions import MIRRORED, Expression

_UNITS = "second|minute|hour|day|week|month|quarter|year"
_TIME_NAME = re.compile(rf"{_UNITS}|date|time|visit|step|period|(^|_)(t|ts|at|seq)$", re.IGNORECASE)
_LENGTH = re.compile(
    rf"(?:INTERVAL\s*)?[(']*\s*([\d.]+)['\s)]*(?:((?:milli|micro)?(?:{_UNITS}))s?)?'?",
    re.IGNORECASE,
)
_SIDE = re.compile(r"""(BODY|LHS|HEAD|RHS)\s*\.\s*(\w+|"[^"]+")(?:::\w+)?""", re.IGNORECASE)
_DATE_DIFF = re.compile(rf"date_?diff\(\s*'({_UNITS})s?'\s*,([^,]+),([^,]+)\)", re.IGNORECASE)


class Timing(NamedTuple):
    relation: str
    gaps: tuple[tuple[str, str], ...] = ()
    unit: str = ""


class _Bound(NamedTuple):
    """`HEAD.key - BODY.key operator sign * length`. An empty length is zero."""

    key: str
    operator: str
    sign: int
    length: str
    unit: str = ""

    def reversed(self) -> "_Bound":
        return self._replace(operator=MIRRORED[self.operator], sign=-self.sign)

    @property
    def is_positive(self) -> bool:
        """Whether it only lets the difference be above zero."""
        is_above_zero = bool(self.length) and self.sign > 0
        return (is_above_zero and self.operator[0] != "<") or (
            self.operator == ">" and not self.length
        )


def timing_of(source: BoundSource, gaps: Mapping[str, str], conditions: list[str]) -> Timing:
    """`gaps` are those of SEQUENCE BY. A condition that is not understood is just a link."""
    if source.timeline:
        time = source.timeline.time
        unit = _unit(time.title, time.type)
        return Timing(
            "later", tuple((name, _in_words(gap, unit)) for name, gap in gaps.items()), unit
        )
    types = {key.title.lower(): key.type for key in source.clusters.keys} if source.clusters else {}
    bounds = [
        bound
        for text in conditions
        for bound in _bounds(Expression(text, Span(text, 0, len(text))))
        if is_moment(types.get(bound.key, "")) or bound.unit or _TIME_NAME.search(bound.key)
    ]
    for relation, seen in (("later", bounds), ("earlier", [one.reversed() for one in bounds])):
        if key := next((bound.key for bound in seen if bound.is_positive), None):
            unit = _unit(key, types.get(key, ""))
            return Timing(relation, tuple(_gaps([one for one in seen if one.key == key], unit)))
    return Timing("linked")


def _gaps(bounds: list[_Bound], unit: str) -> Iterator[tuple[str, str]]:
    for _, operator, sign, length, own_unit in bounds:
        if not length or sign < 0:
            continue
        if operator in (">=", "=") and length != "1":
            yield "after", _in_words(length, own_unit or unit)
        if operator in ("<=", "<", "="):
            yield "within", "under " * (operator == "<") + _in_words(length, own_unit or unit)


def _unit(name: str, type_name: str) -> str:
    if is_moment(type_name) and type_name != "DATE":
        return ""
    if type_name == "DATE" or name.lower() == "date":
        return "days"
    named = re.search(rf"(?:^|_)({_UNITS}|visit|step)s?$", name, re.IGNORECASE)
    return f"{named[1].lower()}s" if named else "time units"


def _in_words(length: str, unit: str) -> str:
    """`INTERVAL 10 MINUTE` is 10 minutes. The value of a parameter is not told."""
    found = _LENGTH.fullmatch(length)
    if not found:
        return "a set time" if re.search(r"[$…]", length) else length
    unit = f"{found[2].lower()}s" if found[2] else unit
    singular = re.sub(r"s\b", "", unit, count=1)
    return f"{found[1]} {singular if found[1] == '1' else unit}".strip()


def _bounds(condition: Expression) -> Iterator[_Bound]:
    """The terms that compare the difference of one key of the two sides with a length."""
    if condition.text.endswith("…"):  # it was cut short
        return
    for term in condition.terms():
        for left, operator, right in term.comparisons():
            sides: dict[tuple[str, bool], int] = {}  # signs, by key and whether it is the head's
            lengths, unit = [], ""
            for sign, text in [*_summands(left, 1), *_summands(right, -1)]:
                parts = [(sign, text)]
                if call := _DATE_DIFF.fullmatch(text):
                    parts, unit = [(-sign, call[2]), (sign, call[3])], f"{call[1].lower()}s"
                for factor, part in parts:
                    if side := _SIDE.fullmatch(part.strip()):
                        key = side[2].strip('"').lower(), side[1].upper() in ("HEAD", "RHS")
                        sides[key] = sides.get(key, 0) + factor
                    elif part != "0":
                        lengths.append((-factor, part))
            names = {name for name, _ in sides}
            sign, length = lengths[0] if lengths else (1, "")
            is_constant = not length or _LENGTH.fullmatch(length) or re.fullmatch(r"\$\w+", length)
            if (
                len(names) == 1
                and sorted(sides.values()) == [-1, 1]
                and is_constant
                and not lengths[1:]
            ):
                [name] = names
                bound = _Bound(name, operator, sign, length, unit)
                yield bound if sides[name, True] > 0 else bound.reversed()


def _summands(sql: Expression, sign: int) -> Iterator[tuple[int, str]]:
    cuts = [at for at in sql.top_level() if sql.keyword(at) in ("+", "-")]
    signs = [sign, *(sign if sql.keyword(at) == "+" else -sign for at in cuts)]
    for factor, part in zip(signs, sql.split_at(cuts), strict=True):
        if part.tokens:
            yield factor, part.text
