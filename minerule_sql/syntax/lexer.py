"""Reads the grammars' terminals: names, numbers and opaque runs of SQL.

The parser says which terminals it can take next, so almost no word is reserved. Only a run of SQL
has to find its own end, which is the start of the next clause.
"""

import re
from collections.abc import Callable, Container
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.syntax import limits, tree
from minerule_sql.syntax.token_range import BRACKETS, CLOSERS, TokenRange

Embed = Callable[[TokenRange], tree.Sql]
Reading = tuple[object, int] | None  # a terminal's value, and the position after it

# Outside brackets, none of these can continue an expression or a FROM clause.
_SQL_CLAUSES = r"""
    FROM | WHERE | HAVING | LIMIT | RETURNING | SELECT | INTO | QUALIFY | UNION | EXCEPT | INTERSECT
  | (GROUP|ORDER|PARTITION|CLUSTER|LABEL)\ BY | USING\ HIERARCHY
  | WITH(?!\ ORDINALITY\ |\ TIME\ ZONE\ )
"""
_QUERY_WORDS = frozenset(("SELECT", "PIVOT", "UNPIVOT"))
_RESERVED = re.compile(rf"(?:{_SQL_CLAUSES})\ ", re.VERBOSE)
_OPERANDS = ("word", "quoted", "number", "string", "parameter")
_TIME_WORDS = ("AFTER", "WITHIN", "SPAN", "COUNTING")
_BEFORE_OPERAND = ("CASE", "WHEN", "THEN", "ELSE", "AND", "OR", "NOT")
# These begin a clause only where the SQL before them could end, and are names anywhere else.
_AFTER_OPERAND = re.compile(
    r"""(COMPARE|VERSUS)\ (?!(AND|OR|IS|IN|AS|ON|USING|ASC|DESC|NULLS|THEN|ELSE|END|WHEN|TO)\ )
      (?!(\w+\ ){0,3}JOIN\ |TABLESAMPLE\ |(UN)?PIVOT\ )[\w<(\[{+-]
    | DISCRETIZE\ (?!(GROUP|ORDER|PARTITION|CLUSTER|LABEL|SEQUENCE)\ BY)\S+\ (,|BY)[ ]
    | MERGING\ UP\ TO\ """,
    re.VERBOSE,
)
_OPERATORS = (*_BEFORE_OPERAND, "AS", "BY", "ON", "JOIN", "IN", "LIKE", "ILIKE", "BETWEEN", "FROM")
LOOKAHEAD = 6  # tokens: enough to recognise any clause or keyword


class Cardinality(NamedTuple):
    least: int
    most: int | None
    span: Span


class Number(NamedTuple):
    value: tree.Number
    span: Span


class Text(NamedTuple):
    value: str
    span: Span


def clause_pattern(own_clauses: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{_SQL_CLAUSES}|{own_clauses})\ ", re.VERBOSE)


def name_at(sql: TokenRange, position: int) -> tree.Name | None:
    text = sql.name(position)
    return tree.Name(text, sql.span_at(position)) if text else None


def parameter_at(sql: TokenRange, position: int) -> tree.Parameter | None:
    """A `$name`. DuckDB's numbered parameters are not ours."""
    if sql.kind(position) != "parameter":
        return None
    name = sql.tokens[position].text[1:]
    return None if name[0].isdigit() else tree.Parameter(name, sql.span_at(position))


