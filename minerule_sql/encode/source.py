"""The steps from the source to counted codes, and the hand-over of the groups to the kernel."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from minerule_sql.binder.query import FIRST, BoundSource, Thresholds
from minerule_sql.binder.types import SMALL_INTEGERS
from minerule_sql.encode import canonical, clusters, dictionary, groups, labels, merging
from minerule_sql.errors import MineRuleError
from minerule_sql.planner.plan import Encoding
from minerule_sql.planner.strategy import SMALL_ROWS
from minerule_sql.runtime.gathering import SUMMED, gathered
from minerule_sql.runtime.run import Run
from minerule_sql.steps import (
    IN_KERNEL,
    PIECES,
    Change,
    Check,
    Compute,
    Create,
    Distribute,
    Fetch,
    Note,
    PerGroup,
    Steps,
    Stream,
)

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_KEYED_ROWS = 5_000_000  # of a streamed source, whose text keys or amounts are held in memory
_CELLS_AT_ONCE, _FEWEST_ROWS = 2**22, 2**15
_OVERLAP = "A row passes both conditions of COMPARE"


def encode(run: Run, thresholds: Thresholds | None) -> Steps[None]:
    """Leaves the tables partitions, dictionary and C1, which has each code's count."""
    if (yield from _can_stream(run)):
        yield from _partitions(run, (yield from _stream(run)), thresholds)
    else:
        yield from _store(run, thresholds)


def _can_stream(run: Run) -> Steps[bool]:
    encoding, source = run.encoding, run.encoding.source
    if run.strategy.counting != "kernel" or run.dry or encoding.sharded or not is_simple(source):
        return False
    if (
        encoding.numbering == "table" or source.totals
    ) and run.estimated_rows() >= _MOST_KEYED_ROWS:
        return False
    probed = f"({source.streamed})"
    if source.elements["body"].cells:  # read as they stand, so only a default collation could apply
        probed = (
            f"(SELECT *, '' AS value1 FROM {probed})"
            if source.group_keys
            else "(SELECT '' AS value1)"
        )
    return not (yield from canonical.is_collated(run, probed))


def is_simple(source: BoundSource) -> bool:
    """One element and at most one key, whose values are equal just if their bytes are."""
    [element, *others], keys = source.distinct_elements, source.group_keys
    if source.members or source.odd_word or source.has_class:
        return False
    needs_rows = source.shown_keys or source.group_condition or source.relates_sides
    needs_labels = element.attributes and (source.row_filters or not element.cells)
    needs_more = source.properties or source.label or needs_labels or others or keys[1:]
    types = {element.type, *(key.type for key in keys)}
    return not (needs_rows or needs_more) and types <= SMALL_INTEGERS | {"VARCHAR"}


