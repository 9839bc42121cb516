"""Attaches DISCRETIZE and USING HIERARCHY to the columns that they are about."""

from collections.abc import Iterable
from dataclasses import replace

from minerule_sql.binder.elements import Field, Written
from minerule_sql.binder.hierarchies import Definitions, bind_hierarchy, named_column
from minerule_sql.binder.quantities import bind_support, nearest, whole_number
from minerule_sql.binder.query import Attribute, Bins
from minerule_sql.binder.scope import Catalog, Scope
from minerule_sql.binder.types import bound_type, is_moment, is_number, outgrows_bounds
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.measures import MEASURES
from minerule_sql.quoting import literal
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

MOST_BINS = 10_000
MOST_MERGED_BINS = 100


class Attributes:
    """One `Attribute` for each distinct column or expression that the sides mention."""

    def __init__(self, sides: list[Written], span: Span) -> None:
        _refuse_same_name([f for side in sides if side.columns for f in side.fields], span)
        self._sides = sides
        self._fields: dict[str, Field] = {}
        self._attributes: dict[tuple[str, bool], Attribute] = {}
        for side in sides:
            for field in side.fields:
                number = len(self._attributes) + 1
                attribute = Attribute(
                    number,
                    field.name,
                    field.item_type,
                    side.present,
                    field.is_list,
                    origin=field.origin,
                    sql=field.sql,
                )
                self._attributes.setdefault((field.origin, side.present), attribute)
                if not side.present:
                    self._fields.setdefault(field.origin, field)

    def of(self, side: Written) -> list[tuple[Field, Attribute]]:
        return [(field, self._attributes[field.origin, side.present]) for field in side.fields]

    def are_text(self, side: Written) -> bool:
        encoded = (a.bins or a.hierarchies or a.given_ranges for _, a in self.of(side))
        return side.columns or any(encoded)

    def offer_ranges(self, field: Field, select: str) -> None:
        key = field.origin, False
        self._attributes[key] = replace(self._attributes[key], given_ranges=select)

    def find_collations(self, scope: Scope) -> None:
        """Cells of several columns share one list, where they cannot keep their own collations."""
        shared = (side for side in self._sides if side.columns and not side.present)
        texts = {
            field.origin: f"({field.sql}){'[1]' * field.is_list}"
            for side in shared
            for field in side.fields
            if len(side.fields) > 1 and field.item_type == "VARCHAR"
        }

        def are_plain(values: Iterable[str]) -> bool:
            tests = ", ".join(f"""{sql} = '' COLLATE "binary\"""" for sql in values)
            return bool(scope.catalog.attempt(f"SELECT {tests} {scope.clause}"))

        for origin, sql in texts.items() if texts and not are_plain(texts.values()) else ():
            if not are_plain([sql]):
                select = scope.catalog.complete(f"SELECT {sql} {scope.clause}\nLIMIT 0")
                key = origin, False
                self._attributes[key] = replace(self._attributes[key], collation=select)

    def discretize(self, clause: tree.Discretize, scope: Scope) -> None:
        key = self._find(clause.column.text, clause.column.span, "DISCRETIZE")
        attribute = self._attributes[key]
        if attribute.bins:
            hint = "Give each column one DISCRETIZE."
            raise MineRuleError(f"{attribute.name} is cut twice.", clause.column.span, hint)
        bins = _bind_bins(clause, attribute, scope.catalog)
        if clause.by:
            bins = replace(bins, by=_bind_class(clause.by, attribute, scope))
        self._attributes[key] = replace(attribute, bins=bins)

    def cut_all(self, side: Written, by: tree.Sql, scope: Scope) -> None:
        """Cuts the side's numbers and dates by a class, unless they have a hierarchy."""
        for field, attribute in self.of(side):
            if (
                is_number(attribute.type) or is_moment(attribute.type)
            ) and not attribute.hierarchies:
                column = tree.Name(field.name, by.span)
                self.discretize(tree.Discretize(column, "entropy", by=by), scope)

    def generalise(self, use: tree.HierarchyUse, catalog: Catalog, defined: Definitions) -> None:
        span = use.column.span if use.column else use.table.span
        name = named_column(use, defined)
        if not use.column and len(self._fields) == 1:
            name = next(iter(self._fields.values())).name
        elif not use.column and name.lower() not in self._names():
            hint = "Add FOR and one of the mined columns, as in products(item, category) FOR item."
            raise MineRuleError("It is not clear which column this hierarchy is for.", span, hint)
        key = self._find(name, span, "USING HIERARCHY")
        attribute = self._attributes[key]
        if attribute.bins:
            hint = "For ranges of ranges, write DISCRETIZE ... MERGING."
            raise MineRuleError(f"{attribute.name} has both bins and a hierarchy.", span, hint)
        hierarchy = bind_hierarchy(use, attribute.name, catalog, defined)
        if attribute.hierarchies:  # a column's hierarchies share their leaves
            leaf = attribute.hierarchies[0].levels[0]
            hierarchy = replace(hierarchy, levels=(leaf, *hierarchy.levels[1:]))
        self._attributes[key] = replace(attribute, hierarchies=(*attribute.hierarchies, hierarchy))
        self._refuse_shared_labels(use.table.span)

    def levels(self) -> list[str]:
        hierarchies = (h for a in self._attributes.values() for h in a.hierarchies)
        return list(dict.fromkeys(level for h in hierarchies for level in h.levels))

    def _names(self) -> dict[str, Field]:
        return {field.name.lower(): field for field in self._fields.values()}

    def _find(self, name: str, span: Span, clause: str) -> tuple[str, bool]:
        field = self._names().get(name.lower())
        if not field:
            hint = nearest(name, (field.name for field in self._fields.values()), "mined columns")
            raise MineRuleError(f"In {clause}: {name} is not among the elements.", span, hint)
        _refuse_same_name(
            [f for f in self._fields.values() if f.name.lower() == name.lower()], span
        )
        if any(not s.columns and len(s.fields) > 1 and field in s.fields for s in self._sides):
            hint = "Write COLUMNS(a, b) for one item from each column."
            raise MineRuleError(f"In {clause}: {name} is part of a tuple.", span, hint)
        return field.origin, False

    def _refuse_shared_labels(self, span: Span) -> None:
        seen = set()
        for attribute in self._attributes.values():
            leaf = attribute.hierarchies[0].levels[0] if attribute.hierarchies else attribute.name
            upper = [level for h in attribute.hierarchies for level in h.levels[1:]]
            for name in (leaf, *upper):
                if name.lower() in seen:
                    raise MineRuleError(
                        f"Two levels or columns would both give items that read {name}=...",
                        span,
                        "Rename the level in a view, or leave the column out of the elements.",
                    )
                seen.add(name.lower())


