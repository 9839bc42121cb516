"""APPLY RULES ... RETURNING MEASURES: from the recount to the measures."""

from minerule_sql.binder.apply import ROLES, Application
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Encoding
from minerule_sql.rules.filters import with_measures
from minerule_sql.sql_text import lines, listed
from minerule_sql.tasks.apply import given


def sides(encoding: Encoding) -> str:
    """Each rule's sides, as the recount takes them."""
    roles = list(encoding.source.elements)
    lists = (
        f"CASE WHEN len(r.{role}) = 0 THEN [] ELSE {role}_ids.items END AS {role}" for role in roles
    )
    return lines(
        f"SELECT rule, {listed(lists)} FROM {encoding.table('rules')} r",
        *(
            f"LEFT JOIN ({given.side_lists(encoding, role)}) {role}_ids USING (rule)"
            for role in roles
        ),
    )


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


def measured(encoding: Encoding, application: Application, found: str, sums: str | None) -> str:
    """Every rule with its measures. A count that was not found is 0."""
    are_rules = not application.of_itemsets
    is_listed = "s.rule IS NOT NULL" if are_rules else "false"
    totals = (f"if(count > 0, t.{one.name}, NULL) AS {one.name}" for one in encoding.source.totals)
    holders = "wholes" if are_rules else "if(len(body) = 0, pt.group_count, wholes)"
    counts = lines(
        f"SELECT rule, {is_listed} AS impossible,",
        f"  {listed(f'coalesce(if(impossible, 0, {holders}), 0) AS count', totals)},",
        "  coalesce(if(len(body) = 0, pt.group_count, bodies), 0) AS body_count,",
        "  coalesce(heads, 0) AS head_count, coalesce(pt.group_count, 0) AS group_count",
        f"FROM {encoding.table('rules')} LEFT JOIN {encoding.table('placed')} USING (rule)",
        f"LEFT JOIN {encoding.table('partitions')} pt USING (part)",
        f"LEFT JOIN {found} USING (rule)",
        f"LEFT JOIN {sums} t USING (rule)" if sums else None,
        f"LEFT JOIN ({_impossible(encoding)}) s USING (rule)" if are_rules else None,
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
