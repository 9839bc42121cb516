"""Statements that throw most patterns away, against the definition, down to the order of ties."""

import operator
import random
from collections import Counter
from functools import cache
from itertools import combinations, product
from math import inf

import numpy as np
import pytest

from minerule_sql import mine
from minerule_sql.engines import branch_and_bound
from minerule_sql.kernel.sets import depth_first, ranking
from minerule_sql.measures import MEASURES
from minerule_sql.planner.criteria import Criterion
from minerule_sql.rules import batches, finding
from tests.engines.bitset_miner import frequent_sets, of_kind, rules_of
from tests.engines.drawing import STATEMENTS
from tests.engines.test_medium_data import independent, load, patterned, repeated
from tests.oracle.measures import IRRATIONAL, NAMES, Counts, exact

RATIONAL = [name for name in NAMES if name not in IRRATIONAL]
SIGNS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}
SHAPES = {
    "sparse": (2, lambda rng: patterned(rng, 400, 300, 60, 3)),
    "dense": (420, lambda rng: independent(rng, 4200, np.linspace(0.45, 0.9, 8))),
    "equal baskets": (2, lambda rng: repeated(rng, 60, 12, 6)),
    "ties": (1, lambda rng: [set(range(7))] * 2 + [{5, 6, 7}, {7, 8}, {0, 1, 8}] * 2),
}


