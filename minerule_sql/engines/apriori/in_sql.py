"""Counts in DuckDB: there is nothing to load or compile, and every step can be exported."""

from minerule_sql.binder.query import Role
from minerule_sql.encode.clusters import paired_places
from minerule_sql.encode.partners import partner_count
from minerule_sql.engines.apriori import counts
from minerule_sql.engines.apriori.counter import Candidates
from minerule_sql.runtime.limits import guard_product, spend
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Change, Create, Declare, Fetch, Steps

# Estimates in seconds, by which a trial knows when to give up.
_PER_PASS = 0.01
_PER_PAIR = 40e-9
_PER_WORD = 12e-9
_PER_LOOKUP = 400e-9
_PER_CLUSTER = 100e-9
ROWS_AT_ONCE = 5_000_000


class SqlCounter:
    def __init__(self, run: Run, single_sides: frozenset[Role]) -> None:
        self._run = run
        self._encoding = run.encoding
        self._single_sides = single_sides
        self._made: set[str] = set()

    def count_pairs(self, *, projected: bool) -> Steps[str]:
        rows = yield from self._rows(projected=projected)
        yield from self._spend(counts.pair_work(rows), _PER_PAIR)
        roles = (role for role in ("body", "head") if role not in self._single_sides)
        return counts.pairs(self._encoding, rows, [str(role == "head") for role in roles])

    def count_itemsets(self, candidates: Candidates) -> Steps[str]:
        table, width = candidates.table, candidates.width
        yield from self._spend_on(candidates, width)
        if self._encoding.source.clusters:
            return (yield from self._count_in_clusters(candidates))
        if self._encoding.source.link:
            yield from self._rows(projected=False)
            select = counts.bitmaps(counts.items_and_links(self._encoding))
            yield from self._once("pack each item's and link's groups into bits", select, "bitmaps")
            pairs = width - 1 if self._single_sides else width * width // 4
            words = self._encoding.table("bitmaps")
            return counts.linked_itemsets(self._encoding, table, width, pairs, words)
        words = yield from self._bitmaps(projected=candidates.projected)
        return counts.itemsets(table, width, words)

    def _count_in_clusters(self, candidates: Candidates) -> Steps[str]:
        """This holds each candidate's occurrences, so many candidates are taken in slices."""
        encoding, table, width, slices = self._encoding, candidates.table, candidates.width, 1
        rows = yield from self._rows(projected=candidates.projected)
        if candidates.rows * self._run.coded_rows > ROWS_AT_ONCE:
            [(work,)] = yield Fetch("size the counting", counts.clustered_work(table, width, rows))
            slices += int(work) // ROWS_AT_ONCE
        if slices == 1:
            return counts.with_counts(table, counts.clustered_counts(encoding, table, width, rows))
        found = encoding.table("slice_counts")
        yield Declare("make the counts' table", "candidate BIGINT, count BIGINT", found)
        for at in range(slices):
            some = f"(SELECT rowid, * FROM {table} WHERE rowid % {slices} = {at})"
            select = counts.clustered_counts(encoding, some, width, rows)
            yield Change("count a slice", f"INSERT INTO {found}\n{select}", level=width)
        return counts.with_counts(table, f"FROM {found}")

    def closures(self, candidates: Candidates) -> Steps[str]:
        yield from self._spend_on(candidates, self._run.last_code)
        words = yield from self._bitmaps(projected=False)
        return counts.closures(candidates.table, candidates.width, words)

    def _spend_on(self, candidates: Candidates, lookups: int) -> Steps[None]:
        spend(self._run, candidates.rows * candidates.width * _PER_LOOKUP)
        unit = _PER_CLUSTER if self._encoding.source.relates_sides else _PER_WORD
        yield from self._spend(
            counts.itemset_work(self._encoding, candidates.table), unit * lookups
        )

    def _spend(self, work: str, unit: float) -> Steps[None]:
        if self._run.is_trial:
            [(units,)] = yield Fetch("estimate the cost of counting in SQL", work)
            spend(self._run, _PER_PASS + float(units) * unit)

    def _occurrences(self, *, projected: bool) -> Steps[str]:
        label = "list each group's frequent items"
        yield from self._once(label, counts.occurrences(self._encoding), "occurrences")
        return counts.searched(self._encoding, projected=projected)

    def _rows(self, *, projected: bool) -> Steps[str]:
        if self._encoding.source.relates_sides and self._encoding.tagged and not self._made:
            yield from self._guard_partners()
        if self._encoding.source.link:
            yield from self._once("link each group's items", counts.links(self._encoding), "links")
        return (yield from self._occurrences(projected=projected))

    def _guard_partners(self) -> Steps[None]:
        """SQL goes through the pairs of places one by one, unless a plain order decides."""
        places = paired_places(self._encoding)
        if not places.window.is_order:
            pairs = partner_count(places.runs)
            yield from self._spend(pairs, _PER_CLUSTER)
            way_out = 'Leave out counting="sql", or narrow the bounds of the condition.'
            yield from guard_product(self._run, "pairs of a body and a head", way_out, pairs)

    def _bitmaps(self, *, projected: bool) -> Steps[str]:
        rows = yield from self._occurrences(projected=projected)
        name = "required_bitmaps" if projected else "bitmaps"
        yield from self._once("pack each item's groups into bits", counts.bitmaps(rows), name)
        return self._encoding.table(name)

    def _once(self, label: str, select: str, name: str) -> Steps[None]:
        if name not in self._made:
            self._made.add(name)
            yield Create(label, select, self._encoding.table(name))
