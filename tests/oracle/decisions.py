"""TOTAL, COMPARE and cuts by entropy, from their definitions."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from math import comb, log2

from tests.oracle import meaning
from tests.oracle.expressions import passes
from tests.oracle.measures import Counts, over
from tests.oracle.vocabulary import Bins, Vocabulary, cells


class Source:
    """One partition's groups, in which any pattern can be counted and summed."""

    def __init__(self, statement, rows):
        self.groups = meaning._groups(statement, rows)
        self.rows = [row for group in self.groups for row in group]
        vocabulary = Vocabulary(statement.encoding, self.rows)
        self.statement = statement = meaning._with_text_items(statement, vocabulary)
        clustered = [meaning._clusters(statement, group) for group in self.groups]
        self._sides_held = [
            [meaning._sets_held(statement, side, vocabulary, one) for one in clustered]
            for side in statement.sides
        ]
        self._held = [{(items,) for items in held} for held in self._sides_held[0]]
        if statement.mines_rules:
            self._held = [meaning._rules_held(statement, vocabulary, one) for one in clustered]

    def counts(self, sides):
        alone = [
            sum(items in held for held in by_group)
            for items, by_group in zip(sides, self._sides_held, strict=True)
        ]
        both = sum(sides in held for held in self._held)
        return Counts(both, alone[0], alone[-1], len(self.groups))

    def total(self, sides, amount):
        amounts = [
            amount(row)
            for group, held in zip(self.groups, self._held, strict=True)
            if sides in held
            for cluster in meaning._clusters(self.statement, group)
            for row in cluster
            if amount(row) is not None and self._gives_one(sides, row, cluster)
        ]
        return sum(amounts) if amounts else None

    def _gives_one(self, sides, row, cluster):
        def meets(condition, variable, rows):
            return passes([t for t in condition if t.variables == {variable}], {variable: rows})

        return any(
            items.intersection(side.element.items(row))
            and meets(self.statement.mining_condition, side.variable, [row])
            and meets(self.statement.cluster_condition, side.variable, cluster)
            for side, items in zip(self.statement.sides, sides, strict=True)
        )


def partitions(statement, rows):
    source = [row for row in rows if passes(statement.source_condition, {None: [row]})]
    return meaning._split(source, lambda row: tuple(row[name] for name in statement.partition_by))


def totals(statement, rows, amount):
    """By partition and values."""
    sources = {key: Source(statement, own) for key, own in partitions(statement, rows).items()}
    return {
        (one.partition, one.values): {"worth": sources[one.partition].total(one.sides, amount)}
        for one in meaning.answer(statement, rows)
    }


def two_sided(a, b, c, d):
    if not (a + b and c + d):
        return None
    ways = [comb(a + b, x) * comb(c + d, a + c - x) for x in range(a + c + 1)]
    return Fraction(sum(one for one in ways if one <= ways[a]), sum(ways))


def adjusted(p, all_p):
    """Benjamini and Hochberg's."""
    ranked = enumerate(sorted(one for one in all_p if one is not None), 1)
    scaled = [(one, one / rank) for rank, one in ranked]
    return p and min(len(scaled) * share for one, share in scaled if one >= p)


def _cut_together(statement, rows):
    def fixed(bins):
        cuts = bins.cuts([value for row in rows for value in cells(row, bins.column)])
        return Bins(bins.column, 1, at=tuple(cuts), merging=bins.merging)

    bins = list(map(fixed, statement.encoding.bins))
    return replace(statement, encoding=replace(statement.encoding, bins=bins))


def comparison(statement, rows, set_of, amount):
    """Each row's columns, by partition and values. `set_of` gives a row's set: 0, 1 or None."""
    found = {}
    for key, own in partitions(statement, rows).items():
        sets = [[row for row in own if set_of(row) == number] for number in (0, 1)]
        cut = _cut_together(statement, [row for one in sets for row in Source(statement, one).rows])
        first, other = sources = [Source(cut, one) for one in sets]
        unfiltered = replace(cut, rule_condition=[])
        frequent = {p.sides for one in sets for p in meaning.answer(unfiltered, one)}
        pairs = {s: [meaning.Pattern(key, s, one.counts(s)) for one in sources] for s in frequent}
        tables = {}
        for sides, patterns in pairs.items():
            sizes = [p.counts.body if statement.mines_rules else p.counts.groups for p in patterns]
            a, c = (pattern.counts.both for pattern in patterns)
            tables[sides] = a, sizes[0] - a, c, sizes[1] - c
        all_p = [two_sided(*table) for table in tables.values()]
        rows_of = [meaning._rows_by_item(s, first.rows + other.rows) for s in first.statement.sides]
        for sides, (a, b, c, d) in tables.items():
            if not meaning._passes_filters(statement, pairs[sides][0], rows_of):
                continue
            p = two_sided(a, b, c, d)
            columns = {"change": p and over(Fraction(a, a + b), Fraction(c, c + d))}
            columns |= {"change_p": p, "change_q": adjusted(p, all_p)}
            for prefix, source, pattern in zip(("", "other_"), sources, pairs[sides], strict=True):
                columns |= {prefix + n: pattern.measure(n) for n in statement.shown_measures}
                columns[f"{prefix}worth"] = source.total(sides, amount)
            found[key, pairs[sides][0].values] = columns
    return found


def entropy_cuts(rows):
    """Fayyad and Irani's, for sorted (value, class) pairs. A cut is the first value above it."""

    def entropy(part):
        shares = (n / len(part) for n in Counter(kind for _, kind in part).values())
        return -sum(share * log2(share) for share in shares)

    def weighted(at):
        return round((at * entropy(rows[:at]) + (n - at) * entropy(rows[at:])) / n, 9)

    def classes(part):
        return len({kind for _, kind in part})

    n = len(rows)
    at = min((i for i in range(1, n) if rows[i - 1][0] < rows[i][0]), key=weighted, default=0)
    if not at:
        return []
    low, high = rows[:at], rows[at:]
    spared = classes(rows) * entropy(rows) - sum(classes(p) * entropy(p) for p in (low, high))
    if entropy(rows) - weighted(at) <= (log2(n - 1) + log2(3 ** classes(rows) - 2) - spared) / n:
        return []
    return [*entropy_cuts(low), high[0][0], *entropy_cuts(high)]
