"""What a statement does with each name, which says whether a file's `250.10` is a code or a number.

A file needs its types before anything is bound, so names are followed through DuckDB's parse trees,
whatever table they belong to. A doubt counts as both uses, which can never merge two codes.
"""

# ruff: noqa: SIM905

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

import duckdb

from minerule_sql.errors import Span
from minerule_sql.quoting import identifier, text_list
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

Use = Literal[
    "spelled", "computed", "ordered", "ranged", "cut", "cluster", "combined", "amount", "named"
]
Names = set[str | int | re.Pattern[str]]  # in lower case, or a position in a file, or a star
Node = dict[str, Any]

_ANY = re.compile("")
_TESTS = ("where_clause", "having", "qualify", "modifiers")
_NO_NUMBER = (None, "STRING", "NULL_LITERAL")
_CODES: dict[str, Use] = {"cluster_by": "cluster", "group_by": "spelled", "partition_by": "spelled"}
_CODES |= dict.fromkeys(("elements", "head_elements", "label_by", "head_label_by"), "spelled")
_CODES |= dict.fromkeys(("by", "cut_by"), "spelled")
_VALUES: dict[str, Use] = {
    "amounts": "amount",
    "time": "ordered",
    "amount": "ordered",
    "cut": "cut",
}
_FORMS = {"order_by": "SELECT 1 ORDER BY {}", "ctes": "{} SELECT 1"}
_FORMS |= dict.fromkeys(("from_clause", "table", "rules"), "FROM {}")

# Functions by what they do with a value. Any other one computes with it, and may also spell it.
_COMBINING = {"operator_coalesce", "case_expr", "list_value"}
_PASSING = _COMBINING | {
    *"struct_pack row operator_unpack unnest list array_agg any_value first last collate".split(),
    "subquery",
}
_TEXTUAL = {
    *"|| ~~ ~~* !~~ !~~* varchar text format printf concat concat_ws string_agg left right".split(),
    *"substr substring array_slice split_part string_split replace trim ltrim rtrim lpad".split(),
    *"lower upper length starts_with regexp_matches regexp_extract regexp_replace strptime".split(),
    *"count operator_is_null operator_is_not_null".split(),
}
_ORDERING = re.compile(r"[-+*/%^]+|compare_(less|greater|between).*|sum|avg|min|max|round|floor")
_NUMBER_FORMAT = re.compile(r"\{\d*:|%[^s%]")


