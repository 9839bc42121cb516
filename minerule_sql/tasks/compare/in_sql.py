"""Unites and tests the two sets' patterns in SQL, which can be exported."""

from minerule_sql.binder.query import Query
from minerule_sql.planner.plan import Encoding
from minerule_sql.rules.changes import with_tests
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed, union
from minerule_sql.steps import Create, Steps
from minerule_sql.tasks.recount.counts import KINDS, SIZES, count_patterns
from minerule_sql.tasks.recount.totals import sum_patterns
from minerule_sql.tasks.stages import counts_of

# Each set, the prefix of its columns, and the sign of its rules.
_SETS = (("first", "", ""), ("other", "other_", "-"))


def unite_in_sql(
    run: Run, query: Query, frequent: str, new_ids: str
) -> Steps[tuple[str, int | None, str | None]]:
    encoding, table, sums = run.encoding, run.encoding.table, None
    yield Create("match their sides", _sides(encoding, frequent, new_ids), table("sides"))
    rows = yield Create("unite their patterns", _united(encoding, query, frequent), table("united"))
    counts = yield from count_patterns(run, _in_each_set(encoding, only_missing=True))
    if SIZES in run.depths:  # so that an exported script counts whatever its search can find
        run.depths[SIZES] = max(run.depths[SIZES], run.depths.get("levels", 0))
    if encoding.source.totals:
        sums = yield from sum_patterns(run, _in_each_set(encoding, only_missing=False))
    yield Create("complete the counts", _counted(encoding, query, counts), table("counts"))
    select = with_tests(table("counts"), "body_count" if query.is_rules else "group_count")
    yield Create("test each change", select, table("changes"))
    select = f"SELECT DISTINCT id, items FROM {table('sides')}"
    yield Create("list the sides", select, table("itemsets"))
    return table("changes"), rows, sums


def _sides(encoding: Encoding, frequent: str, new_ids: str) -> str:
    """Each side of the search, as `former`, with its new id, and its items in each set."""
    names = ("shown", "first", "other")
    lookups = listed(f"list({name} ORDER BY id ASC) AS {name}_of" for name in names)
    lists = listed(f"list_sort(list_select({name}_of, items), 'ASC') AS {name}" for name in names)
    used = union(f"SELECT {role}_id FROM {frequent}" for role in encoding.source.elements)
    return lines(
        "SELECT dense_rank() OVER (ORDER BY len(shown) ASC, shown ASC)::INTEGER AS id, former,",
        "       shown AS items, if(first[1] > 0, first, NULL) AS first,",
        "       if(other[1] > 0, other, NULL) AS other",
        f"FROM (SELECT id AS former, {lists}",
        f"      FROM {encoding.table('itemsets')}, (SELECT {lookups} FROM ({new_ids}))",
        f"      WHERE id IN ({used}))",
    )


def _united(encoding: Encoding, query: Query, frequent: str) -> str:
    """A row for each pattern, with its counts in each set whose search has found it."""
    columns = listed(
        "min(rule) AS rule, min(part - 1 + part % 2) AS part",
        (f"{role}.id AS {role}_id, min({role}.former) AS former_{role}" for role in query.roles),
        (
            f"max({name}) FILTER (part % 2 = {int(not prefix)}) AS {prefix}{name}"
            for _, prefix, _ in _SETS
            for name in counts_of(query)
        ),
    )
    return lines(
        f"SELECT {columns} FROM {frequent} f",
        *(f"JOIN {encoding.table('sides')} {r} ON {r}.former = f.{r}_id" for r in query.roles),
        f"GROUP BY {listed(f'{role}.id' for role in query.roles)}",
    )


def _in_each_set(encoding: Encoding, *, only_missing: bool) -> str:
    """The patterns' sides, as the recount takes them."""
    roles = encoding.source.elements
    selects = (
        lines(
            f"SELECT {sign}rule AS rule, {listed(f'{role}.{name} AS {role}' for role in roles)}",
            f"FROM {encoding.table('united')}",
            *(f"JOIN {encoding.table('sides')} {r} ON {r}.former = former_{r}" for r in roles),
            f"WHERE {prefix}count IS NULL" if only_missing else None,
        )
        for name, prefix, sign in _SETS
    )
    return f"({union(selects)})"


def _counted(encoding: Encoding, query: Query, counts: str) -> str:
    columns, joins = ["u.rule, u.part", *(f"{role}_id" for role in query.roles)], []
    for at, (name, prefix, sign) in enumerate(_SETS):
        for count, kind in zip(counts_of(query), KINDS, strict=False):
            columns.append(f"coalesce(u.{prefix}{count}, {name}.{kind}, 0) AS {prefix}{count}")
        columns.append(f"pt{at}.group_count AS {prefix}group_count")
        joins.append(f"JOIN {encoding.table('partitions')} pt{at} ON pt{at}.part = u.part + {at}")
        joins.append(f"LEFT JOIN {counts} {name} ON {name}.rule = {sign}u.rule")
    return lines(f"SELECT {listed(columns)} FROM {encoding.table('united')} u", *joins)
