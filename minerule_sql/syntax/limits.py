"""Bounds on mining statements, well above real use. Ordinary SQL has none of ours."""

from minerule_sql.errors import MineRuleError, Span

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


def too_deep(what: str, limit: int, span: Span) -> MineRuleError:
    return MineRuleError(
        f"{what} are nested more than {limit} deep.",
        span,
        "Store an inner result in a table first.",
    )
