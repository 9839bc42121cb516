"""Which parts of a group may hold a body and its head.

A link class is the rows of a cluster that a linking condition cannot tell apart.
"""

import re

from minerule_sql.binder.query import Clusters, Link
from minerule_sql.binder.types import FLOATS, SMALL_INTEGERS, is_moment
from minerule_sql.encode.dictionary import join_clusters
from minerule_sql.encode.groups import members
from minerule_sql.encode.partners import Places, encode_partners, join_partners
from minerule_sql.planner.plan import Encoding
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed, where
from minerule_sql.steps import PerGroup, Steps


def cluster_places(encoding: Encoding, bound: Clusters) -> Places:
    keys, table = tuple(key.name for key in bound.keys), encoding.table
    return Places(table("clusters"), "cluster", keys, bound.window, table("cluster_runs"))


def link_places(encoding: Encoding, link: Link) -> Places:
    table = encoding.table
    columns = ("cluster", *link.columns) if encoding.source.clusters else link.columns
    return Places(
        table("link_classes"), "link_class", columns, link.window, table("link_class_runs")
    )


def paired_places(encoding: Encoding) -> Places:
    """Those that decide whether a body and a head pair up."""
    source = encoding.source
    if source.link:
        return link_places(encoding, source.link)
    assert source.clusters
    return cluster_places(encoding, source.clusters)


def clusters(encoding: Encoding, bound: Clusters) -> str:
    keys = [key.name for key in bound.keys]
    aggregates = (f"{column.sql} AS {column.name}" for column in bound.aggregates)
    select = lines(
        f"SELECT *, {cluster_places(encoding, bound).numbering} AS cluster",
        f"FROM (SELECT {listed('gid', keys, aggregates)}",
        f"FROM {members(encoding)} AS source_row",
        where(f"{key} IS NOT NULL" for key in keys),
        f"GROUP BY {listed('gid', keys)}) head",
    )
    for role, test in bound.filters.items():
        select = f"SELECT *, ({test})::BOOLEAN AS can_be_{role}\nFROM ({select}) AS {role}"
    return select


def pair_sides(encoding: Encoding, body: str, head: str) -> str:
    """The FROM clause that pairs a group's rows, named body and head, by their places."""
    places = paired_places(encoding)
    are_few = places.window.is_narrow or bool(
        encoding.source.clusters and encoding.source.clusters.window.is_narrow
    )
    return join_partners(places.runs, places.number, body, head, are_few=are_few)


def link_classes(encoding: Encoding, link: Link) -> str:
    cluster = "c.cluster" if encoding.source.clusters else "0 AS cluster"
    values = (f"r.{column}" for column in link.columns)
    rows = members(encoding)
    for name in sorted({one.column for one in encoding.source.members.values()} & {*link.columns}):
        # The NULL keeps a row whose list is empty: it may give the other side an item.
        rows = f"(SELECT * REPLACE (unnest(list_concat({name}, [NULL])) AS {name}) FROM {rows})"
    return lines(
        f"SELECT *, {link_places(encoding, link).numbering} AS link_class",
        f"FROM (SELECT DISTINCT {listed('r.gid', cluster, values)} FROM {rows} r",
        f"{join_clusters(encoding)}) head",
    )


def key_to_rank(encoding: Encoding) -> str | None:
    """If the places are just one key in a plain order, that key of a row `r` as 64 bits or fewer.

    The kernel then ranks each group's keys itself, and no place is stored.
    """
    source, clusters = encoding.source, encoding.source.clusters
    if bool(clusters) == bool(source.link) or source.members or encoding.sharded:
        return None
    places = paired_places(encoding)
    key = places.window.key
    if not key or not places.window.is_order or places.window.equal:
        return None
    if places.columns != (key.name,) or (clusters and clusters.filters):
        return None
    if is_moment(key.type) or key.type in SMALL_INTEGERS:
        return f"r.{key.name}"
    decimal = re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", key.type)
    if key.type in FLOATS or (decimal and int(decimal[1]) <= 15):  # a DOUBLE tells those apart
        return f"r.{key.name}::DOUBLE"
    if decimal and int(decimal[1]) <= 18:
        return f"(r.{key.name}::DECIMAL(38, {decimal[2]}) * {10 ** int(decimal[2])})::BIGINT"
    return None


def encode_places(run: Run) -> Steps[None]:
    """Numbers any clusters and link classes, and finds their partners."""
    encoding, source, outer = run.encoding, run.encoding.source, None
    if source.clusters:
        outer = cluster_places(encoding, source.clusters)
        yield PerGroup("number the clusters", clusters(encoding, source.clusters), outer.table)
        if encoding.tagged:
            yield from encode_partners(run, outer, "pairs of clusters", _way_out(run, outer))
    if source.link:
        places, select = link_places(encoding, source.link), link_classes(encoding, source.link)
        yield PerGroup("number the values that the link compares", select, places.table)
        yield from encode_partners(run, places, "linked rows", _way_out(run, places), outer)


def _way_out(run: Run, places: Places) -> str:
    """For a condition that pairs too many places, one by one."""
    window = places.window
    coarser = "Cluster more coarsely" if places.number == "cluster" else "Compare coarser values"
    smaller = "make the groups smaller with a further GROUP BY key"
    if not window.key:
        return f"{coarser}, or {smaller}."
    name = window.key.title
    if window.is_narrow:
        return f"Narrow the bounds on HEAD.{name}, or {smaller}."
    return f"Bound HEAD.{name} on both sides, as BETWEEN does, or {smaller}."
