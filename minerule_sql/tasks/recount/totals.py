"""TOTAL: sums over the rows that give a pattern's items, in the groups that hold the pattern."""

from functools import partial

from minerule_sql.encode.clusters import encode_places, key_to_rank
from minerule_sql.encode.dictionary import coded_rows
from minerule_sql.engines.apriori import counts
from minerule_sql.options import MAX_PATTERNS
from minerule_sql.planner.plan import Encoding
from minerule_sql.runtime import limits
from minerule_sql.runtime.gathering import gathered
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed
from minerule_sql.steps import PIECES, Create, Fetch, Steps
from minerule_sql.tasks.groups import restarting
from minerule_sql.tasks.recount.counts import whole

_VISITS_PER_PATTERN = 2_000
_BYTES_PER_ROW = 64  # in the kernel
_SECONDS_PER_ROW = 100e-9  # in SQL, for each item of a pattern in each of its groups


def sums_in_kernel(run: Run) -> bool:
    """Whether the kernel has the groups, can tell which hold a pattern, and has room."""
    is_plain = run.groups and not (run.encoding.sharded or run.encoding.source.relates_sides)
    return bool(
        run.amounts or (is_plain and not limits.shortage(run, run.coded_rows * _BYTES_PER_ROW))
    )


def guard_visits(run: Run, visits: int) -> None:
    """Each itemset is summed group by group, which a search of dense data need not do."""
    limit = _VISITS_PER_PATTERN * max(run.encoding.max_patterns, MAX_PATTERNS)
    if visits > limit:
        raise limits.too_many(run, f"TOTAL would add up {visits:,} pairs of a pattern and a group")


def sum_patterns(run: Run, sides: str) -> Steps[str]:
    """Takes the patterns as `count_patterns` does, and gives each `rule` with its totals.

    These mean something only for a pattern that some group holds.
    """
    return (yield from restarting(run, partial(_sum, run, sides)))


def _sum(run: Run, sides: str) -> Steps[str]:
    if sums_in_kernel(run):
        from minerule_sql.tasks.recount.in_kernel import read_given, sum_given

        return (yield from sum_given(run, *(yield from read_given(run, sides))))
    encoding, table = run.encoding, run.encoding.table("summed")
    select = lines(
        "SELECT row_number() OVER () AS candidate, items, list(rule) AS rules",
        f"FROM (SELECT rule, {whole(encoding)} AS items FROM {sides})",
        "WHERE len(items) > 0 GROUP BY items",
    )
    yield Create("list the itemsets to sum", select, table)
    if run.is_trial:
        work = f"SELECT coalesce(sum(len(items) * count), 0) FROM {table}"
        work += f" JOIN {encoding.table('items')} i ON i.id = items[1]"
        [(rows,)] = yield Fetch("estimate the cost of summing in SQL", work)
        limits.spend(run, int(rows) * _SECONDS_PER_ROW)
    if key_to_rank(encoding) and run.strategy.counting == "kernel" and not run.dry:
        yield from encode_places(run)  # which the search could do without
    merge = f"SELECT candidate, {_sums(encoding, merges=True)} FROM {PIECES} GROUP BY candidate"
    sums = yield from gathered(encoding, "sum the amounts", _in_sql(encoding, table), merge)
    typed = listed(f"{one.name}::{one.type} AS {one.name}" for one in encoding.source.totals)
    select = f"SELECT unnest(rules) AS rule, {typed} FROM {table} JOIN ({sums}) USING (candidate)"
    yield Create("sum the amounts", select, encoding.table("totals"))
    return encoding.table("totals")


def _sums(encoding: Encoding, *, merges: bool = False) -> str:
    """Kahan's sum hardly depends on the order of the rows, but makes NaN of an infinity."""
    sums = []
    for total in encoding.source.totals:
        x = total.name if merges else total.amount.name
        careful = f"CASE WHEN isfinite(sum({x})) THEN fsum({x}) ELSE sum({x}) END"
        sums.append(f"{careful if total.type == 'DOUBLE' else f'sum({x})'} AS {total.name}")
    return listed(sums)


def _in_sql(encoding: Encoding, table: str) -> str:
    """These sums add up over disjoint sets of groups."""
    amounts = listed(dict.fromkeys(total.amount.name for total in encoding.source.totals))
    coded = coded_rows(encoding, "row_id", amounts, placed=False)
    return lines(
        "WITH members AS (SELECT candidate, len(items) AS size, unnest(items) AS item",
        f"  FROM {table}),",
        f"given AS MATERIALIZED (SELECT gid, id AS item, row_id, {amounts}",
        f"  FROM ({coded}) JOIN {encoding.table('items')} USING (code)),",
        f"holding AS ({_held(encoding)})",
        f"SELECT candidate, {_sums(encoding)} FROM (",
        f"  SELECT DISTINCT candidate, row_id, {amounts}",
        "  FROM holding JOIN members USING (candidate)",
        "  JOIN given ON given.item = members.item AND gid >> 6 = word",
        "  WHERE (bits >> (gid & 63)::UBIGINT) & 1 = 1)",
        "GROUP BY candidate",
    )


def _held(encoding: Encoding) -> str:
    """The groups that hold each candidate, as bitmaps."""
    if encoding.source.relates_sides:
        rows = f"({counts.occurrences(encoding)})"
        linked = f"({counts.links(encoding)})" if encoding.source.link else ""
        held = counts.related_holders(
            encoding, "(SELECT candidate, item FROM members)", rows, linked
        )
        holders = f"(SELECT candidate AS item, gid FROM ({held}))"
        return f"SELECT item AS candidate, word, bits FROM ({counts.bitmaps(holders)})"
    return lines(
        "SELECT candidate, word, bit_and(bits) AS bits",
        f"FROM members JOIN ({counts.bitmaps('given')}) USING (item)",
        "GROUP BY candidate, word HAVING count(*) = min(size) AND bit_and(bits) <> 0",
    )
