"""Binds the clauses that MINE and APPLY share: from the FROM clause to groups of items."""

from collections.abc import Mapping
from dataclasses import replace

from minerule_sql.binder.attributes import Attributes
from minerule_sql.binder.clusters import ClusterBinder
from minerule_sql.binder.conditions import bind_group_condition, bind_mining_condition
from minerule_sql.binder.decisions import bind_comparison, bind_totals
from minerule_sql.binder.elements import (
    Written,
    odd_word,
    plain_expressions,
    read_elements,
    text_element,
    value_element,
)
from minerule_sql.binder.hierarchies import Definitions
from minerule_sql.binder.quantities import level_name
from minerule_sql.binder.query import BoundSource, Column, Element, ItemProperty, Role
from minerule_sql.binder.references import Sides
from minerule_sql.binder.scope import Catalog, Scope, as_written, in_either_set
from minerule_sql.binder.sequences import bind_timeline, refuse_links
from minerule_sql.binder.warnings import about_columns, key_probes, refuse_mined_keys, slots
from minerule_sql.errors import MineRuleError
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

Keys = list[tuple[Expression, Column]]


def _optional(sql: tree.Sql | None) -> Expression | None:
    return Expression.of(sql) if sql else None


class SourceBinder:
    """Binds keys and elements when made. `written` and `attributes` may change until `bind`."""

    def __init__(
        self,
        source: tree.Source,
        elements: Mapping[Role, tree.Elements],
        catalog: Catalog,
        definitions: Definitions,
    ) -> None:
        self._source = source
        self._definitions = definitions
        self.scope = Scope(catalog, Expression.of(source.from_clause), _optional(source.where))
        self.sides = Sides(self.scope, "head" in elements, is_ordered=bool(source.sequence_by))
        times = (source.sequence_by.time,) if source.sequence_by else ()
        keys = (*source.partition_by, *source.group_by, *source.cluster_by, *times)
        self.scope.describe_all(
            [part for key in keys for part in Expression.of(key.expression).listed()]
            + [expression for side in elements.values() for expression in plain_expressions(side)]
        )
        self._partition_keys = self._keys(source.partition_by, "part", "PARTITION BY")
        self._compared = bind_comparison(source.compare, self.scope) if source.compare else None
        self._group_keys = self._keys(source.group_by, "key", "GROUP BY")
        self._cluster_keys = self._keys(source.cluster_by, "cluster", "CLUSTER BY")
        self._timeline = None
        if times:
            columns = [column for _, column in self._keys(times, "time", "SEQUENCE BY")]
            self._timeline = bind_timeline(source, columns, self.sides)
        self.written = {role: read_elements(side, self.scope) for role, side in elements.items()}
        if source.cut_by:
            self._leave_out_class(source.cut_by)
        self.attributes = Attributes(list(self.written.values()), self.scope.tables.span)
        self.attributes.find_collations(self.scope)
        self.sides.written = self.written
        for clause in source.discretize:
            self.attributes.discretize(clause, self.scope)
        for use in source.hierarchies.uses if source.hierarchies else ():
            self.attributes.generalise(use, catalog, definitions)
        if source.cut_by:
            self.attributes.cut_all(self.written["body"], source.cut_by, self.scope)

    def bind(
        self, mining_condition: tree.Sql | None, measures: tuple[tree.Measure, ...] = ()
    ) -> BoundSource:
        """Everything but the source's SELECT, which `finish` adds."""
        source = self._source
        bound = BoundSource(
            "",
            self._elements(),
            (*(column for _, column in self._partition_keys), *filter(None, [self._compared])),
            tuple(column for _, column in self._group_keys),
            timeline=self._timeline,
            compared=self._compared,
            totals=bind_totals(measures, self.sides),
        )
        if condition := _optional(source.group_condition):
            keys = self._partition_keys + self._group_keys
            having = bind_group_condition(condition, self.scope, keys)
            bound = replace(bound, group_condition=having)
        if condition := _optional(mining_condition):
            if self._timeline:
                refuse_links(condition, self.sides)
            clustered = bool(source.cluster_by)
            filters, link, item_links = bind_mining_condition(
                condition, self.sides, bound.elements, clustered
            )
            bound = replace(bound, row_filters=filters, link=link, item_links=item_links)
        if source.cluster_by:
            bound = self._with_clusters(bound)
        if source.label_by:
            bound = self._with_labels(bound, source.label_by, source.head_label_by)
        if hierarchies := source.hierarchies:
            levels = self.attributes.levels()
            chosen = tuple(level_name(name, levels) for name in hierarchies.at_levels)
            bound = replace(bound, at_levels=chosen, same_level=hierarchies.same_level)
        return bound

    def finish(self, source: BoundSource, properties: tuple[ItemProperty, ...] = ()) -> BoundSource:
        keys = (*source.shown_keys, *source.group_keys)
        notes = (*source.notes, *about_columns(self.written.values(), keys, self.scope))
        sides, members = self.written.values(), self.sides.members
        refuse_mined_keys(sides, source.group_keys, self.scope)
        odd = odd_word(sides, self.scope)
        later = {column.name for asked in members.values() for column in asked.derived}
        select = streamed = self.scope.source_select(later, source.compared)
        if cells := source.elements["body"].cells:
            amounts = dict.fromkeys(total.amount for total in source.totals)
            others = (*source.partition_keys, *source.group_keys, *amounts)
            columns = [f"{column.sql} AS {column.name}" for column in others]
            columns += [f"{cell} AS cell{at}" for at, cell in enumerate(cells)]
            streamed = f"SELECT {', '.join(columns)}\n{self.scope.clause}"
            streamed = self.scope.catalog.complete(in_either_set(streamed, source.compared))
        mined = [pair for side in sides if side.columns for pair in self.attributes.of(side)]
        return replace(
            source,
            select=select,
            streamed=streamed,
            properties=properties,
            members=members,
            odd_word=odd,
            key_probes=key_probes(mined, self.scope),
            slots=slots(mined, self.scope),
            notes=notes,
        )

    def _leave_out_class(self, target: tree.Sql) -> None:
        body, [head, *_] = self.written["body"], self.written["head"].fields
        fields = tuple(field for field in body.fields if field.origin != head.origin)
        if not fields:
            hint = "Name the attributes to predict it from, after IN RELEVANCE TO."
            raise MineRuleError(f"{head.name} cannot predict itself.", target.span, hint)
        self.written["body"] = replace(body, fields=fields)

    def _with_labels(
        self, source: BoundSource, body: tree.Sql, head: tree.Sql | None
    ) -> BoundSource:
        def bound(sql: tree.Sql) -> Column:
            label = Expression.of(sql)
            if len(label.tokens) == 1:
                label = self.scope.key_named(label.name(0), label.span) or label
            title, type_name = self.scope.describe(label, "LABEL BY")
            return self.scope.take("label", label.text, type_name, title)

        if head and not self.sides.is_rules:
            raise MineRuleError("An itemset has one label.", head.span, "Leave out the second.")
        label = bound(body)
        is_alike = source.elements.get("head") == source.elements["body"]
        head_label = bound(head) if head else label if is_alike else None
        return replace(source, label=label, head_label=head_label)

    def _keys(self, keys: tuple[tree.Named, ...], prefix: str, clause: str) -> Keys:
        bound: Keys = []
        for key in keys:
            whole = Expression.of(key.expression)
            for expression in [whole] if key.alias else whole.listed():
                _refuse_shorthand(expression, clause)
                title, type_name = self.scope.describe(expression, clause)
                if key.alias:
                    title = key.alias.text
                    if self.scope.aliases.get(title.lower(), whole).spelling != whole.spelling:
                        reason = f"Two keys are named {title}."
                        raise MineRuleError(reason, key.alias.span, "Rename one with AS.")
                    self.scope.aliases[title.lower()] = expression
                column = self.scope.take(prefix, expression.text, type_name, title)
                if all(column != known for _, known in bound):
                    bound.append((expression, column))
        return bound

    def _elements(self) -> dict[Role, Element]:
        bound: dict[object, Element] = {}
        elements = {}
        for role, side in self.written.items():
            origins = [field.origin for field in side.fields]
            same = side.columns, side.present, tuple(sorted(origins) if side.columns else origins)
            if same not in bound:
                bound[same] = self._element(side)
            elements[role] = bound[same]
        return elements

    def _element(self, side: Written) -> Element:
        if self.attributes.are_text(side):
            return text_element(self.attributes.of(side), self.scope)
        return value_element(side, self.scope)

    def _with_clusters(self, source: BoundSource) -> BoundSource:
        condition = _optional(self._source.cluster_condition)
        clusters = ClusterBinder(self.sides, self._cluster_keys).bind(condition)
        notes = source.notes
        if not condition and self.sides.is_rules:
            titles = [as_written(key.title) for key in clusters.keys]
            same = " AND ".join(f"BODY.{title} = HEAD.{title}" for title in titles)
            notes += (
                "CLUSTER BY has no condition, so any two clusters of a group pair up. For the "
                f"same cluster, add HAVING {same}.",
            )
        return replace(source, clusters=clusters, notes=notes)


def _refuse_shorthand(key: Expression, clause: str) -> None:
    """In our SELECT these would be constants, and all rows would silently be one group."""
    is_position = len(key.tokens) == 1 and key.kind(0) == "number"
    if is_position or key.keyword(0) in ("ALL", "ROLLUP", "CUBE", "GROUPING"):
        reason = f"{clause} takes columns and expressions, not {key.text}."
        raise MineRuleError(reason, key.span, f"Name the column, as in {clause} customer.")
