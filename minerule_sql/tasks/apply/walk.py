"""Finds the bodies that each group holds, by a level-wise walk down a trie of the bodies.

A body is a path of its items, the rarest first, so a group meets only those rules whose rarer items
it is already known to hold. A node is numbered by the least rule that passes through it.
"""

from minerule_sql.encode.groups import group_keys, members, partition_keys
from minerule_sql.engines.apriori.counts import occurrences
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql_text import ascending, lines, listed, union
from minerule_sql.tasks.apply import given


def keys(encoding: Encoding) -> str:
    """Each group with its key, and its place in the result."""
    own = group_keys(encoding) or ["row_number"] * (encoding.numbering == "row")
    place = f"row_number() OVER (ORDER BY {ascending('part', own)}) AS place"
    columns = listed("gid, part", partition_keys(encoding), own)
    return lines(
        f"SELECT {listed('*', place)}",
        f"FROM (SELECT DISTINCT {columns} FROM {members(encoding)})",
    )


def holdings(encoding: Encoding) -> str:
    """Each group's items. An empty body is an item, -part, that a partition's groups all hold."""
    parts = f"SELECT part FROM ({given.without_body(encoding)})"
    everywhere = f"SELECT gid, -part FROM {encoding.table('keys')} WHERE part IN ({parts})"
    return union([occurrences(encoding), everywhere])


def baskets(encoding: Encoding) -> str:
    return f"SELECT gid, list(item) AS items FROM {encoding.table('holdings')} GROUP BY gid"


def paths(encoding: Encoding, k: int) -> str:
    """The rules with at least k body items, each with the node that its first k lead to."""
    before = f"{encoding.table(f'paths{k - 1}')} WHERE len(items) >= {k}"
    if k == 1:
        empty = f"SELECT rule, [-part] FROM ({given.without_body(encoding)})"
        bodies = union([given.side_lists(encoding, "body"), empty])
        before = f"(SELECT *, 0 AS node FROM ({bodies}))"
    return lines(
        "SELECT rule, items, parent, item, min(rule) OVER (PARTITION BY parent, item) AS node",
        f"FROM (SELECT rule, items, node AS parent, items[{k}] AS item FROM {before})",
    )


def edges(encoding: Encoding, k: int) -> str:
    return lines(
        f"SELECT parent, item, node, count(DISTINCT items[{k + 1}])::INTEGER AS children",
        f"FROM {encoding.table(f'paths{k}')} GROUP BY parent, item, node",
    )


def reached(encoding: Encoding, k: int, sampled: int = 1) -> str:
    """The nodes at depth k that each group reaches, from one in `sampled` of those before.

    From each node it tries the node's children or the group's items, whichever are fewer. The SEMI
    JOIN and the unnest keep DuckDB from joining edges to groups by the item alone.
    """
    edge, basket = encoding.table(f"edges{k}"), encoding.table("baskets")
    if k == 1:
        return lines(
            "SELECT gid, size, node, children",
            f"FROM (SELECT gid, len(items)::INTEGER AS size, unnest(items) AS item FROM {basket})",
            f"JOIN {edge} USING (item)",
        )
    before = encoding.table(f"reached{k - 1}")
    if sampled > 1:
        before = f"(FROM {before} WHERE hash(gid, node) % {sampled} = 0)"
    by_children = lines(
        "SELECT r.gid, r.size, e.node, e.children",
        f"FROM (FROM {before} WHERE children BETWEEN 1 AND size) r",
        f"JOIN {edge} e ON e.parent = r.node",
        f"SEMI JOIN {encoding.table('holdings')} h ON h.gid = r.gid AND h.item = e.item",
    )
    by_items = lines(
        "SELECT gid, size, node, children",
        "FROM (SELECT gid, size, node AS parent, unnest(items) AS item",
        f"      FROM {before} JOIN {basket} USING (gid) WHERE children > size)",
        f"JOIN {edge} USING (parent, item)",
    )
    return union([by_children, by_items])


def most_reached(encoding: Encoding, k: int) -> str:
    before = encoding.table(f"reached{k - 1}")
    return f"SELECT coalesce(sum(least(children, size)), 0) AS n FROM {before}"


def _ending(encoding: Encoding, k: int) -> str:
    return f"(SELECT rule, node FROM {encoding.table(f'paths{k}')} WHERE len(items) = {k})"


def matches(encoding: Encoding, k: int) -> str:
    """Each group with each rule whose body, of k items, it holds."""
    reached = encoding.table(f"reached{k}")
    return f"SELECT gid, rule FROM {reached} JOIN {_ending(encoding, k)} USING (node)"


def satisfied(encoding: Encoding, found: str) -> str:
    return lines(
        "SELECT gid, rule, coalesce(list_has_all(b.items, head.items), false) AS satisfied",
        f"FROM ({found}) JOIN {encoding.table('baskets')} b USING (gid)",
        f"LEFT JOIN ({given.side_lists(encoding, 'head')}) head USING (rule)",
    )


def first_matches(encoding: Encoding, k: int) -> str:
    """Each group's best rule, among bodies of k items."""
    best = f"(SELECT node, min(rule) AS rule FROM {_ending(encoding, k)} GROUP BY node)"
    reached = encoding.table(f"reached{k}")
    return f"SELECT gid, min(rule) AS rule FROM {reached} JOIN {best} USING (node) GROUP BY gid"


def predicted(encoding: Encoding, found: str) -> str:
    keys = encoding.table("keys")
    return f"SELECT gid, min(rule) AS rule FROM {keys} LEFT JOIN ({found}) USING (gid) GROUP BY gid"


def offers(encoding: Encoding, k: int, top: int | None, *, including_held: bool) -> str:
    """The head items to offer each group, with the best rule for each among bodies of k items.

    An item that is not among the best at the depth of its best rule is not among the best of all.
    """
    heads = f"{_ending(encoding, k)} JOIN {encoding.table('heads')} USING (rule)"
    best = lines(
        "SELECT gid, ref, id, min(rule) AS rule",
        f"FROM {encoding.table(f'reached{k}')}",
        f"JOIN (SELECT node, ref, id, min(rule) AS rule FROM {heads} GROUP BY ALL) USING (node)",
        "GROUP BY gid, ref, id",
    )
    lacked = f"ANTI JOIN {encoding.table('holdings')} h ON h.gid = o.gid AND h.item = o.id"
    return lines(
        f"SELECT o.gid, ref, rule FROM ({best}) o",
        None if including_held else lacked,
        f"QUALIFY {_rank('o.gid')} <= {top}" if top else None,
    )


def ranked(found: str, top: int | None) -> str:
    return lines(
        f"SELECT *, {_rank('gid')} AS rank",
        f"FROM (SELECT gid, ref, min(rule) AS rule FROM ({found}) GROUP BY gid, ref)",
        f"QUALIFY rank <= {top}" if top else None,
    )


def recommended(encoding: Encoding) -> str:
    heads = encoding.table(given.mentioned_table("head"))
    return f"SELECT * FROM {encoding.table('ranked')} JOIN {heads} USING (ref)"


def _rank(group: str) -> str:
    return f"row_number() OVER (PARTITION BY {group} ORDER BY rule ASC, ref ASC)"
