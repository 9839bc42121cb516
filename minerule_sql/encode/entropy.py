"""DISCRETIZE ... BY: Fayyad and Irani's cuts (IJCAI 1993), for all such columns at once.

A range is cut where its two parts have the least entropy of the class, and each part is cut in
turn. It stays whole once the cut would take longer to describe than it saves.
"""

from minerule_sql.binder.query import Attribute
from minerule_sql.encode.groups import members, pooled
from minerule_sql.planner.plan import Encoding
from minerule_sql.runtime.gathering import gathered
from minerule_sql.sql_text import lines, union
from minerule_sql.steps import Create, Steps

_RANGE = "part, attribute, low"
_GRAIN = 2**24  # terms are whole multiples of its inverse, so they add up alike in any order


def class_counts(encoding: Encoding, attributes: list[Attribute], by: str) -> str:
    """The rows of each cell and class. These add up over disjoint sets of groups."""
    selects, left = [], set(attributes)
    for element in encoding.source.distinct_elements:
        if numbers := sorted(a.number for a in left.intersection(element.attributes)):
            left -= set(element.attributes)
            cell = f"unnest({element.column})" if element.is_list else element.column
            rows = f"SELECT part, {cell} AS cell, {by} AS class FROM {members(encoding)}"
            is_cut = " OR ".join(f"starts_with(cell, '{number}=')" for number in numbers)
            selects.append(f"FROM ({rows}) WHERE class IS NOT NULL AND ({is_cut})")
    return f"SELECT part, cell, class, count(*) AS n FROM ({union(selects)}) GROUP BY ALL"


def places(encoding: Encoding, attribute: Attribute, counts: str) -> str:
    """Numbers an attribute's values in order, and its classes."""
    prefix = f"{attribute.number}="
    own = lines(
        f"(SELECT part, substr(cell, {len(prefix) + 1}) AS text, class, n FROM {counts}",
        f" WHERE starts_with(cell, '{prefix}'))",
    )
    return lines(
        f"SELECT part, {attribute.number} AS attribute, min(text) AS text, sum(n)::DOUBLE AS n,",
        "       dense_rank() OVER (PARTITION BY part ORDER BY x ASC) AS place,",
        "       dense_rank() OVER (ORDER BY class ASC) AS class",
        f"FROM (SELECT *, text::{attribute.type} AS x FROM {pooled(encoding, own)})",
        "GROUP BY part, x, class",
    )


def _n_ln_n(n: str) -> str:
    return f"round(({n}) * ln(greatest({n}, 1)) * {_GRAIN}) / {_GRAIN}"


def _best_cuts(ranges: str) -> str:
    """The first place above each range's best cut, if that is worth making.

    A set's `info` is its size times its entropy: n ln n, less the same for each of its classes.
    Moving a value across the cut changes only the terms of its own classes.
    """
    by_class = lines(
        "SELECT *, sum(n) OVER (own ORDER BY place ASC) AS below, sum(n) OVER own - below AS above",
        f"FROM {ranges} WINDOW own AS (PARTITION BY {_RANGE}, class)",
    )
    by_place = lines(
        f"SELECT {_RANGE}, place, sum(n) AS size,",
        f"       sum({_n_ln_n('below')} - {_n_ln_n('below - n')}) AS joins,",
        f"       sum({_n_ln_n('above + n')} - {_n_ln_n('above')}) AS leaves,",
        "       sum((below = n)::DOUBLE) AS firsts, sum((above = 0)::DOUBLE) AS lasts",
        f"FROM ({by_class}) GROUP BY {_RANGE}, place",
    )
    splits = lines(
        f"SELECT {_RANGE}, place + 1 AS cut,",
        "       sum(size) OVER whole AS n, sum(size) OVER so_far AS n1, n - n1 AS n2,",
        "       sum(firsts) OVER whole AS k, sum(firsts) OVER so_far AS k1,",
        "       k - sum(lasts) OVER so_far AS k2, sum(joins) OVER whole AS terms,",
        f"       {_n_ln_n('n')} - terms AS info,",
        f"       {_n_ln_n('n1')} - sum(joins) OVER so_far AS info1,",
        f"       {_n_ln_n('n2')} - terms + sum(leaves) OVER so_far AS info2",
        f"FROM ({by_place})",
        f"WINDOW whole AS (PARTITION BY {_RANGE}), so_far AS (whole ORDER BY place ASC)",
    )
    best = f"row_number() OVER (PARTITION BY {_RANGE} ORDER BY info1 + info2 ASC, cut ASC) = 1"
    return lines(
        f"SELECT {_RANGE}, cut FROM (FROM ({splits}) WHERE n2 > 0 QUALIFY {best})",
        "WHERE info - info1 - info2 > ln(greatest(n - 1, 1)) + k * ln(3) + ln(1 - 2 * pow(3, -k))",
        "  - (k * info / n - k1 * info1 / n1 - k2 * info2 / n2)",
    )


def all_cuts(table: str) -> str:
    """(part, attribute, text). A range goes by its lowest place, and each round cuts them all."""
    return lines(
        "WITH RECURSIVE ranges AS (",
        f"  SELECT part, attribute, 1::BIGINT AS low, place, class, n FROM {table}",
        "  UNION ALL",
        "  SELECT part, attribute, CASE WHEN place < cut THEN low ELSE cut END, place, class, n",
        f"  FROM ranges JOIN ({_best_cuts('ranges')}) USING ({_RANGE}))",
        f"SELECT DISTINCT part, attribute, text FROM {table}",
        "SEMI JOIN (FROM ranges WHERE place = low AND low > 1) USING (part, attribute, place)",
    )


def cut_by_classes(encoding: Encoding) -> Steps[None]:
    """Leaves the table class_cuts."""
    by_class: dict[str, list[Attribute]] = {}
    for attribute in encoding.source.attributes:
        if attribute.bins and attribute.bins.by:
            by_class.setdefault(attribute.bins.by, []).append(attribute)
    selects = []
    for by, attributes in by_class.items():
        label, counts = "count each value's classes", encoding.table(f"{by}_counts")
        select = yield from gathered(encoding, label, class_counts(encoding, attributes, by))
        yield Create(label, select, counts)
        selects += [f"({places(encoding, attribute, counts)})" for attribute in attributes]
    table = encoding.table("class_places")
    yield Create("put the values in order", union(selects), table)
    yield Create("cut by entropy", all_cuts(table), encoding.table("class_cuts"))
