"""INTEREST, by trying every way to match a rule's items with those of every other rule."""

from fractions import Fraction
from functools import cache
from itertools import permutations
from math import prod


def interesting(rules, factor, ancestry, item_counts):
    """`item_counts` has, for the body and for the head, the number of groups with each item."""

    @cache
    def shrinkage(side, special, general):
        """count(item) / count(ancestor) over the replaced items; None if it is no ancestor."""
        if len(special) != len(general):
            return None
        for order in permutations(general):
            replaced = [pair for pair in zip(special, order, strict=True) if pair[0] != pair[1]]
            if ancestry.issuperset(replaced):
                counts = item_counts[side]
                return prod(Fraction(counts[item], counts[above]) for item, above in replaced)
        return None

    @cache
    def ancestors(at):
        found = {}
        for other, rule in enumerate(rules):
            shares = [shrinkage(side, rules[at].sides[side], rule.sides[side]) for side in (0, 1)]
            if other != at and None not in shares:
                found[other] = shares
        return found

    def beats(rule, ancestor, body_share, head_share):
        mine, theirs = rule.counts, ancestor.counts
        support = theirs.both * body_share * head_share
        confidence = Fraction(theirs.both, theirs.body) * head_share
        return (
            mine.both >= factor * support or Fraction(mine.both, mine.body) >= factor * confidence
        )

    @cache
    def is_kept(at):
        kept = list(filter(is_kept, ancestors(at)))
        closest = [one for one in kept if not any(one in ancestors(between) for between in kept)]
        return all(beats(rules[at], rules[one], *ancestors(at)[one]) for one in closest)

    return [rule for at, rule in enumerate(rules) if is_kept(at)]
