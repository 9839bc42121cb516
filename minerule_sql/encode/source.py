"""From the source to counted codes: SQL on each row, statistics that merge, SQL on each group."""

from minerule_sql.binder.query import Clusters, Link, Thresholds
from minerule_sql.diagnostics import misreads, notes
from minerule_sql.encode import canonical, clusters, dictionary, groups, labels
from minerule_sql.encode.streaming import streams
from minerule_sql.errors import MineRuleError
from minerule_sql.runtime.gathering import gathered
from minerule_sql.runtime.limits import guard_product
from minerule_sql.runtime.run import Run
from minerule_sql.steps import PIECES, Check, Create, Fetch, Note, PerGroup, Steps


def encode(run: Run, thresholds: Thresholds | None) -> Steps[None]:
    """Leaves the tables partitions, dictionary and C1, which has each code's count."""
    yield from map(Note, run.encoding.source.notes)
    if (yield from streams(run)):
        run.source_facts = yield from run.counter.read_source()
        yield from notes.left_out(run.encoding, run.source_facts.rows_without_key)
        if run.encoding.source.attributes:
            table = run.encoding.table("dictionary")
            yield Create("label the values", labels.meanings(run.encoding), table)
        yield from notes.about_values(run)
        yield from _partitions(run, _counted_groups(run), thresholds)
    else:
        yield from _encode_stored(run, thresholds)
    yield from misreads.refuse_keys(run)


def _counted_groups(run: Run) -> str:
    return f"SELECT count AS n FROM {run.encoding.table('C1')} WHERE code = 0"


def _encode_stored(run: Run, thresholds: Thresholds | None) -> Steps[None]:
    encoding, source, table = run.encoding, run.encoding.source, run.encoding.table
    yield PerGroup("read the source", source.select, table("source"))
    yield from misreads.refuse_odd_words(run)
    if source.group_keys:
        yield from notes.rows_without_key(encoding)
    if encoding.numbering == "table":
        yield PerGroup("number the groups", groups.groups(encoding), table("groups"))
    if not encoding.counter_counts_groups:
        counts = yield from gathered(encoding, "count the groups", groups.group_counts(encoding))
        yield from _partitions(run, counts, thresholds)
    yield from _dictionary(run)
    if source.clusters:
        yield from _clusters(run, source.clusters)
    if source.link:
        yield from _link_classes(run, source.link)
    [(rows, last_code)] = (yield Fetch("size the input", dictionary.size(encoding))) or [(0, 0)]
    counts = yield from run.counter.count_codes(rows, last_code)
    yield Create("count the items", f"SELECT * FROM {counts}", table("C1"), level=1)
    if encoding.counter_counts_groups:
        yield from _partitions(run, _counted_groups(run), thresholds)


def _partitions(run: Run, counts: str, thresholds: Thresholds | None) -> Steps[None]:
    select = groups.partitions(run.encoding, counts, thresholds)
    yield Create(
        "count the groups, and set the thresholds", select, run.encoding.table("partitions")
    )


def _dictionary(run: Run) -> Steps[None]:
    encoding, source, table = run.encoding, run.encoding.source, run.encoding.table
    select = dictionary.value_statistics(encoding)
    merge = dictionary.merged_statistics(encoding, PIECES)
    statistics = yield from gathered(encoding, "count the values", select, merge)
    values = dictionary.values(encoding, statistics)
    yield Create("list the values", values, table("values" if source.attributes else "dictionary"))
    yield from canonical.canonical_items(run, "values" if source.attributes else "dictionary")
    if source.attributes:
        yield from _ranges_and_levels(run)
        yield Create("label the values", dictionary.text_dictionary(encoding), table("dictionary"))
    for name, stored in dictionary.label_tables(encoding).items():
        select = dictionary.label_counts(encoding, name)
        commonest = dictionary.commonest_labels(
            (yield from gathered(encoding, "count labels", select))
        )
        yield Create("find each item's commonest label", commonest, table(stored))
    yield from canonical.canonical_labels(run)
    yield from _check_properties(run)
    yield from notes.about_values(run)


def _ranges_and_levels(run: Run) -> Steps[None]:
    encoding = run.encoding
    for attribute in encoding.source.attributes:
        if attribute.bins:
            select = labels.cuts(encoding, attribute, attribute.bins)
            yield Create(f"cut {attribute.name}", select, labels.cuts_table(encoding, attribute))
            if attribute.bins.merging:
                what = f"rows from the merged ranges of {attribute.name}"
                way_out = "Use fewer bins."
                yield from guard_product(
                    run, what, way_out, labels.merged_rows(encoding, attribute)
                )
        for number, hierarchy in enumerate(attribute.hierarchies):
            name = labels.hierarchy_table(encoding, attribute, number)
            select = labels.hierarchy(encoding, attribute, hierarchy)
            yield Create(f"read {hierarchy.title}", select, name)
    if any(attribute.hierarchies for attribute in encoding.source.attributes):
        yield Create("list the ancestors", labels.ancestry(encoding), encoding.table("ancestry"))


def _check_properties(run: Run) -> Steps[None]:
    for known in run.encoding.source.properties:
        title = known.column.title
        failure = f"An item does not determine {title}"
        select = dictionary.ambiguous_property(run.encoding, known.column.name, known.role)
        for item, one, other in (yield Check(f"check {title}", select, f"{failure}.")):
            reason = f"{failure}: {item} has both {one} and {other}."
            raise MineRuleError(reason, known.span, known.hint)


def _clusters(run: Run, bound: Clusters) -> Steps[None]:
    encoding = run.encoding
    yield PerGroup(
        "number the clusters", clusters.clusters(encoding, bound), encoding.table("clusters")
    )
    if not encoding.tagged:
        return
    if bound.order:
        runs = clusters.ordered_runs(encoding, bound.order)
    else:
        pairs = clusters.cluster_pairs(encoding, bound)
        way_out = (
            "Cluster more coarsely, leave out the largest groups, or compare keys with < or =."
        )
        at_most = clusters.most_pairs(encoding.table("clusters"))
        yield from guard_product(run, "pairs of clusters", way_out, at_most, pairs)
        runs = clusters.runs(pairs)
    yield PerGroup("pair the clusters", runs, encoding.table("cluster_runs"))


def _link_classes(run: Run, link: Link) -> Steps[None]:
    encoding, table = run.encoding, run.encoding.table("link_classes")
    yield PerGroup(
        "number the values that the link compares", clusters.link_classes(encoding, link), table
    )
    pairs = clusters.link_class_pairs(encoding, link)
    way_out = "Compare coarser values, leave out the largest groups, or use CLUSTER BY."
    yield from guard_product(run, "linked rows", way_out, clusters.most_pairs(table), pairs)
    yield PerGroup("link those values", clusters.runs(pairs), encoding.table("link_class_runs"))
