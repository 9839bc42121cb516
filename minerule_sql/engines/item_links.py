"""A mining condition on the items alone, as a filter on the rules that the kernel holds.

DuckDB judges each frequent pair once. The kernel then drops the rules that have a pair that failed.
"""

import numpy as np

from minerule_sql.kernel.arrays import Array, to_numpy, to_table
from minerule_sql.kernel.sets.itemsets import SIZE_BITS, Members, are_apart
from minerule_sql.planner.plan import Plan
from minerule_sql.sql_text import conjunction, lines
from minerule_sql.steps import IN_KERNEL, Compute, Read, Steps


def failing_pairs(plan: Plan) -> str:
    """The ranks of each body item and head item, from 0, sorted by the head."""
    source, items = plan.query.source, plan.table("items")
    body, head = (
        f"(SELECT rank - 1 AS {role}, {element.column} AS {role}_item FROM {items}"
        f" WHERE is_head = {plan.encoding.tagged and role == 'head'})"
        for role, element in source.elements.items()
    )
    both_ways = "SELECT unnest([one, other]) AS body, unnest([other, one]) AS head"
    return lines(
        f"SELECT body, head FROM ({both_ways} FROM {plan.table('pairs')})",
        f"JOIN {body} USING (body) JOIN {head} USING (head)",
        f"WHERE ({conjunction(link.sql for link in source.item_links)}) IS NOT TRUE",
        "ORDER BY head ASC, body ASC",
    )


def linked_edges(
    plan: Plan, edges: list[Array], members: Members, pairs: slice, ranks: Array
) -> Steps[list[Array]]:
    """The edges whose subset passes with their item. `pairs` are the ids of the sets of two."""
    starts = members.places[pairs] >> SIZE_BITS
    table = to_table({"one": members.ranks[starts], "other": members.ranks[starts + 1]})
    yield Compute("list the frequent pairs", IN_KERNEL, lambda: table, plan.table("pairs"))
    failing = yield Read("find the pairs that fail the mining condition", failing_pairs(plan))
    bodies, heads = (to_numpy(column).astype(np.int32) for column in failing.columns)
    firsts = np.searchsorted(heads, np.arange(len(ranks) + 1))
    return [
        piece.compress(
            ~are_apart(piece[2], ranks[piece[1]], members.places, members.ranks, firsts, bodies), 1
        )
        for piece in edges
    ]
