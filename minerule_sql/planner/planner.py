"""Chooses an encoding and a search for a bound query."""

from dataclasses import replace

from minerule_sql.binder.query import Baskets, Query
from minerule_sql.binder.types import SMALL_INTEGERS
from minerule_sql.planner.plan import Encoding, Plan
from minerule_sql.planner.pushing import push


def plan_encoding(baskets: Baskets, suffix: str, max_patterns: int, *, tagged: bool) -> Encoding:
    keys = baskets.group_keys
    has_integer_key = len(keys) == 1 and keys[0].type in SMALL_INTEGERS
    if has_integer_key and not baskets.partition_keys and not baskets.group_condition:
        body = baskets.elements["body"]
        # Then each row gives an item or is NULL, so the counter can be shown every group.
        is_simple = not (body.is_list or body.attributes or baskets.row_filters or baskets.clusters)
        return Encoding(baskets, suffix, max_patterns, tagged, "key", is_simple and not tagged)
    return Encoding(baskets, suffix, max_patterns, tagged, "table" if keys else "row", False)


def sides_differ(baskets: Baskets) -> bool:
    differ = len(baskets.distinct_elements) > 1 or baskets.row_filters or baskets.relates_sides
    return "head" in baskets.elements and bool(differ)


def _is_streamable(baskets: Baskets) -> bool:
    """One element and at most one key, whose values are equal just if their bytes are."""
    [element, *others], keys = baskets.distinct_elements, baskets.group_keys
    if baskets.members or baskets.odd_word:
        return False
    needs_rows = baskets.partition_keys or baskets.group_condition or baskets.relates_sides
    needs_labels = element.attributes and (baskets.row_filters or not element.cells)
    needs_more = baskets.properties or baskets.label or needs_labels or others or keys[1:]
    types = {element.type, *(key.type for key in keys)}
    return not (needs_rows or needs_more) and types <= SMALL_INTEGERS | {"VARCHAR"}


def plan_query(query: Query, suffix: str, max_patterns: int, *, exported: bool = False) -> Plan:
    baskets = query.baskets
    tagged = sides_differ(baskets) or bool(query.item_filters)
    pushed = push(query, tagged=tagged)
    limits = [sizes.most for sizes in pushed.sizes.values()]
    longest = None if None in limits else sum(filter(None, limits))

    # Closures exist only where any items that share a group may share an itemset.
    excludes_pairs = any(a.hierarchies or (a.bins and a.bins.merging) for a in baskets.attributes)
    has_closures = not baskets.clusters and not excludes_pairs
    # Across clusters, a generator can have a subset that is none.
    keeps_generators = query.condensed == "generator" and not baskets.clusters
    if query.condensed in ("closed", "maximal"):
        keeps_generators = has_closures
        if not has_closures:
            longest = longest and longest + 1  # a set is judged by its supersets
        elif query.condensed == "maximal":
            longest = None
    is_plain_top = query.top is not None and not query.top_by and query.condensed != "maximal"
    encoding = plan_encoding(baskets, suffix, max_patterns, tagged=tagged)
    encoding = replace(encoding, streams=_is_streamable(baskets) and not query.item_filters)
    return Plan(query, encoding, pushed, longest, keeps_generators, is_plain_top and not exported)
