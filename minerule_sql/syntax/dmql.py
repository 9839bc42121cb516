"""Builds the trees of DMQL. Each task becomes the same `Mine` as MINE RULE or MINE ITEMSETS."""

from collections.abc import Callable
from dataclasses import replace as changed
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.syntax import tree
from minerule_sql.syntax.lexer import Number, Text, clause_pattern
from minerule_sql.syntax.parser import Builder, Grammar, members, spanning, takes_values

_QUERY_CLAUSES = clause_pattern(
    r"DISPLAY\ AS\ (RULES|TABLE) | IN\ (RELEVANCE|CONTRAST)\ TO | RELATED\ TO | ANALYZE | FOR"
)
# An IF condition runs up to the next line of the definition: `level_1: fat <`.
_DEFINITION_CLAUSES = clause_pattern(r"\S+\ :\ (\{|\S+\ <)")

_LONGEST_BODY = 3  # of MINE CLASSIFICATION

_Definition = tree.SchemaLevels | tree.Groupings | tree.Bands


class _Term(NamedTuple):
    predicate: tree.Predicate
    group: tree.Name
    span: Span


_Terms = tuple[_Term, ...]


def _metarule_side(attributes: tree.Elements, terms: _Terms) -> tree.Side:
    predicates = tuple(term.predicate for term in terms)
    most = None if any(predicate.repeats for predicate in predicates) else len(terms)
    return tree.Side(
        attributes, len(terms), most, spanning(terms[0].span, terms[-1].span), predicates
    )


def _attributes(relevant: tuple[tree.Sql, ...], most: int | None = None) -> tree.Side:
    span = spanning(relevant[0].span, relevant[-1].span)
    return tree.Side(tree.Columns(relevant, False, span), 1, most, span)


def _task(
    replace: bool,
    name: tuple[tree.Name, ...] | None,
    sides: tuple[tree.Side, tree.Side | None],
    source: tree.Source,
    thresholds: tuple[tree.Threshold, ...],
    as_rules: bool,
    **fields: Any,
) -> partial[tree.Mine]:
    is_bounded = any(one.measure.text.lower() in ("support", "count") for one in thresholds)
    if fields and not is_bounded:  # only associations, which set no field, must be given a support
        once = tree.Quantity(Decimal(1), "groups", sides[0].span)
        thresholds += (tree.Threshold(tree.Name("support", once.span), once),)
    fields |= {"name": name or (), "replace": replace, "thresholds": thresholds}
    return partial(tree.Mine, *sides, source, display="rules" if as_rules else "table", **fields)


@takes_values
class _TaskBuilder(Builder):
    """The last arguments of a task are its thresholds and its DISPLAY."""

    predicates = members

    def associations(
        self,
        replace: bool,
        name: tuple[tree.Name, ...] | None,
        metarule: tuple[_Terms, _Terms] | None,
        relevant: tuple[tree.Sql, ...],
        *rest: Any,
    ) -> partial[tree.Mine]:
        body, head = _attributes(relevant), _attributes(relevant, 1)
        if metarule:
            body, head = (_metarule_side(body.elements, terms) for terms in metarule)
        return _task(replace, name, (body, head), *rest)

    def characteristics(
        self,
        replace: bool,
        name: tuple[tree.Name, ...] | None,
        measures: tuple[tree.Measure, ...],
        relevant: tuple[tree.Sql, ...],
        *rest: Any,
    ) -> partial[tree.Mine]:
        sides = _attributes(relevant), None
        return _task(replace, name, sides, *rest, measures=measures, condensed="closed")

    def comparison(
        self,
        replace: bool,
        name: tuple[tree.Name, ...] | None,
        first: tree.Sql,
        second: tree.Sql,
        measures: tuple[tree.Measure, ...],
        relevant: tuple[tree.Sql, ...],
        source: tree.Source,
        *rest: Any,
    ) -> partial[tree.Mine]:
        source = changed(source, compare=(first, second))
        return _task(replace, name, (_attributes(relevant), None), source, *rest, measures=measures)

    def attributes_first(self, *parts: Any) -> partial[tree.Mine]:
        """The textbook writes a comparison in both orders."""
        replace, name, relevant, first, second, measures, *rest = parts
        return self.comparison(replace, name, first, second, measures, relevant, *rest)

    def classification(
        self,
        replace: bool,
        name: tuple[tree.Name, ...] | None,
        target: tree.Sql,
        relevant: tuple[tree.Sql, ...],
        source: tree.Source,
        *rest: Any,
    ) -> partial[tree.Mine]:
        sides = _attributes(relevant, _LONGEST_BODY), tree.Side((target,), 1, 1, target.span)
        return _task(replace, name, sides, changed(source, cut_by=target), *rest, covering=True)

    def set(self, _name: tree.Name | Text, condition: tree.Sql) -> tree.Sql:
        return condition

    def counts(self, *words: Text) -> tuple[tree.Measure, ...]:
        names = ("support", "count") if len(words) == 2 else ()
        return tuple(tree.Measure(tree.Name(name, words[1].span)) for name in names)

    def metarule(self, body: _Terms | None, head: _Terms) -> tuple[_Terms, _Terms] | None:
        if body is None:
            return None
        group = body[0].group
        for term in body + head:
            if not _same(term.group, group):
                raise MineRuleError(
                    "Every term of a metarule speaks of the same group.",
                    term.group.span,
                    f"Write {group.span.text} as each first argument.",
                )
        return body, head

    def predicate(
        self,
        name: tree.Name,
        repeats: bool,
        group: tree.Name,
        _group_kind: tree.Name | None,
        second: Text | tree.Name,
    ) -> _Term:
        value = second.value if isinstance(second, Text) else None
        return _Term(tree.Predicate(name, repeats, value), group, spanning(name.span, second.span))

    def repeats(self, plus: Text | None) -> bool:
        return plus is not None

    def source(
        self,
        from_clause: tree.Sql,
        where: tree.Sql | None,
        groups: tuple[tuple[tree.Named, ...], tree.Sql | None],
    ) -> tree.Source:
        return tree.Source(from_clause, where, (), *groups)

    def threshold(self, measure: tree.Name, minimum: tree.Quantity) -> tree.Threshold:
        if measure.text.lower() == "noise":  # what is rarer than this is noise
            measure = changed(measure, text="support")
        return tree.Threshold(measure, minimum)

    def display(self, form: tree.Name | None) -> bool:
        if form and form.text.upper() not in ("RULES", "TABLE"):
            reason = f"DISPLAY AS {form.text} is not supported."
            raise MineRuleError(reason, form.span, "Write DISPLAY AS RULES or DISPLAY AS TABLE.")
        return form is not None and form.text.upper() == "RULES"