@dataclass
class Uses:
    """The names that have each use.

    - spelled: reaches an item or a key. One of CLUSTER BY is under `cluster`.
    - computed: its value is needed. It is `ordered` if its size is, and `ranged` if that is cut.
    - cut: is ranged if it holds numbers or dates, as in MINE CLASSIFICATION.
    - combined: shares a list, a CASE or a coalesce with others, and so must share their type.
    - amount: is under PRESENT COLUMNS.
    - named: is written out anywhere, whatever for.
    """

    names: dict[Use, Names] = field(default_factory=lambda: defaultdict(set))
    aliases: dict[str, Names] = field(default_factory=lambda: defaultdict(set))
    grouped: bool = True  # otherwise each row is a group
    is_alone: bool = False  # FROM names one file, and nothing else

    def among(self, columns: list[str], use: Use) -> set[str]:
        found: Names = set()
        pending = set(self.names[use])
        known = [*map(str.lower, columns), *self.aliases]
        while pending:
            found.add(name := pending.pop())
            if isinstance(name, re.Pattern):
                pending |= {*filter(name.search, known)} - found
            elif name in self.aliases:
                pending |= self.aliases[name] - found
        return {name for at, name in enumerate(columns) if at in found or name.lower() in found}

    def read(self, columns: list[str]) -> set[str]:
        return {name for use in list(self.names) for name in self.among(columns, use)}

    def follow(self, node: Any, use: Use | None = None) -> Names:
        """Notes the uses in a parse tree, and returns the names whose spelling it may show."""
        if isinstance(node, list):
            return set().union(*(self.follow(one, use) for one in node))
        if not isinstance(node, dict):
            return set()
        if "class" not in node:
            return self._query(node, use)
        names = self._expression(node, use)
        if node["alias"]:
            self.aliases[node["alias"].lower()] |= names
        return names

    def _expression(self, node: Node, use: Use | None) -> Names:
        if node["class"] in ("COLUMN_REF", "STAR", "POSITIONAL_REFERENCE"):
            names: Names = {*map(str.lower, node.get("column_names", ()))} or {_chosen(node)}
            for change in node.get("replace_list", ()):
                self.aliases[change["key"].lower()] |= self.follow(change["value"])
            for change in node.get("rename_list", ()):
                self.aliases[change["value"].lower()].add(change["key"]["column"].lower())
            if node["class"] == "COLUMN_REF":
                self.names["named"] |= names
            if use:
                self.names[use] |= names
            return names
        name = node.get("function_name") or node.get("type_expr", node).get("type_name")
        name = (name or node["type"]).lower()
        checks = node.get("case_checks", [])
        values = [check["then_expr"] for check in checks]
        values += [one["expression"] for one in node.get("arguments", ())]
        values += node.get("children", [])
        keys = ("child", "left", "right", "input", "lower", "upper", "else_expr", "subquery")
        values += [node[key] for key in keys if node.get(key)]
        self.follow([check["when_expr"] for check in checks], "computed")
        self.follow([node.get(key) for key in ("filter", "order_bys", "orders")], "computed")
        self.names["spelled"] |= self.follow(node.get("partitions"))
        texts = [text for text in map(_text, values) if text is not None]
        has_number = any(one.get("literal", {}).get("kind") not in _NO_NUMBER for one in values)
        if _ORDERING.fullmatch(name) and not any(map(str.isalpha, texts)):
            self.follow(values, "ordered")
            return set()
        formats_number = name in ("format", "printf") and any(map(_NUMBER_FORMAT.search, texts))
        if (name in _TEXTUAL and not formats_number) or node.get("subquery_type") == "EXISTS":
            return self.follow(values)
        if name in _PASSING and not has_number and node.get("subquery_type") != "ANY":
            names = self.follow(values, use)
            if name == "operator_unpack" or (len(names) > 1 and name in _COMBINING):
                self.names["combined"] |= names
            return names
        names = self.follow([*values, node.get("expr")], "computed")
        return set() if name.startswith("compare") and (texts or has_number) else names

    def _query(self, node: Node, use: Use | None) -> Names:
        """A query, a table, or another part that is no expression."""
        renamed = node.get("column_name_alias") or node.get("aliases") or ()
        for at, alias in enumerate(renamed):
            self.aliases[alias.lower()] |= self._output(node, at)
        if node.get("type") == "SET_OPERATION_NODE":
            for at, first in enumerate(node["children"][0].get("select_list", ())):
                for name in [first["alias"]] if first["alias"] else first.get("column_names", ()):
                    self.aliases[name.lower()] |= self._output(node, at)
        keys: Names = {*map(str.lower, node.get("using_columns", ()))}
        if node.get("type") == "PIVOT" or node.get("ref_type") == "NATURAL" or node.get("error"):
            keys = {_ANY}
        self.names["computed"] |= keys
        keys |= self.follow(node.get("condition"), "computed")
        keys |= self.follow(node.get("group_expressions"))
        self.names["spelled"] |= keys
        self.follow([node.get(key) for key in _TESTS], "computed")
        self.follow([node.get("from_table"), node.get("cte_map")])
        orders = [one for part in node.get("modifiers", ()) for one in part.get("orders", ())]
        if any(one["expression"]["class"] in ("CONSTANT", "STAR") for one in orders):
            use = "computed"  # ORDER BY 1 and ORDER BY ALL
        done = (*_TESTS, "condition", "group_expressions", "from_table", "cte_map")
        return self.follow([part for key, part in node.items() if key not in done], use)

    def _output(self, node: Node, at: int) -> Names:
        """The names behind a column of a query or a table."""
        if inner := node.get("query_node") or node.get("subquery", {}).get("node"):
            return self._output(inner, at)
        if "children" in node:
            return set().union(*(self._output(child, at) for child in node["children"]))
        outputs = node.get("select_list", [])
        if outputs and not any(one["class"] == "STAR" for one in outputs[: at + 1]):
            return self.follow(outputs[at : at + 1])
        if len(outputs) == 1 and _chosen(outputs[0]) == _ANY:
            return self._output(node["from_table"], at)
        if "function" in node or "values" in node:
            return self.follow(node.get("function"))
        return {at} if re.search("[ct]sv|xls", node.get("table_name", "").lower()) else {_ANY}


