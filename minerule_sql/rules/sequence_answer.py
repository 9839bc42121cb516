"""Makes the result of a search for sequences. DuckDB computes every measure."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from minerule_sql.binder.types import survives_arrow
from minerule_sql.engines.sequences import PLACE, Sequences
from minerule_sql.kernel.arrays import Array, to_arrow, to_numpy, to_table
from minerule_sql.kernel.results.lists import take
from minerule_sql.kernel.results.ordering import Rows, in_default_order
from minerule_sql.kernel.sequences import stack as layout
from minerule_sql.kernel.sequences.paths import Paths, unfolded
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Plan
from minerule_sql.rules import result
from minerule_sql.rules.answer import guard_result
from minerule_sql.rules.filters import with_measures
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import listed
from minerule_sql.steps import IN_KERNEL, Answer, Compute, Read, Return, Steps

_CHUNK_ROWS = 2**14


def answer(run: Run, found: Patterns, totals: pa.Table) -> Steps[Answer]:
    """`totals` has each partition's numbers of groups and events."""
    held, plan = found.itemsets, found.itemsets.plan
    assert isinstance(held, Sequences)
    rules, types = result.cut(plan, found.select), result.column_types(plan)
    yield from guard_result(run, found, rules)
    if run.dry or not all(map(survives_arrow, types.values())):
        yield from replace(held, is_shown=True).publish()
        made: Answer = yield Return("measure, sort and decode", result.final(held, rules))
        return made
    if _is_whole(plan) and found.at_most:
        rows = yield from _sorted_and_measured(run, held, totals)
    else:
        rows = yield Read("measure and sort", result.ordered_ids(plan, rules))

    def decode() -> pa.Table:
        names = result.id_columns(plan)
        columns = {title: rows[name.replace("head_id", "body_id")] for title, name in names.items()}
        for title, (role, name) in result.list_sources(plan).items():
            places, shown = to_numpy(columns[title]) & PLACE, held.items[name]
            columns[title] = _lists(run, held.paths(role), places, shown, role == "body")
        return to_table(columns)

    table = yield Compute("list each side's items", IN_KERNEL, decode)
    return Answer(len(table), table=table, types=dict(result.schema(plan)))


def _is_whole(plan: Plan) -> bool:
    """Whether the result is all that the search gave, in the default order and with no join."""
    query, output = plan.query, plan.query.output
    needs_sql = (
        output.terms or query.thresholds.other_minimums or query.condensed,
        query.top or output.limit or output.order_by or query.source.partition_keys,
        any(MEASURES[name].costly for name in MEASURES.keys() & output.measures),
    )
    return not any(needs_sql)


def _sorted_and_measured(run: Run, held: Sequences, totals: pa.Table) -> Steps[pa.Table]:
    plan, fields = held.plan, held.found.fields

    def sort() -> pa.Table:
        sizes, counts = (fields[:, name].copy() for name in (layout.SIZE, layout.COUNT))
        body_counts = fields[:, layout.BODY_COUNT].copy() if plan.query.is_rules else counts
        places = np.arange(len(sizes), dtype=np.int32)
        rows = Rows(sizes, places, counts, body_counts, np.ones_like(places))
        pieces = rows.in_pieces(_CHUNK_ROWS)
        order = in_default_order(pieces, len(held.sizes) + 1, len(places) + 1, run.workers).head_id
        columns = {name: values[order] for name, values in held.counts.items()}
        for unit in ("group", "event"):
            columns[f"{unit}_count"] = np.full(len(order), totals[f"{unit}s"][0].as_py())
        return to_table(columns)

    table = yield Compute("sort", IN_KERNEL, sort, plan.table(held.name))
    timeline = plan.query.source.timeline
    if plan.query.is_rules and timeline and timeline.gap_type == "BIGINT":  # so are its ticks
        table = table.append_column("median_gap", table["gap"])
    if names := sorted({*plan.query.output.columns.values()} - {*table.column_names}):
        select = with_measures(held.select, names, plan.query.source.unit)
        measures = yield Read("measure", f"SELECT {listed(names)} FROM ({select})", in_order=True)
        for name in names:
            table = table.append_column(name, measures[name])
    return table


def _lists(
    run: Run, sides: Paths, places: Array, shown: pa.ChunkedArray, has_steps: bool
) -> pa.ChunkedArray:
    def nested(offsets: Array, values: pa.Array) -> pa.Array:
        kind = pa.list_(pa.field("l", values.type))  # as DuckDB names it
        return pa.ListArray.from_arrays(to_arrow(offsets), values, kind)

    def chunk(first: int) -> pa.Array:
        ids, steps, starts = unfolded(sides.take(places[first : first + _CHUNK_ROWS]))
        lists = nested(steps, take(shown, ids - 1))
        return nested(starts, lists) if has_steps else lists

    return pa.chunked_array(run.workers.map(chunk, range(0, max(len(places), 1), _CHUNK_ROWS)))
