"""Turns a DMQL metarule into what MINE RULE has: columns for each side, and conditions."""

import re
from collections import Counter
from dataclasses import replace

from minerule_sql.binder.elements import Field
from minerule_sql.binder.query import Comparison, Query, Role, SideAggregate, Term
from minerule_sql.binder.source import SourceBinder
from minerule_sql.binder.types import is_number, unrounded_cast
from minerule_sql.errors import MineRuleError
from minerule_sql.quoting import literal
from minerule_sql.syntax import tree

_RANGE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*\.{2,3}\s*(-?\d+(?:\.\d+)?)\s*")


class Metarule:
    """Chooses each side's columns when made. `applied_to` then adds conditions to the query."""

    def __init__(self, sides: dict[Role, tree.Side], binder: SourceBinder) -> None:
        self._predicates = {role: side.predicates for role, side in sides.items()}
        written = binder.written["body"]
        self._fields = {field.name.lower(): field for field in written.fields}
        self._numbers = {f.name.lower(): a.number for f, a in binder.attributes.of(written)}
        everywhere = [predicate for side in sides.values() for predicate in side.predicates]
        named = {predicate.name.text.lower() for predicate in everywhere}
        self._remaining = [name for name in self._fields if name not in named]
        self._check_variables([p for p in everywhere if not self._field(p)], binder)
        for role, predicates in self._predicates.items():
            wanted = {name for predicate in predicates for name in self._names(predicate)}
            fields = tuple(field for name, field in self._fields.items() if name in wanted)
            binder.written[role] = replace(written, fields=fields)
        for field in written.fields:
            ranges = {self._range(p) for p in everywhere if self._field(p) == field}
            rows = sorted(
                f"({literal(low)}, {literal(high)}, true, {literal(f'[{low},{high}]')})"
                for low, high in filter(None, ranges)
            )
            if rows:
                binder.attributes.offer_ranges(field, f"VALUES {', '.join(rows)}")

    def applied_to(self, query: Query) -> Query:
        aggregates: list[SideAggregate] = []
        terms, filters = [], {}
        for role, predicates in self._predicates.items():
            for test, operator, needed in self._required_counts(predicates):
                name = f"{role}_matches{len(aggregates) + 1}"
                aggregate = SideAggregate(name, role, "list_sum", f"({test})::INTEGER")
                aggregates.append(aggregate)
                constraint = Comparison(aggregate, operator, str(needed))
                text = f"MATCHING: {operator} {needed} of the {role}'s items with {test}"
                terms.append(Term(f"{name} {operator} {needed}", text, (constraint,)))
            if any(predicate.value is not None for predicate in predicates):
                filters[role] = " OR ".join(f"({self._test(p)})" for p in predicates)
        output = replace(
            query.output,
            terms=(*query.output.terms, *terms),
            aggregates=(*query.output.aggregates, *aggregates),
        )
        numbers = tuple(self._numbers[name] for name in self._remaining)
        return replace(query, output=output, item_filters=filters, single_attributes=numbers)

    def _field(self, predicate: tree.Predicate) -> Field | None:
        return self._fields.get(predicate.name.text.lower())

    def _names(self, predicate: tree.Predicate) -> list[str]:
        return [predicate.name.text.lower()] if self._field(predicate) else self._remaining

    def _range(self, predicate: tree.Predicate) -> tuple[str, str] | None:
        field, found = self._field(predicate), _RANGE.fullmatch(predicate.value or "")
        return (found[1], found[2]) if found and field and is_number(field.item_type) else None

    def _test(self, predicate: tree.Predicate) -> str:
        """Whether an item can stand for the predicate."""
        test = f"attribute IN {[self._numbers[name] for name in self._names(predicate)]}"
        if predicate.value is None:
            return test
        bounds, field = self._range(predicate), self._field(predicate)
        value = literal(f"[{bounds[0]},{bounds[1]}]" if bounds else predicate.value)
        same = f"text = {value}"
        if field and not bounds and field.item_type != "VARCHAR":  # "30" is also 30.0
            kind = field.item_type
            same += f" OR coalesce(TRY_CAST(text AS {kind}) = {unrounded_cast(value, kind)}, false)"
        return f"{test} AND ({same})"

    def _required_counts(
        self, predicates: tuple[tree.Predicate, ...]
    ) -> list[tuple[str, str, int]]:
        """How many of a side's items must pass each test."""
        free = [replace(predicate, value=None) for predicate in predicates]
        repeating = {self._test(predicate) for predicate in free if predicate.repeats}
        by_attribute = Counter(map(self._test, free))
        by_value = Counter(self._test(p) for p in predicates if p.value is not None)
        counts = [(test, ">=", needed) for test, needed in by_value.items()]
        if len(by_attribute) > 1:  # otherwise the cardinality says it all
            counts += [(t, ">=" if t in repeating else "=", n) for t, n in by_attribute.items()]
        return counts

    def _check_variables(self, variables: list[tree.Predicate], binder: SourceBinder) -> None:
        seen = set()
        for position, predicate in enumerate(variables):
            name, span = predicate.name.text, predicate.name.span
            if len(name) > 1 and name.lower() in binder.scope.column_names:
                hint = "Add it to the relevant attributes."
                raise MineRuleError(f"{name} is a column, but is not mined.", span, hint)
            if name.lower() in seen:
                hint = "Each variable stands for a different attribute: rename one, or name it."
                raise MineRuleError(f"The variable {name} is used twice.", span, hint)
            if position >= len(self._remaining):
                hint = "List more relevant attributes, or shorten the metarule."
                raise MineRuleError(f"No attribute is left for {name} to stand for.", span, hint)
            if _RANGE.fullmatch(predicate.value or ""):
                hint = f'Name the attribute, as in age(X, "{predicate.value}").'
                raise MineRuleError(f"The variable {name} cannot take a range.", span, hint)
            seen.add(name.lower())