def _text(node: Node) -> str | None:
    constant = node.get("literal", {})
    return constant.get("text", "") if constant.get("kind") == "STRING" else None


def _chosen(star: Node) -> re.Pattern[str]:
    """A pattern for at least the names that a star or COLUMNS stands for."""
    if excluded := star.get("exclude_list"):
        return re.compile(f"^(?!({'|'.join(map(re.escape, excluded))})$)", re.IGNORECASE)
    try:
        return re.compile(text, re.IGNORECASE) if (text := _text(star.get("expr") or {})) else _ANY
    except re.error:
        return _ANY


def find_uses(
    con: duckdb.DuckDBPyConnection,
    statement: tree.Mine | tree.Apply | None,
    ctes: tuple[tree.Sql, ...],
    definitions: tuple[tree.DefineHierarchy, ...],
) -> Uses:
    uses = Uses()
    ranged = [one.column for one in definitions if one.column and _has_ranges(one)]
    if statement:
        source = statement.source
        tokens = Expression.of(source.from_clause).tokens
        uses.grouped = bool(source.group_by) or len(tokens) > 3
        uses.is_alone = len(tokens) == 1 and tokens[0].kind == "string" and not source.hierarchies
        ranged += [one.column for one in source.discretize]
    queries: list[tuple[str, str]] = []
    for member, node in [*_parts((statement, definitions), ""), *_parts(ctes, "ctes")]:
        if isinstance(node, tree.Sql):
            queries.append((member, _FORMS.get(member, "SELECT {}").format(node.text)))
        elif isinstance(node, tree.Named):
            alias = f" AS {identifier(node.alias.text)}" if node.alias else ""
            queries.append((member, f"SELECT {node.expression.text}{alias}"))
        elif isinstance(node, tree.Columns):
            member = "amounts" if node.present else "elements"
            members = [member, *["cut"] * bool(statement and statement.source.cut_by)]
            queries += [
                (m, f"SELECT {_column_argument(a)}") for a in node.arguments for m in members
            ]
        elif member in ("levels", "columns"):
            uses.names["spelled"].add(node.text.lower())
    uses.names["ranged"] |= {name.text.lower() for name in ranged}
    uses.names["spelled"] |= {one.column.text.lower() for one in definitions if one.column}
    texts = text_list([text for _, text in queries])
    parsed = con.sql(f"SELECT [json_serialize_sql(q) FOR q IN {texts}]").fetchall()[0][0]
    try:
        for (member, _), node in zip(queries, map(json.loads, parsed), strict=True):
            if member in _CODES:
                uses.names[_CODES[member]] |= uses.follow(node)
            else:
                use = _VALUES.get(member, "computed")
                uses.follow(node, None if member in _FORMS else use)
    except RecursionError:  # such as a sum of hundreds of columns
        uses.follow({"error": True})
    return uses


def _parts(node: object, member: str) -> Iterator[tuple[str, Any]]:
    """The SQL and the names in a part of a syntax tree, each with the field that holds it."""
    if isinstance(node, tree.Sql | tree.Name | tree.Named | tree.Columns):
        yield member, node
    elif isinstance(node, tuple):
        for one in node:
            yield from _parts(one, member)
    elif is_dataclass(node) and not isinstance(node, Span):
        for part in fields(node):
            yield from _parts(getattr(node, part.name), part.name)


def _column_argument(sql: tree.Sql) -> str:
    """A pattern, a list or a lambda chooses columns, as in DuckDB's own COLUMNS."""
    if re.fullmatch(r"\[\s*'.*\]|lambda\b.*|(\w+\.)?\*\s+\w*like\b.*", sql.text, re.I | re.S):
        return "*"
    return f"COLUMNS({sql.text})" if re.fullmatch("'[^']*'", sql.text) else sql.text


def _has_ranges(definition: tree.DefineHierarchy) -> bool:
    levels = definition.definition
    lines = levels.lines if isinstance(levels, tree.Groupings) else ()
    members = (member for line in lines for member in line.members)
    return isinstance(levels, tree.Bands) or any(isinstance(m, tree.Interval) for m in members)
