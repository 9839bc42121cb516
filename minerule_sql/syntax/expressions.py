"""A token range that is a SQL expression: its terms, calls and comparisons."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

from minerule_sql.syntax.token_range import BRACKETS, TokenRange

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "="}
# Operators that bind no tighter than a comparison: beside one, `a < b` is not the whole term.
_LOOSE = {"AND", "OR", "NOT", "IS", "ISNULL", "NOTNULL", "BETWEEN", "IN", "LIKE", "<>", "!="}
_LOOSE |= {"ANY", "ALL", "SOME"}

Edit = tuple[int, int, str]  # replace tokens `first` up to `stop` by this text


class Expression(TokenRange):
    _PAIRS: ClassVar[dict[str, str]] = BRACKETS | {"CASE": "END"}

    @cached_property
    def spelling(self) -> tuple[str, ...]:
        """Equal for expressions that differ only in case, spacing and the quoting of names."""
        return tuple(token.name.lower() or token.text for token in self.unwrapped().tokens)

    def edited(self, edits: Iterable[Edit]) -> str:
        pieces, done = [], 0
        for first, stop, text in sorted(edits):
            pieces += [self.text[done : self.tokens[first].start - self._offset], text]
            done = self.tokens[stop - 1].end - self._offset
        return "".join(pieces) + self.text[done:]

    def starts_subquery(self, position: int) -> bool:
        opener, first_word = self.keyword(position), self.keyword(position + 1)
        return opener == "(" and first_word in ("SELECT", "FROM", "WITH", "VALUES")

    def has_subquery(self) -> bool:
        return any(map(self.starts_subquery, self.closers))

    def unwrapped(self) -> "Expression":
        """Without parentheses around the whole."""
        depth, last = 0, len(self.tokens) - 1
        while (
            self.keyword(depth) == "("
            and self.closers.get(depth) == last - depth
            and not self.starts_subquery(depth)
        ):
            depth += 1
        return self.part(depth, last + 1 - depth) if depth else self

    def listed(self) -> list["Expression"]:
        """The members of `(a, b)`, or the expression alone."""
        inner = self.unwrapped()
        return inner.split_at(inner.commas())

    def terms(self) -> list["Expression"]:
        """The top-level AND terms."""
        inner = self.unwrapped()
        cuts, open_betweens = [], 0
        for position in inner.top_level():
            keyword = inner.keyword(position)
            if keyword in ("OR", ","):
                return [self]
            if keyword == "BETWEEN":
                open_betweens += 1
            elif keyword == "AND" and open_betweens:
                open_betweens -= 1
            elif keyword == "AND":
                cuts.append(position)
        if not cuts:
            return [inner]
        return [term for part in inner.split_at(cuts) for term in part.terms()]

    def comparisons(self) -> list[tuple["Expression", str, "Expression"]]:
        """`a < b` as one (a, "<", b), BETWEEN as two, and anything else as none."""
        cuts = [
            position
            for position in self.top_level()
            if self.keyword(position) in MIRRORED or self.keyword(position) in _LOOSE
        ]
        operators = [self.keyword(position) for position in cuts]
        parts = [part.unwrapped() for part in self.split_at(cuts)]
        if operators == ["BETWEEN", "AND"] and parts[1].keyword(0) != "SYMMETRIC":
            return [(parts[0], ">=", parts[1]), (parts[0], "<=", parts[2])]
        if len(operators) == 1 and operators[0] in MIRRORED:
            return [(parts[0], operators[0], parts[1])]
        return []

    def has_loose_operator(self) -> bool:
        return any(self.keyword(at) in _LOOSE | MIRRORED.keys() for at in self.top_level())

    def call_end(self, position: int) -> int | None:
        """Where the function call that starts here stops, with any FILTER; None if none starts."""
        if not self.name(position) or self.keyword(position - 1) == ".":
            return None
        if self.keyword(position + 1) != "(" or position + 1 not in self.closers:
            return None
        stop = self.closers[position + 1] + 1
        if self.keyword(stop) == "FILTER" and stop + 1 in self.closers:
            return self.closers[stop + 1] + 1
        return stop

    def is_call(self) -> bool:
        return self.call_end(0) == len(self.tokens)

    def column_path(self) -> tuple[str, ...]:
        """The names in `t.col`; empty unless the expression is just such a reference."""
        inner = self.unwrapped()
        names = tuple(token.name for token in inner.tokens[::2])
        dotted = all(token.keyword == "." for token in inner.tokens[1::2])
        return names if dotted and all(names) else ()
