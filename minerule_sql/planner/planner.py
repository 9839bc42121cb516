"""Chooses an encoding and a search for a bound query."""

from minerule_sql.binder.query import BoundSource, Query
from minerule_sql.binder.types import SMALL_INTEGERS
from minerule_sql.planner.plan import Encoding, Plan
from minerule_sql.planner.pushing import push


def plan_encoding(source: BoundSource, suffix: str, max_patterns: int, *, tagged: bool) -> Encoding:
    keys = source.group_keys
    has_integer_key = len(keys) == 1 and keys[0].type in SMALL_INTEGERS
    if has_integer_key and not source.partition_keys and not source.group_condition:
        return Encoding(source, suffix, max_patterns, tagged, "key")
    if source.timeline and not keys:
        return Encoding(source, suffix, max_patterns, tagged, "part")
    return Encoding(source, suffix, max_patterns, tagged, "table" if keys else "row")


def sides_differ(source: BoundSource) -> bool:
    differ = len(source.distinct_elements) > 1 or source.row_filters or source.relates_sides
    return "head" in source.elements and bool(differ)


def plan_query(query: Query, suffix: str, max_patterns: int, *, exported: bool = False) -> Plan:
    source = query.source
    tagged = sides_differ(source) or bool(query.item_filters)
    pushed = push(query, tagged=tagged)
    limits = [sizes.most for sizes in pushed.sizes.values()]
    longest = None if None in limits else sum(filter(None, limits))

    # Across clusters, a generator can have a subset that is none.
    condenses = query.condensed == "generator" and not source.clusters
    if query.condensed in ("closed", "maximal"):
        condenses = source.has_closures
        if not condenses:
            longest = longest and longest + 1  # a set is judged by its supersets
        elif query.condensed == "maximal":
            longest = None
    is_plain_top = query.top is not None and not query.top_by and query.condensed != "maximal"
    encoding = plan_encoding(source, suffix, max_patterns, tagged=tagged)
    return Plan(query, encoding, pushed, longest, condenses, is_plain_top and not exported)
