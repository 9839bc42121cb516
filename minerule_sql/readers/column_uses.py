"""What a statement does with each name, which says whether a file's `250.10` is a code or a number.

It goes by the words around a name, because the file must have its types before anything is bound.
"""

# ruff: noqa: SIM905

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass

from minerule_sql.errors import Span
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

_ARITHMETIC = {"+", "-", "*", "/", "%", "^", "<", "<=", ">", ">=", "BETWEEN"}
_ORDERING_CALLS = {"SUM", "AVG", "MIN", "MAX"}
_EQUALITY = {"=", "==", "<>", "!=", "IN", "IS", "NOT", "(", "[", "::", "AS"}
_NOT_TEXT = {"TRUE", "FALSE", "DATE", "TIMESTAMP", "-", "BETWEEN"}
_CLAUSES = {
    *"SELECT DISTINCT FROM JOIN USING ON WHERE HAVING GROUP ORDER BY AND OR NOT IN AS".split(),
    *"EXISTS OVER CASE WHEN THEN ELSE END IS UNION".split(),
}
# A name inside any other call is taken for a number, a date or a truth value.
_TAKES_TEXT = _CLAUSES | {
    *"CAST TRY_CAST COALESCE NULLIF COLUMNS EXCLUDE REPLACE RENAME COUNT LIST ARRAY_AGG".split(),
    *"ANY_VALUE FIRST UNNEST LEFT RIGHT SUBSTR SUBSTRING SPLIT_PART STRING_SPLIT CONCAT".split(),
    *"CONCAT_WS TRIM LTRIM RTRIM LPAD LOWER UPPER LENGTH CONTAINS STARTS_WITH ENDS_WITH".split(),
    *"REGEXP_MATCHES REGEXP_EXTRACT REGEXP_REPLACE STRPTIME STRING_AGG LIST_VALUE".split(),
}


@dataclass
class Uses:
    """Sets of lower-case names."""

    mentioned: set[str] = field(default_factory=set)
    codes: set[str] = field(default_factory=set)  # items and keys, as they stand
    ordered: set[str] = field(default_factory=set)  # in arithmetic, compared, or cut into ranges
    computed: set[str] = field(default_factory=set)  # those, and others that cannot be text
    sorted: set[str] = field(default_factory=set)  # in an ORDER BY
    tested: set[str] = field(default_factory=set)  # in the mining condition or CLUSTER BY
    aliases: list[set[str]] = field(default_factory=list)  # each holds the names of one value
    renamings: list[list[str]] = field(default_factory=list)  # as in `AS t(a, b)`
    grouped: bool = True  # otherwise each row is a group
    starred: bool = False  # a column may be used without being mentioned
    amounts: bool = False  # such a column is an amount, as under PRESENT COLUMNS

    def name_of(self, column: str, position: int) -> str:
        """What the statement calls a file's column."""
        names = [column.lower(), *(one[position] for one in self.renamings if one[position:])]
        return next((name for name in names if name in self.mentioned), names[0])

    def needs_value(self, name: str) -> bool:
        by_default = (
            self.amounts or name in self.sorted or (name in self.tested and not self.starred)
        )
        return name in self.computed or (by_default and name not in self.codes)


def find_uses(statement: tree.Mine | tree.Apply, around: tuple[object, ...]) -> Uses:
    """`around` holds the CTEs and the hierarchies that the statement sees."""
    source = statement.source
    is_one_table = len(Expression.of(source.from_clause).tokens) < 4
    uses = Uses(grouped=bool(source.group_by) or not is_one_table)
    ranged = {one.column.text.lower() for one in source.discretize}
    for node in _nodes((statement, around)):
        if isinstance(node, tree.Name):
            uses.mentioned.add(node.text.lower())
        elif isinstance(node, tree.Sql):
            _read(Expression.of(node), uses)
        elif isinstance(node, tree.Columns):
            uses.starred = True
            uses.amounts |= node.present
        elif isinstance(node, tree.Named) and node.alias:
            uses.aliases.append({node.alias.text.lower(), *_columns(node.expression)})
        elif isinstance(node, tree.DefineHierarchy) and node.column and _has_ranges(node):
            ranged.add(node.column.text.lower())
    if isinstance(statement, tree.Mine):
        sides = [side.elements for side in (statement.body, statement.head) if side]
    else:
        sides = [statement.elements, statement.head_elements or ()]
    items = tuple(side for side in sides if not (isinstance(side, tree.Columns) and side.present))
    uses.codes = _columns((items, source.group_by, source.partition_by))
    tests = _expressions((statement.mining_condition, source.cluster_by))
    uses.tested = {token.name.lower() for test in tests for token in test.tokens}
    uses.ordered |= ranged
    uses.computed |= uses.ordered
    for kind in (uses.codes, uses.ordered, uses.computed, uses.sorted, uses.tested, ranged):
        while more := [names for names in uses.aliases if names & kind and names - kind]:
            kind.update(*more)
    uses.codes -= ranged
    return uses


