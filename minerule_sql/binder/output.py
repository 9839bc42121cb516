"""The clauses about whole rules: the rule condition, ORDER BY and LIMIT."""

import re
from collections.abc import Iterator

from minerule_sql.binder.columns import (
    allowed_measures,
    bind_measures,
    check_measure,
    leading_columns,
    measure_words,
    task_columns,
    with_task_columns,
)
from minerule_sql.binder.quantities import measure_name
from minerule_sql.binder.query import (
    BoundSource,
    Comparison,
    ItemLink,
    ItemProperty,
    MeasureBound,
    Membership,
    Output,
    Role,
    SideAggregate,
    SortKey,
    Term,
)
from minerule_sql.binder.references import Sides
from minerule_sql.binder.rule_hints import needs_aggregate, over_matches, refuse_mistakes
from minerule_sql.binder.scope import stand_in
from minerule_sql.binder.types import keeps_order
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.measures import DECISIONS, MEASURES, TIMED_MEASURES
from minerule_sql.quoting import literal
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import MIRRORED, Edit, Expression

_CONDITION = "the rule condition"
_BEFORE_OPERAND = ("", "(", "AND", "OR", "NOT", "WHEN")
_SEEKERS = ("ANY", "ALL", "SOME", "CONTAINS", "LIST_CONTAINS")
_LIST_FUNCTIONS = {
    "sum": "list_sum",
    "min": "list_min",
    "max": "list_max",
    "avg": "list_avg",
    "count": "list_count",
}
_STABLE_FUNCTIONS = (
    "abs",
    "cast",
    "coalesce",
    "greatest",
    "least",
    "len",
    "ln",
    "log",
    "round",
    "sqrt",
)
# What Python and DuckDB read as the same DOUBLE: a short literal, or a parameter's value.
_NUMBER = re.compile(r"(-?(?=[\d.]{1,15}(?:e|$))\d*\.?\d+(?:e-?\d\d?)?)|'(-?\d[\d.e+-]*)'::DOUBLE")
_ALLOWED = (
    "It can use measures, COUNT(BODY), value IN BODY, and SUM, MIN, MAX or AVG of BODY.x or HEAD.x."
)

_Typed = tuple[SideAggregate, str]  # an aggregate and its type


def _seeks_item(expression: Expression, side: int) -> bool:
    """`x IN BODY` looks for an item in any step, but `[x, y] IN BODY` for a whole step."""
    if expression.keyword(side - 1) == "(" and expression.keyword(side - 2) in _SEEKERS:
        return expression.phrase(side + 1, 2) != ", [ "
    if expression.keyword(side - 1) != "IN" or expression.keyword(side + 1) == "[":
        return False
    last = side - 2 - (expression.keyword(side - 2) == "NOT")
    opener = next((at for at, closer in expression.closers.items() if closer == last), None)
    if opener is None or expression.keyword(last) != "]":
        return True
    return expression.keyword(opener - 1) not in _BEFORE_OPERAND  # a subscript, as in head[1]


def _both_ways(term: Expression) -> Iterator[tuple[Expression, str, Expression]]:
    """Each comparison of the term, as `a < b` and as `b > a`."""
    for left, operator, right in term.comparisons():
        yield left, operator, right
        yield right, MIRRORED[operator], left


