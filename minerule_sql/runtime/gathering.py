"""Queries over all groups, which on Spark are asked of each shard and merged."""

from typing import Any

from minerule_sql.planner.plan import Encoding
from minerule_sql.steps import PIECES, Fetch, Gather, Steps

# For answers whose column n adds up, and whose other columns are keys.
SUMMED = f"SELECT * REPLACE (sum(n)::BIGINT AS n) FROM {PIECES} GROUP BY ALL"


def gathered(
    encoding: Encoding,
    label: str,
    select: str,
    merge: str = SUMMED,
    ahead: dict[str, str] | None = None,
) -> Steps[str]:
    """A SELECT with the same rows, for the next step to read. On one machine it is `select`."""
    if not encoding.sharded:
        return select
    return (yield Gather(label, select, merge, encoding.table("gathered"), ahead or {})) or select


def fetch_gathered(
    encoding: Encoding, label: str, select: str, merge: str = SUMMED
) -> Steps[list[tuple[Any, ...]]]:
    rows: list[tuple[Any, ...]] = yield Fetch(
        label, (yield from gathered(encoding, label, select, merge))
    )
    return rows
