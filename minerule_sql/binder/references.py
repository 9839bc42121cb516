"""Finds `BODY.x` and `HEAD.x` in a condition."""

from dataclasses import dataclass

from minerule_sql.binder.query import Column, Role
from minerule_sql.binder.scope import Scope
from minerule_sql.errors import MineRuleError
from minerule_sql.syntax.expressions import Expression

RULE_SIDES: dict[str, Role] = {"body": "body", "lhs": "body", "head": "head", "rhs": "head"}
ITEMSET_SIDES: dict[str, Role] = {"itemset": "body"}


@dataclass(frozen=True)
class Reference:
    role: Role
    first: int  # token positions
    stop: int
    target: Expression  # the x


class Sides:
    """The names that a statement has for its sides."""

    def __init__(self, scope: Scope, is_rules: bool) -> None:
        self.scope = scope
        self.is_rules = is_rules
        self._names = RULE_SIDES if is_rules else ITEMSET_SIDES

    def role_at(self, expression: Expression, position: int) -> Role | None:
        if expression.keyword(position - 1) == ".":
            return None
        return self._names.get(expression.name(position).lower())

    def references(self, expression: Expression) -> list[Reference]:
        found = []
        for position in range(len(expression.tokens)):
            if expression.keyword(position + 1) != ".":
                continue
            if role := self.role_at(expression, position):
                stop = position + 3
                if expression.keyword(stop) == "." and not self._is_column(expression, stop - 1):
                    stop += 2  # BODY.table.column
                found.append(Reference(role, position, stop, expression.part(position + 2, stop)))
            else:
                self._refuse_foreign_side(expression, position)
        return found

    def roles(self, expression: Expression) -> set[Role]:
        return {reference.role for reference in self.references(expression)}

    def column(self, reference: Reference, clause: str) -> Column:
        """The source column that holds the referenced value."""
        target = self.scope.aliases.get(reference.target.name(0).lower(), reference.target)
        _, type_name = self.scope.describe(target, clause)
        return self.scope.take("attr", target.text, type_name, reference.target.text)

    def over_rows(self, expression: Expression, clause: str, row: str | None = None) -> str:
        """The expression over source rows named body and head, or over one named `row`."""
        return expression.edited(
            (found.first, found.stop, f"{row or found.role}.{self.column(found, clause).name}")
            for found in self.references(expression)
        )

    def terms(self, condition: Expression, clause: str) -> list[Expression]:
        for position in condition.top_level():
            if condition.keyword(position) in ("^", "∧") and _joins_comparisons(
                condition, position
            ):
                span = condition.part(position, position + 1).span
                reason = f"In {clause}: {condition.keyword(position)} does not mean AND in SQL."
                raise MineRuleError(
                    reason, span, "Write AND: BODY.price > 100 AND HEAD.price < 100"
                )
        return condition.terms()

    def _is_column(self, expression: Expression, position: int) -> bool:
        name = expression.name(position).lower()
        return name in self.scope.aliases or name in self.scope.column_names

    def _refuse_foreign_side(self, expression: Expression, position: int) -> None:
        name = expression.name(position).lower()
        if name in RULE_SIDES | ITEMSET_SIDES and expression.keyword(position - 1) != ".":
            own = "BODY or HEAD" if self.is_rules else "ITEMSET"
            span = expression.part(position, position + 1).span
            raise MineRuleError(f"This statement has no {name.upper()}.", span, f"Write {own}.")


def _joins_comparisons(condition: Expression, position: int) -> bool:
    """Tells `a > 1 ^ b < 2` from a power, which has a comparison on at most one side."""
    cuts = [at for at in condition.top_level() if condition.keyword(at) in ("AND", "OR")]
    first = max((at + 1 for at in cuts if at < position), default=0)
    stop = min((at for at in cuts if at > position), default=None)
    operands = condition.part(first, position), condition.part(position + 1, stop)
    return all(operand.unwrapped().has_loose_operator() for operand in operands)