@cache
def partitions(shape, shops):
    least, make = SHAPES[shape]
    baskets = [basket for basket in make(np.random.default_rng(5)) if basket]
    own = [baskets[shop::shops] for shop in range(shops)]
    least = max(1, least // shops)
    return baskets, least, [(len(some), frequent_sets(some, least)) for some in own]


def value(name, counts):
    found = exact(name, counts)
    return None if found is None else float(found)


def descending(number):
    return (number is None, -(number or 0))


class Drawn:
    """A random statement, as text and as tests of a pattern: (shop, body, head, counts)."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.shops = rng.choice([1, 1, 3])
        self.baskets, self.least, self.parts = partitions(rng.choice(list(SHAPES)), self.shops)
        self.is_rules = rng.random() < 0.75
        kinds = ["", "", "NONREDUNDANT"] if self.is_rules else ["", "", "CLOSED", "MAXIMAL"]
        self.kind = rng.choice(kinds)
        self.measures = RATIONAL if self.is_rules else ["count", "support"]
        self.sizes = {"BODY": rng.choice([(1, 99)] * 3 + [(1, 2), (2, 99), (2, 3)])}
        if self.is_rules:
            self.sizes["HEAD"] = rng.choice([(1, 1)] * 4 + [(1, 99), (1, 2), (2, 3)])
        self.confidence = rng.choice([0, 0, 0.5, 0.8, 1.0]) * self.is_rules
        self.all = list(self._patterns())
        self.mining, self.terms, self.minimums, self.tests = [], [], [], []
        for _ in range(rng.choice([0, 1, 1, 2]) if self.all else 0):
            self._add_condition(rng.choice(self.all))
        self.top, self.limit = rng.choice([None, 1, 5, 40]), rng.choice([None, None, 3, 30])
        self.by = rng.choice([None, rng.choice(self.measures)]) if self.top else None
        sorts = rng.choice([0, 1, 2]) if self.by or not self.top else 0
        self.order = [(rng.choice(self.measures), rng.random() < 0.7) for _ in range(sorts)]

    def _patterns(self):
        for shop, (groups, frequent) in enumerate(self.parts):
            if self.is_rules:
                found = rules_of(frequent, self.confidence, self.sizes["HEAD"][1])
            else:
                found = {
                    (s, ()): (n, n, n) for s, n in of_kind(self.kind, frequent, groups).items()
                }
            for sides, counts in found.items():
                sized = zip(sides, self.sizes.values(), strict=False)
                if all(least <= len(side) <= most for side, (least, most) in sized):
                    yield shop, *sides, Counts(*counts, groups)

    def _add_condition(self, sample):
        rng = self.rng
        at = rng.randrange(1, len(self.sizes) + 1)
        side = ["ITEMSET", "BODY", "HEAD"][at * self.is_rules]
        item, sign = rng.choice(sample[at]), rng.choice(list(SIGNS))
        name = rng.choice(self.measures)
        bound = value(name, sample[3])
        form = rng.choice(["in", "not in", "size", "aggregate", "mining", "measure", "minimum"])
        if form in ("in", "not in"):
            self.terms.append(f"{item} {form} {side}")
            self.tests.append(lambda p: (item in p[at]) == (form == "in"))
        elif form == "size":
            self.terms.append(f"COUNT({side}) {sign} 2")
            self.tests.append(lambda p: SIGNS[sign](len(p[at]), 2))
        elif form == "aggregate":
            total = rng.choice([min, max, sum])
            limit = total(one % 10 for one in sample[at])
            self.terms.append(f"{total.__name__}({side}.price) {sign} {limit}")
            self.tests.append(lambda p: SIGNS[sign](total(one % 10 for one in p[at]), limit))
        elif form == "mining" and self.is_rules:
            self.mining.append(f"{side}.item {sign} {item}")
            self.tests.append(lambda p: all(SIGNS[sign](one, item) for one in p[at]))
        elif bound is not None and abs(bound) < inf:
            if form == "minimum" and name in ("lift", "leverage", "zhang") and not self.minimums:
                sign = ">="
                self.minimums.append(f"{name} >= {bound:.20f}")
            else:
                self.terms.append(f"{name} {sign} '{bound!r}'::DOUBLE")
            self.tests.append(
                lambda p: value(name, p[3]) is not None and SIGNS[sign](value(name, p[3]), bound)
            )

    @property
    def sql(self):
        sides = (
            f"{least}..{'n' if most == 99 else most} item AS {side if self.is_rules else 'ITEMSET'}"
            for side, (least, most) in self.sizes.items()
        )
        confidence = [f"CONFIDENCE: {self.confidence:.0%}"] * bool(self.confidence)
        keys = (f"{name} {'DESC' if down else 'ASC'}" for name, down in self.order)
        clauses = {
            "MINE RULE SELECT" if self.is_rules else "MINE ITEMSETS SELECT": ", ".join(
                [*sides, "COUNT"]
            ),
            "WHERE": " AND ".join(self.mining),
            "HAVING": " AND ".join(self.terms),
            "FROM sales": f"{'PARTITION BY shop' * (self.shops > 1)} GROUP BY basket EXTRACTING",
            "TOP": self.top,
            "BY": self.by,
            self.kind: "RULES" if self.is_rules else "ITEMSETS",
            "WITH": ", ".join([f"SUPPORT: {self.least} GROUPS", *confidence, *self.minimums]),
            "ORDER BY": ", ".join(keys),
            "LIMIT": self.limit,
        }
        return " ".join(f"{word} {text}" for word, text in clauses.items() if text)

    def answer(self):
        found = [p for p in self.all if all(test(p) for test in self.tests)]
        if self.kind == "NONREDUNDANT":
            known = {p[:3]: value("confidence", p[3]) for p in found}
            found = [
                (shop, body, head, counts)
                for shop, body, head, counts in found
                if not any(
                    known.get((shop, part, head), -1) >= known[shop, body, head]
                    for size in range(1, len(body))
                    for part in combinations(body, size)
                )
            ]

        def ties(p):
            counts = self.parts[p[0]][1]
            return [(len(side), sorted((counts[i,], i) for i in side)) for side in p[1:3]]

        def key(p, *names):
            return p[0], *(descending(value(name, p[3])) for name in names), ties(p)

        if self.top:
            taken = Counter()
            found.sort(key=lambda p: key(p, self.by or "count", "count", "confidence"))
            found = [p for p in found if (taken.update([p[0]]) or taken[p[0]]) <= self.top]
        if not self.by:
            found.sort(key=lambda p: key(p, "confidence", "count"))
        for name, down in reversed(self.order):
            found.sort(
                key=lambda p: (value(name, p[3]) is None, (value(name, p[3]) or 0) * (-1) ** down)
            )
        return [(*p[:3], p[3].both) for p in found[: self.limit]]


@pytest.mark.drawn
@pytest.mark.parametrize("seed", range(15 + STATEMENTS // 10))
def test_random_statements(con, monkeypatch, seed):
    """With so little room that the search pauses, and its floor rises, many times."""
    drawn = Drawn(seed)
    load(con, drawn.baskets, drawn.shops)
    con.execute(f"SET threads = {1 + seed % 2}")
    monkeypatch.setattr(finding, "MOST_HELD", 1)
    monkeypatch.setattr(branch_and_bound, "_PROBE_WORK", [500, 20_000, 10**9][seed % 3])
    monkeypatch.setattr(depth_first, "_FIRST_ROOM", 64)
    monkeypatch.setattr(batches, "_SMALL_BATCH", 1 + len(drawn.all) // 8)
    monkeypatch.setattr(batches, "_LARGE_BATCH", 1 + len(drawn.all) // 3)
    expected = drawn.answer()
    rows = mine(drawn.sql, con, max_patterns=max(len(expected), 1)).to_pylist()
    sides = ["body", "head"] if drawn.is_rules else ["itemset", "none"]
    found = [(r.get("shop", 0), *(tuple(r.get(s, ())) for s in sides), r["count"]) for r in rows]
    assert found == expected, drawn.sql


TABLES = [
    Counts(both, body, head, 9)
    for both, body, head in product(range(1, 10), repeat=3)
    if max(both, body + head - 9) == both <= min(body, head)
]


@pytest.mark.parametrize("name", [name for name in MEASURES if MEASURES[name].formula.postfix])
def test_the_kernel_computes_each_measure_as_duckdb_does(con, name):
    scaled = [[n * scale for n in counts] for counts in TABLES for scale in (1, 200_000_003)]
    rows = ", ".join(f"({', '.join(f'{n}::BIGINT' for n in counts)})" for counts in scaled)
    columns = "count, body_count, head_count, group_count"
    in_sql = con.sql(f"SELECT {MEASURES[name].sql} FROM (VALUES {rows}) t({columns})").fetchall()
    variables = np.zeros((len(scaled), ranking.SCRATCH))
    variables[:, :4] = scaled
    criteria = ranking.encode([Criterion(MEASURES[name].formula.postfix, 1)])
    largest = np.finfo(float).max
    expected = [-inf if one is None else np.clip(one, -largest, largest) for (one,) in in_sql]
    assert ranking.keys_of(criteria, 0, variables)[:, 0].tolist() == expected


@pytest.mark.parametrize("name", MEASURES)
def test_what_a_measure_claims_of_its_best_value(name):
    measure = MEASURES[name]
    for rule, other in product(TABLES, repeat=2):
        if other.head != rule.head or not rule.both <= other.both < other.groups:
            continue
        is_peak = measure.has_peak and other.both == other.body
        is_surer = measure.is_monotone and other.both * rule.body >= rule.both * other.body
        if is_peak or is_surer:
            assert descending(value(name, other)) <= descending(value(name, rule)), (rule, other)
