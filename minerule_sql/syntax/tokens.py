"""Cuts text into SQL tokens, so that strings, quoted names and comments stay opaque."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from minerule_sql.errors import MineRuleError, Span

_TOKEN = re.compile(
    r"""
      (?P<skip>\s+|\ufeff|--[^\n\r]*)
    | (?P<comment>/\*)
    | (?P<string>[eE]'(?:[^'\\]++|\\.|'')*+'|'(?:[^']++|'')*+')
    | (?P<quoted>"(?:[^"]++|"")*+"|`(?:[^`]++|``)*+`)
    | (?P<unclosed>[eE]?'|["`])
    | (?P<dollars>\$(?:[^\W\d]\w*+)?\$)
    | (?P<parameter>\$\w+)
    | (?P<number>(?:\d[\d_]*+(?:\.(?!\.)[\d_]*+)?|\.\d[\d_]*+)(?:[eE][+-]?\d+)?)
    | (?P<word>(?:\w|[^\x00-\x7f\s])(?:[\w$]|[^\x00-\x7f\s])*+)
    | (?P<symbol>\.\.\.?|::|:=|=>|<=>|<->|->>?|<<|>>|<=|>=|<>|!=|==|\|\||.)
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    kind: str  # word, quoted, string, number, parameter or symbol
    text: str
    start: int
    end: int

    @property
    def keyword(self) -> str:
        """What to compare with a keyword or a symbol; empty for data and quoted names."""
        return self.text.upper() if self.kind in ("word", "symbol") else ""

    @property
    def name(self) -> str:
        """The identifier that the token spells; empty if it is none."""
        if self.kind == "quoted":
            return self.text[1:-1].replace(self.text[0] * 2, self.text[0])
        return self.text if self.kind == "word" else ""

    @property
    def string(self) -> str:
        """The text between a string's quotes."""
        text = self.text
        quote = text[: text.index("$", 1) + 1] if text[0] == "$" else "'"
        inside = text[text.index(quote) + len(quote) : -len(quote)]
        return inside.replace("''", "'") if quote == "'" else inside


def tokenize(text: str) -> Iterator[Token]:
    position = 0
    while match := _TOKEN.match(text, position):
        kind, start, position = str(match.lastgroup), match.start(), match.end()
        if kind == "comment":
            position = _end_of_comment(text, start)
        elif kind == "dollars":
            closing = text.find(match[0], position)
            if closing < 0:
                raise _unclosed("string", text, start, match[0])
            position = closing + len(match[0])
            yield Token("string", text[start:position], start, position)
        elif kind == "unclosed":
            quote = match[0][-1]
            raise _unclosed("string" if quote == "'" else "name", text, start, quote)
        elif kind != "skip":
            yield Token(kind, match[0], start, position)


def _end_of_comment(text: str, start: int) -> int:
    depth = 0  # DuckDB's block comments nest
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    raise _unclosed("comment", text, start, "*/")


def _unclosed(what: str, text: str, start: int, closer: str) -> MineRuleError:
    span = Span(text, start, start + 1)
    return MineRuleError(f"This {what} is never closed.", span, f"End it with {closer}")