def _stream(run: Run) -> Steps[str]:
    """Numbers the items as they go by, and so stores no rows. It gives the counts of groups."""
    from minerule_sql.kernel.counting.groups import Groups
    from minerule_sql.kernel.encoding.stream_encoder import StreamEncoder

    encoding, cells = run.encoding, len(run.encoding.source.elements["body"].cells)
    encoder, held = StreamEncoder(encoding, run.workers), Groups(run.workers, related=False)
    yield Stream(
        "stream the source to the kernel",
        encoding.source.streamed,
        lambda pieces: held.load_rows(encoder.coded(pieces), places=0),
        max(_FEWEST_ROWS, _CELLS_AT_ONCE // cells) if cells else None,
    )
    _refuse_overlap(run, encoder.rows_in_both_sets)
    values = encoding.table("values" if cells else "dictionary")
    yield Compute("list the values", IN_KERNEL, encoder.values, values)
    if encoding.source.attributes:
        yield Create("label the values", labels.meanings(encoding), encoding.table("dictionary"))
    run.groups, run.last_code = held, encoder.last_code
    group_count, run.amounts = (yield from _count_codes(run)), encoder.amounts
    run.rows_without_key = encoder.rows_without_key
    run.largest_group = held.largest // (1 + encoding.tagged)
    if compared := encoding.source.compared:
        counts = ", ".join(map(str, enumerate(encoder.set_sizes(), FIRST)))
        return f"FROM (VALUES {counts}) AS sets({compared.name}, n)"
    run.group_count = group_count
    return f"SELECT count AS n FROM {encoding.table('C1')} WHERE code = 0"


def _refuse_overlap(run: Run, rows: int) -> None:
    if rows:
        raise MineRuleError(
            f"{_OVERLAP}{f', and so do {rows - 1:,} more' if rows > 1 else ''}.",
            run.span,
            "The two sets may share no row. Narrow a condition, or leave out VERSUS to compare "
            "the first set with all the other rows.",
        )


def _drop_classless(encoding: Encoding) -> Steps[None]:
    rows = yield Change("leave out the groups without a class", groups.without_class(encoding))
    if rows:
        head = encoding.source.elements["head"]
        name = head.attributes[0].name if head.attributes else " or ".join(head.written)
        whose = "of the groups in which" if encoding.source.group_keys else "in which"
        yield Note(f"Left out {rows:,} row{'s' * (rows > 1)} {whose} {name} is NULL.")


def _store(run: Run, thresholds: Thresholds | None) -> Steps[None]:
    encoding, source, table = run.encoding, run.encoding.source, run.encoding.table
    yield PerGroup("read the source", source.select, table("source"))
    if source.compared:
        label = "check that the sets share no row"
        select = yield from gathered(encoding, label, groups.rows_in_both_sets(encoding))
        _refuse_overlap(run, sum(n or 0 for (n,) in (yield Check(label, select, f"{_OVERLAP}."))))
    if source.has_class:
        yield from _drop_classless(encoding)
    if encoding.numbering == "table":
        yield PerGroup("number the groups", groups.groups(encoding), table("groups"))
    select, ahead = groups.group_counts(encoding), _other_statistics(encoding)
    counts = yield from gathered(encoding, "count the groups", select, ahead=ahead)
    yield from _partitions(run, counts, thresholds)
    yield from dictionary.encode_values(run)
    if run.dry or run.strategy.counting != "kernel" or not clusters.key_to_rank(encoding):
        yield from clusters.encode_places(run)
    if labels.merged_attributes(encoding):
        yield from merging.encode_runs_of_bins(run)
    yield from dictionary.describe_entries(run)
    sizes = yield Fetch("size the input", dictionary.size(encoding))
    [(run.coded_rows, run.last_code)] = sizes or [(0, 0)]
    if not encoding.counts_groups:
        yield Create("count the items' rows", dictionary.rows_by_code(encoding), table("C1"))
    elif (
        run.dry or run.strategy.counting == "sql" or (run.is_trial and run.coded_rows <= SMALL_ROWS)
    ):
        rows = dictionary.coded_rows(encoding, placed=False)
        select = f"SELECT code, count(DISTINCT gid) AS count FROM ({rows}) GROUP BY code"
        yield Create("count the items", select, table("C1"), level=1)
    else:
        yield from load_groups(run)


def _other_statistics(encoding: Encoding) -> dict[str, str]:
    """What will be asked of the shards, and needs nothing from the driver."""
    merges = {dictionary.value_statistics(encoding): dictionary.merged_statistics(encoding, PIECES)}
    if encoding.source.group_keys:
        merges[groups.rows_without_key(encoding)] = SUMMED
    return merges


def _partitions(run: Run, counts: str, thresholds: Thresholds | None) -> Steps[None]:
    label, table = "count the groups, and set the thresholds", run.encoding.table("partitions")
    yield Create(label, groups.partitions(run.encoding, counts, thresholds), table)


def load_groups(run: Run) -> Steps[None]:
    """Hands a stored source to the kernel, which does all later counting."""
    from minerule_sql.kernel.counting.groups import Groups

    encoding, source = run.encoding, run.encoding.source
    places = 2 if source.link else 1 if source.clusters else 0
    rows, runs = dictionary.coded_rows(encoding), None
    if places and encoding.tagged:
        runs = f"SELECT gid, place, first, last, bits FROM {clusters.paired_places(encoding).runs}"
    if encoding.sharded:
        run.groups = yield Distribute("encode the rows on each shard", rows, places, runs)
    elif key := clusters.key_to_rank(encoding):
        run.groups = held = Groups(run.workers, related=True)
        rows = dictionary.coded_rows(encoding, key, f"{key} IS NOT NULL", placed=False)
        order = clusters.paired_places(encoding).window.operator
        rank = partial(held.load_keyed_rows, operator=order, linked=bool(source.link))
        yield Stream("stream the coded rows to the kernel, which ranks their keys", rows, rank)
    else:
        held = Groups(run.workers, related=source.relates_sides)
        load = partial(held.load_rows, places=places)
        yield Stream("stream the coded rows to the kernel", rows, load)
        if runs:
            yield Stream("stream the partners to the kernel", runs, held.load_runs)
        run.groups = held
    yield from _count_codes(run)


def _count_codes(run: Run) -> Steps[int]:
    """Gives the number of groups, which is the count of code 0."""
    from minerule_sql.kernel.arrays import to_table

    def count() -> pa.Table:
        assert run.groups
        counts = run.groups.count_codes(run.last_code)
        [codes] = counts.nonzero()
        return to_table({"code": codes.astype("int32"), "count": counts[codes]})

    table = yield Compute("count the items", IN_KERNEL, count, run.encoding.table("C1"), level=1)
    return int(table["count"][0].as_py()) if len(table) else 0
