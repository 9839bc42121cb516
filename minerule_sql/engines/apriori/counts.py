"""Support counting in plain SQL."""

from minerule_sql.encode.clusters import pair_sides, paired_places
from minerule_sql.encode.dictionary import coded_rows
from minerule_sql.engines.itemsets import padded_items
from minerule_sql.planner.plan import Encoding
from minerule_sql.sql_text import lines, listed, numbered, union, where

_PAIR = "({}::BIGINT << 32) + {}"
_SIDES = {"body": "NOT is_head", "head": "is_head"}


def occurrences(encoding: Encoding) -> str:
    columns = listed("gid", "cluster" if encoding.source.clusters else "", "id AS item")
    return lines(
        f"SELECT DISTINCT {columns}",
        f"FROM ({coded_rows(encoding)}) JOIN {encoding.table('items')} USING (code)",
    )


def links(encoding: Encoding) -> str:
    """Each body and head item that the condition links, with the pair of clusters as `unit`."""
    sides = (
        _deciding(encoding, f"(FROM placed WHERE {test})", "cluster, id, base_item", role)
        for role, test in _SIDES.items()
    )
    return lines(
        "WITH placed AS (SELECT DISTINCT gid, cluster, link_class, id, is_head, base_item",
        f"  FROM ({coded_rows(encoding)}) JOIN {encoding.table('items')} USING (code))",
        "SELECT DISTINCT body.gid, body.id AS body_item, head.id AS head_item,",
        "       (body.cluster::BIGINT << 32) + head.cluster AS unit",
        pair_sides(encoding, *sides),
        "WHERE body.base_item <> head.base_item OR body.cluster <> head.cluster",
    )


def searched(encoding: Encoding, *, projected: bool) -> str:
    """The occurrences in the groups that are searched."""
    table = encoding.table("occurrences")
    if not projected:
        return table
    has_required = (
        f"SELECT gid FROM {table} WHERE item IN (SELECT id FROM {encoding.table('required')})"
    )
    return f"(FROM {table} WHERE gid IN ({has_required}))"


def bitmaps(rows: str) -> str:
    """Each item's groups, 64 to a word."""
    return lines(
        "SELECT item, gid >> 6 AS word, bit_or(1::UBIGINT << (gid & 63)::UBIGINT) AS bits",
        f"FROM {rows} GROUP BY ALL",
    )


def pair_work(rows: str) -> str:
    sizes = f"SELECT count(*)::DOUBLE AS n FROM {rows} GROUP BY gid"
    return f"SELECT coalesce(sum(n * n / 2), 0) FROM ({sizes})"


def itemset_work(encoding: Encoding, table: str) -> str:
    """How many rows counting would look up for each item of the itemsets."""
    held = "i.count" if encoding.source.relates_sides else "least(i.count, group_count / 64 + 1)"
    roots = f"{table} JOIN {encoding.table('items')} i ON i.id = item1"
    return f"SELECT coalesce(sum({held}), 0) FROM {roots}"


def pairs(encoding: Encoding, rows: str, same_side: list[str]) -> str:
    """`same_side` lists the values of is_head for which two items may be on one side."""
    source = encoding.source
    live = (
        f"SELECT r.*, is_head, base_item FROM {rows} r JOIN {encoding.table('L1')} ON id = r.item"
    )
    together = ["a.item < b.item", "a.cluster = b.cluster" if source.clusters else ""]
    if encoding.tagged:
        alike = f"a.is_head = b.is_head AND a.is_head IN [{listed(same_side)}]"
        together.append(alike if source.relates_sides else f"(a.is_head <> b.is_head OR {alike})")
    holds = [
        lines(
            "SELECT a.item AS item1, b.item AS item2, gid",
            "FROM live a JOIN live b USING (gid)",
            where(together),
        )
    ]
    ordered = "least({0}, {1}), greatest({0}, {1})"
    if source.link:
        holds.append(
            f"SELECT {ordered.format('body_item', 'head_item')}, gid FROM {encoding.table('links')}"
        )
    elif source.clusters and encoding.tagged:
        sides = (
            _deciding(encoding, f"(FROM live WHERE {test})", "item, base_item", role)
            for role, test in _SIDES.items()
        )
        holds.append(
            lines(
                f"SELECT {ordered.format('body.item', 'head.item')}, body.gid",
                pair_sides(encoding, *sides),
                "WHERE body.base_item <> head.base_item OR body.cluster <> head.cluster",
            )
        )
    groups = "count(DISTINCT gid)" if source.clusters else "count(*)"
    return lines(
        f"(WITH live AS MATERIALIZED ({live})",
        f"SELECT item1, item2, {groups} AS count",
        f"FROM ({union(holds)}) GROUP BY item1, item2)",
    )


