"""What a statement means, by listing every subset of every cluster. Nothing is pruned."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import product
from math import inf

from tests.oracle.expressions import passes
from tests.oracle.interest import interesting
from tests.oracle.measures import Counts, exact, shown
from tests.oracle.vocabulary import Vocabulary, level_of


@dataclass
class Pattern:
    """A rule (two sides) or an itemset (one), with what a result shows of it."""

    partition: tuple
    sides: tuple[frozenset, ...]
    counts: Counts
    labels: tuple = ()

    def measure(self, name):
        return shown(name, self.counts)

    @property
    def values(self):
        return tuple(tuple(sorted(value for _, value in side)) for side in self.sides)


def answer(statement, rows):
    """Every pattern that the statement keeps before TOP, ORDER BY and LIMIT."""
    source = [row for row in rows if passes(statement.source_condition, {None: [row]})]
    partitions = _split(source, lambda row: tuple(row[name] for name in statement.partition_by))
    return [
        pattern
        for key, partition in partitions.items()
        for pattern in _mine_partition(statement, key, partition)
    ]


def rank(statement, measure):
    """The sort key of TOP k for a pattern with these measures; the least comes first."""
    names = [statement.top_by, "support", statement.mines_rules and "confidence"]
    return [sort_key(measure(name), "DESC") for name in names if name]


def default_order(statement, pattern):
    names = ("confidence", "support") if statement.mines_rules else ("support",)
    partition = [(value is None, value) for value in pattern.partition]
    return partition, [-pattern.measure(name) for name in names]


def sort_key(value, direction):
    """NULL comes last in both directions."""
    return (True, inf) if value is None else (False, -value if direction == "DESC" else value)


def _split(rows, key):
    parts = defaultdict(list)
    for row in rows:
        parts[key(row)].append(row)
    return parts


def _split_without_nulls(rows, key):
    return [part for values, part in _split(rows, key).items() if None not in values]


def _groups(statement, rows):
    if not statement.group_by:
        return [[row] for row in rows]
    groups = _split_without_nulls(rows, lambda row: tuple(row[n] for n in statement.group_by))
    return [group for group in groups if passes(statement.group_condition, {None: group})]


def _clusters(statement, group):
    keys = statement.cluster_by
    rows = [row | {name: key.value({None: [row]}) for name, key in keys.items()} for row in group]
    return _split_without_nulls(rows, lambda row: tuple(row[name] for name in keys))


def _rows_by_item(side, rows):
    found = defaultdict(list)
    for row in rows:
        for item in side.element.items(row):
            found[item].append(row)
    return found


def _subsets(statement, side, vocabulary, items):
    """Those without a clash. What is closed or maximal depends on sets of any size."""
    found = [frozenset()]
    for item in items:
        found += [
            smaller | {item}
            for smaller in found
            if not (statement.mines_rules and len(smaller) == side.most)
            and not any(vocabulary.clash(item, other) for other in smaller)
        ]
    return found[1:]


def _sets_held(statement, side, vocabulary, clusters):
    """The sets that lie in one cluster, under the terms that mention this side alone."""
    row_terms, cluster_terms = (
        [term for term in condition if term.variables == {side.variable}]
        for condition in (statement.mining_condition, statement.cluster_condition)
    )
    held = set()
    for cluster in clusters:
        if passes(cluster_terms, {side.variable: cluster}):
            rows = [row for row in cluster if passes(row_terms, {side.variable: [row]})]
            held.update(_subsets(statement, side, vocabulary, _rows_by_item(side, rows)))
    return held


def _rules_held(statement, vocabulary, clusters):
    held = set()
    for first, second in product(clusters, repeat=2):
        if not passes(statement.cluster_condition, {"BODY": first, "HEAD": second}):
            continue
        body_rows, head_rows = map(_rows_by_item, statement.sides, (first, second))
        witnessed = {
            (b, h)
            for b, h in product(body_rows, head_rows)
            for body_row, head_row in product(body_rows[b], head_rows[h])
            if passes(statement.mining_condition, {"BODY": [body_row], "HEAD": [head_row]})
            and not vocabulary.clash(b, h)
        }
        bodies, heads = (
            _subsets(statement, side, vocabulary, items)
            for side, items in zip(statement.sides, (body_rows, head_rows), strict=True)
        )
        held.update(
            (body, head)
            for body, head in product(bodies, heads)
            if witnessed.issuperset(product(body, head)) and not (first is second and body & head)
        )
    return held


def _count(statement, vocabulary, groups):
    """The counts of every pattern that holds in at least one group, and of each side's items."""
    clustered = [_clusters(statement, group) for group in groups]
    alone = [
        Counter(
            items
            for clusters in clustered
            for items in _sets_held(statement, side, vocabulary, clusters)
        )
        for side in statement.sides
    ]
    singles = [{min(items): c for items, c in sets.items() if len(items) == 1} for sets in alone]
    if not statement.mines_rules:
        return {(items,): Counts(c, c, c, len(groups)) for items, c in alone[0].items()}, singles
    rules = Counter(
        rule for clusters in clustered for rule in _rules_held(statement, vocabulary, clusters)
    )
    return {
        (body, head): Counts(count, alone[0][body], alone[1][head], len(groups))
        for (body, head), count in rules.items()
    }, singles


