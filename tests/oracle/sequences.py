"""Sequences and their rules by brute force, from the definitions.

A log is a dict from each group to its events in order: (time, body items, head items).
"""

from collections import defaultdict
from itertools import combinations
from statistics import median_low
from typing import Any, NamedTuple


class Timing(NamedTuple):
    after: Any = None
    within: Any = None
    span: Any = None
    unit: str = "events"

    def allows(self, gap):
        is_late = self.within is not None and gap > self.within
        return not is_late and (self.after is None or gap >= self.after)

    def count(self, events):
        """Of a set of (group, time)."""
        return len(events if self.unit == "events" else {group for group, _ in events})


class Rule(NamedTuple):
    count: int
    body_count: int
    head_count: int
    median_gap: Any


def subsets(items, most):
    return [s for size in range(1, most + 1) for s in combinations(sorted(items), size)]


def size(sequence):
    return sum(map(len, sequence))


def ends(log, timing, most):
    """Each sequence of at most so many items, with the (group, time) at which it ends."""
    found = defaultdict(set)

    def extend(group, sequence, first, last):
        for time, items, _ in log[group]:
            if sequence and (time <= last or not timing.allows(time - last)):
                continue
            if sequence and timing.span is not None and time - first > timing.span:
                continue
            for step in subsets(items, most - size(sequence)):
                found[*sequence, step].add((group, time))
                extend(group, (*sequence, step), first if sequence else time, time)

    for group in log:
        extend(group, (), None, None)
    return found


def waits(log, timing, most):
    """For each head, the wait for it at each (group, time) that it follows."""
    found = defaultdict(dict)
    for group, events in log.items():
        for (time, _, _), (later, _, items) in combinations(events, 2):
            for head in subsets(items, most) if timing.allows(later - time) else ():
                found[head].setdefault((group, time), later - time)
    return found


def measured(timing, fires, follows):
    both = fires & follows.keys()
    gap = median_low(follows[event] for event in both) if both else None
    return Rule(timing.count(both), timing.count(fires), timing.count(follows), gap)


def is_subsequence(short, long):
    steps = iter(long)
    return all(any(set(step) <= set(other) for other in steps) for step in short)


def nonredundant(rules):
    """Of a dict from (body, head) to its Rule."""
    return {
        (body, head): rule
        for (body, head), rule in rules.items()
        if not any(
            its_head == head
            and size(its_body) < size(body)
            and other.count * rule.body_count >= rule.count * other.body_count
            and is_subsequence(its_body, body)
            for (its_body, its_head), other in rules.items()
        )
    }