class Lexer:
    def __init__(self, sql: TokenRange, clauses: re.Pattern[str], embed: Embed) -> None:
        self._sql = sql
        self._clauses = clauses
        self._embed = embed
        # Where the grammar allows several, the first that fits is taken.
        self.readers: dict[str, Callable[[int], Reading]] = {
            "CARDINALITY": self._cardinality,
            "COLUMNS": self._columns,
            "TUPLE": self._tuple,
            "INTERVAL": self._interval,
            "NUMBER": self._number,
            "LEVEL": self._level,
            "TEXT": self._text,
            "NAME": self._name,
            "RELATION": self._relation,
            "TABLE": lambda position: self._embedded(position, ("TO",)),
            "FROM_CLAUSE": lambda position: self._embedded(position, ()),
            "TIME": self._time,
            "EXPRESSION": lambda position: self._embedded(position, (",", "AS", "..", "...")),
        }

    def starts_clause(self, position: int) -> bool:
        sql = self._sql
        if sql.kind(position) not in ("word", "quoted"):
            return False
        if sql.keyword(position - 1) == ".":
            return False
        if sql.keyword(position - 1) == "DISTINCT" and sql.keyword(position - 2) in ("IS", "NOT"):
            return False
        return bool(self._clauses.match(sql.phrase(position, LOOKAHEAD)))

    def _ends_sql(self, start: int, position: int) -> bool:
        """Whether a clause ends the SQL that began at `start`."""
        sql, before = self._sql, self._sql.keyword(position - 1)
        if position >= len(sql.tokens) or self.starts_clause(position):
            return True
        if position == start or not _AFTER_OPERAND.match(sql.phrase(position, LOOKAHEAD)):
            return False
        is_operand = sql.kind(position - 1) in _OPERANDS and before not in _OPERATORS
        return (is_operand or before in CLOSERS) and not self.starts_clause(position + 1)

    def _embedded(self, start: int, enders: Container[str]) -> Reading:
        sql, stop = self._sql, start
        while not self._ends_sql(start, stop):
            word = sql.keyword(stop)
            if word in CLOSERS or word == ";":
                break
            if word in enders and not (word.isalpha() and sql.keyword(stop - 1) == "."):
                break
            stop = sql.after(stop)
        return (self._embed(sql.part(start, stop)), stop) if stop > start else None

    def _time(self, start: int) -> Reading:
        """AFTER, WITHIN, SPAN and COUNTING end it, except where a column of that name is due."""
        sql, stop, is_due = self._sql, start, True
        while not self._ends_sql(start, stop):
            word = sql.keyword(stop)
            if word in (*CLOSERS, ";", ",", "AS") or (word in _TIME_WORDS and not is_due):
                break
            is_due = word in _BEFORE_OPERAND or not (
                sql.kind(stop) in _OPERANDS or word in BRACKETS
            )
            stop = sql.after(stop)
        return (self._embed(sql.part(start, stop)), stop) if stop > start else None

    def _name(self, position: int) -> Reading:
        name = name_at(self._sql, position)
        reserved = _RESERVED.match(self._sql.phrase(position, LOOKAHEAD))
        return (name, position + 1) if name and not reserved else None

    def _level(self, position: int) -> Reading:
        name = name_at(self._sql, position)
        return (name, position + 1) if name and self._sql.keyword(position + 1) == ":" else None

    def _interval(self, start: int) -> Reading:
        low = self._number(start)
        if not low or self._sql.phrase(low[1], 3) != ", ... , ":
            return None
        high = self._number(low[1] + 3)
        return ((low[0], high[0]), high[1]) if high else None

    def _text(self, position: int) -> Reading:
        token = self._sql.tokens[position]
        quote = token.text[0]
        if quote not in "'\"":
            return None
        value = token.text[1:-1].replace(quote * 2, quote)
        return Text(value, self._sql.span_at(position)), position + 1

    def _number(self, start: int) -> Reading:
        sql = self._sql
        if parameter := parameter_at(sql, start):
            return Number(parameter, parameter.span), start + 1
        stop = start + (2 if sql.keyword(start) in ("-", "+") else 1)
        if sql.kind(stop - 1) != "number":
            return None
        span = sql.part(start, stop).span
        text = "".join(token.text for token in sql.tokens[start:stop])
        return Number(_decimal(text, span), span), stop

    def _cardinality(self, start: int) -> Reading:
        sql = self._sql
        if sql.keyword(start + 1) not in ("..", "..."):
            return None
        span = sql.part(start, start + 3).span
        written = " ".join(token.text for token in sql.tokens[start : start + 3])
        match = re.fullmatch(r"([0-9]{1,9}) \.\. (?:([0-9]{1,9})|[nN])", written)
        hint = "Write the least and the most items, as in 1..1, 2..4 or 1..n, where n sets no cap."
        if not match:
            raise MineRuleError(f"{span.text[:40]} is not a cardinality.", span, hint)
        least, most = int(match[1]), int(match[2]) if match[2] else None
        if least == 0:
            raise MineRuleError("A cardinality starts at 1 or more: no side is empty.", span, hint)
        if most is not None and most < least:
            reason = f"No set has at least {least} and at most {most} items."
            raise MineRuleError(reason, span, hint)
        return Cardinality(least, most, span), start + 3

    def _columns(self, start: int) -> Reading:
        sql = self._sql
        present = sql.keyword(start) == "PRESENT"
        opener = start + present + 1
        if sql.phrase(opener - 1, 2) != "COLUMNS ( ":
            return None
        stop = sql.after(opener)
        span = sql.part(start, stop).span
        if not self._ends_elements(stop):
            if present or sql.keyword(stop) == ",":
                hint = "List every column inside it, and compute new columns in the FROM clause."
                raise MineRuleError("COLUMNS(...) must be the whole element.", span, hint)
            return None
        arguments = tuple(map(self._embed, sql.inside(opener).split_at_commas()))
        if not arguments:
            raise MineRuleError("COLUMNS() names no column.", span, "COLUMNS(*) takes them all.")
        return tree.Columns(arguments, present, span), stop

    def _tuple(self, start: int) -> Reading:
        sql, stop = self._sql, self._sql.after(start)
        if sql.keyword(start) != "(" or not self._ends_elements(stop):
            return None
        inside = sql.inside(start)
        if any(inside.keyword(position) in _QUERY_WORDS for position in inside.top_level()):
            return None
        if inside.keyword(0) == "FROM" or inside.phrase(0, 2) == "APPLY RULES ":
            return None
        members = tuple(map(self._embed, inside.split_at_commas()))
        return (members, stop) if members else None

    def _ends_elements(self, position: int) -> bool:
        is_end = position >= len(self._sql.tokens)
        return is_end or self._sql.keyword(position) == "AS" or self.starts_clause(position)

    def _relation(self, start: int) -> Reading:
        sql, stop = self._sql, self._sql.after(start)
        if self._name(start):
            while sql.keyword(stop) == "." and sql.name(stop + 1):
                stop += 2
        elif sql.keyword(start) != "(" and sql.kind(start) != "string":
            return None
        return self._embed(sql.part(start, stop)), stop


def _decimal(text: str, span: Span) -> Decimal:
    try:
        value = Decimal(text)
        if len(text) <= limits.MAX_DIGITS and abs(value.adjusted()) <= limits.MAX_DIGITS:
            return value
    except InvalidOperation:  # the exponent is beyond even a Decimal
        pass
    hint = f"Use at most {limits.MAX_DIGITS} digits."
    raise MineRuleError("This number is out of range.", span, hint)
