"""The counts of given patterns. A rule is three itemsets: the whole, its body and its head."""

from collections.abc import Callable
from functools import partial
from itertools import count

from minerule_sql.encode.items import items
from minerule_sql.engines.apriori.counter import Candidates, Counter
from minerule_sql.engines.apriori.search import new_counter
from minerule_sql.planner.plan import Encoding
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import all_of, lines, listed, union
from minerule_sql.steps import Create, Fetch, Steps
from minerule_sql.tasks.groups import restarting

SIZES = "levels of given patterns"  # the name of the loop
KINDS = ("wholes", "bodies", "heads")


def number_given_items(run: Run, codes: str) -> Steps[None]:
    """Makes the table of items anew, from these codes, however rare they are."""
    extra = ["1::BIGINT AS min_count", "pt.group_count"]
    select = items(run.encoding, [f"code IN ({codes})"], extra)
    yield Create(
        "number the patterns' items, the rarest first", select, run.encoding.table("items")
    )
    if run.groups:
        run.groups.restart()


def whole(encoding: Encoding) -> str:
    """All of a pattern's items, from its sides."""
    if "head" not in encoding.source.elements:
        return "body"
    both = "list_sort(list_distinct(list_concat(body, head)), 'ASC')"
    return f"CASE WHEN body IS NOT NULL AND head IS NOT NULL THEN {both} END"


def count_patterns(run: Run, sides: str) -> Steps[str]:
    """Gives (rule, wholes, bodies, heads), the groups that hold each. It may give NULL for 0.

    `sides` is a relation of (rule, body, head), with lists of ascending item ids, or NULL for a
    side that no group holds. An itemset is a body alone.
    """
    return (yield from restarting(run, partial(_count, run, sides)))


def _count(run: Run, sides: str) -> Steps[str]:
    if run.groups:
        from minerule_sql.tasks.recount.in_kernel import counts_table

        return (yield from counts_table(run, sides, KINDS))
    encoding, table = run.encoding, run.encoding.table("sets")
    lists = enumerate([whole(encoding), *encoding.source.elements])
    sets = union(f"SELECT rule, {kind} AS kind, {sql} AS items FROM {sides}" for kind, sql in lists)
    yield Create("list each pattern's itemsets", sets, table)
    level = partial(_count_level, run, new_counter(run))
    found = yield from by_size(run, f"SELECT len(items) AS size FROM {table}", level)
    pivoted = (f"max(count) FILTER (kind = {kind}) AS {name}" for kind, name in enumerate(KINDS))
    return f"(SELECT rule, {listed(pivoted)} FROM ({found}) GROUP BY rule)"


def by_size(run: Run, sizes: str, level: Callable[[int], Steps[None]]) -> Steps[str]:
    """Runs a level for each `size` up to the greatest, and gives the union of what they found."""
    select = f"SELECT coalesce(max(size), 0) FROM ({sizes})"
    [(longest,)] = (yield Fetch("find the longest pattern", select)) or [(0,)]
    for k in count(1):
        yield from level(k)
        longer = f"FROM ({sizes}) WHERE size > {k}"
        if not (yield from run.goes_on(SIZES, k, max(0, longest - k), longer)):
            break
    return union(f"SELECT * FROM {run.encoding.table(f'found{at}')}" for at in range(1, k + 1))


def _sized(encoding: Encoding, k: int) -> str:
    return f"(FROM {encoding.table('sets')} WHERE len(items) = {k})"


def _count_level(run: Run, counter: Counter, k: int) -> Steps[None]:
    encoding, table = run.encoding, run.encoding.table(f"C{k}")
    counts = f"(SELECT id AS item1, count FROM {encoding.table('items')})"
    if k > 1:
        columns = listed(f"items[{at}] AS item{at}" for at in range(1, k + 1))
        select = f"SELECT DISTINCT {columns} FROM {_sized(encoding, k)}"
        rows = yield Create("list the itemsets", select, table, level=k)
        if rows == 0:
            counts = f"(SELECT *, 0::BIGINT AS count FROM {table})"
        else:
            counts = yield from counter.count_itemsets(Candidates(table, k, rows or 0))
    same = all_of(f"s.items[{at}] = c.item{at}" for at in range(1, k + 1))
    select = lines(
        f"SELECT rule, kind, c.count FROM {_sized(encoding, k)} s", f"JOIN {counts} c ON {same}"
    )
    yield Create("give the patterns their counts", select, encoding.table(f"found{k}"), level=k)