def _deciding(encoding: Encoding, held: str, keys: str, role: str) -> str:
    """Under a plain order, the outermost places that hold a side decide for all the others."""
    source, places = encoding.source, paired_places(encoding)
    if not places.window.is_order or (source.link and source.clusters):
        return held
    place = places.number
    end = "min" if places.window.operator.startswith("<") == (role == "body") else "max"
    # An item that is on both sides needs two clusters, so the second may matter too.
    outermost = f"unnest({end}({place}, 2))" if source.clusters else f"{end}({place})"
    blocks = f"(SELECT gid, place AS {place}, block FROM {places.runs})"
    return lines(
        f"(SELECT {keys}, gid, {outermost} AS {place}",
        f" FROM {held} JOIN {blocks} USING (gid, {place}) GROUP BY {keys}, gid, block)",
    )


def _shared_words(table: str, width: int, words: str) -> tuple[str, str]:
    """The groups that hold each itemset `c`: the bits, and the FROM clause that they need."""
    # LEFT, or the optimizer may join the bitmaps with each other, on their word alone.
    first, *later = numbered("b", width)
    joins = [
        f"LEFT JOIN {words} {b} ON {b}.item = c.item{at} AND {b}.word = b1.word"
        for at, b in enumerate(later, 2)
    ]
    source = lines(f"FROM {table} c", f"JOIN {words} b1 ON b1.item = c.item1", *joins)
    return " & ".join(f"{b}.bits" for b in (first, *later)), source


def with_counts(table: str, counts: str) -> str:
    return f"(SELECT c.*, n.count FROM {table} c JOIN ({counts}) n ON n.candidate = c.rowid)"


def itemsets(table: str, width: int, words: str) -> str:
    return with_counts(table, _counted_by_words(table, width, words))


def _counted_by_words(table: str, width: int, words: str) -> str:
    bits, source = _shared_words(table, width, words)
    total = f"coalesce(sum(bit_count({bits})), 0)::BIGINT AS count"
    return f"SELECT c.rowid AS candidate, {total}\n{source}\nGROUP BY ALL"


def closures(table: str, width: int, words: str) -> str:
    bits, source = _shared_words(table, width, words)
    return lines(
        f"(WITH held AS (SELECT c.rowid AS candidate, c.part, c.count, b1.word, {bits} AS bits",
        f"{source}),",
        "shared AS (",
        f"  SELECT candidate, part, count, item FROM held JOIN {words} w USING (word)",
        "  WHERE held.bits <> 0 AND held.bits & w.bits = held.bits",
        "  GROUP BY ALL HAVING sum(bit_count(held.bits)) = count)",
        "SELECT part, count, list_sort(list(item), 'ASC') AS items FROM shared",
        "GROUP BY candidate, part, count)",
    )


def items_and_links(encoding: Encoding) -> str:
    """The occurrences, where each linked pair of a body and a head is one more item."""
    pairs = f"SELECT gid, {_PAIR.format('body_item', 'head_item')} FROM {encoding.table('links')}"
    return f"(SELECT gid, item FROM {encoding.table('occurrences')} UNION ALL {pairs})"


