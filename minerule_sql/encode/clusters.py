"""Which parts of a group may hold a body and its head.

A link class is the rows of a cluster that a linking condition cannot tell apart. A place is a
cluster or a link class. Its partners are stored as runs: the places from `first` to `last` whose
bit (modulo 64) is set.
"""

from minerule_sql.binder.query import Clusters, KeyOrder, Link
from minerule_sql.encode.dictionary import join_clusters
from minerule_sql.encode.groups import members
from minerule_sql.planner.plan import Encoding
from minerule_sql.runtime.limits import SAMPLED, guard_product
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import ascending, lines, listed, where
from minerule_sql.steps import PerGroup, Steps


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
        "SELECT body.gid, body.cluster AS place, head.cluster AS partner",
        f"FROM {table} body JOIN {table} head ON body.gid = head.gid",
        where([bound.pairing, *(f"{role}.can_be_{role}" for role in bound.filters)]),
    )


def most_pairs(table: str) -> str:
    sizes = f"SELECT count(*) AS n FROM {table} GROUP BY gid"
    return f"SELECT coalesce(sum(n::HUGEINT * n), 0) AS n FROM ({sizes})"


def _sample(pairs: str) -> str:
    return f"FROM ({pairs}) WHERE place % {SAMPLED} = {SAMPLED // 2}"


def runs(pairs: str) -> str:
    """Packs each place's partners 64 to a row."""
    return lines(
        "SELECT gid, place, partner >> 6 << 6 AS first, first + 63 AS last,",
        "       bit_or(1::UBIGINT << (partner & 63)::UBIGINT) AS bits",
        f"FROM ({pairs}) GROUP BY gid, place, first",
    )


def ordered_runs(encoding: Encoding, order: KeyOrder) -> str:
    """Under an order each cluster has one run, found without comparing any two."""
    run = f"(PARTITION BY {listed('gid', order.equal)})"
    first = f"min(cluster) OVER {run}"
    if order.key:
        first = "cluster" if order.operator.endswith("=") else "cluster + 1"
    return lines(
        f"SELECT gid, cluster AS place, {first} AS first, max(cluster) OVER {run} AS last,",
        "       ~0::UBIGINT AS bits",
        f"FROM {encoding.table('clusters')}",
    )


def pair_sides(encoding: Encoding, body: str, head: str, place: str = "cluster") -> str:
    """The FROM clause that pairs a group's rows, named body and head, by their `place`."""
    if place == "cluster" and not encoding.source.clusters:
        return f"FROM {body} body JOIN {head} head ON body.gid = head.gid"
    return lines(
        f"FROM {body} body",
        f"JOIN {encoding.table(f'{place}_runs')} run",
        f"  ON run.gid = body.gid AND run.place = body.{place}",
        f"JOIN {head} head ON head.gid = body.gid AND head.{place} BETWEEN run.first AND run.last",
        f"  AND (run.bits >> (head.{place} & 63)::UBIGINT) & 1 = 1",
    )


def link_classes(encoding: Encoding, link: Link) -> str:
    """Numbers each group's link classes from 0, cluster by cluster."""
    cluster = "c.cluster" if encoding.source.clusters else "0 AS cluster"
    values = (f"r.{column}" for column in link.columns)
    rows = members(encoding)
    for name in sorted({one.column for one in encoding.source.members.values()} & {*link.columns}):
        # The NULL keeps a row whose list is empty: it may give the other side an item.
        rows = f"(SELECT * REPLACE (unnest(list_concat({name}, [NULL])) AS {name}) FROM {rows})"
    number = f"row_number() OVER (PARTITION BY gid ORDER BY {ascending('cluster', link.columns)})"
    return lines(
        f"SELECT *, ({number} - 1)::INTEGER AS link_class",
        f"FROM (SELECT DISTINCT {listed('r.gid', cluster, values)} FROM {rows} r",
        f"{join_clusters(encoding)})",
    )


def link_class_pairs(encoding: Encoding, link: Link) -> str:
    table = encoding.table("link_classes")
    return lines(
        "SELECT body.gid, body.link_class AS place, head.link_class AS partner",
        pair_sides(encoding, table, table),
        where([link.condition]),
    )


def encode_clusters(run: Run, bound: Clusters) -> Steps[None]:
    encoding = run.encoding
    yield PerGroup("number the clusters", clusters(encoding, bound), encoding.table("clusters"))
    if not encoding.tagged:
        return
    if bound.order:
        select = ordered_runs(encoding, bound.order)
    else:
        pairs = cluster_pairs(encoding, bound)
        way_out = (
            "Cluster more coarsely, leave out the largest groups, or compare keys with < or =."
        )
        at_most = most_pairs(encoding.table("clusters"))
        yield from guard_product(run, "pairs of clusters", way_out, at_most, _sample(pairs))
        select = runs(pairs)
    yield PerGroup("pair the clusters", select, encoding.table("cluster_runs"))


def encode_link(run: Run, link: Link) -> Steps[None]:
    encoding, table = run.encoding, run.encoding.table("link_classes")
    yield PerGroup("number the values that the link compares", link_classes(encoding, link), table)
    pairs = link_class_pairs(encoding, link)
    way_out = "Compare coarser values, leave out the largest groups, or use CLUSTER BY."
    yield from guard_product(run, "linked rows", way_out, most_pairs(table), _sample(pairs))
    yield PerGroup("link those values", runs(pairs), encoding.table("link_class_runs"))
