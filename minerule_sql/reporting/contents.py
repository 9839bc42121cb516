"""Turn a rules table into the compact, column-wise data that the page's script reads."""

import logging
import re
from collections import Counter
from typing import Any

import duckdb
import pyarrow as pa

from minerule_sql.errors import MineRuleError

# A browser holds every rule in memory, and scans them all for each change of a filter.
MAX_RULES = 500_000

_SIDES = ("body", "head")
_LARGEST_EXACT_INTEGER = 2**53  # of JavaScript's numbers
_PANDAS_ROW_NUMBERS = re.compile(r"__index_level_\d+__")
_RULES_HINT = "Give it the result of MINE RULE, or any table with list columns body and head."

_Item = tuple[str, str | None]  # value and label

_log = logging.getLogger("minerule_sql")


def page_contents(rules: object) -> dict[str, Any]:
    """Each item and each itemset is stored once; a rule refers to two itemsets by position."""
    whole = _as_arrow(rules)
    table = whole.slice(0, MAX_RULES)
    places = _item_columns(table)
    if whole.num_rows > MAX_RULES:
        _log.warning(
            f"The report holds only the first {MAX_RULES:,} of {whole.num_rows:,} rules. "
            "Choose them with TOP k, or with ORDER BY and LIMIT."
        )

    # A connection of our own leaves the user's transaction and catalog alone.
    with duckdb.connect() as con:
        item_lists = {name: _text_lists(con, name, table[place]) for name, place in places.items()}
        columns = [
            _column(con, name, table[place], leading=place < places["body"])
            for place, name in enumerate(table.column_names)
            if place not in places.values() and not _PANDAS_ROW_NUMBERS.fullmatch(name)
        ]

    items: dict[_Item, int] = {}
    itemsets: dict[tuple[int, ...], int] = {}
    sides = {
        side: [
            itemsets.setdefault(
                tuple(items.setdefault(item, len(items)) for item in members), len(itemsets)
            )
            for members in _labelled(side, item_lists)
        ]
        for side in _SIDES
    }
    return {
        "total": whole.num_rows,
        "itemValues": [value for value, _ in items],
        "itemNames": _names(list(items)),
        "itemsets": list(itemsets),
        "columns": columns,
        **sides,
    }


def _as_arrow(rules: object) -> pa.Table:
    try:
        return pa.table(rules)
    except (TypeError, ValueError, pa.ArrowException, duckdb.Error) as error:
        raise MineRuleError(
            f"Cannot read this {type(rules).__name__} as a table of rules: {error}",
            hint="Give the report an Arrow table, a DuckDB relation, or a pandas or Polars "
            "DataFrame, whose body and head hold lists.",
        ) from error


def _item_columns(table: pa.Table) -> dict[str, int]:
    """The positions of body and head, and of their labels where the table has them."""
    names = [name.lower() for name in table.column_names]
    if missing := [side for side in _SIDES if side not in names]:
        raise MineRuleError(
            f"A report needs rules, but the table has no {' and no '.join(missing)} column. "
            f"Its columns are: {', '.join(table.column_names) or 'none'}.",
            hint=_RULES_HINT,
        )
    wanted = [*_SIDES, *(f"{side}_labels" for side in _SIDES)]
    return {name: names.index(name) for name in wanted if name in names}


def _alone(con: duckdb.DuckDBPyConnection, cells: pa.ChunkedArray) -> duckdb.DuckDBPyRelation:
    """One column under the name `cell`, so that no name of the user's is written into SQL."""
    return con.from_arrow(pa.table({"cell": cells}))


def _values(relation: duckdb.DuckDBPyRelation) -> list[Any]:
    return list(relation.to_arrow_table()[0].to_pylist())


def _text_lists(
    con: duckdb.DuckDBPyConnection, name: str, cells: pa.ChunkedArray
) -> list[list[str | None]]:
    # An empty data frame has no list type to show.
    if len(cells) == 0:
        return []
    column = _alone(con, cells)
    if column.types[0].id not in ("list", "array"):
        raise MineRuleError(
            f"A report needs lists of items in {name}, but that column is {column.types[0]}.",
            hint=_RULES_HINT,
        )
    return _values(column.select("coalesce(cell::VARCHAR[], [])"))


def _labelled(side: str, item_lists: dict[str, list[list[str | None]]]) -> list[list[_Item]]:
    labels_by_rule = item_lists.get(f"{side}_labels")
    rows = []
    for rule, values in enumerate(item_lists[side]):
        labels = (labels_by_rule and labels_by_rule[rule]) or [None] * len(values)
        if len(labels) != len(values):
            raise MineRuleError(
                f"In row {rule + 1}, {side} has length {len(values)} but {side}_labels has "
                f"length {len(labels)}.",
                hint=f"Give each item one label, or leave {side}_labels out.",
            )
        texts = ["NULL" if value is None else value for value in values]
        rows.append(list(zip(texts, labels, strict=True)))
    return rows


def _names(items: list[_Item]) -> list[str]:
    """What the reader sees: the label, and the value too where a label is not one item's own."""
    uses = Counter(label or value for value, label in items)
    return [
        f"{label} ({value})" if label and uses[label] > 1 else label or value
        for value, label in items
    ]


def _column(
    con: duckdb.DuckDBPyConnection, name: str, cells: pa.ChunkedArray, *, leading: bool
) -> dict[str, Any]:
    """A measure holds numbers. Any other column holds positions in its sorted `texts`."""
    column = _alone(con, cells)
    described = {"name": name, "leading": leading}
    if _is_measure(cells, leading=leading):
        # By way of text, a FLOAT's 0.1 stays 0.1, and passes a minimum of 0.1.
        numbers = column.select("nullif(cell::VARCHAR::DOUBLE, 'nan'::DOUBLE)")
        return described | {"values": _values(numbers), "whole": pa.types.is_integer(cells.type)}
    in_order = column.filter("cell IS NOT NULL").order("cell")
    texts = list(dict.fromkeys(_values(in_order.select("cell::VARCHAR"))))
    positions = {text: position for position, text in enumerate(texts)}
    values = [positions.get(text) for text in _values(column.select("cell::VARCHAR"))]
    return described | {"values": values, "texts": texts}


def _is_measure(cells: pa.ChunkedArray, *, leading: bool) -> bool:
    """Exact numbers before the body are partition keys, such as a year or a store number."""
    if pa.types.is_floating(cells.type):
        return True
    if leading or not (pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type)):
        return False
    return all(abs(value) <= _LARGEST_EXACT_INTEGER for value in cells.drop_null().to_pylist())
