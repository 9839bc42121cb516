"""From frequent itemsets to rules: (part, body_id, head_id, count, body_count, head_count)."""

from minerule_sql.binder.query import Role, Sizes
from minerule_sql.engines.apriori.levels import level
from minerule_sql.engines.itemsets import Lattice, padded_items
from minerule_sql.measures import MEASURES
from minerule_sql.sql_text import lines, where

_OTHER: dict[Role, Role] = {"body": "head", "head": "body"}
_COLUMNS = "part, body_id, head_id, count, body_count, head_count"


def rule_sizes(lattice: Lattice) -> Sizes:
    return Sizes(sum(sizes.least for sizes in lattice.plan.pushed.sizes.values()), None)


def tagged_splits(lattice: Lattice) -> str:
    """A tagged itemset with items of both sides is a rule as it stands."""
    plan, sizes = lattice.plan, lattice.plan.pushed.sizes
    is_rule = f"heads >= {sizes['head'].least} AND size - heads >= {sizes['body'].least}"
    return lines(
        "SELECT r.part, b.id AS body_id, h.id AS head_id,",
        "       r.count, b.count AS body_count, h.count AS head_count",
        "FROM (SELECT part, count, list_filter(items, lambda i: NOT is_head[i]) AS body_items,",
        "             list_filter(items, lambda i: is_head[i]) AS head_items",
        f"      FROM {lattice.sets(test=is_rule)},",
        "           (SELECT list(is_head ORDER BY id ASC) AS is_head",
        f"            FROM {plan.table('items')})) r",
        f"JOIN {lattice.sides('body')} b ON b.items = r.body_items",
        f"JOIN {lattice.sides('head')} h ON h.items = r.head_items",
    )


def grown_side(lattice: Lattice) -> Role:
    """The side that gains an item in each round, while the other loses it."""
    body, head = (lattice.plan.pushed.sizes[role].most for role in ("body", "head"))
    return "body" if body and body < (head or body + 1) else "head"


def first_splits(lattice: Lattice) -> str:
    """The rules whose grown side has one item."""
    grown = grown_side(lattice)
    edges = lattice.edges(rule_sizes(lattice))
    source = f"FROM {edges} e\nJOIN {level(lattice.plan, 1)} g ON g.id = e.item"
    return _splits(grown, "e", source)


def next_splits(lattice: Lattice, previous: str, size: int) -> str:
    """Moves one more item across, a later one than the last, so that no rule is made twice."""
    grown = grown_side(lattice)
    edges = lattice.edges(Sizes(lattice.plan.pushed.sizes[_OTHER[grown]].least + 1, None))
    # One key, so that the optimizer cannot join this level before the edges.
    key = "({}::BIGINT << 32) + {}".format
    source = lines(
        f"FROM {previous} r",
        f"JOIN {edges} e ON e.id = r.{_OTHER[grown]}_id AND e.item > r.last_item",
        f"JOIN {level(lattice.plan, size)} g",
        f"  ON {key('g.prefix', 'g.item')} = {key(f'r.{grown}_id', 'e.item')}",
    )
    return _splits(grown, "r", source)


def _splits(grown: Role, whole: str, source: str) -> str:
    rest = _OTHER[grown]
    return lines(
        f"SELECT e.part, e.subset AS {rest}_id, g.id AS {grown}_id, {whole}.count,",
        f"       e.subset_count AS {rest}_count, g.count AS {grown}_count,",
        "       e.size - 1 AS rest_size, e.item AS last_item",
        source,
    )


def hopeful(lattice: Lattice, splits: str) -> str:
    """Drops the rules below the minimum confidence, where the true one can only be lower still."""
    plan = lattice.plan
    if "confidence" not in plan.query.thresholds.minimums:
        return splits
    return lines(
        f"SELECT r.* FROM ({splits}) r JOIN {plan.table('partitions')} USING (part)",
        f"WHERE {MEASURES['confidence'].sql} >= min_confidence",
    )


def worth_growing(lattice: Lattice, splits: str) -> str:
    """Confidence only falls as the head grows."""
    return hopeful(lattice, splits) if grown_side(lattice) == "head" else splits


def sized(lattice: Lattice, splits: str) -> str:
    most = lattice.plan.pushed.sizes[_OTHER[grown_side(lattice)]].most
    return f"SELECT {_COLUMNS} FROM {splits} {where([f'rest_size <= {most}' if most else ''])}"


def sides_to_recount(lattice: Lattice, splits: str, width: int) -> str:
    """The bodies and heads of the rules, each padded to one width by repeating its last item."""
    used = (
        f"SELECT id, items FROM {lattice.sides(role)} WHERE size > 1 "
        f"AND id IN (SELECT {role}_id FROM {splits})"
        for role in ("body", "head")
    )
    return f"SELECT id, {padded_items(width)} FROM ({' UNION '.join(used)})"


def recounted(splits: str, counts: str) -> str:
    """Single items were counted over all groups from the start."""
    return lines(
        "SELECT r.* REPLACE (coalesce(b.count, body_count) AS body_count,",
        "                    coalesce(h.count, head_count) AS head_count)",
        f"FROM {splits} r",
        f"LEFT JOIN {counts} b ON b.id = r.body_id",
        f"LEFT JOIN {counts} h ON h.id = r.head_id",
    )
