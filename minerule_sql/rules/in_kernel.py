"""Sorts the result and builds its lists in the kernel. DuckDB still computes every measure.

With millions of rules, DuckDB's sort and its joins for the lists would take longer than the search.
"""

import numpy as np
import pyarrow as pa

from minerule_sql.engines.held import HeldItemsets, shown_columns
from minerule_sql.kernel.arrays import Array, to_arrow, to_numpy, to_table
from minerule_sql.kernel.counting.items import by_id
from minerule_sql.kernel.results.lists import list_column, take, take_in_chunks
from minerule_sql.kernel.results.ordering import Rows, in_default_order
from minerule_sql.kernel.sets.itemsets import listed_members
from minerule_sql.measures import MEASURES
from minerule_sql.rules import result
from minerule_sql.rules.filters import COUNTS
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import listed
from minerule_sql.steps import IN_KERNEL, Compute, Read, Steps

Columns = dict[str, pa.Array | pa.ChunkedArray]
_PIECE_ROWS = 2**16


def result_table(run: Run, found: Patterns, rules: str) -> Steps[pa.Table]:
    """`rules` is the patterns, cut by any TOP k and LIMIT."""
    itemsets, plan = found.itemsets, found.itemsets.plan
    query, sides = plan.query, None
    if isinstance(itemsets, HeldItemsets):
        items = itemsets.item_table
    else:
        select = (
            f"SELECT {listed('id, rank, count', shown_columns(plan))} FROM {plan.table('items')}"
        )
        items = yield Read("list what the items show", select)
        sides = yield Read("list each set's items", f"SELECT id, items FROM {itemsets.sets()}")
    is_usual = not (query.output.order_by or query.top or query.output.limit)
    is_cheap = all(n in MEASURES and not MEASURES[n].costly for n in query.output.columns.values())
    if is_usual and is_cheap and to_numpy(items["count"]).max(initial=0) < 2**31:
        columns = yield from _sorted_and_measured(run, found)
    else:
        table = yield Read("measure and sort", result.ordered_ids(plan, rules))
        columns = dict(zip(table.column_names, table.columns, strict=True))

    def decode() -> pa.Table:
        ranks = by_id(items, "rank", np.int32) - 1
        members = (
            itemsets.members if isinstance(itemsets, HeldItemsets) else listed_members(sides, ranks)
        )
        by_rank = np.argsort(to_numpy(items["rank"]))
        titled = {title: columns[name] for title, name in result.id_columns(plan).items()}
        for title, (_, name) in result.list_sources(plan).items():
            shown = take(items[name], by_rank)
            titled[title] = list_column(to_numpy(titled[title]), members, shown, run.workers)
        return to_table(titled)

    return (yield Compute("list each side's items", IN_KERNEL, decode))


def _sorted_and_measured(run: Run, found: Patterns) -> Steps[Columns]:
    plan = found.itemsets.plan
    query, keys = plan.query, [key.name for key in plan.query.source.partition_keys]
    pieces, bodies, head_counts = yield from _unsorted(found)
    if run.group_count is None:
        select = f"SELECT {listed('group_count', keys)} FROM {plan.table('partitions')}"
        partitions = yield Read("list the partitions", f"{select} ORDER BY part ASC")
    else:
        partitions = to_table({"group_count": np.array([run.group_count], np.int64)})
    names = list(dict.fromkeys(query.output.columns.values()))
    formulas = {name: MEASURES[name].sql for name in names if name not in COUNTS}
    columns: Columns = {}

    def sort() -> pa.Table:
        rows = in_default_order(pieces, bodies, len(head_counts), run.workers)
        pieces.clear()
        counts: dict[str, Array | pa.Array] = {"count": rows.count, "body_count": rows.body_count}
        read = " ".join([*names, *formulas.values()])
        if "head_count" in read:
            counts["head_count"] = take(to_arrow(head_counts), rows.head_id)
        if keys or "group_count" in names:
            places = rows.part - 1
            columns.update({name: take_in_chunks(partitions[name], places) for name in keys})
            counts["group_count"] = take(partitions["group_count"], places)
        table = to_table(counts)
        columns.update(zip(table.column_names, table.columns, strict=True))
        columns.update(body_id=to_arrow(rows.body_id), head_id=to_arrow(rows.head_id))
        return pa.Table.from_batches(table.to_batches(_PIECE_ROWS), table.schema)

    counted = plan.table("sorted")
    yield Compute("sort", IN_KERNEL, sort, counted)
    if "group_count" not in columns:
        groups = partitions["group_count"][0].as_py()
        counted = f"(SELECT *, {groups}::BIGINT AS group_count FROM {counted})"
    if formulas:
        select = (
            f"SELECT {listed(f'{sql} AS {name}' for name, sql in formulas.items())} FROM {counted}"
        )
        measures = yield Read("measure", select, in_order=True)
        columns.update(zip(measures.column_names, measures.columns, strict=True))
    return columns


def _unsorted(found: Patterns) -> Steps[tuple[list[Rows], int, Array]]:
    """The patterns, a bound on their bodies' ids, and each head's count by its id."""
    itemsets, is_rules = found.itemsets, found.itemsets.plan.query.is_rules
    if found.is_held and isinstance(itemsets, HeldItemsets):
        heads = itemsets.counts[: len(itemsets.item_table) + 1 if is_rules else 1]
        pieces = itemsets.rule_rows() if is_rules else itemsets.set_rows()
        return pieces, len(itemsets.counts), heads.astype(np.int64)
    sides = "head_id, count, body_count" if is_rules else "0 AS head_id, count, count AS body_count"
    select = f"SELECT body_id, {sides}, part, {'head_count' if is_rules else 'count AS head_count'}"
    table = yield Read("keep what passes", f"{select} FROM ({found.select})")
    *columns, head_count = (to_numpy(column) for column in table.columns)
    rows = Rows(*(column.astype(np.int32) for column in columns))
    head_counts = np.zeros(rows.head_id.max(initial=0) + 1, np.int64)
    head_counts[rows.head_id] = head_count
    return rows.in_pieces(_PIECE_ROWS), int(rows.body_id.max(initial=0)) + 1, head_counts
