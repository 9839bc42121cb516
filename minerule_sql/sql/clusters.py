"""Clusters, which of them may pair, and which items a linking condition joins."""

from minerule_sql.binder.query import Clusters, Link
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql.dictionary import coded_rows
from minerule_sql.sql.groups import members
from minerule_sql.sql.text import ascending, lines, listed, where


def clusters(encoding: Encoding, bound: Clusters) -> str:
    """Numbers each group's clusters from 0, so that under an order the partners come later."""
    keys = [key.name for key in bound.keys]
    ordering = ascending(keys)
    if order := bound.order:
        descending = f"{order.key} DESC" if order.operator.startswith(">") else ""
        ordering = listed(ascending(order.equal), descending, ordering)
    number = f"(row_number() OVER (PARTITION BY gid ORDER BY {ordering}) - 1)::INTEGER AS cluster"
    aggregates = (f"{column.sql} AS {column.name}" for column in bound.aggregates)
    select = lines(
        f"SELECT {listed('gid', number, keys, aggregates)}",
        f"FROM {members(encoding)} AS source_row",
        where(f"{key} IS NOT NULL" for key in keys),
        f"GROUP BY {listed('gid', keys)}",
    )
    for role, test in bound.filters.items():
        select = f"SELECT *, ({test})::BOOLEAN AS can_be_{role}\nFROM ({select}) AS {role}"
    return select


def cluster_pairs(encoding: Encoding, bound: Clusters) -> str:
    table = encoding.table("clusters")
    return lines(
        "SELECT body.gid, body.cluster, head.cluster AS partner",
        f"FROM {table} body JOIN {table} head ON body.gid = head.gid",
        where([bound.pairing, *(f"{role}.can_be_{role}" for role in bound.filters)]),
    )


def most_cluster_pairs(encoding: Encoding) -> str:
    sizes = f"SELECT count(*) AS n FROM {encoding.table('clusters')} GROUP BY gid"
    return f"SELECT coalesce(sum(n::HUGEINT * n), 0) AS n FROM ({sizes})"


def partners(encoding: Encoding, bound: Clusters) -> str:
    """For each body cluster, the runs `first` to `last` of head clusters that it may pair with."""
    if order := bound.order:
        run = f"(PARTITION BY {listed('gid', order.equal)})"
        first = f"min(cluster) OVER {run}"
        if order.key:
            first = "cluster" if order.operator.endswith("=") else "cluster + 1"
        return lines(
            f"SELECT gid, cluster, {first} AS first, max(cluster) OVER {run} AS last",
            f"FROM {encoding.table('clusters')}",
        )
    run = "partner - row_number() OVER (PARTITION BY gid, cluster ORDER BY partner ASC) AS run"
    return lines(
        "SELECT gid, cluster, min(partner) AS first, max(partner) AS last",
        f"FROM (SELECT *, {run} FROM ({cluster_pairs(encoding, bound)}))",
        "GROUP BY gid, cluster, run",
    )


def pair_sides(encoding: Encoding, body: str, head: str) -> str:
    """The FROM clause that pairs rows of a group, named body and head, in permitted clusters."""
    if not encoding.baskets.clusters:
        return f"FROM {body} body JOIN {head} head ON body.gid = head.gid"
    return lines(
        f"FROM {body} body",
        f"JOIN {encoding.table('partners')} run",
        "  ON run.gid = body.gid AND run.cluster = body.cluster",
        f"JOIN {head} head ON head.gid = body.gid AND head.cluster BETWEEN run.first AND run.last",
    )


def linkable_rows(encoding: Encoding, link: Link) -> str:
    cluster = "r.cluster" if encoding.baskets.clusters else "0 AS cluster"
    values = (f"r.{column}" for column in link.columns)
    return lines(
        f"SELECT DISTINCT {listed('r.gid', cluster, 'i.id AS item, i.is_head, i.thing', values)}",
        f"FROM ({coded_rows(encoding, link.columns)}) r",
        f"JOIN {encoding.table('items')} i USING (code)",
    )


def most_row_pairs(encoding: Encoding) -> str:
    pairs = "count(*) FILTER (is_head)::HUGEINT * count(*) FILTER (NOT is_head) AS n"
    sizes = f"SELECT {pairs} FROM {encoding.table('linkable')} GROUP BY gid"
    return f"SELECT coalesce(sum(n), 0) AS n FROM ({sizes})"


def row_pairs(encoding: Encoding, link: Link) -> str:
    """Each body and head item that the condition links, with the pair of clusters as `unit`."""
    table = encoding.table("linkable")
    sides = (f"(FROM {table} WHERE NOT is_head)", f"(FROM {table} WHERE is_head)")
    return lines(
        "SELECT body.gid, body.item AS body_item, head.item AS head_item,",
        "       (body.cluster::BIGINT << 32) + head.cluster AS unit",
        pair_sides(encoding, *sides),
        where(["(body.thing <> head.thing OR body.cluster <> head.cluster)", link.condition]),
    )
