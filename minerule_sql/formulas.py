"""Arithmetic over a pattern's counts, written once for both DuckDB and the kernel."""

from __future__ import annotations

from math import isqrt
from typing import NamedTuple


class Formula(NamedTuple):
    sql: str
    postfix: tuple[str, ...]

    def __str__(self) -> str:
        return self.sql


def variable(name: str) -> Formula:
    return Formula(name, (name,))


def _chain(operator: str, operands: tuple[Formula, ...], cast: str = "") -> Formula:
    first, *others = operands
    sql = f" {operator} ".join(f"{operand}{cast}" for operand in operands)
    words = (word for other in others for word in (*other.postfix, operator))
    return Formula(f"({sql})", (*first.postfix, *words))


def total(*terms: Formula) -> Formula:
    return _chain("+", terms)


def difference(*terms: Formula) -> Formula:
    return _chain("-", terms)


def product(*factors: Formula) -> Formula:
    return _chain("*", factors, "::DOUBLE")


def call(function: str, *arguments: Formula) -> Formula:
    """Of sqrt, abs or greatest."""
    words = (word for argument in arguments for word in argument.postfix)
    return Formula(f"{function}({', '.join(map(str, arguments))})", (*words, function))


def determinant(a: Formula, b: Formula, c: Formula, d: Formula) -> Formula:
    """ab - cd, where b is the greatest. The products may nearly cancel, so they stay integers."""
    sql = (
        f"(CASE WHEN {b} <= {isqrt(2**63 - 1)} THEN ({a} * {b} - {c} * {d})::DOUBLE"
        f" ELSE ({a}::HUGEINT * {b} - {c}::HUGEINT * {d})::DOUBLE END)"
    )
    return Formula(sql, (*a.postfix, *b.postfix, *c.postfix, *d.postfix, "determinant"))


def ratio(top: Formula, bottom: Formula, *, unbounded: bool = False) -> Formula:
    """top / bottom, or NULL at 0 / 0. `unbounded` says that bottom can be zero when top is not."""
    limit = f" WHEN {top} <> 0 THEN {top} * 'Infinity'::DOUBLE" if unbounded else ""
    sql = f"(CASE WHEN {bottom} <> 0 THEN {top}::DOUBLE / {bottom}{limit} END)"
    return Formula(sql, (*top.postfix, *bottom.postfix, "/"))