def _with_text_items(statement, vocabulary):
    def worded(element):
        items = element.items or partial(vocabulary.items, columns=element.columns)
        return replace(element, items=items)

    return replace(
        statement, sides=[replace(s, element=worded(s.element)) for s in statement.sides]
    )


def _is_offered(vocabulary, item_counts, pattern):
    return all(
        vocabulary.is_offered(item, Fraction(counts[item], pattern.counts.groups))
        for items, counts in zip(pattern.sides, item_counts, strict=True)
        for item in items
    )


def _meets_thresholds(statement, pattern):
    """Meeting the lowest support of a pattern's levels is meeting that of any one of them."""
    supports = _split(
        [t for t in statement.thresholds if t.measure == "support"], lambda t: t.level
    )
    others = [t for t in statement.thresholds if t.measure not in ("support", "interest")]
    return all(t.met_by(pattern) for t in others) and any(
        all(t.met_by(pattern) for t in supports[level_of(item)] or supports[""])
        for items in pattern.sides
        for item in items
    )


def _mine_partition(statement, key, rows):
    groups = _groups(statement, rows)
    kept_rows = [row for group in groups for row in group]
    vocabulary = Vocabulary(statement.encoding, kept_rows)
    statement = _with_text_items(statement, vocabulary)
    rows_of = [_rows_by_item(side, kept_rows) for side in statement.sides]
    counted, item_counts = _count(statement, vocabulary, groups)
    patterns = [Pattern(key, *found) for found in counted.items()]
    offered = [p for p in patterns if _is_offered(vocabulary, item_counts, p)]
    patterns = [p for p in offered if _meets_thresholds(statement, p)]
    # Itemsets are condensed before the filters, and rules after them.
    if statement.condensed in ITEMSET_KINDS:
        # With a support for each level, a frequent set can have a subset that is not.
        rivals = offered if statement.condensed == "GENERATOR" else patterns
        patterns = [p for p in patterns if ITEMSET_KINDS[statement.condensed](p, rivals)]
    patterns = [p for p in patterns if _passes_filters(statement, p, rows_of)]
    for factor in (Fraction(t.figure) for t in statement.thresholds if t.measure == "interest"):
        patterns = interesting(patterns, factor, vocabulary.ancestry, item_counts)
    if statement.condensed == "NONREDUNDANT":
        patterns = [p for p in patterns if not any(_explains(other, p) for other in patterns)]
    if statement.label_by:
        for pattern in patterns:
            pattern.labels = tuple(
                [
                    _label(statement.label_by, item_rows[item])
                    for item in sorted(items, key=lambda item: item[1])
                ]
                for items, item_rows in zip(pattern.sides, rows_of, strict=True)
            )[: len(statement.labelled_sides)]
    return patterns


def _passes_filters(statement, pattern, rows_of):
    scope = {"measure": pattern.measure}
    for side, items, item_rows in zip(statement.sides, pattern.sides, rows_of, strict=True):
        if not side.allows(len(items)):
            return False
        scope[side.variable] = [item_rows[item][0] | {"element": item[1]} for item in items]
    return passes(statement.rule_condition, scope)


def _label(expression, rows):
    votes = Counter(expression.value({None: [row]}) for row in rows)
    del votes[None]
    return min(votes, key=lambda value: (-votes[value], value), default=None)


def _explains(simpler, rule):
    return (
        simpler.sides[1] == rule.sides[1]
        and simpler.sides[0] < rule.sides[0]
        and exact("confidence", simpler.counts) >= exact("confidence", rule.counts)
    )


def _is_closed(itemset, frequent):
    return not any(o.sides[0] > itemset.sides[0] and o.counts == itemset.counts for o in frequent)


def _is_maximal(itemset, frequent):
    return not any(other.sides[0] > itemset.sides[0] for other in frequent)


def _is_generator(itemset, frequent):
    return itemset.counts.both < itemset.counts.groups and not any(
        other.sides[0] < itemset.sides[0] and other.counts == itemset.counts for other in frequent
    )


ITEMSET_KINDS = {"CLOSED": _is_closed, "MAXIMAL": _is_maximal, "GENERATOR": _is_generator}