def _nodes(node: object) -> Iterator[object]:
    """A part of a syntax tree, and all that is in it."""
    yield node
    if isinstance(node, tuple):
        for member in node:
            yield from _nodes(member)
    elif is_dataclass(node) and not isinstance(node, Span):
        yield from _nodes(tuple(getattr(node, one.name) for one in fields(node)))


def _has_ranges(definition: tree.DefineHierarchy) -> bool:
    return any(isinstance(node, tree.Bands | tree.Interval) for node in _nodes(definition))


def _expressions(node: object) -> Iterator[Expression]:
    return (Expression.of(sql) for sql in _nodes(node) if isinstance(sql, tree.Sql))


def _columns(node: object) -> set[str]:
    return {name.lower() for one in _expressions(node) for name in one.column_path()[-1:]}


def _read(sql: Expression, uses: Uses) -> None:
    calls = [("", 0)]  # for each open parenthesis, its function and where that ends
    sorting = False
    for at, token in enumerate(sql.tokens):
        word, name = token.keyword, token.name.lower()
        if word == "(":
            calls.append(_call(sql, at, calls[-1], uses))
        elif word == ")":
            calls, sorting = calls[:-1] or calls, False
        sorting |= word == "ORDER"
        uses.starred |= word in ("COLUMNS", "UNPIVOT", "PIVOT", "UNION", "NATURAL", "#")
        if not name or sql.keyword(at + 1) == "." or word in _CLAUSES:
            continue
        uses.mentioned.add(name)
        start = at
        while sql.keyword(start - 1) == ".":
            start -= 2
        if sorting:
            uses.sorted.add(name)
        call, end = calls[-1]
        beside = {sql.keyword(start - 1), sql.keyword(at + 1)}
        if beside & _ARITHMETIC or (call in _ORDERING_CALLS and beside == {"(", ")"}):
            uses.ordered.add(name)
        elif (
            (call and call not in _TAKES_TEXT)
            or _meets_value(sql, at, 1)
            or (sql.keyword(start - 1) not in ("(", "[", "AS") and _meets_value(sql, start, -1))
        ):
            uses.computed.add(name)
        # `a AS b`, `a b`, `b: a` and `coalesce(a, 0) AS b` each give a value another name.
        alias = end + 1 if call in ("COALESCE", "NULLIF", "LIST", "ANY_VALUE", "FIRST") else at + 1
        alias += sql.keyword(alias) in ("AS", ":")
        if sql.name(alias) and sql.keyword(alias) not in _CLAUSES:
            uses.aliases.append({name, sql.name(alias).lower()})


def _call(sql: Expression, opener: int, outer: tuple[str, int], uses: Uses) -> tuple[str, int]:
    """The function that a parenthesis belongs to, if any, and where that ends."""
    closer = sql.closers.get(opener, opener)
    if sql.starts_subquery(opener):
        return "", closer
    if not sql.name(opener - 1):
        return outer
    before = sql.tokens[max(opener - 2, 0)]
    is_cte = sql.keyword(closer + 1) == "AS" and sql.starts_subquery(closer + 2)
    is_alias = before.kind == "string" or before.keyword in ("AS", ")")
    if (is_cte or is_alias) and sql.keyword(opener - 1) not in _CLAUSES:
        uses.renamings.append([sql.name(at).lower() for at in range(opener + 1, closer, 2)])
        return "", closer
    return sql.name(opener - 1).upper(), closer


def _meets_value(sql: Expression, at: int, direction: int) -> bool:
    """Whether the name is equated with what is not text, as in `price IN (2.5, 3)`, or is cast."""
    other = at + direction
    while sql.keyword(other) in _EQUALITY:
        other += direction
    if other == at + direction or not 0 <= other < len(sql.tokens):
        return False
    return sql.tokens[other].kind == "number" or sql.keyword(other) in _NOT_TEXT
