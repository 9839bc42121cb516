"""Counts given rules again: each is three itemsets, its body, its head and the two together."""

from minerule_sql.binder.apply import ROLES, Application
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Encoding
from minerule_sql.rules.filters import with_measures
from minerule_sql.sql_text import all_of, lines, listed, union
from minerule_sql.tasks.apply import given

_BODY, _HEAD, _BOTH = range(3)


def rule_sets(encoding: Encoding) -> str:
    """(rule, kind, items) for each itemset that some group might hold."""
    bodies, heads = (given.side_lists(encoding, role) for role in ROLES)
    together = "list_sort(list_distinct(list_concat(bodies.items, heads.items)), 'ASC')"
    return lines(
        f"WITH bodies AS MATERIALIZED ({bodies}),\nheads AS MATERIALIZED ({heads})",
        union(
            [
                f"SELECT rule, {_BODY} AS kind, items FROM bodies",
                f"SELECT rule, {_HEAD}, items FROM heads",
                f"SELECT rule, {_BOTH}, {together} FROM bodies JOIN heads USING (rule)",
            ]
        ),
    )


def _sized(encoding: Encoding, k: int) -> str:
    return f"(FROM {encoding.table('sets')} WHERE len(items) = {k})"


def single_items(encoding: Encoding) -> str:
    return f"(SELECT id AS item1, count FROM {encoding.table('items')})"


def itemsets(encoding: Encoding, k: int) -> str:
    columns = listed(f"items[{at}] AS item{at}" for at in range(1, k + 1))
    return f"SELECT DISTINCT {columns} FROM {_sized(encoding, k)}"


def set_counts(encoding: Encoding, k: int, counted: str) -> str:
    same = all_of(f"s.items[{at}] = c.item{at}" for at in range(1, k + 1))
    return f"SELECT rule, kind, c.count FROM {_sized(encoding, k)} s JOIN {counted} c ON {same}"


def _impossible(encoding: Encoding) -> str:
    """The rules with an item on both sides, or with two items that the condition keeps apart."""
    source, items = encoding.source, encoding.table("items")
    tests = [f"({link.sql}) IS NOT TRUE" for link in source.item_links]
    if not source.relates_sides:  # or else the counters know of such items
        tests.append("body.base_item = head.base_item")
    body, head = (
        f"(SELECT rule, i.base_item, i.{source.elements[role].column} AS {role}_item"
        f" FROM ({given.side_items(encoding, role)}) JOIN {items} i USING (id)) {role}"
        for role in ROLES
    )
    return lines(
        f"SELECT DISTINCT rule FROM {body} JOIN {head} USING (rule)",
        f"WHERE {' OR '.join(tests) or 'false'}",
    )


def measured(encoding: Encoding, application: Application, found: str) -> str:
    """Every rule with its measures. A count that was not found is 0."""
    pivoted = listed(
        f"max(count) FILTER (kind = {kind}) AS {name}"
        for kind, name in ((_BODY, "bodies"), (_HEAD, "heads"), (_BOTH, "wholes"))
    )
    counts = lines(
        "SELECT rule, s.rule IS NOT NULL AS impossible,",
        "  coalesce(if(impossible, 0, if(len(body) = 0, heads, wholes)), 0) AS count,",
        "  coalesce(if(len(body) = 0, pt.group_count, bodies), 0) AS body_count,",
        "  coalesce(heads, 0) AS head_count, coalesce(pt.group_count, 0) AS group_count",
        f"FROM {encoding.table('rules')} LEFT JOIN {encoding.table('placed')} USING (rule)",
        f"LEFT JOIN {encoding.table('partitions')} pt USING (part)",
        f"LEFT JOIN (SELECT rule, {pivoted} FROM ({found}) GROUP BY rule) USING (rule)",
        f"LEFT JOIN ({_impossible(encoding)}) s USING (rule)",
    )
    tabled = {name for name in application.measures if MEASURES[name].needs_table}
    others = with_measures("FROM recounted", application.measures - tabled)
    if tabled:  # a rule that no group can hold has no 2x2 table, so these stay NULL
        with_table = with_measures("FROM recounted WHERE NOT impossible", tabled)
        others = lines(
            f"SELECT * FROM ({others})",
            f"LEFT JOIN (SELECT rule, {listed(sorted(tabled))} FROM ({with_table})) USING (rule)",
        )
    return f"WITH recounted AS MATERIALIZED ({counts})\n{others}"