@takes_values
class _HierarchyBuilder(Builder):
    concepts = band = members

    def use_hierarchy(self, use: tree.HierarchyUse) -> Callable[..., tree.HierarchyUse]:
        return lambda span: use

    def define_hierarchy(
        self, name: tree.Name, column: tree.Name | None, table: tree.Sql, definition: _Definition
    ) -> partial[tree.DefineHierarchy]:
        if isinstance(definition, tree.Bands):
            column = column or definition.column
            _check_same_column(column, definition.column)
        elif isinstance(definition, tree.Groupings) and not (
            column or any(line.condition for line in definition.lines)
        ):
            raise MineRuleError(
                "A hierarchy of listed values must name the column that holds them.",
                name.span,
                f"Write DEFINE HIERARCHY {name.span.text} FOR column ON ...",
            )
        return partial(tree.DefineHierarchy, name, table, column, definition)

    def schema_levels(self, columns: tuple[tree.Name, ...]) -> tree.SchemaLevels:
        return tree.SchemaLevels(columns)

    def groupings(self, *lines: tree.Grouping) -> tree.Groupings:
        return tree.Groupings(lines)

    def grouping(
        self,
        level: tree.Name,
        listed: tuple[tree.Concept | tuple[Number, Number], ...],
        parent_level: tree.Name,
        parent: tree.Concept,
        condition: tree.Sql | None,
    ) -> tree.Grouping:
        found = tuple(_interval(*item) if isinstance(item, tuple) else item for item in listed)
        if condition and (len(found) > 1 or isinstance(found[0], tree.Interval)):
            raise MineRuleError(
                "A line with IF defines a single group.",
                spanning(found[0].span, found[-1].span),
                "Give each group a line of its own: level_1: thin < level_0: all IF margin < 50",
            )
        top = parent.text.upper() == "ALL"
        return tree.Grouping(level, found, parent_level, None if top else parent, condition)

    def concept(self, written: Text | tree.Name | Number) -> tree.Concept:
        if isinstance(written, Number):
            return tree.Concept(f"{_constant(written):f}", written.span)
        text = written.value if isinstance(written, Text) else written.text
        return tree.Concept(text, written.span)

    def bands(
        self,
        first: tuple[tree.Name, Number],
        last: tuple[tree.Name, Number],
        method: tree.Name,
        column: tree.Name,
        size: Number,
        whole: tree.Name,
    ) -> tree.Bands:
        if method.text.upper() != "DEFAULT":
            reason = f"The clustering method {method.text} is not supported."
            raise MineRuleError(reason, method.span, "Write default, which makes equal-depth bins.")
        _check_same_column(column, whole)
        count = _constant(size)
        if count < 1 or count != int(count):
            raise MineRuleError("Bands are counted from 1, in whole numbers.", size.span, "Try 5.")
        label = first[0]
        if not _same(label, last[0]) or _constant(first[1]) != 1 or _constant(last[1]) != count:
            raise MineRuleError(
                f"The list of bands does not match the {count} that cluster makes.",
                spanning(label.span, last[1].span),
                f"Write {{{label.span.text}(1), ..., {label.span.text}({count})}}.",
            )
        return tree.Bands(label, column, int(count))


def _same(one: tree.Name, other: tree.Name) -> bool:
    return one.text.lower() == other.text.lower()


def _check_same_column(column: tree.Name, other: tree.Name) -> None:
    if not _same(column, other):
        reason = f"This hierarchy is for {column.text}, not {other.text}."
        raise MineRuleError(reason, other.span, "Name the same column in FOR, cluster and all.")


def _constant(number: Number) -> Decimal:
    if isinstance(number.value, tree.Parameter):
        reason = "A hierarchy cannot list a parameter."
        raise MineRuleError(reason, number.span, "Write the value itself.")
    return number.value


def _interval(low: Number, high: Number) -> tree.Interval:
    interval = tree.Interval(_constant(low), _constant(high), spanning(low.span, high.span))
    if interval.low > interval.high:
        raise MineRuleError("This range is empty.", interval.span, "Write the lower end first.")
    return interval


_FILE = "dmql.lark"
ASSOCIATIONS: Grammar[tree.Mine] = Grammar(_FILE, "associations", _TaskBuilder(), _QUERY_CLAUSES)
OTHER_TASKS: Grammar[tree.Mine] = Grammar(_FILE, "task", _TaskBuilder(), _QUERY_CLAUSES)
USE_HIERARCHY: Grammar[tree.HierarchyUse] = Grammar(
    _FILE, "use_hierarchy", _HierarchyBuilder(), _QUERY_CLAUSES
)
DEFINE_HIERARCHY: Grammar[tree.DefineHierarchy] = Grammar(
    _FILE, "define_hierarchy", _HierarchyBuilder(), _DEFINITION_CLAUSES
)
