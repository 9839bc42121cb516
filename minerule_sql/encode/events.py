"""The steps from the source to ordered events, which the kernel holds."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from minerule_sql.binder.query import Role, Support, Thresholds
from minerule_sql.encode import canonical, dictionary, groups, times
from minerule_sql.encode.items import items
from minerule_sql.encode.source import is_simple
from minerule_sql.errors import MineRuleError
from minerule_sql.kernel.arrays import Array, to_numpy, to_table
from minerule_sql.kernel.sequences.event_rows import SIDE_BITS, EventRows
from minerule_sql.kernel.sequences.events import Limits, Log
from minerule_sql.planner.plan import Encoding
from minerule_sql.runtime import limits
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed, union
from minerule_sql.steps import IN_KERNEL, Change, Compute, Create, Note, Steps, Stream

_BYTES_PER_ROW = 80
_LONGEST_WAIT = 2**63 - 1
_MOST_ROWS = 2**28  # the kernel finds a place, and what it notes of one, by 32 bits


class EventEncoder:
    """Leaves the tables partitions, dictionary, items and C1, which has each code's rows."""

    log: Log
    totals: pa.Table  # each partition's numbers of groups and events
    items: pa.Table  # of a streamed source

    def __init__(self, run: Run) -> None:
        assert run.encoding.source.timeline
        self._run, self._encoding = run, run.encoding
        self.timeline = run.encoding.source.timeline
        self.clock = times.Clock(self.timeline)
        self.rows = EventRows(run.encoding, run.workers)
        self._untimed = self._entries = 0
        self.is_streamed = False
        self._pieces: list[pa.Table] = []

    def encode(self, thresholds: Thresholds | None) -> Steps[None]:
        """Without thresholds, for APPLY, the source is always stored."""
        run, source, table = self._run, self._encoding.source, self._encoding.table
        gaps = yield from times.read_gaps(self.timeline)
        is_read_twice = source.attributes or self.clock.is_wide
        if thresholds and is_simple(source) and not (is_read_twice or run.dry):
            self.is_streamed = not (yield from canonical.is_collated(run, f"({source.select})"))
        if self.is_streamed:
            ticks = f"{self.clock.ticks} AS ticks"
            select = f"SELECT * EXCLUDE (time1), {ticks} FROM ({source.select})"
            run.rows_without_key = 0
        else:
            yield from self._store()
            select = _coded_rows(self._encoding, self.clock)
        yield Stream("stream the rows to the kernel", select, self._collect)
        if self._untimed:
            rows, title = (
                f"{self._untimed:,} row{'s' * (self._untimed > 1)}",
                self.timeline.time.title,
            )
            yield Note(f"Left out {rows} whose time ({title}) is NULL or not finite.")
        order = partial(self._order, Limits(**self.clock.limits(gaps)))
        self.totals = yield Compute("order the events", IN_KERNEL, order, table("totals"))
        codes = yield Compute("count the items' rows", IN_KERNEL, self._count_codes, table("C1"))
        label = "set the thresholds"
        if not (thresholds and self.is_streamed):
            yield Create(label, _partitions(self._encoding, thresholds), table("partitions"))
            numbered = items(self._encoding, [], ["pt.min_count"] * bool(thresholds))
            select = f"SELECT * REPLACE (rank AS id) FROM ({numbered})"
            yield Create("number the items by value", select, table("items"))
            return
        # These few rows are quicker to make here than in DuckDB.
        run.group_count = self.totals[source.unit][0].as_py()
        least = groups.least_count(thresholds.support or Support(), run.group_count or 0)
        partition = partial(self._partition, least, thresholds.minimums)
        yield Compute(label, IN_KERNEL, partition, table("partitions"))
        yield Compute("list the values", IN_KERNEL, self.rows.values, table("dictionary"))
        listing = partial(self.rows.items, to_numpy(codes["code"]), least)
        self.items = yield Compute("number the items by value", IN_KERNEL, listing, table("items"))

    def item_of(self, role: Role, items: pa.Table, is_kept: Array | None = None) -> Array:
        """For each of the log's codes, the `id` of its item on that side, or 0."""
        codes, ids = to_numpy(items["code"]), to_numpy(items["id"])
        ids = ids if is_kept is None else ids * is_kept[ids]
        if self._encoding.tagged:
            is_own = codes % 2 == (role == "head")
            codes, ids = codes[is_own] // 2, ids[is_own]
        by_entry = np.zeros((self._entries, 4), np.int32)
        by_entry[codes, SIDE_BITS[role]] = by_entry[codes, 3] = ids
        return by_entry.ravel()

    def _partition(self, least: int, minimums: dict[str, float]) -> pa.Table:
        row = {"part": 1, "min_count": least, **{f"min_{n}": at for n, at in minimums.items()}}
        counts = {"group_count": self.totals["groups"], "event_count": self.totals["events"]}
        return to_table({name: np.array([value]) for name, value in row.items()} | counts)

    def _store(self) -> Steps[None]:
        run, encoding, table = self._run, self._encoding, self._encoding.table
        select = encoding.source.select
        if not (run.dry or encoding.source.group_condition):  # too many are not worth reading
            most = bisect_left(range(_MOST_ROWS), True, key=self._are_too_many) + 1
            select = f"FROM ({select}) LIMIT {most}"
        rows = (yield Create("read the source", select, table("source"))) or 0
        self._guard(rows * (not encoding.source.group_condition))
        if self.clock.is_wide:
            yield from self.clock.fit(table("source"))
        untimed = f"DELETE FROM {table('source')} WHERE {self.clock.ticks} IS NULL"
        self._untimed = yield Change("leave out the rows without a time", untimed)
        if encoding.numbering == "table":
            yield Create("number the groups", groups.groups(encoding), table("groups"))
        if encoding.source.partition_keys:
            select = groups.partitions(encoding, groups.group_counts(encoding), None)
            yield Create("number the partitions", select, table("partitions"))
        yield from dictionary.encode_values(run)
        yield from dictionary.describe_entries(run)

    def _collect(self, pieces: Iterator[pa.Table]) -> None:
        run, rows, held = self._run, 0, 0
        for piece in pieces:
            run.workers.check()
            if untimed := piece["ticks"].null_count:
                self._untimed += untimed
                piece = piece.filter(piece["ticks"].is_valid())
            if "key1" in piece.column_names and (keyless := piece["key1"].null_count):
                run.rows_without_key = (run.rows_without_key or 0) + keyless
                piece = piece.filter(piece["key1"].is_valid())
            self._pieces.append(piece)
            members = len(piece)
            if "value1" in piece.column_names and run.encoding.source.elements["body"].is_list:
                members += sum(len(chunk.values) for chunk in piece["value1"].chunks)
            rows += members
            held += piece.get_total_buffer_size()
            self._guard(rows, held)

    def _are_too_many(self, rows: int) -> bool:
        return bool(limits.shortage(self._run, rows * _BYTES_PER_ROW))

    def _guard(self, rows: int, held: int = 0) -> None:
        too_much = limits.shortage(self._run, max(held, rows * _BYTES_PER_ROW))
        if too_much or rows > _MOST_ROWS:
            raise MineRuleError(
                "Sequences are mined in memory, and the events do not fit: the first "
                f"{rows:,} rows take {too_much or 'all the room that the search can number'}.",
                self._run.span,
                "Keep fewer groups or a shorter period, with WHERE after FROM."
                + " Or allow more memory." * bool(too_much),
            )

    def _order(self, gaps: Limits) -> pa.Table:
        """Gives each partition's numbers of groups and events."""
        source, is_float = self._encoding.source, self.clock.is_float
        rows = self.rows.coded(pa.concat_tables(self._pieces))
        self._pieces.clear()
        has_heads = "head" in source.elements
        if has_heads and not is_float and (gaps.within is None or gaps.within > _LONGEST_WAIT):
            self._guard_waits(rows.times)
        self.log = Log(rows, gaps, self._run.workers, is_float=is_float, has_heads=has_heads)
        of_event = self.log.events.groups
        firsts = np.flatnonzero(of_event[1:] != of_event[:-1]) + 1
        sizes = np.diff(firsts, prepend=0, append=len(of_event))[: len(of_event)]
        self._run.largest_group = int(sizes.max(initial=0))
        counts = {"groups": np.array([len(sizes)]), "events": np.array([len(of_event)])}
        if source.partition_keys:
            parts = self.rows.parts[of_event[np.cumsum(sizes) - 1]] - 1
            events = np.bincount(parts, sizes).astype(np.int64)
            counts = {"groups": np.bincount(parts), "events": events}
        return to_table({"part": np.arange(1, len(counts["groups"]) + 1), **counts})

    def _guard_waits(self, ticks: Array) -> None:
        if int(ticks.max(initial=0)) - int(ticks.min(initial=0)) > _LONGEST_WAIT:
            raise MineRuleError(
                f"The times ({self.timeline.time.title}) are too far apart to be subtracted.",
                self._run.span,
                "If an extreme value stands for a missing time, leave it out with WHERE after "
                "FROM. Or add WITHIN.",
            )

    def _count_codes(self) -> pa.Table:
        rows = self.log.rows_by_code()
        self._entries = len(rows) // 4
        by_side = rows.reshape(-1, 4)[:, 1:3] + rows[3::4, None]
        by_side[0] = 0
        counts = by_side.ravel() if self._encoding.tagged else by_side[:, 0]
        [codes] = counts.nonzero()
        return to_table({"code": codes.astype(np.int32), "count": counts[codes]})


