"""A run of tokens whose brackets are paired, so that a reader can step over them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.syntax import limits
from minerule_sql.syntax.tokens import Token
from minerule_sql.syntax.tree import Name

BRACKETS = {"(": ")", "[": "]", "{": "}"}
CLOSERS = frozenset(BRACKETS.values())


@dataclass(frozen=True, slots=True)
class TokenRange:
    """Tokens `start` to `stop` of a statement. Positions count from the statement's start."""

    script: str
    tokens: list[Token]
    words: list[str]  # for each token its keyword, or else its kind, as in `<string>`
    closers: dict[int, int]  # from each opening bracket to its partner
    start: int
    stop: int

    @classmethod
    def of(cls, script: str, tokens: list[Token]) -> TokenRange:
        words = [token.keyword or f"<{token.kind}>" for token in tokens]
        passage = cls(script, tokens, words, {}, 0, len(tokens))
        passage._pair_brackets()
        return passage

    def __len__(self) -> int:
        return self.stop - self.start

    def cut(self, start: int, stop: int | None = None) -> TokenRange:
        stop = self.stop if stop is None else stop
        return TokenRange(self.script, self.tokens, self.words, self.closers, start, stop)

    def inside(self, opener: int) -> TokenRange:
        return self.cut(opener + 1, self.closers[opener])

    @property
    def span(self) -> Span:
        return Span(self.script, self.tokens[self.start].start, self.tokens[self.stop - 1].end)

    def span_at(self, position: int) -> Span:
        """One token, or the place just after the passage."""
        if position < self.stop:
            return self.cut(position, position + 1).span
        end = self.tokens[self.stop - 1].end
        return Span(self.script, end, end)

    def word(self, position: int) -> str:
        return self.words[position] if self.start <= position < self.stop else ""

    def phrase(self, position: int, length: int) -> str:
        """The next few words, each followed by a space, for a pattern to match."""
        return " ".join(self.words[position : min(position + length, self.stop)]) + " "

    def name(self, position: int) -> Name | None:
        text = self.word(position) and self.tokens[position].name
        return Name(text, self.span_at(position)) if text else None

    def after(self, position: int) -> int:
        """The position that follows a token, or the whole bracket that it opens."""
        return self.closers.get(position, position) + 1

    def outermost(self) -> Iterator[int]:
        position = self.start
        while position < self.stop:
            yield position
            position = self.after(position)

    def split_at_commas(self) -> list[TokenRange]:
        """The members of a list. As in DuckDB, the last may be followed by a comma."""
        members, start = [], self.start
        for position in self.outermost():
            if self.words[position] == ",":
                if position == start:
                    raise MineRuleError(
                        "Nothing stands before this comma.", self.span_at(position), "Remove it."
                    )
                members.append(self.cut(start, position))
                start = position + 1
        return [*members, self.cut(start)] if start < self.stop else members

    def _pair_brackets(self) -> None:
        opened: list[int] = []
        for position, word in enumerate(self.words):
            if word in BRACKETS:
                opened.append(position)
            elif word in CLOSERS:
                if not opened:
                    span = self.span_at(position)
                    raise MineRuleError(f"This {word} closes nothing.", span, "Remove it.")
                if BRACKETS[self.words[opened[-1]]] != word:
                    break
                self.closers[opened.pop()] = position
        if opened:
            word, span = self.words[opened[-1]], self.span_at(opened[-1])
            hint = f"End it with {BRACKETS[word]}"
            raise MineRuleError(f"This {word} is never closed.", span, hint)

    def check_limits(self) -> None:
        limits.check_length(len(self), self.span)
        depth = 0
        for position in range(self.start, self.stop):
            depth += (self.words[position] in BRACKETS) - (self.words[position] in CLOSERS)
            if depth > limits.MAX_BRACKET_DEPTH:
                raise limits.too_deep("Brackets", limits.MAX_BRACKET_DEPTH, self.span_at(position))
