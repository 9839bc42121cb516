"""Unites and tests the two sets' patterns in the kernel, since SQL is slow with many lists."""

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Query
from minerule_sql.kernel.arrays import Array, to_numpy, to_table
from minerule_sql.kernel.counting.items import by_id
from minerule_sql.kernel.tasks import changes
from minerule_sql.kernel.tasks.given import Given, Lists, distinct_sets
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.steps import IN_KERNEL, Compute, Read, Steps
from minerule_sql.tasks.recount.in_kernel import count_given, read_found, sum_given
from minerule_sql.tasks.recount.totals import guard_visits
from minerule_sql.tasks.stages import counts_of

_BYTES_PER_PATTERN = 250


def unite_in_kernel(
    run: Run, query: Query, found: pa.Table, new_ids: str
) -> Steps[tuple[str, int | None, str | None]]:
    table, names = run.encoding.table, (*counts_of(query), "group_count")
    subject = f"The {len(found):,} patterns to compare take"
    limits.guard_memory(run, subject, len(found) * _BYTES_PER_PATTERN)
    ids = yield Read("hand the items' ids over", new_ids)
    select = f"SELECT part AS id, group_count FROM {table('partitions')}"
    groups = by_id((yield Read("hand the sets' sizes over", select)), "group_count", np.int64)
    shown, first, other = (by_id(ids, name, np.int32) for name in ("shown", "first", "other"))
    former = yield from read_found(run, found)
    sides, side_ids, patterns, united = _united(former, shown)

    # By set, count and pattern. Those that a set's search found need not be counted there.
    counts = np.full((2, len(names), len(patterns)), -1)
    own_parts, parts = to_numpy(found["part"]), np.empty(len(patterns), np.int32)
    is_other = 1 - own_parts % 2
    parts[united] = own_parts - is_other
    for at, name in enumerate(names[:-1]):
        counts[is_other, at, united] = to_numpy(found[name])
    counts[:, -1] = groups[parts], groups[parts + 1]
    in_sets = np.zeros((2, shown.max(initial=0) + 1), np.int32)
    in_sets[:, shown] = first, other
    both, (sets, missing) = sides.mapped(*in_sets), np.nonzero(counts[:, 0] < 0)
    given = Given(both, patterns[missing] + sides.number * sets[:, None])
    counts[sets, :-1, missing] = (yield from count_given(run, given)).T
    rules, sums = np.arange(1, len(patterns) + 1), None
    if run.encoding.source.totals:
        guard_visits(run, int(counts[:, 0].sum()))
        given = Given(both, np.concatenate((patterns, patterns + sides.number)))
        sums = yield from sum_given(run, to_table({"rule": np.append(rules, -rules)}), given)

    def tested() -> pa.Table:
        (a, c), (b, d) = counts[:, 0], counts[:, 1] - counts[:, 0]
        p, q = changes.chances(np.column_stack((a, b, c, d)), parts, run.workers)
        columns = {"rule": rules, "part": parts, "p": p, "q": q}
        columns |= {f"{role}_id": side_ids[patterns[:, at]] for at, role in enumerate(query.roles)}
        columns |= zip(
            [*names, *(f"other_{name}" for name in names)], [*counts[0], *counts[1]], strict=True
        )
        return to_table(columns)

    def listed() -> pa.Table:
        return to_table({"id": side_ids, "items": sides.to_arrow()})

    yield Compute("test each change", IN_KERNEL, tested, table("changes"))
    yield Compute("list the sides", IN_KERNEL, listed, table("itemsets"))
    tests = "nullif(p, 'NaN') AS change_p, nullif(q, 'NaN') AS change_q"
    return f"(SELECT *, {tests} FROM {table('changes')})", len(patterns), sums


def _united(former: Given, shown: Array) -> tuple[Lists, Array, Array, Array]:
    """The distinct sides and their ids, the distinct patterns, and each former one's number."""
    used = np.flatnonzero(np.bincount(former.patterns.ravel()))
    side_of = np.zeros(former.sides.number, np.int32)
    side_of[used], sides = distinct_sets(Given(former.sides.mapped(shown), used[:, None]))
    in_order = [numbers[np.lexsort(rows.T[::-1])] for numbers, rows in sides.by_size()]
    side_ids = np.empty(sides.number, np.int32)
    side_ids[np.concatenate([used[:0], *in_order])] = np.arange(1, sides.number + 1)
    # A pattern is then a set too: of its body's number, and its head's after all the bodies'.
    repeated = side_of[former.patterns]
    offsets = 1 + sides.number * np.arange(repeated.shape[1], dtype=np.int32)
    members = Lists(np.arange(len(repeated) + 1) * len(offsets), (repeated + offsets).ravel())
    united, patterns = distinct_sets(Given(members, np.arange(len(repeated))[:, None]))
    return sides, side_ids, patterns.values.reshape(-1, len(offsets)) - offsets, united