def _coded_rows(encoding: Encoding, clock: times.Clock) -> str:
    """An event counts even if it gives no item, so a row that may give none also has code 0."""
    source, body = encoding.source, encoding.source.elements["body"]
    may_lack = body.is_list or body.attributes or "body" in source.row_filters
    bare = lines(
        f"SELECT gid, 0, part, time1 FROM {groups.members(encoding)}",
        None if may_lack else f"WHERE {body.column} IS NULL",
    )
    rows = union([dictionary.coded_rows(encoding, "r.part", "r.time1"), bare])
    ticks, part = f"{clock.ticks} AS ticks", "part" * bool(source.partition_keys)
    return f"SELECT {listed('gid AS key1', ticks, 'code', part)}\nFROM ({rows})"


def _partitions(encoding: Encoding, thresholds: Thresholds | None) -> str:
    """The thresholds are shares of what is counted, which may be the events."""
    totals, keys = encoding.table("totals"), groups.partition_keys(encoding)
    counts = f"SELECT {listed(keys, f'{encoding.source.unit} AS n')} FROM {totals}"
    counts += f" JOIN {encoding.table('partitions')} USING (part)" if keys else ""
    return lines(
        "SELECT pt.* REPLACE (totals.groups AS group_count), totals.events AS event_count",
        f"FROM ({groups.partitions(encoding, counts, thresholds)}) pt",
        f"JOIN {totals} totals USING (part)",
    )
