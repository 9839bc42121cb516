"""The one error that users see, and the place in their script that it points to."""

from dataclasses import dataclass, field

_EXCERPT_WIDTH = 120


@dataclass(frozen=True)
class Span:
    """Characters `start` to `end` of the script that the user gave us."""

    script: str = field(repr=False)
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.script[self.start : self.end]

    @property
    def line(self) -> int:
        return self.script.count("\n", 0, self.start) + 1

    def excerpt(self) -> str:
        """The line, cut to a readable width, with carets under the span."""
        line_start = self.script.rfind("\n", 0, self.start) + 1
        first = max(line_start, self.start - _EXCERPT_WIDTH * 2 // 3)
        shown = self.script[first : first + _EXCERPT_WIDTH].split("\n")[0].rstrip()
        column = self.start - first
        width = max(1, min(self.end - self.start, len(shown) - column))
        prefix = f"LINE {self.line}: " + ("..." if first > line_start else "")
        return f"{prefix}{shown.expandtabs(1)}\n{' ' * (len(prefix) + column)}{'^' * width}"


class MineRuleError(Exception):
    """Something that the user can put right: its cause, where it is, and what to try."""

    def __init__(self, reason: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(reason, span, hint)
        self.reason = reason
        self.span = span
        self.hint = hint

    def __str__(self) -> str:
        excerpt = self.span and self.span.excerpt()
        hint = self.hint and f"Hint: {self.hint}"
        return "\n".join(part for part in (self.reason, excerpt, hint) if part)
