"""Finds the order in a condition that pairs a body with a head, so that few pairs are compared.

A comparison is a bound if its operands only rise, or only fall, with one column of the head. The
heads that pass it are then the first or the last in that column's order.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from minerule_sql.binder.query import Column, Role, Window
from minerule_sql.binder.scope import Catalog
from minerule_sql.binder.types import is_moment, is_number
from minerule_sql.sql_text import conjunction
from minerule_sql.syntax.expressions import MIRRORED, Expression

_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
# For each argument of a function: 1 if the result rises with it, -1 if it falls, or else 0.
_FUNCTIONS = {
    r"epoch(_[mun]s)?|julian|to_timestamp|floor|ceil(ing)?|round|trunc": (1, 0),
    r"date_?trunc|time_bucket": (0, 1),
    r"date_?(diff|sub)": (0, -1, 1),
    r"date_add|add": (1, 1),
    r"age|subtract": (1, -1),
}
_SUM_PARTS = re.compile(r"[-+*/.(\[]|::|(?!(AT|COLLATE|ILIKE|GLOB|SIMILAR|OPERATOR)$)\w*")
# Months differ in length, and so do days in a time zone. Where a head's time is moved or measured
# by them, a later one can come out earlier, but never one that is later by this much.
_SLACK = "INTERVAL 5 DAY"
_SHORTEST_DAY = 22  # hours
_EVEN_UNITS = "'(hour|minute|(milli|micro)?second)s?'"


class _Rough(NamedTuple):
    """A time that follows the key, and goes into arithmetic by the calendar."""

    time: str
    sign: int
    difference: str  # if that arithmetic is just an interval between two times


class _Slope(NamedTuple):
    key: Column
    sign: int
    rough: _Rough | None = None


class _Bound(NamedTuple):
    key: Column
    is_upper: bool  # it is true of the first heads
    test: str
    is_rough: bool
    operator: str  # if it is just `BODY.key operator HEAD.key`


class WindowBinder:
    def __init__(
        self,
        catalog: Catalog,
        rewrite: Callable[[Expression], tuple[str, set[Role]]],
        column: Callable[[Expression], tuple[Role, Column] | None],
        pair: str,
    ) -> None:
        """`rewrite` gives an expression's sides, and its SQL over the FROM clause `pair`.

        `column` knows the operands that are just a column of that clause.
        """
        self._catalog, self._rewrite, self._column, self._pair = catalog, rewrite, column, pair

    def bind(self, terms: list[Expression]) -> Window:
        equal: list[str] = []
        read: list[tuple[Expression, list[_Bound | None]]] = []
        for term in terms:
            if same := self._equated(term):
                equal.append(same)
            else:
                read.append((term, list(self._bounds(term)) or [None]))
        bounds = [bound for _, found in read for bound in found if bound]
        # A column that is bounded on both sides leaves the fewest pairs.
        key = max(
            (bound.key for bound in bounds),
            key=lambda column: len({bound.is_upper for bound in bounds if bound.key == column}),
            default=None,
        )
        rest = [
            self._sql(term)
            for term, found in read
            if not all(bound and bound.key == key and not bound.is_rough for bound in found)
        ]
        bounds = [bound for bound in bounds if bound.key == key]
        order = next((bound for bound in bounds if bound.operator), None)
        return Window(
            conjunction([self._sql(term) for term in terms]),
            tuple(equal),
            key,
            order.operator if order else "",
            tuple(bound.test for bound in bounds if not bound.is_upper and bound is not order),
            tuple(bound.test for bound in bounds if bound.is_upper and bound is not order),
            tuple(rest),
        )

    def _equated(self, term: Expression) -> str | None:
        """The head's operand, if the term equates it with the same of the body."""
        match term.comparisons():
            case [(left, "=", right)] if not term.has_subquery():
                by_role = {frozenset(self._roles(one)): one for one in (left, right)}
                body, head = (by_role.get(frozenset([role])) for role in ("body", "head"))
                if body and head and self._sql(head).replace("head.", "body.") == self._sql(body):
                    return f"({self._sql(head)})"
        return None

    def _bounds(self, term: Expression) -> Iterator[_Bound | None]:
        """The term as a conjunction of bounds, with None for any part that is no bound."""
        comparisons = term.comparisons()
        if term.keyword(0) == "NOT" and not _alternatives(term)[1:]:
            comparisons = []
            for alternative in _alternatives(term.part(1).unwrapped()):
                match alternative.unwrapped().comparisons():
                    case [(left, operator, right)] if operator in _NEGATED:
                        comparisons.append((left, _NEGATED[operator], right))
                    case _:
                        yield None
        for left, operator, right in comparisons:
            if operator.startswith("<") or operator == "=":
                yield from self._at_most(left, right, is_strict=operator == "<")
            if operator.startswith(">") or operator == "=":
                yield from self._at_most(right, left, is_strict=operator == ">")

    def _at_most(
        self, small: Expression, large: Expression, *, is_strict: bool
    ) -> Iterator[_Bound | None]:
        operator = "<" if is_strict else "<="
        if found := self._without_abs(small):
            inner, (plain, negated) = self._slope(found[0]), found[1:]
            outer = self._slope(plain)
            rises = inner and outer and inner.sign == outer.sign  # with the distance
            if rises and not self._type(found[0]).startswith("U"):  # unsigned has no negative
                yield from self._at_most(plain, large, is_strict=is_strict)
                yield from self._at_most(negated, large, is_strict=is_strict)
                return
        test = f"({self._sql(small)}) {operator} ({self._sql(large)})"
        match self._column(small), self._column(large):
            case (role, key), (other, same) if key == same and role != other:
                operator = operator if role == "body" else MIRRORED[operator]
                yield _Bound(key, role == "head", test, False, operator)
            case _:
                yield self._bound([(small, 1), (large, -1)], test)

    def _without_abs(self, operand: Expression) -> tuple[Expression, ...] | None:
        """The x of an abs(x) that names the head, then the operand with x and -x in its place."""
        at = 0
        while at < len(operand.tokens):
            stop = operand.call_end(at)
            if stop and self._column(operand.part(at, stop)):  # a key or an aggregate, as a whole
                at = stop
                continue
            is_abs = stop and operand.keyword(at) == "ABS"
            if stop and is_abs and "head" in self._roles(inner := operand.inside(at + 1)):
                texts = (operand.edited([(at, stop, f"({sign}({inner.text}))")]) for sign in "+-")
                return inner, *(Expression(text, operand.span) for text in texts)
            at += 1
        return None

    def _bound(self, operands: list[tuple[Expression, int]], test: str) -> _Bound | None:
        """`test` says that the sum of the signed operands is small."""
        if not (slope := self._combined(operands)):
            return None
        is_upper, rough = slope.sign > 0, slope.rough
        if not rough or self._is_within_a_day(test, rough.difference):
            return _Bound(slope.key, is_upper, test, False, "")
        loose = f"({rough.time} {'-' if slope.sign == rough.sign else '+'} {_SLACK})"
        return _Bound(slope.key, is_upper, test.replace(rough.time, loose), True, "")

    def _is_within_a_day(self, test: str, difference: str) -> bool:
        """Whether the test treats all longer differences alike. Shorter ones need no calendar."""
        if not difference:
            return False
        near, far, back, far_back = (
            f"({test.replace(difference, f'INTERVAL ({sign * hours}) HOUR')})"
            for sign in (1, -1)
            for hours in (_SHORTEST_DAY, 10**7)
        )
        return self._holds(f"{near} = {far} AND {back} = {far_back}")

    def _slope(self, operand: Expression) -> _Slope | None:
        """How the operand follows a column of the head, if it does so in one direction."""
        operand = operand.unwrapped()
        if found := self._column(operand):
            key = found[1]
            return _Slope(key, 1) if is_number(key.type) or is_moment(key.type) else None
        top = list(operand.top_level())
        if not all(_SUM_PARTS.fullmatch(operand.keyword(at)) for at in top):
            return None
        for operators in (("+", "-"), ("*", "/"), ("::",)):
            if cuts := [at for at in top if operand.keyword(at) in operators]:
                return self._of_operator(operand, cuts[-1])
        return self._of_call(operand) if operand.is_call() else None

    def _of_operator(self, operand: Expression, at: int) -> _Slope | None:
        operator, left, right = operand.keyword(at), operand.part(0, at), operand.part(at + 1)
        if operator == "::":
            return self._of_cast(left, operand)
        if operator in "+-":
            if left.keyword(len(left.tokens) - 1) in ("+", "-"):  # the sign of a constant
                is_constant = "head" not in self._roles(right)
                return self._of_operator(operand, at - 1) if is_constant else None
            if left.keyword(len(left.tokens) - 1) in ("*", "/"):
                return None
            return self._combined([(left, 1), (right, 1 if operator == "+" else -1)], operand)
        if left.keyword(at - 1) == "/":  # the second half of //
            left = left.part(0, at - 1)
        elif operator == "*" and self._is_positive(left):
            left, right = right, left
        return self._slope(left) if self._is_positive(right) else None

    def _of_call(self, call: Expression) -> _Slope | None:
        name, inside = call.name(0).lower(), call.inside(1)
        arguments = inside.split_at(inside.commas())
        words = [at for at in inside.top_level() if inside.keyword(at) == "AS"]
        if name == "cast" and words:
            return self._of_cast(inside.part(0, words[-1]), call)
        if name in ("extract", "date_part", "datepart"):
            is_epoch = inside.tokens[0].text.strip("'").lower() == "epoch"
            return self._slope(inside.part(2)) if is_epoch else None
        for names, signs in _FUNCTIONS.items():
            if re.fullmatch(names, name) and len(arguments) <= len(signs):
                return self._combined(list(zip(arguments, signs, strict=False)), call)
        return None

    def _of_cast(self, value: Expression, cast: Expression) -> _Slope | None:
        before, after = self._type(value), self._type(cast)
        keeps_order = is_number(before) and is_number(after)
        # The clock goes back when summer time ends, but the date does not.
        keeps_order |= is_moment(before) and after == "DATE"
        keeps_order |= before in ("DATE", "TIMESTAMP") and after == "TIMESTAMP"
        return self._slope(value) if keeps_order else None

    def _combined(
        self, operands: list[tuple[Expression, int]], whole: Expression | None = None
    ) -> _Slope | None:
        """Takes the signed operands of `whole`, or of a comparison. Just one may name the head."""
        moving = [(one, sign) for one, sign in operands if "head" in self._roles(one)]
        if len(moving) != 1 or not moving[0][1]:
            return None
        [(operand, sign)] = moving
        if not whole and (found := self._column(operand)) and found[1].type in ("TIME", "INTERVAL"):
            return _Slope(found[1], sign)  # these keep their order only as they stand
        if not (slope := self._slope(operand)):
            return None
        fixed = [one for one, _ in operands if one.tokens and one is not operand]
        rough = slope.rough
        if not rough and (difference := self._by_calendar(operand, fixed, whole)) is not None:
            rough = _Rough(self._sql(operand), slope.sign, difference)
        return _Slope(slope.key, slope.sign * sign, rough)

    def _by_calendar(
        self, time: Expression, fixed: list[Expression], whole: Expression | None
    ) -> str | None:
        """None if `whole` keeps the order of that operand. Otherwise its `_Rough.difference`."""
        if not is_moment(kind := self._type(time)):
            return None
        kinds = [self._type(one) for one in fixed]
        is_zoned = "ZONE" in kind
        if not is_zoned and kind != "DATE" and any("ZONE" in one for one in kinds):
            return ""  # the cast moves the hour that summer time skips
        if not whole:
            return None
        is_zoned |= any("ZONE" in one for one in kinds)
        name = whole.name(0).lower().replace("_", "") if whole.is_call() else "add"
        if name in ("age", "julian") and is_zoned:  # they read the clock, which can go back
            return ""
        if name == "age" or (is_zoned and self._type(whole) == "INTERVAL"):
            return self._sql(whole)
        if name == "datesub":
            units = _EVEN_UNITS if is_zoned else rf"{_EVEN_UNITS}|'(day|week)s?'"
            return None if re.fullmatch(units, fixed[0].text.lower()) else ""
        if name in ("add", "dateadd", "subtract") and kind != "DATE":
            return "" if any(self._varies(one, by_day=is_zoned) for one in fixed) else None
        return None

    def _varies(self, operand: Expression, *, by_day: bool) -> bool:
        """Whether it may be an interval whose length depends on the date."""
        if self._type(operand) != "INTERVAL" and operand.kind(0) != "string":
            return False
        length = f"coalesce(TRY_CAST(({self._sql(operand)}) AS INTERVAL), INTERVAL 0 DAY)"
        if by_day:
            return not self._holds(f"abs(epoch({length})) < {_SHORTEST_DAY} * 3600")
        return not self._holds(f"month({length}) = 0 AND year({length}) = 0")

    def _is_positive(self, operand: Expression) -> bool:
        """Whether it is a constant number above zero."""
        return bool(operand.tokens) and self._holds(f"({self._sql(operand)})::DOUBLE > 0")

    def _holds(self, test: str) -> bool:
        """Whether it is constant and true."""
        # The argument of `range` is evaluated as it is bound, and 'x' is no number.
        return bool(self._catalog.attempt(f"FROM range(if({test}, '0', 'x')::INTEGER)"))

    def _sql(self, operand: Expression) -> str:
        return self._rewrite(operand)[0]

    def _roles(self, operand: Expression) -> set[Role]:
        return self._rewrite(operand)[1]

    def _type(self, operand: Expression) -> str:
        schema = self._catalog.attempt(f"SELECT {self._sql(operand)} {self._pair}")
        return schema[0][1] if schema else ""


def _alternatives(term: Expression) -> list[Expression]:
    return term.split_at([at for at in term.top_level() if term.keyword(at) == "OR"])