def linked_itemsets(encoding: Encoding, table: str, width: int, most_pairs: int, words: str) -> str:
    """Without clusters, a group holds a rule if it has each of its pairs in `items_and_links`."""
    pairs = f"flatten([[{_PAIR.format('b', 'h')} FOR h IN head] FOR b IN body])"
    terms, own = max(width, most_pairs), f"list_sort({_distinct_items(width)}, 'ASC')"
    needed = lines(
        f"(SELECT rowid, {padded_items(terms)}",
        f" FROM (SELECT rowid, if(body = [] OR head = [], body || head, {pairs}) AS items",
        "       FROM (SELECT rowid, [i FOR i IN own IF NOT is_head[i]] AS body,",
        "                    [i FOR i IN own IF is_head[i]] AS head",
        f"             FROM (SELECT rowid, {own} AS own FROM {table}),",
        "                  (SELECT list(is_head ORDER BY id ASC) AS is_head",
        f"                   FROM {encoding.table('items')}))))",
    )
    return with_counts(table, _counted_by_words(needed, terms, words))


def _distinct_items(width: int) -> str:
    return f"list_distinct([{listed(numbered('item', width))}])"


def _members(table: str, width: int) -> str:
    return f"(SELECT rowid AS candidate, unnest({_distinct_items(width)}) AS item FROM {table})"


def clustered_work(table: str, width: int, rows: str) -> str:
    """How many rows `clustered_counts` holds for all the candidates."""
    return lines(
        f"SELECT coalesce(sum(n), 0) FROM {_members(table, width)}",
        f"JOIN (SELECT item, count(*) AS n FROM {rows} GROUP BY item) USING (item)",
    )


def clustered_counts(encoding: Encoding, table: str, width: int, rows: str) -> str:
    """(candidate, count), where the clusters decide whether a group holds a rule."""
    held = related_holders(encoding, _members(table, width), rows, encoding.table("links"))
    return f"SELECT candidate, count(DISTINCT gid) AS count FROM ({held}) GROUP BY candidate"


def related_holders(encoding: Encoding, members: str, rows: str, linked: str) -> str:
    """From each candidate's items to its groups: (candidate, gid), which may repeat."""
    source = encoding.source
    cluster = "cluster" if source.clusters else "0 AS cluster"
    wanted = lines(
        "SELECT *, count(*) OVER (PARTITION BY candidate, is_head) AS side_size,",
        "       count(*) OVER (PARTITION BY candidate) AS size,",
        "       count(DISTINCT base_item) OVER (PARTITION BY candidate) < size AS shares",
        "FROM (SELECT candidate, item, is_head, base_item",
        f"      FROM {members} JOIN {encoding.table('items')} ON id = item)",
    )
    held = lines(
        f"SELECT candidate, is_head, shares, side_size = size AS is_side, gid, {cluster}",
        f"FROM wanted JOIN {rows} USING (item)",
        "WHERE side_size = size" if source.link else None,
        "GROUP BY ALL HAVING count(*) = min(side_size)",
    )
    holds = ["SELECT candidate, gid FROM held WHERE is_side"]
    if source.link:
        holds.append(
            lines(
                "SELECT candidate, gid FROM wanted body JOIN wanted head USING (candidate)",
                f"JOIN {linked}",
                "  ON body_item = body.item AND head_item = head.item",
                "GROUP BY candidate, gid, unit",
                "HAVING count(*) = min(body.side_size * head.side_size)",
            )
        )
    elif encoding.tagged:
        sides = (
            _deciding(
                encoding, f"(FROM held WHERE {test} AND NOT is_side)", "candidate, shares", role
            )
            for role, test in _SIDES.items()
        )
        holds.append(
            lines(
                "SELECT body.candidate, body.gid",
                pair_sides(encoding, *sides),
                "WHERE body.candidate = head.candidate",
                "  AND (body.cluster <> head.cluster OR NOT body.shares)",
            )
        )
    return f"WITH wanted AS ({wanted}),\nheld AS ({held})\n{union(holds)}"
