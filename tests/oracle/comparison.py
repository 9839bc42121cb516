"""Assertions that a result is the oracle's answer, whatever fixed order its ties are in."""

from collections import Counter
from dataclasses import replace

from tests.oracle.meaning import answer, default_order, rank, sort_key
from tests.oracle.measures import IRRATIONAL, close
from tests.oracle.statement import Threshold


def uncut(statement):
    """The statement without TOP, ORDER BY and LIMIT."""
    thresholds = statement.thresholds
    if not any(threshold.measure == "support" for threshold in thresholds):
        thresholds = [Threshold("support", "1 GROUPS"), *thresholds]
    return replace(statement, top=None, top_by=None, order_by=[], limit=None, thresholds=thresholds)


def _side_columns(statement):
    return [side.variable.lower() for side in statement.sides]


def _label_columns(statement):
    return [f"{side.variable.lower()}_labels" for side in statement.labelled_sides]


def _identity(statement, row):
    sides = tuple(
        tuple(tuple(value.values()) if isinstance(value, dict) else value for value in row[name])
        for name in _side_columns(statement)
    )
    return tuple(row[name] for name in statement.partition_by), sides


def assert_full_result(statement, source_rows, table):
    """Check the result of an uncut statement, and return its (row, pattern) pairs in order."""
    labels = _label_columns(statement)
    columns = [*statement.partition_by, *_side_columns(statement), *statement.shown_measures]
    assert [name for name in table.column_names if name not in labels] == columns, (
        f"columns {table.column_names}, expected {columns}"
    )
    expected = {(p.partition, p.values): p for p in answer(statement, source_rows)}
    rows = table.to_pylist()
    found = Counter(_identity(statement, row) for row in rows)
    missing, surplus = Counter(expected.keys()) - found, found - Counter(expected.keys())
    assert not (missing or surplus), f"missing: {list(missing)}\nsurplus: {list(surplus)}"

    pairs = [(row, expected[_identity(statement, row)]) for row in rows]
    for row, pattern in pairs:
        for name in statement.shown_measures:
            assert close(row[name], pattern.measure(name), 1e-12 if name in IRRATIONAL else 0), (
                f"{name} should be {pattern.measure(name)}, from {pattern.counts}: {row}"
            )
        shown_labels = tuple(row[name] for name in labels)
        assert shown_labels == pattern.labels, f"labels should be {pattern.labels}: {row}"
    order = [default_order(statement, pattern) for _, pattern in pairs]
    assert order == sorted(order), f"not in the default order: {rows}"
    return pairs


def _top(statement, pairs):
    """The best k of each partition. The sort is stable, so ties keep the result's own order."""

    def key(position):
        row, pattern = pairs[position]
        return rank(statement, lambda name: row.get(name, pattern.measure(name)))

    taken = Counter()
    kept = []
    for position in sorted(range(len(pairs)), key=key):
        partition = pairs[position][1].partition
        taken[partition] += 1
        if taken[partition] <= statement.top:
            kept.append(position)
    if statement.top_by:  # the rows then come by partition and rank
        partitions = list(dict.fromkeys(pattern.partition for _, pattern in pairs))
        kept.sort(key=lambda position: partitions.index(pairs[position][1].partition))
    return [pairs[position] for position in (kept if statement.top_by else sorted(kept))]


def assert_cut_result(statement, full_pairs, table):
    """Check TOP, ORDER BY and LIMIT against the full result, which the oracle has confirmed."""
    pairs = _top(statement, full_pairs) if statement.top else full_pairs
    rows = table.to_pylist()
    if not statement.order_by:
        expected = [row for row, _ in pairs][: statement.limit]
        assert rows == expected, f"got {rows}\nexpected {expected}"
        return
    keys = {
        repr(row): [sort_key(pattern.measure(name), way) for name, way in statement.order_by]
        for row, pattern in pairs
    }
    expected = sorted(keys.values())[: statement.limit]
    # Popping makes a repeated row fail too.
    found = [keys.pop(repr(row), None) for row in rows]
    assert found == expected, f"sort keys {found}\nexpected {expected}\nin {rows}"
