"""Runs a Lark grammar over a statement. Importing this module imports Lark."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import lark
from lark.parsers.lalr_interactive_parser import InteractiveParser

from minerule_sql.errors import Span
from minerule_sql.syntax import limits, parser_cache, tree
from minerule_sql.syntax.lexer import LOOKAHEAD, Embed, Lexer, Number, Text
from minerule_sql.syntax.token_range import TokenRange

Parsed = TypeVar("Parsed")

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the grammars inside the package; a checkout has them beside it.
GRAMMARS = _PACKAGE / "grammar" if (_PACKAGE / "grammar").is_dir() else _PACKAGE.parent / "grammar"


def members(_builder: object, *children: Any) -> tuple[Any, ...]:
    return children


def _call(method: Callable[..., Any], _rule: str, children: list[Any], _meta: object) -> Any:
    return method(*(child.value if isinstance(child, lark.Token) else child for child in children))


# A builder's methods take a rule's children as arguments, with the lexer's values for its tokens.
takes_values = lark.v_args(wrapper=_call)


@takes_values
class Builder(lark.Transformer[lark.Token, Any]):
    """Makes a node of each rule as it is reduced. These are the rules of both grammars."""

    expressions = names = dotted_name = keys = thresholds = members

    def replace(self, keyword: Text | None) -> bool:
        return keyword is not None

    def hierarchy(
        self, table: tree.Sql, levels: tuple[tree.Name, ...] | None, column: tree.Name | None
    ) -> tree.HierarchyUse:
        return tree.HierarchyUse(table, levels or (), column)

    def key(self, expression: tree.Sql, alias: tree.Name | None) -> tree.Named:
        return tree.Named(expression, alias)

    def group_by(
        self, keys: tuple[tree.Named, ...] | None, condition: tree.Sql | None
    ) -> tuple[tuple[tree.Named, ...], tree.Sql | None]:
        return keys or (), condition

    cluster_by = group_by

    def quantity(self, number: Number, unit: Text | None) -> tree.Quantity:
        if unit is None:
            return tree.Quantity(number.value, "plain", number.span)
        span = spanning(number.span, unit.span)
        name: Any = "percent" if unit.value == "%" else unit.value.lower()
        return tree.Quantity(number.value, name, span)


def spanning(first: Span, last: Span) -> Span:
    return Span(first.script, first.start, last.end)


class _NoLexer(lark.lexer.Lexer):
    """Keeps Lark from compiling a lexer of its own: `Grammar.parse` hands it each token."""

    def __init__(self, _configuration: object) -> None:
        pass

    def lex(self, *_state: object) -> Iterator[lark.Token]:
        return iter(())


class Grammar(Generic[Parsed]):
    """A grammar file, whose start rule builds a function from the statement's span to its tree."""

    def __init__(self, file: str, start: str, builder: Builder, clauses: re.Pattern[str]) -> None:
        self._file = file
        self._start = start
        self._builder = builder
        self._clauses = clauses

    def parse(self, sql: TokenRange, embed: Embed) -> Parsed:
        limits.check_size(sql)
        lexer = Lexer(sql, self._clauses, embed)
        state = self._parser.parse_interactive("")
        taken: list[lark.Token] = []
        position = 0
        try:
            while position < len(sql.tokens):
                if sql.keyword(position) == "," and lexer.starts_clause(position + 1):
                    position += 1  # DuckDB lets a list end with a comma
                token, after = _next_token(sql, position, lexer, state, self._keywords)
                state.feed_token(token)
                taken.append(token)
                position = after
            finish: Callable[..., Parsed] = state.feed_token(lark.Token("$END", ""))
        except lark.UnexpectedToken:
            from minerule_sql.syntax import hints

            # The failed token may have closed clauses that were still open, so start afresh.
            state = self._parser.parse_interactive("")
            for token in taken:
                state.feed_token(token)
            accepted = state.accepts()  # type: ignore[no-untyped-call]
            expected = {self._keywords.get(name, name) for name in accepted}
            raise hints.syntax_error(sql, position, expected) from None
        return finish(span=sql.span)

    @cached_property
    def _parser(self) -> lark.Lark:
        text = (GRAMMARS / self._file).read_text(encoding="utf-8")
        build = partial(lark.Lark, text, start=self._start, parser="lalr", lexer=_NoLexer)
        return parser_cache.cached(self._start, text, partial(build, transformer=self._builder))

    @cached_property
    def _keywords(self) -> dict[str, str]:
        """From Lark's name for a terminal to its words."""
        return {terminal.name: terminal.pattern.value for terminal in self._parser.terminals}


def _next_token(
    sql: TokenRange, position: int, lexer: Lexer, state: InteractiveParser, keywords: dict[str, str]
) -> tuple[lark.Token, int]:
    choices = state.choices()  # type: ignore[no-untyped-call]
    ahead = sql.phrase(position, LOOKAHEAD)
    for terminal in choices:
        if (keyword := keywords.get(terminal)) and ahead.startswith(keyword + " "):
            stop = position + keyword.count(" ") + 1
            return _token(terminal, Text(keyword, sql.part(position, stop).span)), stop
    for terminal, read in lexer.readers.items():
        if terminal in choices and (reading := read(position)):
            return _token(terminal, reading[0]), reading[1]
    return lark.Token("UNEXPECTED", ""), position


def _token(terminal: str, value: object) -> lark.Token:
    token = lark.Token(terminal, terminal)
    token.value = value
    return token
