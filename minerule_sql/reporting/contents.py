"""Turn a result into the compact, column-wise data that the page's script reads."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from statistics import median
from typing import Any

import duckdb
import pyarrow as pa

from minerule_sql.errors import MineRuleError
from minerule_sql.record import Record, partition_digest
from minerule_sql.reporting.wording import Wording

# A browser holds every rule in memory, and scans them all for each change of a filter.
MAX_RULES = 500_000

_SIDES = {"rules": ("body", "head"), "itemsets": ("itemset",), "sequences": ("sequence",)}
_LARGEST_EXACT_INTEGER = 2**53  # of JavaScript's numbers
_SECONDS = {"days": 86_400, "hours": 3_600, "minutes": 60}
_PANDAS_ROW_NUMBERS = re.compile(r"__index_level_\d+__")
_RULES_HINT = (
    "Give it the result of a mining statement, or any table with list columns body and head, or "
    "with one named itemset or sequence."
)

_Item = tuple[str, str | None]  # value and label
_Steps = list[list[str | None]]  # a set is one step

_log = logging.getLogger("minerule_sql")


def as_arrow(rules: object) -> pa.Table:
    try:
        return pa.table(rules)
    except (TypeError, ValueError, pa.ArrowException, duckdb.Error) as error:
        raise MineRuleError(
            f"Cannot read this {type(rules).__name__} as a table of rules: {error}",
            hint="Give the report an Arrow table, a DuckDB relation, or a pandas or Polars "
            "DataFrame, whose body and head hold lists.",
        ) from error


def fitted(record: Record | None, table: pa.Table) -> Record:
    """The table's record. If it has none of its kind, then what its columns alone can tell."""
    names = [name.lower() for name in table.column_names]
    kind = next((kind for kind, sides in _SIDES.items() if set(sides) <= set(names)), None)
    if not kind:
        missing = [side for side in _SIDES["rules"] if side not in names]
        raise MineRuleError(
            f"A report needs rules, but the table has no {' and no '.join(missing)} column. "
            f"Its columns are: {', '.join(table.column_names) or 'none'}.",
            hint=_RULES_HINT,
        )
    if record and record.kind == kind:
        return record
    depths = [_depth(table.field(names.index(side)).type) for side in _SIDES[kind]]
    if kind == "sequences" or depths[0] > depths[-1] > 0:
        by_events = {"lift", "event_count"} & set(names)
        return Record(kind, relation="later", unit="events" if by_events else "groups")
    return Record(kind)


def _depth(kind: pa.DataType) -> int:
    return 1 + _depth(kind.value_type) if hasattr(kind, "value_field") else 0


def page_contents(whole: pa.Table, record: Record) -> dict[str, Any]:
    """Each item and each itemset is stored once; a rule refers to two itemsets by position."""
    table, sides = _with_typed_keys(whole.slice(0, MAX_RULES), record), _SIDES[record.kind]
    names = [name.lower() for name in table.column_names]
    wanted = [*sides, *(f"{side}_labels" for side in sides)]
    places = {name: names.index(name) for name in wanted if name in names}
    if whole.num_rows > MAX_RULES:
        _log.warning(
            f"The report holds only the first {MAX_RULES:,} of {whole.num_rows:,} {record.kind}. "
            "Choose them with TOP k, or with ORDER BY and LIMIT."
        )
    # A record that was made up from the columns has no elements, and no clauses.
    has_steps = "sequence" in record.clauses or (record.relation == "later" and not record.elements)
    wording = Wording(record)

    # A connection of our own leaves the user's transaction and catalog alone.
    with duckdb.connect() as con:
        lists = {
            name: _text_lists(con, name, table[place], has_steps and name.startswith(sides[0]))
            for name, place in places.items()
        }
        columns = [
            _column(con, name, table[place], wording, leading=place < places[sides[0]])
            for place, name in enumerate(table.column_names)
            if place not in places.values() and not _PANDAS_ROW_NUMBERS.fullmatch(name)
        ]
        totals = _totals(con, table, record)

    items: dict[_Item, int] = {}
    itemsets: dict[tuple[tuple[int, ...], ...], int] = {}

    def numbered(steps: list[list[_Item]]) -> int:
        key = tuple(tuple(items.setdefault(item, len(items)) for item in step) for step in steps)
        return itemsets.setdefault(key, len(itemsets))

    values = {side: list(map(numbered, _labelled(side, lists))) for side in sides}
    return {
        "kind": record.kind,
        "total": whole.num_rows,
        "itemValues": [value for value, _ in items],
        "itemNames": _names(list(items)),
        "itemsets": [list(chain(*steps)) for steps in itemsets],
        "steps": list(itemsets) if has_steps else None,
        "sides": [{"name": side, "values": values[side]} for side in sides],
        "columns": columns,
        "countColumns": [wording.measure("count"), wording.measure("other_count")],
        "totals": totals,
        "words": wording.for_script(),
    }


def _with_typed_keys(table: pa.Table, record: Record) -> pa.Table:
    """A key without an alias is named by its SQL, with what the record leaves out of that."""
    names = table.column_names
    for at, (name, typed) in enumerate(zip(names, record.partition_keys, strict=False)):
        if re.search(r"[$…]", typed) and not name.isidentifier():
            names[at] = typed
    return table.rename_columns(names)


