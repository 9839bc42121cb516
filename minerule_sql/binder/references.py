"""Finds `BODY.x` and `HEAD.x` in a condition."""

import re
from dataclasses import replace
from typing import NamedTuple

from minerule_sql.binder.elements import Field, Written
from minerule_sql.binder.query import Column, Members, Role
from minerule_sql.binder.scope import Scope
from minerule_sql.errors import MineRuleError
from minerule_sql.syntax.expressions import Expression

RULE_SIDES: dict[str, Role] = {"body": "body", "lhs": "body", "head": "head", "rhs": "head"}
_TAKES_LIST = r"(list|array)_\w+|len|length|contains|unnest|any|all|some|in"


class Reference(NamedTuple):
    role: Role
    first: int  # token positions
    stop: int
    target: Expression  # the x


class Sides:
    """The names that a statement has for its sides."""

    def __init__(self, scope: Scope, is_rules: bool, is_ordered: bool = False) -> None:
        self.scope = scope
        self.is_rules = is_rules
        self.is_ordered = is_ordered
        self._single = "sequence" if is_ordered else "itemset"
        self._names: dict[str, Role] = RULE_SIDES if is_rules else {self._single: "body"}
        self.written: dict[Role, Written] = {}
        self.members: dict[Role, Members] = {}

    def title(self, role: Role) -> str:
        return role.upper() if self.is_rules else self._single.upper()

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

    def target(self, reference: Reference) -> Expression:
        """The x of `BODY.x`, or the key that it names."""
        target = reference.target
        return self.scope.key_named(target.name(0), target.span) or target

    def mined_list(self, reference: Reference) -> Field | None:
        """The side's element, if it is a list and x names it: `BODY.x` then means each member."""
        [field, *others] = self.written[reference.role].fields
        if others or not field.is_list:
            return None
        return field if field.origin == self.scope.origin(self.target(reference)) else None

    def column(self, reference: Reference, clause: str, *, whole: bool = False) -> Column:
        """The source column that holds the referenced value. `whole` keeps a mined list whole."""
        if not whole and (field := self.mined_list(reference)):
            column = self.scope.take("member", field.sql, field.item_type, reference.target.text)
            self.members.setdefault(reference.role, Members(column.name))
            return column
        target = self.target(reference)
        _, type_name = self.scope.describe(target, clause)
        return self.scope.take("attr", target.text, type_name, reference.target.text)

    def over_rows(
        self, expression: Expression, clause: str, row: str | None = None, *, whole: bool = False
    ) -> str:
        """The expression over source rows named body and head, or over one named `row`."""
        edits = []
        for found in self.references(expression):
            column = self.column(found, clause, whole=whole)
            if not whole and self.mined_list(found) and not column.type.endswith("]"):
                self._refuse_whole_list(expression, found, clause)
            edits.append((found.first, found.stop, f"{row or found.role}.{column.name}"))
        return self.scope.catalog.scalar(expression, edits)

    def over_items(self, expression: Expression, clause: str) -> str | None:
        """The expression over `body_item` and `head_item`, if it reads nothing else of a row."""
        edits = []
        for found in self.references(expression):
            fields, item = self.written[found.role].fields, f"{found.role}_item"
            origins, origin = (
                [field.origin for field in fields],
                self.scope.origin(self.target(found)),
            )
            if origin not in origins:
                return None
            if len(fields) > 1:
                item = f"struct_extract_at({item}, {origins.index(origin) + 1})"
            elif fields[0].is_list and not fields[0].item_type.endswith("]"):
                self._refuse_whole_list(expression, found, clause)
            edits.append((found.first, found.stop, item))
        return self.scope.catalog.scalar(expression, edits)

    def derive(
        self, prefix: str, sql: str, terms: list[Expression], whole: Expression, clause: str
    ) -> Column:
        """A value for each row, or for each member if the terms read a mined list."""
        column = self.scope.derive(prefix, sql, whole, clause, self.types_hint(terms, clause))
        found = (found for term in terms for found in self.references(term))
        for role in {one.role for one in found if self.mined_list(one)}:
            known = self.members[role]
            self.members[role] = replace(known, derived=(*dict.fromkeys((*known.derived, column)),))
        return column

    def types_hint(self, terms: list[Expression], clause: str) -> str:
        """Says what types the referenced columns have, and how text becomes a number."""
        types = {
            term.part(found.first, found.stop).text: self.column(found, clause).type
            for term in terms
            for found in self.references(term)
        }
        stated = ", and ".join(f"{name} is {kind}" for name, kind in types.items())
        text = next((name for name, kind in types.items() if kind == "VARCHAR"), None)
        cast = f" If it holds numbers, write {text}::DOUBLE." if text else ""
        return stated and f"{stated}.{cast}"

    def _refuse_whole_list(self, term: Expression, found: Reference, clause: str) -> None:
        """Refuses list operations on a member. On text, some would silently work on its letters."""
        before, after = term.keyword(found.first - 1), term.keyword(found.stop)
        opener = term.keyword(found.first - 2).lower() if before == "(" else ""
        is_argument = after in (",", ")") and re.fullmatch(_TAKES_LIST, opener)
        meets_list = "[" in (after, term.keyword(found.stop + 1)) and after != "IN"
        meets_list |= (
            before == "=" and term.keyword(found.first - 2) == "]" and term.keyword(0) == "["
        )
        meets_list |= after.startswith(("&", "@")) and term.keyword(found.stop + 2) == "["
        if before == "IN" or is_argument or meets_list:
            reference = term.part(found.first, found.stop)
            side, name = self.title(found.role), found.target.text
            texts = (token.text for token in term.tokens if token.kind in ("string", "number"))
            item = next(texts, "'tea'") if before == "IN" else "'tea'"
            raise MineRuleError(
                f"In {clause}: {reference.text} stands for each member of the list, since those "
                f"are the items of the {side}.",
                reference.span,
                f"To choose items, write {reference.text} = {item}. To ask about a row's whole "
                f"list, copy it in FROM, as in (SELECT *, {name} AS whole FROM ...), and write "
                f"{side}.whole.",
            )

    def terms(self, condition: Expression, clause: str) -> list[Expression]:
        for position in condition.top_level():
            sign = condition.keyword(position)
            if sign in ("^", "∧") and _joins_comparisons(condition, position):
                reason = f"In {clause}: {sign} does not mean AND in SQL."
                hint = "Write AND: BODY.price > 100 AND HEAD.price < 100"
                raise MineRuleError(reason, condition.span_at(position), hint)
        return condition.terms()

    def _is_column(self, expression: Expression, position: int) -> bool:
        name = expression.name(position).lower()
        return name in self.scope.aliases or name in self.scope.column_names

    def _refuse_foreign_side(self, expression: Expression, position: int) -> None:
        name = expression.name(position).lower()
        if name in (*RULE_SIDES, "itemset") and expression.keyword(position - 1) != ".":
            own = "BODY or HEAD" if self.is_rules else self._single.upper()
            span = expression.span_at(position)
            raise MineRuleError(f"This statement has no {name.upper()}.", span, f"Write {own}.")


def _joins_comparisons(condition: Expression, position: int) -> bool:
    """Tells `a > 1 ^ b < 2` from a power, which has a comparison on at most one side."""
    cuts = [at for at in condition.top_level() if condition.keyword(at) in ("AND", "OR")]
    first = max((at + 1 for at in cuts if at < position), default=0)
    stop = min((at for at in cuts if at > position), default=None)
    operands = condition.part(first, position), condition.part(position + 1, stop)
    return all(operand.unwrapped().has_loose_operator() for operand in operands)
