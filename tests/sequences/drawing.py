"""Random logs and statements, with what the oracle makes of them."""

import random
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cached_property

import pyarrow as pa

from tests.oracle import sequences as oracle

_CLOCKS_GO_BACK = datetime(2024, 10, 26, 22, tzinfo=UTC)  # three hours later, in Berlin


def _interval(gap):
    return f"INTERVAL {gap // timedelta(minutes=1)} MINUTE"


# By type: the first time, a step in time, and how a gap is written.
TIMES = {
    "INTEGER": (-4, 1, str),
    "BIGINT": (2**60, 2**40, str),
    "DOUBLE": (-0.75, 0.25, str),
    "DECIMAL(9,2)": (Decimal("-0.3"), Decimal("0.1"), str),
    "DATE": (date(2024, 2, 26), timedelta(days=1), lambda gap: str(gap.days)),
    "TIMESTAMP": (datetime(2024, 3, 30), timedelta(hours=9), _interval),
    "TIMESTAMP_NS": (datetime(1969, 12, 31, 23), timedelta(minutes=20), _interval),
    "TIMESTAMPTZ": (_CLOCKS_GO_BACK, timedelta(minutes=30), _interval),
}


class Case:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.type = rng.choice(list(TIMES))
        start, step, written = TIMES[self.type]
        self.is_rules, self.is_partitioned = rng.random() < 0.6, rng.random() < 0.3
        self.key = rng.choice(["who", "who", "'g' || who", "who * 5000000000", None])
        self.rows = [
            {
                "shop": rng.choice(["x", "y", None]),
                "who": rng.choice([None, *range(4), *range(4)]),
                "t": None if rng.random() < 0.05 else start + step * rng.randrange(11),
                "item": rng.choice([None, *"aaabbbccd"]),
                "price": rng.choice([None, 1, 2, 2]),
            }
            for _ in range(rng.choice([0, 3, *range(15, 50 if self.key else 25, 4)]))
        ]
        ranges = {"AFTER": (0, 2), "WITHIN": (2, 4), "SPAN": (0, 6)}
        gaps = {w: step * rng.randint(*ends) for w, ends in ranges.items() if rng.random() < 0.5}
        told = rng.choice([None, "events", "groups"])
        unit = told or ("groups" if self.key and not self.is_rules else "events")
        self.timing = oracle.Timing(*map(gaps.get, ranges), unit)
        self.clauses = " ".join(
            [
                "FROM log" + " PARTITION BY shop" * self.is_partitioned,
                f"GROUP BY {self.key} AS who_" if self.key else "",
                "SEQUENCE BY t",
                *(f"{word} {written(gap)}" for word, gap in gaps.items()),
                f"COUNTING {told}" if told else "",
            ]
        )
        self.element = rng.choice(["item", "item", "[item, item]"])
        self.body = rng.choice([(1, 1), (1, 2), (1, 3), (2, 3), (1, 4)])
        self.head = rng.choice([(1, 1), (1, 1), (1, 2), (2, 3)])
        self.prices = {side: rng.choice([None, None, None, 1, 2]) for side in ("BODY", "HEAD")}

    def load(self, con):
        con.execute("SET TimeZone = 'Europe/Berlin'")
        types = {"shop": "VARCHAR", "who": "BIGINT", "t": self.type, "item": "VARCHAR"}
        types["price"] = "INTEGER"
        texts = {n: [None if r[n] is None else str(r[n]) for r in self.rows] for n in types}
        given = pa.table({name: pa.array(column, pa.string()) for name, column in texts.items()})
        casts = ", ".join(f"{name}::{kind} AS {name}" for name, kind in types.items())
        con.from_arrow(given).project(casts).create("log")

    @property
    def mining_condition(self):
        names = {"BODY": "BODY", "HEAD": "HEAD"} if self.is_rules else {"BODY": "SEQUENCE"}
        terms = [f"{name}.price = {self.prices[s]}" for s, name in names.items() if self.prices[s]]
        return f"WHERE {' AND '.join(terms)}" if terms else ""

    def statement(self, measures, having="", top="", thresholds=""):
        sides = "{}..{} {} AS ".format(*self.body, self.element)
        sides += "BODY, {}..{} {} AS HEAD".format(*self.head, self.element) * self.is_rules
        return (
            f"MINE {'RULE' if self.is_rules else 'SEQUENCES'} SELECT {sides}"
            f"{'' if self.is_rules else 'SEQUENCE'}, {measures} {self.mining_condition} {having} "
            f"{self.clauses} EXTRACTING {top} {'RULES' if self.is_rules else 'SEQUENCES'} "
            f"{thresholds}"
        )

    @cached_property
    def logs(self):
        """By partition."""
        events = defaultdict(lambda: (set(), set()))
        for row in self.rows:
            if row["t"] is not None and (row["who"] is not None or not self.key):
                where = row["shop"] if self.is_partitioned else None, self.key and row["who"]
                for items, price in zip(
                    events[*where, row["t"]], self.prices.values(), strict=True
                ):
                    items |= {row["item"]} - {None} if price in (None, row["price"]) else set()
        logs = defaultdict(lambda: defaultdict(list))
        for (shop, who, time), sides in sorted(events.items(), key=lambda event: event[0][2]):
            logs[shop][who].append((time, *sides))
        return dict(logs)

    def patterns(self, shop):
        """All that occur: from (body, head) to its Rule. A sequence has the head ()."""
        log, timing = self.logs[shop], self.timing
        ends = oracle.ends(log, timing, self.body[1])
        ends = {body: fires for body, fires in ends.items() if oracle.size(body) >= self.body[0]}
        if not self.is_rules:
            return {(b, ()): oracle.Rule(n := timing.count(e), n, n, None) for b, e in ends.items()}
        return {
            (body, head): rule
            for head, follows in oracle.waits(log, timing, self.head[1]).items()
            for body, fires in ends.items()
            if len(head) >= self.head[0] and (rule := oracle.measured(timing, fires, follows)).count
        }

    def totals(self, shop):
        """The groups and the events."""
        return len(self.logs[shop]), sum(map(len, self.logs[shop].values()))
