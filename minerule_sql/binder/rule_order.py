"""Refuses to apply rules about order as if they were about one basket."""

from minerule_sql.errors import MineRuleError
from minerule_sql.record import Record
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

_OFFERS = ("recommendations", "predictions")


def refuse_lost_order(statement: tree.Apply, record: Record) -> None:
    clauses, form = record.clauses, statement.returning.upper()
    if record.relation == "together" or _relates_sides(statement, record):
        return
    # A link such as `BODY.price > HEAD.price` says which rules to offer, and needs no more.
    is_link = record.relation == "linked" and "cluster" not in clauses
    if is_link and statement.returning in _OFFERS:
        return
    about = "link their sides" if record.relation == "linked" else "are about order in time"
    reason = f"These {record.kind} {about}, but {form} would treat each group as one basket."
    if "sequence" in clauses:
        hint = f"Add {clauses['sequence']} before RETURNING."
    else:
        places = {"mining": "before FROM", "cluster": "before RETURNING"}
        added = [f"{clauses[name]} {place}" for name, place in places.items() if name in clauses]
        hint = f"Add {', and '.join(added)}."
        if statement.returning != "measures":
            hint += f" Then ask for MEASURES. For {form} in time, mine with SEQUENCE BY."
    if "…" in hint:
        hint += " The table does not keep what stood at each …, so copy that from the statement."
    raise MineRuleError(reason, statement.rules.span, hint)


def _relates_sides(statement: tree.Apply, record: Record) -> bool:
    """Its clauses need not be the mined ones: it may ask about another gap."""
    source, condition = statement.source, statement.mining_condition
    words = set(Expression.of(condition).spelling) if condition else set()
    has_link = bool(words & {"body", "lhs"} and words & {"head", "rhs"})
    if source.sequence_by or source.cluster_condition:
        return True
    if "cluster" in record.clauses:
        return bool(source.cluster_by) and (has_link or record.relation == "linked")
    return has_link and "sequence" not in record.clauses