def _refuse_same_name(fields: list[Field], span: Span) -> None:
    named: dict[str, Field] = {}
    for field in fields:
        first = named.setdefault(field.name.lower(), field)
        if first.origin != field.origin:
            raise MineRuleError(
                f"{first.sql} and {field.sql} are both named {field.name}, so their items could "
                "not be told apart.",
                span,
                f"Give one another name, as in COLUMNS({field.sql} AS other).",
            )


def _bind_class(written: tree.Sql, attribute: Attribute, scope: Scope) -> str:
    by = Expression.of(written)
    if len(by.tokens) == 1:
        by = scope.key_named(by.name(0), by.span) or by
    title, type_name = scope.describe(by, "DISCRETIZE")
    if scope.origin(by) == attribute.origin:
        hint = f"Give it ranges of its own, as in DISCRETIZE {title} INTO 3 BINS."
        raise MineRuleError(f"{title} cannot be cut by itself.", written.span, hint)
    return scope.take("class", by.text, type_name, title).name


def _bind_bins(clause: tree.Discretize, attribute: Attribute, catalog: Catalog) -> Bins:
    if not is_number(attribute.type) and not is_moment(attribute.type):
        raise MineRuleError(
            f"DISCRETIZE needs numbers, dates or timestamps, but {attribute.name} is "
            f"{attribute.type}.",
            clause.column.span,
            "Cast it in a subquery in FROM.",
        )
    # A cut by depth or by entropy is one of the column's values, so it has the column's type.
    bounds = attribute.type if clause.method in ("depth", "entropy") else bound_type(attribute.type)
    most = MOST_MERGED_BINS if clause.merging else MOST_BINS
    count = whole_number(clause.bins, "The number of bins", most) if clause.bins else 0
    if len(clause.cuts) >= most:
        raise MineRuleError(
            f"These are over {most:,} bins.", clause.column.span, "Give fewer cuts."
        )
    for cut in clause.cuts:
        if cut.text.strip("()").upper() == "NULL":
            raise MineRuleError("A cut cannot be NULL.", cut.span, "The outer bins are unbounded.")
        select = f"SELECT CAST(NULL AS {bounds}) < ({cut.text})"
        hint = "A cut is a constant of the column's type."
        catalog.describe(select, cut.span, "DISCRETIZE", hint)
        sql, kind = cut.text, bounds
        if outgrows_bounds(attribute.type):
            sql = f"CASE WHEN TRY_CAST({sql} AS {bounds}) IS NULL THEN ({sql})::VARCHAR END"
            kind = attribute.type
        catalog.check_cast(sql, kind, cut.span, "DISCRETIZE", hint)
    merging = None
    if clause.merging:
        support = bind_support(clause.merging)
        merging = (
            f"count <= {support.groups}"
            if clause.merging.unit == "groups"
            else f"{MEASURES['support'].sql} <= {literal(support.ratio)}"
        )
    cuts = tuple(catalog.scalar(Expression.of(cut)) for cut in clause.cuts)
    return Bins(clause.method, bounds, count, cuts, merging)
