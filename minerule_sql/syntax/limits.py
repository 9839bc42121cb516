"""Bounds on mining statements, well above real use. Ordinary SQL has none of ours."""

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.syntax.token_range import BRACKETS, CLOSERS, TokenRange

MAX_CHARACTERS = 10_000_000
MAX_TOKENS = 500_000
MAX_BRACKET_DEPTH = 200
MAX_NESTED_STATEMENTS = 32  # one inside the other; a read_baskets call counts as one
MAX_SUBQUERIES = 200  # mining statements side by side in one piece of SQL
MAX_DIGITS = 300  # of a threshold or count, on either side of the point


def check_length(tokens: int, span: Span) -> None:
    if tokens > MAX_TOKENS or span.end - span.start > MAX_CHARACTERS:
        raise MineRuleError(
            f"This mining statement is too long: the limits are {MAX_CHARACTERS:,} characters "
            f"and {MAX_TOKENS:,} words, values and symbols.",
            span,
            "Put long lists of values in a table, and refer to that.",
        )


def check_size(sql: TokenRange) -> None:
    check_length(len(sql.tokens), sql.span)
    depth = 0
    for position, token in enumerate(sql.tokens):
        depth += (token.text in BRACKETS) - (token.text in CLOSERS)
        if depth > MAX_BRACKET_DEPTH:
            raise too_deep("Brackets", MAX_BRACKET_DEPTH, sql.span_at(position))


def too_deep(what: str, limit: int, span: Span) -> MineRuleError:
    return MineRuleError(
        f"{what} are nested more than {limit} deep.",
        span,
        "Store an inner result in a table first.",
    )
