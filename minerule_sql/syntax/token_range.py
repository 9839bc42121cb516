"""A piece of SQL as tokens, with its brackets paired so that a reader can step over them."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, Self

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.syntax.tokens import Token, tokenize
from minerule_sql.syntax.tree import Sql

BRACKETS = {"(": ")", "[": "]", "{": "}"}
CLOSERS = frozenset(BRACKETS.values())


class TokenRange:
    """Positions count tokens from the start of the range. One outside it reads as ""."""

    _PAIRS: ClassVar[dict[str, str]] = BRACKETS

    def __init__(self, text: str, span: Span, tokens: list[Token] | None = None) -> None:
        """Any `tokens` come from a longer text, in which `text` starts at the first of them."""
        self.text = text
        self.span = span
        self._offset = tokens[0].start if tokens else 0
        if tokens is not None:
            self.tokens = tokens

    @classmethod
    def of(cls, sql: Sql) -> Self:
        return cls(sql.text, sql.span)

    @cached_property
    def tokens(self) -> list[Token]:
        return list(tokenize(self.text))

    @cached_property
    def closers(self) -> dict[int, int]:
        """For each opening bracket that is closed, the position of its closer."""
        closers: dict[int, int] = {}
        opened: list[tuple[int, str]] = []
        for position, token in enumerate(self.tokens):
            keyword = token.keyword
            if token.kind == "word" and self.keyword(position - 1) == ".":
                continue
            if keyword in self._PAIRS:
                opened.append((position, self._PAIRS[keyword]))
            elif opened and keyword == opened[-1][1]:
                closers[opened.pop()[0]] = position
        return closers

    def keyword(self, position: int) -> str:
        return self.tokens[position].keyword if 0 <= position < len(self.tokens) else ""

    def name(self, position: int) -> str:
        return self.tokens[position].name if 0 <= position < len(self.tokens) else ""

    def kind(self, position: int) -> str:
        return self.tokens[position].kind if 0 <= position < len(self.tokens) else ""

    def phrase(self, position: int, length: int) -> str:
        """The next few tokens, for a pattern to match, as in `FROM <string> WHERE `."""
        tokens = self.tokens[position : position + length]
        return " ".join([token.keyword or f"<{token.kind}>" for token in tokens]) + " "

    def part(self, first: int, stop: int | None = None) -> Self:
        tokens, offset, span = self.tokens[first:stop], self._offset, self.span
        start, end = (tokens[0].start - offset, tokens[-1].end - offset) if tokens else (0, 0)
        if span.end - span.start == len(self.text):  # otherwise parameters have moved the text
            span = Span(span.script, span.start + start, span.start + end)
        return type(self)(self.text[start:end], span, tokens)

    def inside(self, opener: int) -> Self:
        return self.part(opener + 1, self.closers[opener])

    def span_at(self, position: int) -> Span:
        """Of one token, or of the place just after the range."""
        if position < len(self.tokens):
            return self.part(position, position + 1).span
        return Span(self.span.script, self.span.end, self.span.end)

    def after(self, position: int) -> int:
        """The position that follows a token, or the whole bracket that it opens."""
        return self.closers.get(position, position) + 1

    def top_level(self) -> Iterator[int]:
        """The positions outside brackets, but for those after a dot, where no word is a keyword."""
        position = 0
        while position < len(self.tokens):
            if self.keyword(position - 1) != ".":
                yield position
            position = self.after(position)

    def commas(self) -> list[int]:
        return [position for position in self.top_level() if self.keyword(position) == ","]

    def split_at(self, positions: list[int]) -> list[Self]:
        bounds = zip([-1, *positions], [*positions, len(self.tokens)], strict=True)
        return [self.part(before + 1, after) for before, after in bounds]

    def split_at_commas(self) -> list[Self]:
        """The members of a list. As in DuckDB, the last may be followed by a comma."""
        commas = self.commas()
        members = self.split_at(commas)
        for comma, member in zip(commas, members, strict=False):
            if not member.tokens:
                reason = "Nothing stands before this comma."
                raise MineRuleError(reason, self.span_at(comma), "Remove it.")
        return [member for member in members if member.tokens]
