"""MERGING UP TO: the runs of neighbouring bins, which become further entries of the dictionary.

Each run's support is worked out from the bins alone, so a run that is too common is never built.
The table `ranges` then puts each entry, as `member`, beside itself and each run that holds it.
"""

from minerule_sql.encode import labels
from minerule_sql.encode.dictionary import coded_rows, extremes
from minerule_sql.encode.groups import pooled
from minerule_sql.planner.plan import Encoding
from minerule_sql.quoting import literal
from minerule_sql.runtime.gathering import gathered
from minerule_sql.runtime.limits import guard_rows
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import ascending, lines, listed, union
from minerule_sql.steps import Create, Steps

_COLUMN = "part, element, attribute"


def bins(encoding: Encoding) -> str:
    numbers = [attribute.number for attribute in labels.merged_attributes(encoding)]
    return lines(
        f"SELECT {listed('entry', _COLUMN, 'bin, sum(n) AS n', extremes(encoding))}",
        f"FROM {encoding.table('dictionary')} WHERE attribute IN {numbers} GROUP BY ALL",
    )


def gaps(encoding: Encoding) -> str:
    """How many groups hold each bin, with `previous` as their next lower. These add up."""
    sides = 2 if encoding.tagged else 1
    held = lines(
        f"SELECT DISTINCT gid, {_COLUMN}, code % {sides} AS side, bin",
        f"FROM ({coded_rows(encoding, merged=False, placed=False)})",
        f"JOIN {encoding.table('bins')} ON entry = code // {sides}",
    )
    previous = "lag(bin, 1, -1) OVER (PARTITION BY gid, element, attribute, side ORDER BY bin ASC)"
    if not encoding.source.group_keys and not any(a.from_list for a in encoding.source.attributes):
        previous = "-1"  # a row has one bin
    return lines(
        f"SELECT {_COLUMN}, side, bin, previous, count(*) AS n",
        f"FROM (SELECT *, {previous} AS previous FROM ({held})) GROUP BY ALL",
    )


def runs(encoding: Encoding, counted_gaps: str) -> str:
    """The runs that UP TO allows on some side. A group counts at its lowest bin in the run."""
    selects = []
    for attribute in labels.merged_attributes(encoding):
        assert attribute.bins
        cuts = labels.cuts_table(encoding, attribute)
        firsts = lines(
            f"SELECT {_COLUMN}, side, bin, first, sum(n) AS n",
            f"FROM (SELECT *, unnest(range(previous + 1, bin + 1)) AS first FROM ({counted_gaps})",
            f"      WHERE attribute = {attribute.number}) GROUP BY ALL",
        )
        counts = lines(
            f"SELECT {_COLUMN}, side, first, last, sum(n) AS count",
            "FROM (SELECT *, unnest(range(greatest(bin, first + 1), top + 1)) AS last",
            f"      FROM ({firsts})",
            f"      JOIN (SELECT part, count(*) AS top FROM {cuts} GROUP BY part) USING (part))",
            "GROUP BY ALL",
        )
        allowed = lines(
            f"(SELECT {_COLUMN}, first, last FROM ({counts})",
            f" JOIN {encoding.table('partitions')} USING (part) WHERE {attribute.bins.merging})",
        )
        selects.append(
            lines(
                f"SELECT c.*, {literal(attribute.name)} || '=' || {labels.RANGE_TEXT} AS label,",
                f"       {labels.RANGE_TEXT} AS text",
                f"FROM (SELECT DISTINCT * FROM {pooled(encoding, allowed)}) c",
                labels.join_bounds(cuts, "c.first", "c.last"),
            )
        )
    last_entry = f"(SELECT max(entry) FROM {encoding.table('dictionary')})"
    number = f"row_number() OVER (ORDER BY {ascending(_COLUMN.split(', '), 'first', 'last')})"
    return f"SELECT ({last_entry} + {number})::INTEGER AS entry, * FROM ({union(selects)})"


def _runs_with_bins(encoding: Encoding) -> str:
    each = f"SELECT *, unnest(range(first, last + 1)) AS bin FROM {encoding.table('runs')}"
    return f"FROM ({each}) run JOIN {encoding.table('bins')} b USING ({_COLUMN}, bin)"


def ranges(encoding: Encoding) -> str:
    return union(
        [
            f"SELECT DISTINCT entry AS member, entry FROM {encoding.table('dictionary')}",
            f"SELECT b.entry, run.entry {_runs_with_bins(encoding)}",
        ]
    )


def dictionary_with_runs(encoding: Encoding) -> str:
    """A run has no value of its own, so rows find it only through `ranges`."""
    columns = f"run.entry, {_COLUMN}, label, text, 0 AS height, true AS merged, sum(n)::BIGINT AS n"
    rows = _runs_with_bins(encoding)
    return union(
        [
            f"SELECT * FROM {encoding.table('dictionary')}",
            f"SELECT {listed(columns, extremes(encoding))} {rows} GROUP BY ALL",
        ],
        by_name=True,
    )


def encode_runs_of_bins(run: Run) -> Steps[None]:
    encoding, table = run.encoding, run.encoding.table
    yield Create("list the bins to merge", bins(encoding), table("bins"))
    counted = yield from gathered(encoding, "count the bins' groups", gaps(encoding))
    yield Create("choose the runs of bins", runs(encoding, counted), table("runs"))
    names = " and ".join(attribute.name for attribute in labels.merged_attributes(encoding))
    yield from guard_rows(
        run,
        f"rows from the merged ranges of {names}",
        "Use fewer bins, or a lower share after MERGING UP TO.",
        f"SELECT coalesce(sum(n), 0) {_runs_with_bins(encoding)}",
    )
    yield Create("list each bin's runs", ranges(encoding), table("ranges"))
    yield Create("add the runs to the values", dictionary_with_runs(encoding), table("dictionary"))
