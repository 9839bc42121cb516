"""A plain miner for tables too large for the oracle. An itemset is a sorted tuple."""

from collections import defaultdict
from itertools import combinations


def frequent_sets(baskets, least, longest=None):
    """Each one's count. An integer has a bit for each basket that holds the set."""
    holders = defaultdict(lambda: bytearray(len(baskets) // 8 + 1))
    neighbours = defaultdict(set)
    for at, basket in enumerate(baskets):
        for item in basket:
            holders[item][at >> 3] |= 1 << (at & 7)
            neighbours[item].update(basket)
    found = {}

    def grow(prefix, extensions):
        frequent = [(item, bits) for item, bits in extensions if bits.bit_count() >= least]
        for at, (item, bits) in enumerate(frequent, 1):
            found[*prefix, item], near = bits.bit_count(), neighbours[item]
            if len(prefix) + 1 != longest:
                grow((*prefix, item), ((i, bits & b) for i, b in frequent[at:] if i in near))

    grow((), ((item, int.from_bytes(holders[item])) for item in sorted(holders)))
    return found


def _subsets(items):
    return combinations(items, len(items) - 1)


def of_kind(kind, frequent, groups):
    if kind == "GENERATOR":
        counts = frequent | {(): groups}
        return {s: n for s, n in frequent.items() if all(counts[t] > n for t in _subsets(s))}
    absorbed = {
        subset
        for items, count in frequent.items()
        for subset in _subsets(items)
        if kind == "MAXIMAL" or (kind == "CLOSED" and frequent.get(subset) == count)
    }
    return {items: count for items, count in frequent.items() if items not in absorbed}


def rules_of(frequent, confidence=0.0, longest_head=1):
    """For each body and head: the count of both, of the body, and of the head."""
    found = {}
    for items, count in frequent.items():
        for size in range(1, min(longest_head + 1, len(items))):
            for head in combinations(items, size):
                body = tuple(item for item in items if item not in head)
                if count / frequent[body] >= confidence:
                    found[body, head] = count, frequent[body], frequent[head]
    return found
