"""CLUSTER BY and its condition, which is about keys and aggregates."""

from minerule_sql.binder.query import Clusters, Column, Role
from minerule_sql.binder.references import Sides
from minerule_sql.binder.scope import stand_in
from minerule_sql.binder.windows import WindowBinder
from minerule_sql.errors import MineRuleError
from minerule_sql.sql_text import conjunction
from minerule_sql.syntax.expressions import Edit, Expression

_CLAUSE = "the cluster condition"


class ClusterBinder:
    def __init__(self, sides: Sides, keys: list[tuple[Expression, Column]]) -> None:
        self._sides = sides
        self._catalog = sides.scope.catalog
        self._keys = keys
        self._aggregates: dict[str, Column] = {}

    def bind(self, condition: Expression | None) -> Clusters:
        keys = tuple(column for _, column in self._keys)
        one_sided: dict[Role, list[str]] = {}
        pairing: list[Expression] = []
        for term in self._sides.terms(condition, _CLAUSE) if condition else ():
            sql, roles = self._rewrite(term)
            select = f"SELECT 1 {self._pair()} WHERE {sql}"
            hint = "Say which cluster is meant, as in BODY.day < HEAD.day or COUNT(BODY.item) > 1."
            types = " ".join(f"{c.title} is {c.type}." for c in (*keys, *self._aggregates.values()))
            self._catalog.describe(select, term.span, _CLAUSE, hint, types, suggest=False)
            if len(roles) == 1 or not self._sides.is_rules:
                one_sided.setdefault(roles.pop() if roles else "body", []).append(sql)
            else:
                pairing.append(term)
        filters = {role: conjunction(terms) for role, terms in one_sided.items()}
        windows = WindowBinder(self._catalog, self._rewrite, self._whole_column, self._pair())
        return Clusters(keys, tuple(self._aggregates.values()), filters, windows.bind(pairing))

    def _pair(self) -> str:
        columns = (*(column for _, column in self._keys), *self._aggregates.values())
        cluster = stand_in((column.name, column.type) for column in columns)
        return f"FROM {cluster} AS body, {cluster} AS head"

    def _whole_column(self, operand: Expression) -> tuple[Role, Column] | None:
        found = self._aggregate_at(operand, 0) or self._key_at(operand, 0)
        return found[:2] if found and found[2] == len(operand.tokens) else None

    def _rewrite(self, term: Expression) -> tuple[str, set[Role]]:
        edits: list[Edit] = []
        roles: set[Role] = set()
        references = {found.first: found for found in self._sides.references(term)}
        position = 0
        while position < len(term.tokens):
            found = self._aggregate_at(term, position) or self._key_at(term, position)
            if found:
                role, column, stop = found
                edits.append((position, stop, f"{role}.{column.name}"))
                roles.add(role)
                position = stop
            elif position in references:
                raise self._not_a_key(term.part(position, references[position].stop))
            else:
                position += 1
        return self._catalog.scalar(term, edits), roles

    def _key_at(self, term: Expression, position: int) -> tuple[Role, Column, int] | None:
        """Matches `BODY.day`, or a key spelled out, as in `year(BODY.ts)` or `BODY.ts::DATE`."""
        for key, column in self._keys:
            spellings: list[tuple[str, ...]] = [(column.title.lower(),)]
            is_column = key.column_path() and key.name(0).lower() not in self._sides.scope.aliases
            if is_column or key.is_call() or key.keyword(1) == "::":
                spellings.insert(0, key.spelling)
            for spelling in spellings:
                if found := self._match(term, position, spelling):
                    return found[0], column, found[1]
        return None

    def _match(self, term: Expression, at: int, words: tuple[str, ...]) -> tuple[Role, int] | None:
        roles: set[Role] = set()
        for word in words:
            if (role := self._sides.role_at(term, at)) and term.keyword(at + 1) == ".":
                roles.add(role)
                at += 2
            if at >= len(term.tokens) or word != (term.name(at).lower() or term.tokens[at].text):
                return None
            at += 1
        return (roles.pop(), at) if len(roles) == 1 else None

    def _aggregate_at(self, term: Expression, position: int) -> tuple[Role, Column, int] | None:
        stop = term.call_end(position)
        if stop is None or term.starts_subquery(position + 1):
            return None
        call = term.part(position, stop)
        role = self._sides.role_at(call, 2)
        if role and call.spelling[0] == "count" and call.spelling[3:] in ((")",), (".", "*", ")")):
            sql = "count(*)"
        elif len(roles := self._sides.roles(call)) == 1 and not self._key_at(term, position):
            role = roles.pop()
            if not self._is_function(call):
                return None
            sql = self._sides.over_rows(call, _CLAUSE, "source_row", whole=True)
        else:
            return None
        row = self._sides.scope.row_stand_in()
        schema = self._catalog.attempt(f"SELECT {sql} FROM {row} AS source_row GROUP BY ()")
        if not schema:
            return None
        column = Column(f"aggregate{len(self._aggregates) + 1}", sql, schema[0][1], call.text)
        return role, self._aggregates.setdefault(sql, column), stop

    @staticmethod
    def _is_function(call: Expression) -> bool:
        """False for `NOT (...)` and its like, which only look like calls."""
        return call.keyword(0) not in ("AND", "OR", "NOT", "IN", "BETWEEN", "WHEN", "THEN", "ELSE")

    def _not_a_key(self, reference: Expression) -> MineRuleError:
        keys = ", ".join(column.title for _, column in self._keys)
        return MineRuleError(
            f"In {_CLAUSE}: {reference.text} is not a cluster key, so a cluster has many of them.",
            reference.span,
            f"Compare a key ({keys}) or an aggregate such as MAX({reference.text}). "
            "To name a key, write CLUSTER BY ts::DATE AS day.",
        )