class OutputBinder:
    def __init__(self, statement: tree.Mine, source: BoundSource, sides: Sides) -> None:
        self._statement = statement
        self._source = source
        self._sides = sides
        self._catalog = sides.scope.catalog
        self._measures = (*measure_words(source), *task_columns(source))
        measures = bind_measures(statement.measures, source)
        self._columns = with_task_columns(measures, source, statement.span)
        self._titles = leading_columns(source) | self._columns
        self._refuse_shared_titles()
        self._aggregates: dict[tuple[Role, str, str], _Typed] = {}
        self._calls: dict[str, _Typed] = {}  # the aggregates, as written
        self._mentioned: list[str] = []  # our names for what the clauses read, in order
        self._members: list[Membership] = []
        self._sort_keys: list[SortKey] = []
        self.properties: list[ItemProperty] = []
        self.sort_measures: list[str] = []  # those in the first key of ORDER BY

    def bind(self) -> Output:
        statement = self._statement
        terms: list[Term] = []
        if statement.rule_condition:
            condition = Expression.of(statement.rule_condition)
            terms = [self._term(term) for term in self._sides.terms(condition, _CONDITION)]
        terms += map(self._item_term, self._source.item_links)
        order_by, sorted_from = list[str](), len(self._mentioned)
        for sql in statement.order_by:
            is_first, known = not order_by, len(self._mentioned)
            order_by += self._order(Expression.of(sql))
            if is_first:
                self.sort_measures = [
                    name for name in self._mentioned[known:] if name in self._measures
                ]
        limit = None
        if statement.limit:
            limit = self._catalog.scalar(Expression.of(statement.limit))
            hint = "Write a number of rows, as in LIMIT 20."
            self._catalog.describe(f"SELECT 1 LIMIT {limit}", statement.limit.span, "LIMIT", hint)
            self._catalog.check_cast(limit, "BIGINT", statement.limit.span, "LIMIT", hint)
        names = {*self._mentioned, *self._columns.values()}
        return Output(
            self._columns,
            tuple(terms),
            tuple(order_by),
            limit,
            frozenset(
                names.intersection((*allowed_measures(self._source), *task_columns(self._source)))
            ),
            tuple(aggregate for aggregate, _ in self._aggregates.values()),
            frozenset(role for role in self._source.elements if {role, f"{role}_labels"} & names),
            tuple(self._members),
            frozenset(self._mentioned[sorted_from:]),
            tuple(self._sort_keys),
            self._last_row(Expression.of(statement.limit)) if statement.limit else None,
        )

    def _last_row(self, limit: Expression) -> str | None:
        parts = limit.split_at([at for at in limit.top_level() if limit.keyword(at) == "OFFSET"])
        last = " + ".join(f"({self._catalog.scalar(part)})::HUGEINT" for part in parts)
        return last if self._catalog.attempt(f"SELECT {last}") else None

    def ranked_by(self, name: tree.Name) -> str:
        """The measure that TOP k BY names."""
        word = name.text.lower()
        titled = next((n for title, n in self._columns.items() if title.lower() == word), word)
        if word not in MEASURES or titled not in MEASURES:
            word = titled
        return self._checked(word if word in self._measures else measure_name(name), name.span)

    def _checked(self, measure: str, span: Span) -> str:
        own = measure.removeprefix("other_")
        if own in (*MEASURES, *TIMED_MEASURES):
            check_measure(own, span, self._source)
        return measure

    def _refuse_shared_titles(self) -> None:
        source = self._source
        sides = len(source.elements) + len(source.labels)
        expected = len(source.shown_keys) + sides + len(self._columns)
        if len({title.lower() for title in self._titles}) < expected:
            keys = self._statement.source.partition_by
            raise MineRuleError(
                "Two columns of the result would have the same name.",
                keys[0].expression.span if keys else self._statement.span,
                "Rename the partition column or the measure with AS.",
            )

    def _term(self, term: Expression) -> Term:
        refuse_mistakes(term, self._sides)
        known = len(self._mentioned)
        sql = self._rewrite(term, _CONDITION)
        reads = frozenset(self._mentioned[known:])
        if self._source.has_class and reads.intersection(DECISIONS):
            raise MineRuleError(
                f"In {_CONDITION}: this chooses the rules that COVERING may list, and they have "
                "no position yet.",
                term.span,
                "For a shorter list, write TOP k. To filter the list, put it in a subquery.",
            )
        select = f"SELECT 1 FROM {self._rule_stand_in()} WHERE {sql}"
        types = self._sides.types_hint([term], _CONDITION)
        self._catalog.describe(select, term.span, _CONDITION, _ALLOWED, types)
        shapes = (*self._constraints(term), *self._measure_bounds(term))
        is_whole = len(shapes) == max(len(term.comparisons()), 1)
        return Term(sql, term.text, shapes, reads, is_whole)

    def _item_term(self, link: ItemLink) -> Term:
        """A rule passes if each of its body items does so with each of its head items."""
        for role, element in self._source.elements.items():
            items = SideAggregate(f"{role}_items", role, "", element.column)
            self._aggregates[role, "", element.column] = items, f"{element.type}[]"
        fails = f"({link.sql}) IS NOT TRUE"
        if link.has_subquery:  # which a lambda cannot hold
            pairs = "unnest(body_items) bodies(body_item), unnest(head_items) heads(head_item)"
            return Term(f"NOT EXISTS (FROM {pairs} WHERE {fails})", link.text)
        heads = f"len(list_filter(head_items, lambda head_item: {fails}))"
        return Term(f"len(list_filter(body_items, lambda body_item: {heads} > 0)) = 0", link.text)

    def _order(self, key: Expression) -> list[str]:
        names = list(self._titles.values())
        rest = key.part(1)
        if is_column := set(rest.spelling) <= {"asc", "desc", "nulls", "first", "last"}:
            if key.keyword(0) == "ALL":
                chosen = names
                self._mentioned += leading_columns(self._source).values()
                self._mentioned += (total.name for total in self._source.totals)
            elif key.kind(0) != "number":
                chosen = []
            elif key.tokens[0].text.isdigit() and 1 <= int(key.tokens[0].text) <= len(names):
                chosen = [names[int(key.tokens[0].text) - 1]]
                self._mentioned += chosen
            else:
                hint = f"The result has {len(names)} columns."
                raise MineRuleError("In ORDER BY: there is no such column.", key.span, hint)
            if chosen:
                self._sort_keys += (SortKey(name, rest.text) for name in chosen)
                return [f"result.{name} {rest.text}" for name in chosen]
        sql = self._rewrite(key, "ORDER BY", "result.")
        select = f"SELECT 1 FROM {self._rule_stand_in()} result ORDER BY {sql}"
        self._catalog.describe(select, key.span, "ORDER BY", _ALLOWED)
        column = self._column(key.part(0, 1)) if is_column else ""
        self._sort_keys.append(SortKey(column, rest.text, self._is_stable(key)))
        return [sql]

    def _column(self, expression: Expression) -> str:
        """Our name for the column that the expression is, or else ""."""
        word = expression.name(0).lower() if len(expression.tokens) == 1 else ""
        return next((name for title, name in self._titles.items() if title.lower() == word), word)

    def _is_stable(self, key: Expression) -> bool:
        calls = {key.name(at).lower() for at in range(len(key.tokens)) if key.call_end(at)}
        return calls <= {*_LIST_FUNCTIONS, *_STABLE_FUNCTIONS} and not (
            key.has_subquery() or "over" in key.spelling
        )

    def _rewrite(self, expression: Expression, clause: str, table: str = "") -> str:
        """The expression over our names for a rule's measures, lists and aggregates."""
        edits: list[Edit] = []
        position, subquery_end = 0, -1
        while position < len(expression.tokens):
            stop = expression.call_end(position)
            if stop and (made := self._aggregate(call := expression.part(position, stop), clause)):
                self._calls[call.text] = made
                edits.append((position, stop, table + made[0].name))
                position = stop
                continue
            if expression.starts_subquery(position):
                subquery_end = max(subquery_end, expression.closers.get(position, 0))
            if expression.name(position) and not stop and expression.keyword(position - 1) != ".":
                edits += self._name(expression, position, clause, table, position < subquery_end)
            position += 1
        return self._catalog.scalar(expression, edits)

    def _name(
        self, expression: Expression, position: int, clause: str, table: str, in_subquery: bool
    ) -> list[Edit]:
        word = expression.name(position).lower()
        role = self._sides.role_at(expression, position)
        if role and expression.keyword(position + 1) == ".":
            raise needs_aggregate(expression.part(position, position + 3), clause)
        titles = {title.lower(): name for title, name in self._titles.items()}
        name = role or (word if in_subquery else titles.get(word, word))
        self._mentioned.append(name)
        if name in self._measures and not in_subquery:
            self._checked(name, expression.span_at(position))
        edits: list[Edit] = []
        if found := self._membership(expression, position):
            self._members.append(found[0])
            edits.append(found[1])
        if role == "body" and self._source.timeline and _seeks_item(expression, position):
            return [*edits, (position, position + 1, f"flatten({table * (not in_subquery)}body)")]
        if in_subquery:  # there the name may be the subquery's own
            return edits if name == word else [*edits, (position, position + 1, name)]
        is_ours = role or name in self._measures or word in titles
        return [*edits, (position, position + 1, table + name)] if is_ours else edits

    def _membership(self, expression: Expression, position: int) -> tuple[Membership, Edit] | None:
        """A `constant [NOT] IN BODY` that ends here, and the edit that lets 39 find '39'."""
        role = self._sides.role_at(expression, position)
        negated = expression.keyword(position - 2) == "NOT"
        last = position - 2 - negated
        if not role or expression.keyword(position - 1) != "IN" or last < 0:
            return None
        wraps = expression.keyword(last) == ")"  # a parameter's value is in parentheses
        first = last - 2 if wraps else last
        token = expression.tokens[last - wraps]
        starts_operand = expression.keyword(first - 1) in _BEFORE_OPERAND
        is_whole = not wraps or expression.keyword(first) == "("
        if token.kind not in ("string", "number") or not starts_operand or not is_whole:
            return None
        is_text = self._source.elements[role].type == "VARCHAR"
        constant = literal(token.text) if is_text and token.kind == "number" else token.text
        return Membership(role, constant, negated), (first, last + 1, constant)

    def _aggregate(self, call: Expression, clause: str) -> _Typed | None:
        if call.keyword(0) == "TOTAL" and not self._catalog.attempt("SELECT total(1)"):
            hint = f"Write {call.text} AS revenue after the measures, and use that name here."
            raise MineRuleError(f"In {clause}: a TOTAL needs a name.", call.span, hint)
        function = _LIST_FUNCTIONS.get(call.name(0).lower())
        argument = call.part(2, -1)
        if function == "list_count" and argument.keyword(0) == "DISTINCT":
            function, argument = "list_unique", argument.part(1)
        if not function or call.closers.get(1) != len(call.tokens) - 1:
            return None
        if len(argument.tokens) == 1 and (role := self._sides.role_at(argument, 0)):
            if function not in ("list_count", "list_unique"):
                hint = f"Name what to aggregate, as in {call.name(0)}({argument.text}.price)."
                raise MineRuleError(f"In {clause}: a side is a set of items.", call.span, hint)
            return self._add_aggregate(role, "len", "id", "BIGINT")
        roles = self._sides.roles(argument)
        if len(roles) > 1:
            hint = "Aggregate each side by itself, as in MAX(BODY.price) < MIN(HEAD.price)."
            raise MineRuleError(f"In {clause}: this mixes BODY and HEAD.", call.span, hint)
        if not roles:
            return None
        role = roles.pop()
        sql = self._sides.over_rows(argument, clause, "source_row")
        column = self._sides.derive(f"{role}_property", sql, [argument], argument, clause)
        if all(known.column != column for known in self.properties):
            hint = over_matches(call, argument, role, self._statement, self._sides)
            self.properties.append(ItemProperty(column, role, argument.span, hint))
        select = f"SELECT {function}([CAST(NULL AS {column.type})])"
        hint = self._sides.types_hint([argument], clause)
        [(_, type_name)] = self._catalog.describe(select, call.span, clause, hint)
        return self._add_aggregate(role, function, column.name, type_name)

    def _add_aggregate(self, role: Role, function: str, of_item: str, kind: str) -> _Typed:
        name = f"{role}_aggregate{len(self._aggregates) + 1}"
        made = SideAggregate(name, role, function, of_item), kind
        return self._aggregates.setdefault((role, function, of_item), made)

    def _rule_stand_in(self) -> str:
        source = self._source
        columns = [(key.name, key.type) for key in source.partition_keys]
        columns += [(name, source.measure_type(name)) for name in self._measures]
        columns += [(aggregate.name, kind) for aggregate, kind in self._aggregates.values()]
        for role, element in source.elements.items():
            columns.append((role, source.list_type(role, element.type)))
        columns += [
            (f"{role}_labels", source.list_type(role, one.type))
            for role, one in source.labels.items()
        ]
        return stand_in(columns)

    def _constraints(self, term: Expression) -> list[Comparison | Membership]:
        """What the planner may push into the search, of a term that has been rewritten."""
        if found := self._membership(term, len(term.tokens) - 1):
            membership, (first, _, _) = found
            if first == 0:
                return [membership]
        constraints: list[Comparison | Membership] = []
        for one, sign, other in _both_ways(term):
            if one.text not in self._calls:
                continue
            aggregate, kind = self._calls[one.text]
            limit, its_kind = self._calls.get(other.text) or (other.text, self._constant(other))
            if keeps_order(kind, its_kind):
                constraints.append(Comparison(aggregate, sign, limit))
        return constraints

    def _measure_bounds(self, term: Expression) -> list[MeasureBound]:
        bounds = []
        for one, sign, other in _both_ways(term):
            number = _NUMBER.fullmatch(other.text.replace(" ", ""))
            if number and (measure := self._column(one)) in MEASURES:
                bounds.append(MeasureBound(measure, sign, float(number[1] or number[2])))
        return bounds

    def _constant(self, expression: Expression) -> str:
        """The type of literals, casts and arithmetic, or else "". A call could be random()."""
        positions = range(len(expression.tokens))
        calls = {expression.name(at).lower() for at in positions if expression.call_end(at)}
        reads_result = any(title.lower() in expression.spelling for title in self._titles)
        if calls - {"cast", "decimal"} or reads_result or expression.has_subquery():
            return ""
        schema = self._catalog.attempt(f"SELECT {expression.text}")
        return schema[0][1] if schema else ""
