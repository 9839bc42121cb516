"""Makes a SELECT, with a column for each level, from a table or from DEFINE HIERARCHY."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from minerule_sql.binder.quantities import nearest
from minerule_sql.binder.query import MINED_CELLS, Hierarchy
from minerule_sql.binder.scope import Catalog
from minerule_sql.binder.types import unrounded_cast
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier, literal
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

Definitions = Mapping[str, tree.DefineHierarchy]  # by lower-case name
Node = tuple[str, str]  # a level and a concept on it
_CLAUSE = "the hierarchy"


def _definition(use: tree.HierarchyUse, defined: Definitions) -> tree.DefineHierarchy:
    name = ".".join(Expression.of(use.table).column_path())
    if name.lower() not in defined:
        hint = "For a table, list its columns from leaf to top: products(item, category)."
        if defined:
            hint = f"{nearest(name, defined, 'defined hierarchies')} {hint}"
        raise MineRuleError(f"No hierarchy {use.table.text} is defined.", use.table.span, hint)
    return defined[name.lower()]


def named_column(use: tree.HierarchyUse, defined: Definitions) -> str:
    """The column that the hierarchy names as its leaf; empty if it names none."""
    if use.column or use.levels:
        return (use.column or use.levels[0]).text
    definition = _definition(use, defined)
    if definition.column:
        return definition.column.text
    form = definition.definition
    return form.columns[0].text if isinstance(form, tree.SchemaLevels) else ""


def bind_hierarchy(
    use: tree.HierarchyUse, column: str, catalog: Catalog, defined: Definitions
) -> Hierarchy:
    if use.levels:
        return _from_columns(use.table, use.levels, catalog)
    return bind_definition(_definition(use, defined), catalog, column)


def bind_definition(
    statement: tree.DefineHierarchy, catalog: Catalog, column: str | None = None
) -> Hierarchy:
    """Without a column, a hierarchy of rules is only checked: its leaves depend on its use."""
    form, table = statement.definition, statement.table.text
    if isinstance(form, tree.SchemaLevels):
        return _from_columns(statement.table, form.columns, catalog)
    column = statement.column.text if statement.column else column
    leaf = identifier(column) if column else "NULL"
    [(_, leaf_type)] = catalog.describe(f"SELECT {leaf} FROM {table}", statement.span, _CLAUSE)
    # Listed values and ranges apply to the mined values, even those that the table lacks.
    is_listed = isinstance(form, tree.Groupings) and not any(x.condition for x in form.lines)
    if is_listed:
        table = f"(SELECT {unrounded_cast('cell', leaf_type)} AS {leaf} FROM {MINED_CELLS})"
    if isinstance(form, tree.Bands):
        levels = [form.label.text]
        depth = f"(rank() OVER (ORDER BY {leaf} ASC) - 1) * {form.count} // count(*) OVER ()"
        select = (
            "SELECT leaf, dense_rank() OVER (ORDER BY depth ASC) FROM "
            f"(SELECT {leaf} AS leaf, {depth} AS depth FROM {table} WHERE {leaf} IS NOT NULL)"
        )
    else:
        levels, select = _from_groupings(statement, form.lines, table, leaf, leaf_type)
    cells = f"WITH {MINED_CELLS} AS (SELECT '' AS cell)\n" if is_listed else ""
    catalog.describe(cells + select, statement.span, _CLAUSE)
    names = (column or "", *levels)
    return Hierarchy(catalog.complete(select), names, statement.name.text, is_listed)


def _from_columns(table: tree.Sql, levels: tuple[tree.Name, ...], catalog: Catalog) -> Hierarchy:
    select = f"SELECT {', '.join(identifier(level.text) for level in levels)} FROM {table.text}"
    span = Span(table.span.script, table.span.start, levels[-1].span.end)
    schema = catalog.describe(select, span, _CLAUSE)
    names = tuple(name for name, _ in schema)
    return Hierarchy(catalog.complete(select), names, table.span.text)


def _from_groupings(
    statement: tree.DefineHierarchy,
    lines: tuple[tree.Grouping, ...],
    table: str,
    leaf: str,
    leaf_type: str,
) -> tuple[list[str], str]:
    parent_levels = {line.parent_level.text.lower() for line in lines}
    has_rules = any(line.condition for line in lines)
    parents: dict[Node, list[Node]] = {}
    entries: list[tuple[str, Node | None]] = []  # which rows' leaves lie under which concept
    below: dict[str, set[str]] = {}
    for line in lines:
        level, parent_level = line.level.text.lower(), line.parent_level.text.lower()
        parent = (parent_level, line.parent.text) if line.parent else None
        holds_leaves = not has_rules and level not in parent_levels
        if parent:
            below.setdefault(parent_level, set()).update(() if holds_leaves else [level])
        for member in line.members:
            if holds_leaves:
                entries.append((_is_member(leaf, leaf_type, member), parent))
                continue
            if isinstance(member, tree.Interval):
                hint = "Name each group, as in {young, old}."
                raise MineRuleError("Only the lowest level can hold a range.", member.span, hint)
            below.setdefault(level, set())
            parents.setdefault((level, member.text), []).extend([parent] if parent else [])
            if line.condition:
                entries.append((line.condition.text, (level, member.text)))
    try:
        levels = list(TopologicalSorter({k: sorted(v) for k, v in below.items()}).static_order())
    except CycleError:
        hint = "Each line puts a lower level before < and a higher one after it."
        raise MineRuleError("These levels form a circle.", statement.name.span, hint) from None

    def paths(node: Node | None) -> list[dict[str, str]]:
        if node is None:
            return [{}]
        above = [path for parent in parents.get(node, ()) for path in paths(parent)]
        return [{node[0]: node[1]} | path for path in above or [{}]]

    selects = [
        f"SELECT {', '.join([leaf, *(literal(path.get(level)) for level in levels)])} "
        f"FROM {table} WHERE {condition}"
        for condition, node in entries
        for path in paths(node)
    ]
    return levels, "\nUNION ALL ".join(selects)


def _is_member(leaf: str, leaf_type: str, member: tree.Concept | tree.Interval) -> str:
    if isinstance(member, tree.Interval):
        return f"{leaf} BETWEEN {member.low} AND {member.high}"
    return f"{leaf} = {unrounded_cast(literal(member.text), leaf_type)}"
