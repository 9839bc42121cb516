"""Expressions that know both their SQL text and their value, with SQL's treatment of NULL.

A scope maps a variable (BODY, HEAD, ITEMSET, or None for bare columns) to a list of rows. A column
reads the first row and an aggregate reads all, so one kind of expression serves every clause.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

OPERATORS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "//": operator.floordiv,
}
AGGREGATES = {
    "SUM": sum,
    "MIN": min,
    "MAX": max,
    "AVG": lambda values: Fraction(sum(values), len(values)),
    "COUNT": len,
}


@dataclass(frozen=True)
class Expression:
    sql: str
    value: Callable
    variables: frozenset = frozenset()


def literal(value):
    return "NULL" if value is None else repr(value)


def _call(template, function, *operands):
    """Apply a function to expressions, or to plain values, which stand for constants."""
    parts = [
        part if isinstance(part, Expression) else Expression(literal(part), lambda _, v=part: v)
        for part in operands
    ]
    return Expression(
        template.format(*(part.sql for part in parts)),
        lambda scope: function(*(part.value(scope) for part in parts)),
        frozenset().union(*(part.variables for part in parts)),
    )


def _strict(function):
    return lambda *values: None if None in values else function(*values)


def column(name, variable=None):
    sql = f"{variable}.{name}" if variable else name
    return Expression(sql, lambda scope: scope[variable][0][name], frozenset({variable}))


def aggregate(function, name, variable=None):
    def value(scope):
        values = [row[name] for row in scope[variable] if row[name] is not None]
        return AGGREGATES[function](values) if values or function == "COUNT" else None

    return Expression(f"{function}({column(name, variable).sql})", value, frozenset({variable}))


def size(variable=None):
    """COUNT(*) of a group, or COUNT(BODY) of a rule."""
    return Expression(f"COUNT({variable or '*'})", lambda scope: len(scope[variable]))


def member(constant, variable, negated=False):
    def value(scope):
        return any(row["element"] == constant for row in scope[variable]) != negated

    return Expression(f"{literal(constant)} {'NOT IN' if negated else 'IN'} {variable}", value)


def measure(name):
    return Expression(name.upper(), lambda scope: scope["measure"](name))


def binary(left, symbol, right):
    return _call(f"{{}} {symbol} {{}}", _strict(OPERATORS[symbol]), left, right)


def between(value, low, high):
    def inside(v, least, most):
        return _and(_strict(operator.le)(least, v), _strict(operator.le)(v, most))

    return _call("{} BETWEEN {} AND {}", inside, value, low, high)


def one_of(value, constants):
    template = "{} IN (" + ", ".join(map(literal, constants)) + ")"
    return _call(template, _strict(lambda v: v in constants), value)


def upper(value):
    return _call("upper({})", _strict(str.upper), value)


def is_null(value):
    return _call("{} IS NULL", lambda v: v is None, value)


def _and(*values):
    return False if False in values else None if None in values else True


def _or(*values):
    return True if True in values else None if None in values else False


def both(left, right):
    return _call("({} AND {})", _and, left, right)


def either(left, right):
    return _call("({} OR {})", _or, left, right)


def negation(term):
    return _call("NOT ({})", _strict(operator.not_), term)


def passes(terms, scope):
    """Whether every top-level AND term is true; NULL is not."""
    return all(term.value(scope) for term in terms)
