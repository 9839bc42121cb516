"""The two sets were searched as two partitions, so each pattern is now counted in the other.

Each partition numbers its own items. A pattern goes by their ids in the first set, or in the other
for an item that only it has. SQL and the kernel can each unite and test the patterns. Either gives

    rule, part, the sides' ids, the counts in the first set and in the other, change_p and change_q

and, for TOTAL, a relation of the sums by `rule`, which is negated for the other set.
"""

from minerule_sql.binder.query import Query
from minerule_sql.encode.dictionary import entries
from minerule_sql.encode.groups import NULL_SAFE, opposite
from minerule_sql.engines.itemsets import Itemsets
from minerule_sql.measures import MEASURES
from minerule_sql.planner.plan import Encoding
from minerule_sql.rules.changes import ratio
from minerule_sql.rules.filters import with_measures
from minerule_sql.rules.patterns import Patterns
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import all_of, lines, listed, same
from minerule_sql.steps import Answer, Create, Fetch, Note, Steps
from minerule_sql.tasks.compare.in_sql import unite_in_sql
from minerule_sql.tasks.recount.counts import number_given_items
from minerule_sql.tasks.recount.totals import sums_in_kernel
from minerule_sql.tasks.stages import conclude, counts_of, hand_over, keep


def compare(run: Run, found: Patterns, query: Query) -> Steps[Answer]:
    yield from _note_empty_sets(run.encoding)
    if run.groups and (not query.source.totals or sums_in_kernel(run)):
        from minerule_sql.tasks.compare.in_kernel import unite_in_kernel

        table = yield from hand_over(run, found)
        unite = unite_in_kernel(run, query, table, (yield from _match_items(run)))
    else:
        frequent, _ = yield from keep(run, found)
        unite = unite_in_sql(run, query, frequent, (yield from _match_items(run)))
    united, rows, sums = yield from unite
    sides = Itemsets(found.itemsets.plan, found.itemsets.sizes, projected=False)
    return (yield from conclude(run, sides, query, _measured(query, united, sums), rows))


def _note_empty_sets(encoding: Encoding) -> Steps[None]:
    select = lines(
        f"SELECT part % 2 AS is_first, count(*) FROM {encoding.table('partitions')}",
        "WHERE group_count = 0 GROUP BY is_first ORDER BY is_first DESC",
    )
    for is_first, parts in (yield Fetch("look for an empty set", select)):
        where = f" in {parts:,} of the partitions" if encoding.source.shown_keys else ""
        yield Note(
            f"The {'first' if is_first else 'other'} set of COMPARE has no group{where}, so no "
            "change can be tested."
        )


def _twins(encoding: Encoding) -> str:
    """Each item of the search, with its code in the first set and in the other."""
    source = encoding.source
    values = [element.column for element in source.distinct_elements]
    matches = same("i", "e", [*values, *["attribute"] * bool(source.attributes)], NULL_SAFE)
    twin = "2 * e.entry + i.code % 2" if encoding.tagged else "e.entry"
    return lines(
        f"SELECT i.id, if(i.part % 2 = 1, i.code, {twin}) AS first,",
        f"       if(i.part % 2 = 0, i.code, {twin}) AS other",
        f"FROM {encoding.table('items')} i LEFT JOIN {entries(encoding)} e",
        f"ON e.part = {opposite('i.part')} AND {all_of(matches)}",
    )


def _match_items(run: Run) -> Steps[str]:
    """Gives each former `id`, the new one that it is shown by, and its id in each set or else 0."""
    table = run.encoding.table
    yield Create("match the two sets' items", _twins(run.encoding), table("twins"))
    yield from number_given_items(run, f"SELECT unnest([first, other]) FROM {table('twins')}")
    return lines(
        "SELECT t.id, coalesce(f.id, o.id) AS shown, coalesce(f.id, 0) AS first,",
        "       coalesce(o.id, 0) AS other",
        f"FROM {table('twins')} t LEFT JOIN {table('items')} f ON f.code = t.first",
        f"LEFT JOIN {table('items')} o ON o.code = t.other",
    )


def _measured(query: Query, united: str, sums: str | None) -> str:
    """Adds the other set's measures. Meanwhile its counts go by the names that formulas read."""
    counts, totals = (*counts_of(query), "group_count"), query.source.totals
    read = {name.removeprefix("other_") for name in (*query.output.measures, query.top_by or "")}
    measures = sorted(read.intersection(MEASURES).union(counts))
    kept = listed("part, change_p, change_q", (f"{role}_id" for role in query.roles))
    swapped = (f"{name} AS first_{name}, other_{name} AS {name}" for name in counts)
    other = f"SELECT rule, {kept}, {ratio(counts[1])} AS change, {listed(swapped)} FROM {united}"
    columns = listed(
        kept,
        "change",
        (f"first_{name} AS {name}" for name in counts[:-1]),
        (f"m.{name} AS other_{name}" for name in measures),
        (f"f.{one.name}, o.{one.name} AS other_{one.name}" for one in totals),
    )
    return lines(
        f"SELECT {columns} FROM ({with_measures(other, measures)}) m",
        f"LEFT JOIN {sums} f ON f.rule = m.rule AND first_count > 0" if sums else None,
        f"LEFT JOIN {sums} o ON o.rule = -m.rule AND m.count > 0" if sums else None,
    )
