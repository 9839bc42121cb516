"""Likely slips in a rule condition, which DuckDB would report late or in its own terms."""

from minerule_sql.binder.references import Sides
from minerule_sql.errors import MineRuleError
from minerule_sql.syntax.expressions import Expression


def refuse_slips(term: Expression, sides: Sides) -> None:
    if any(map(term.starts_subquery, term.closers)):  # there these forms can be right
        return
    for position in range(len(term.tokens)):
        if term.part(position, position + 4).spelling == ("count", "(", "*", ")"):
            raise MineRuleError(
                "In the rule condition: a rule has no rows for COUNT(*) to count.",
                term.part(position, position + 4).span,
                "Write COUNT for its groups, or COUNT(BODY) for its items. To choose groups by "
                "their size, put HAVING COUNT(*) > 1 after GROUP BY.",
            )
        if sides.role_at(term, position) and _meets_one_item(term, position):
            side = term.name(position).upper()
            raise MineRuleError(
                f"In the rule condition: {side} is a list of items, not one item.",
                term.span,
                f"Write 'tea' IN {side} for a side that holds it, or {side} = ['tea'] for one "
                "that holds nothing else.",
            )


def _meets_one_item(term: Expression, side: int) -> bool:
    """`HEAD = 'tea'` or its mirror, `HEAD IN ('tea')` or `'tea' IN (HEAD)`."""
    words = [
        "ITEM" if token.kind == "string" and not token.text.startswith("'[") else token.keyword
        for token in term.tokens
    ]
    words[side] = "SIDE"
    spelled = " ".join(word for word in words if word != "NOT")
    anywhere = [f"SIDE {sign} ITEM" for sign in ("=", "<>", "!=", "IN (")]
    wholes = [f"ITEM {sign} SIDE" for sign in ("=", "<>", "!=")] + ["ITEM IN ( SIDE )"]
    return any(form in spelled for form in anywhere) or spelled in wholes


def needs_aggregate(reference: Expression, clause: str) -> MineRuleError:
    return MineRuleError(
        f"In {clause}: a side has several items, so {reference.text} is not one value.",
        reference.span,
        f"Write MIN({reference.text}), MAX, SUM or AVG. A condition on each row goes in the "
        "WHERE before FROM.",
    )
