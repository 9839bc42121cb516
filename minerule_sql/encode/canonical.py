"""Chooses among values that are equal but read differently, so that row order has no say.

Such are 'Tea' and 'tea' under a collation, 0.0 and -0.0, and the intervals 1 month and 30 days.
GROUP BY shows whichever it met first. We show the shortest, and of those the least by its bytes.
"""

import re

from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed
from minerule_sql.steps import Create, Fetch, Steps

_HAS_SPELLINGS = re.compile(r"FLOAT|DOUBLE|INTERVAL|VARIANT")
_COLLATED = "collated"


def canonical_items(run: Run, table: str) -> Steps[None]:
    """Settles the partitions, and the table of values. It comes before the other two."""
    source = run.encoding.source
    # Kept where the dry run of an export finds it too.
    if not run.dry and not run.encoding.sharded:
        run.depths[_COLLATED] = yield from is_collated(run, run.encoding.table("source"))
    for key in source.partition_keys:
        yield from _canonical(run, "partitions", key.name, key.name, key.type)
    for element in source.distinct_elements:
        value = f"unnest({element.column})" if element.is_list else element.column
        yield from _canonical(run, table, element.column, value, element.type)


def canonical_labels(run: Run, tables: dict[str, str]) -> Steps[None]:
    for label in dict.fromkeys(run.encoding.source.labels.values()):
        yield from _canonical(run, tables[label.name], "name", label.name, label.type)


def canonical_keys(run: Run) -> Steps[None]:
    source = run.encoding.source
    for key in (*source.partition_keys, *source.group_keys):
        yield from _canonical(run, "keys", key.name, key.name, key.type)


def is_collated(run: Run, source: str) -> Steps[bool]:
    """A type's name hides its collation, but a constant that takes the column's type obeys it."""
    bound_source = run.encoding.source
    columns = (
        *bound_source.partition_keys,
        *bound_source.group_keys,
        *bound_source.labels.values(),
    )
    typed = [(c.name, c.type) for c in columns]
    typed += [(element.column, element.type) for element in bound_source.distinct_elements]
    leaves = [f"unnest([{name}], recursive := true)" for name, kind in typed if "VARCHAR" in kind]
    if not leaves:
        return False
    respelled = "('a\u00e9', 'Ae', 'Ae\u0301')"  # by case, accent and normal form
    select = lines(
        f"SELECT coalesce(any_value(COLUMNS(*)::VARCHAR), 'A\u00e9') IN {respelled}",
        f"FROM (SELECT {listed(leaves)} FROM {source} LIMIT 0)",
    )
    [found] = yield Fetch("look for a collation", select)
    return any(found)


def _canonical(run: Run, table: str, column: str, value: str, kind: str) -> Steps[None]:
    collated = "VARCHAR" in kind and run.depths.get(_COLLATED)
    if run.encoding.sharded or not (collated or _HAS_SPELLINGS.search(kind)):
        return
    name = run.encoding.table(table)
    select = lines(  # an UPDATE would skip a value that equals the old one
        f"SELECT kept.* REPLACE (coalesce(spelling, {column}) AS {column}) FROM {name} kept",
        "LEFT JOIN (SELECT seen,",
        "    arg_min(seen, (strlen(seen::VARCHAR), encode(seen::VARCHAR))) AS spelling",
        f"    FROM (SELECT {value} AS seen FROM {run.encoding.table('source')}) GROUP BY seen)",
        f"ON {column} = seen",
    )
    yield Create("choose one spelling of equal values", select, name)