def _totals(con: duckdb.DuckDBPyConnection, table: pa.Table, record: Record) -> dict[str, Any]:
    """Each partition's number of groups in each set, and the partition of each row."""
    if not record.partition_keys:
        return {"counts": [[record.count, record.other_count]]}
    # The keys lead the table. If other columns have taken their place, no digest is found.
    leading = table.columns[: len(record.partition_keys)]
    texts = (_alone(con, cells).select("cell::VARCHAR") for cells in leading)
    parts: dict[tuple[str | None, ...], int] = {}
    rows = [parts.setdefault(keys, len(parts)) for keys in zip(*map(_values, texts), strict=True)]
    counts = [record.partition_counts.get(partition_digest(keys), []) for keys in parts]
    return {"counts": counts, "parts": rows}


def _alone(con: duckdb.DuckDBPyConnection, cells: pa.ChunkedArray) -> duckdb.DuckDBPyRelation:
    """One column under the name `cell`, so that no name of the user's is written into SQL."""
    return con.from_arrow(pa.table({"cell": cells}))


def _values(relation: duckdb.DuckDBPyRelation) -> list[Any]:
    return list(relation.to_arrow_table()[0].to_pylist())


def _text_lists(
    con: duckdb.DuckDBPyConnection, name: str, cells: pa.ChunkedArray, has_steps: bool
) -> list[_Steps]:
    # An empty data frame has no list type to show.
    if len(cells) == 0:
        return []
    column = _alone(con, cells)
    if column.types[0].id not in ("list", "array"):
        raise MineRuleError(
            f"A report needs lists of items in {name}, but that column is {column.types[0]}.",
            hint=_RULES_HINT,
        )
    if has_steps and _depth(cells.type) > 1:
        return _values(column.select("[coalesce(s, []) FOR s IN coalesce(cell::VARCHAR[][], [])]"))
    return [[texts] for texts in _values(column.select("coalesce(cell::VARCHAR[], [])"))]


def _labelled(side: str, lists: dict[str, list[_Steps]]) -> Iterator[list[list[_Item]]]:
    labels_by_rule = lists.get(f"{side}_labels")
    for rule, steps in enumerate(lists[side]):
        size = sum(map(len, steps))
        given = list(chain(*labels_by_rule[rule])) if labels_by_rule else []
        labels = given or [None] * size
        if len(labels) != size:
            raise MineRuleError(
                f"In row {rule + 1}, {side} has length {size} but {side}_labels has "
                f"length {len(labels)}.",
                hint=f"Give each item one label, or leave {side}_labels out.",
            )
        label = iter(labels)
        yield [[("NULL" if one is None else one, next(label)) for one in step] for step in steps]


def _names(items: list[_Item]) -> list[str]:
    """What the reader sees: the label, and the value too where a label is not one item's own."""
    uses = Counter(label or value for value, label in items)
    return [
        f"{label} ({value})" if label and uses[label] > 1 else label or value
        for value, label in items
    ]


def _column(
    con: duckdb.DuckDBPyConnection,
    name: str,
    cells: pa.ChunkedArray,
    wording: Wording,
    *,
    leading: bool,
) -> dict[str, Any]:
    """A measure holds numbers. Any other column holds positions in its sorted `texts`."""
    column = _alone(con, cells)
    described = {"name": name, "label": name, "leading": leading}
    if not leading and column.types[0].id == "interval":
        return described | wording.measure(name) | _durations(_values(column.select("epoch(cell)")))
    if _is_measure(cells, leading=leading):
        described |= wording.measure(name)
        # By way of text, a FLOAT's 0.1 stays 0.1, and passes a minimum of 0.1.
        numbers = column.select("nullif(cell::VARCHAR::DOUBLE, 'nan'::DOUBLE)")
        # DuckDB's sum of integers reaches Arrow as a decimal without a fraction.
        is_whole = pa.types.is_integer(cells.type) or getattr(cells.type, "scale", None) == 0
        return described | {"values": _values(numbers), "whole": is_whole}
    in_order = column.filter("cell IS NOT NULL").order("cell")
    texts = list(dict.fromkeys(_values(in_order.select("cell::VARCHAR"))))
    positions = {text: position for position, text in enumerate(texts)}
    values = [positions.get(text) for text in _values(column.select("cell::VARCHAR"))]
    return described | {"values": values, "texts": texts}


def _durations(seconds: list[float | None]) -> dict[str, Any]:
    """As numbers of the largest unit that the typical one fills twice."""
    typical = median([one for one in seconds if one is not None] or [0])
    unit = next((unit for unit, length in _SECONDS.items() if typical >= 2 * length), "seconds")
    return {"values": [one and one / _SECONDS.get(unit, 1) for one in seconds], "unit": unit}


def _is_measure(cells: pa.ChunkedArray, *, leading: bool) -> bool:
    """Exact numbers before the body are partition keys, such as a year or a store number."""
    if pa.types.is_floating(cells.type):
        return True
    if leading or not (pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type)):
        return False
    return all(abs(value) <= _LARGEST_EXACT_INTEGER for value in cells.drop_null().to_pylist())
