"""Makes the result of a search for sequences. DuckDB measures and sorts, and the kernel decodes."""

from dataclasses import replace

import pyarrow as pa

from minerule_sql.binder.types import survives_arrow
from minerule_sql.engines.sequences import PLACE, Sequences
from minerule_sql.kernel.arrays import Array, to_arrow, to_numpy, to_table
from minerule_sql.kernel.lists import take
from minerule_sql.kernel.paths import Paths, unfolded
from minerule_sql.rules import result
from minerule_sql.rules.answer import guard_result
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.run import Run
from minerule_sql.steps import IN_KERNEL, Answer, Compute, Read, Return, Steps

_CHUNK_ROWS = 2**14


def answer(run: Run, found: Patterns) -> Steps[Answer]:
    held, plan = found.itemsets, found.itemsets.plan
    assert isinstance(held, Sequences)
    rules, types = result.cut(plan, found.select), result.column_types(plan)
    yield from guard_result(run, found, rules)
    if run.dry or not all(map(survives_arrow, types.values())):
        yield from replace(held, is_shown=True).publish()
        made: Answer = yield Return("measure, sort and decode", result.final(held, rules))
        return made
    rows = yield Read("measure and sort", result.ordered_ids(plan, rules))

    def decode() -> pa.Table:
        columns = {title: rows[name] for title, name in result.id_columns(plan).items()}
        for title, (role, name) in result.list_sources(plan).items():
            places, shown = to_numpy(columns[title]) & PLACE, held.items[name]
            columns[title] = _lists(run, held.paths(role), places, shown, role == "body")
        return to_table(columns)

    table = yield Compute("list each side's items", IN_KERNEL, decode)
    return Answer(len(table), table=table, types=dict(result.schema(plan)))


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
