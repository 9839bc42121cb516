"""Decides whether the source goes straight to the kernel, unstored."""

import re

from minerule_sql.encode import canonical
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Fetch, Steps

_ESTIMATE = re.compile(r'"Estimated Cardinality": "(\d+)"')


def streams(run: Run) -> Steps[bool]:
    if not run.encoding.streams or run.encoding.sharded:
        return False
    select, body = run.encoding.source.streamed, run.encoding.source.elements["body"]
    # The kernel reads the cells as they stand, so only a default collation could reach them.
    probed = f"(SELECT *, '' AS value1 FROM ({select}))" if body.cells else f"({select})"
    if body.cells and not run.encoding.source.group_keys:
        probed = "(SELECT '' AS value1)"

    def estimated_rows() -> Steps[int]:
        [(_, plan)] = yield Fetch("estimate the source's size", f"EXPLAIN (FORMAT JSON) {select}")
        return max(map(int, _ESTIMATE.findall(plan)), default=0) * max(1, len(body.cells))

    is_quicker = yield from run.counter.would_read_source(estimated_rows)
    return is_quicker and not (yield from canonical.is_collated(run, probed))
