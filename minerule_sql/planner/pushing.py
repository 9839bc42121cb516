"""Pushes the rule condition into the search.

What is pushed into a search for all frequent sets only spares work: the whole condition is still
applied to the rules at the end. Branch and bound tests some terms in full, and leaves the rest.
"""

from minerule_sql.binder.query import (
    Comparison,
    MeasureBound,
    Membership,
    Query,
    Role,
    SideAggregate,
    Sizes,
)
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import SLACK, Pushed, SumBound

_UPPER_BOUNDS = ("<", "<=", "=")
_LOWER_BOUNDS = (">", ">=", "=")
_PROJECTED = "only groups with such an item are searched, if they are few"


def push(query: Query, *, tagged: bool) -> Pushed:
    pusher = _Pusher(query, tagged)
    pusher.push_sides()
    exact_terms = []
    for term in query.output.terms:
        pusher.is_exact = term.is_whole and query.condensed not in ("closed", "maximal")
        if query.condensed in ("closed", "maximal"):
            done = [f"not pushed: it must not change which sets are {query.condensed}"]
        else:
            done = [effect for shape in term.shapes for effect in pusher.push_shape(shape)]
        exact_terms += [term] * pusher.is_exact
        refusal = "not pushed: a set that fails it can still grow into an answer that passes"
        pusher.remarks.append(f"{term.text}: {'; '.join(dict.fromkeys(done)) or refusal}")
    required = () if query.condensed in ("generator", "closed", "maximal") else pusher.required
    return Pushed(
        pusher.sizes,
        tuple(pusher.sum_bounds),
        tuple(required),
        tuple(pusher.remarks),
        tuple(pusher.needed),
        tuple(pusher.barred),
        tuple(pusher.bounds),
        tuple(exact_terms),
    )


class _Pusher:
    def __init__(self, query: Query, tagged: bool) -> None:
        self._query = query
        self._tagged = tagged
        self.sizes = dict(query.sizes)
        self.sum_bounds: list[SumBound] = []
        self.required: list[str] = []
        self.remarks: list[str] = []
        self.needed: list[tuple[Role, str]] = []
        self.barred: list[tuple[Role, str]] = []
        self.bounds: list[MeasureBound] = []

        self.is_exact = True  # whether what was pushed says all that the term at hand does

    def push_sides(self) -> None:
        source = self._query.source
        for role in self._query.roles:
            restricted = role in source.row_filters or role in self._query.item_filters
            if role in source.row_filters:
                side = role if self._query.is_rules else "itemset"
                self.remarks.append(
                    f"the mining condition on the {side}: pushed into the source, where rows that "
                    f"fail it give no item{f'; {_PROJECTED}' if self._tagged else ''}"
                )
            if self._tagged and restricted:
                self.required.append(self._on(role))
        if source.link:
            self.remarks.append("the condition that links the sides: pushed into the counting")

    def push_shape(self, shape: Comparison | MeasureBound | Membership) -> list[str]:
        if isinstance(shape, MeasureBound):
            self.bounds.append(shape)
            return ["tested during a depth-first search"] * (not MEASURES[shape.measure].costly)
        if isinstance(shape, Comparison) and isinstance(shape.other, SideAggregate):
            self.is_exact = False
            return self._push_two_variables(shape, shape.other)
        if isinstance(shape, Comparison):
            return self._push_bound(shape.aggregate, shape.operator, str(shape.other))
        is_it = f"{self._query.source.elements[shape.role].column} = {shape.constant}"
        if shape.negated:
            return self._forbid(shape.role, is_it)
        return self._require(shape.role, is_it)

    def _push_bound(self, aggregate: SideAggregate, operator: str, bound: str) -> list[str]:
        role, value = aggregate.role, aggregate.of_item
        if aggregate.function == "len":
            return self._bound_size(role, operator, bound)
        self.is_exact &= aggregate.function in ("list_min", "list_max")
        if aggregate.function == "list_sum" and operator in _UPPER_BOUNDS:
            return self._cap_sum(role, value, bound)
        if aggregate.function not in ("list_min", "list_max"):
            return []
        done = self._require(role, f"{value} {operator} ({bound})")
        is_max = aggregate.function == "list_max"
        if operator in (_UPPER_BOUNDS if is_max else _LOWER_BOUNDS):
            each = operator if operator != "=" else "<=" if is_max else ">="
            done += self._forbid(role, f"NOT ({value} {each} ({bound}))")
        return done

    def _push_two_variables(self, shape: Comparison, other: SideAggregate) -> list[str]:
        """A MIN or MAX lies within the values of all frequent items, which bounds the other."""
        if other.function not in ("list_min", "list_max") or shape.aggregate.function == "len":
            return []
        done = []
        for operators, extreme, weak in (
            (_UPPER_BOUNDS, "max", "<="),
            (_LOWER_BOUNDS, "min", ">="),
        ):
            if shape.operator in operators:
                bound = f"{extreme}({other.of_item}) FILTER ({self._on(other.role)}) OVER ()"
                operator = weak if shape.operator == "=" else shape.operator
                done += self._push_bound(shape.aggregate, operator, bound)
        return [f"as a bound from the other side's items, {effect}" for effect in done]

    def _bound_size(self, role: Role, operator: str, bound: str) -> list[str]:
        least, most = self.sizes[role].least, self.sizes[role].most
        number = int(bound) if bound.isdecimal() else -1
        if operator in _LOWER_BOUNDS:
            least = max(least, number + (operator == ">"))
        if operator in _UPPER_BOUNDS:
            most = min(number - (operator == "<"), most or number)
        if number < 0 or (most is not None and most < least):
            self.is_exact = False
            return []
        self.sizes[role] = Sizes(least, most)
        if operator not in _UPPER_BOUNDS:
            return ["pushed as a least cardinality"]
        return ["pushed into the candidate join as a cardinality"]

    def _cap_sum(self, role: Role, value: str, bound: str) -> list[str]:
        weight = f"CASE WHEN {self._on(role)} THEN coalesce({value}::DOUBLE, 0) ELSE 0 END"
        is_monotone = f"bool_and({weight} >= 0 AND isfinite({weight})) OVER ()"
        limit = f"CASE WHEN {is_monotone} THEN ({bound})::DOUBLE ELSE 'Infinity'::DOUBLE END"
        done = self._require(role, f"{weight} * {SLACK} <= {limit}")
        done += self._spend(role, weight, limit)
        return [f"{effect} (unless the data holds a negative value)" for effect in done]

    def _forbid(self, role: Role, test: str) -> list[str]:
        self.barred.append((role, test))
        weight = f"CASE WHEN {self._on(role)} AND {test} THEN 1 ELSE 0 END"
        return self._spend(role, weight, "0")

    def _spend(self, role: Role, weight: str, limit: str) -> list[str]:
        others = [sizes.most for other, sizes in self.sizes.items() if other != role]
        spare = 0 if self._tagged or not others else others[0]
        if spare is None:  # any item may still go to the other side
            return []
        self.sum_bounds.append(SumBound(weight, limit, spare))
        return ["pushed into the candidate join as a predicate"]

    def _require(self, role: Role, test: str) -> list[str]:
        if self._query.condensed == "generator":  # projected counts cannot tell generators
            return []
        self.needed.append((role, test))
        self.required.append(f"{self._on(role)} AND {test}")
        return [f"pushed as a required item: {_PROJECTED}"]

    def _on(self, role: Role) -> str:
        if not self._tagged:
            return "true"
        return "is_head" if role == "head" else "NOT is_head"
