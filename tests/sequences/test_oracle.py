"""Random logs and statements against the definitions."""

from datetime import timedelta

import duckdb
import pyarrow as pa
import pytest

from minerule_sql import mine
from tests.oracle import sequences as oracle
from tests.oracle.measures import NAMES, WITHOUT_BASELINE, Counts, close, shown
from tests.sequences.drawing import Case


def seeds(quick, thorough):
    slow = (pytest.param(seed, marks=pytest.mark.thorough) for seed in range(quick, thorough))
    return pytest.mark.parametrize("seed", [*range(quick), *slow])


def rows_of(case, table):
    """Through DuckDB, which gives an INTERVAL as a timedelta."""
    relation = duckdb.from_arrow(table)
    rows = [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]
    for row in rows:
        body = row["body" if case.is_rules else "sequence"]
        row["key"] = row.get("shop"), tuple(map(tuple, body)), tuple(row.get("head", ()))
    return rows


def assert_measures(case, row, rule, names):
    groups, events = case.totals(row["key"][0])
    counts = Counts(*rule[:3], events if case.timing.unit == "events" else groups)
    gap = rule.median_gap
    own = {"group_count": groups, "event_count": events}
    own["median_gap"] = gap.days if case.type == "DATE" and isinstance(gap, timedelta) else gap
    for name in names:
        if name in own:
            assert row[name] == own[name], (name, row)
        else:
            assert close(row[name], shown(name, counts), 1e-9), (name, row)


def measures_of(case):
    if not case.is_rules:
        return ["count", "support", "group_count", "event_count"]
    offered = NAMES if case.timing.unit == "events" else WITHOUT_BASELINE
    others = [name for name in offered if name not in ("count", "p_value")]
    return ["count", "event_count", "median_gap", *case.rng.sample(others, 6)]


def holds(item, steps):
    return any(item in step for step in steps)


CONDITIONS = {
    "": lambda body, head, rule: True,
    "'a' IN {body}": lambda body, head, rule: holds("a", body),
    "'b' NOT IN {body}": lambda body, head, rule: not holds("b", body),
    "COUNT({body}) = 2": lambda body, head, rule: oracle.size(body) == 2,
    "len({body}) > 1 AND COUNT < 4": lambda body, head, rule: len(body) > 1 and rule.count < 4,
    "['a'] IN {body}": lambda body, head, rule: ("a",) in body,
    "MAX({body}.item) < 'c'": lambda body, head, rule: max(map(max, body)) < "c",
    "'b' IN HEAD": lambda body, head, rule: "b" in head,
    "head[1] NOT IN BODY": lambda body, head, rule: not holds(head[0], body),
}


@seeds(60, 180)
def test_mining(con, seed):
    case = Case(seed)
    case.load(con)
    rng, names = case.rng, measures_of(case)
    choices = [text for text in CONDITIONS if case.is_rules or "head" not in text.lower()]
    condition = rng.choice([""] * 6 + choices)
    if case.element != "item" and "MAX" in condition:
        condition = ""
    top = rng.choice([None, None, 1, 3, 10])
    least, share = rng.choice([1, 2, 3]), rng.choice([0, 0, 0.2])
    confidence = rng.choice([0, 0, 0.5, 1]) if case.is_rules else 0
    thresholds = [f"SUPPORT: {least} {case.timing.unit}", f"SUPPORT: {share:.1f}"]
    if top and rng.random() < 0.6:
        least, share, thresholds = 1, 0, []
    thresholds += [f"CONFIDENCE: {confidence}"] * bool(confidence)
    condenses = case.is_rules and rng.random() < 0.35
    text = case.statement(
        ", ".join(names),
        condition and "HAVING " + condition.format(body="BODY" if case.is_rules else "SEQUENCE"),
        f"TOP {top}" * bool(top) + " NONREDUNDANT" * condenses,
        f"WITH {', '.join(thresholds)}" * bool(thresholds),
    )
    rows = rows_of(case, mine(text, con))
    assert {row["key"][0] for row in rows} <= case.logs.keys(), text
    for shop in case.logs:
        n = case.totals(shop)[case.timing.unit == "events"]
        expected = {
            key: rule
            for key, rule in case.patterns(shop).items()
            if rule.count >= least
            and rule.count / n >= share
            and rule.count / rule.body_count >= confidence
            and CONDITIONS[condition](*key, rule)
        }
        expected = oracle.nonredundant(expected) if condenses else expected
        own = [row for row in rows if row["key"][0] == shop]
        found = [row["key"][1:] for row in own]
        assert len(set(found)) == len(found) and set(found) <= expected.keys(), text
        rank = {
            key: (-rule.count, rule.body_count, oracle.size(key[0]) + len(key[1]))
            for key, rule in expected.items()
        }
        assert sorted(map(rank.get, found)) == sorted(rank.values())[:top], text
        for row in own:
            assert_measures(case, row, expected[row["key"][1:]], names)


@seeds(6, 20)
def test_dense_groups_of_single_items(con, seed):
    """These are counted in layers. The groups fill more than one vector."""
    case = Case(3000 + seed)
    rng, case.type, case.is_rules, case.key = case.rng, "INTEGER", False, "who"
    case.timing, case.prices = oracle.Timing(unit="groups"), dict.fromkeys(case.prices)
    case.clauses = (
        f"FROM log {'PARTITION BY shop' * case.is_partitioned} GROUP BY who SEQUENCE BY t"
    )
    case.rows = [
        {"shop": "xy"[who % 2], "who": who, "t": t, "item": rng.choice("aaabbcd"), "price": 1}
        for who in range(rng.randrange(60, 140))
        for t in range(rng.randrange(1, 9))
    ]
    case.load(con)
    rows = rows_of(case, mine(case.statement("COUNT", thresholds="WITH SUPPORT: 4 GROUPS"), con))
    assert {row["key"]: row["count"] for row in rows} == {
        (shop, *key): rule.count
        for shop in case.logs
        for key, rule in case.patterns(shop).items()
        if rule.count >= 4
    }


def given_rules(con, case):
    """Some that occur, and some that do not, in every partition."""
    steps = oracle.subsets("abce", 2)
    rules = {
        (tuple(case.rng.choices(steps[:3] * 3 + steps, k=size)), case.rng.choice(steps[:6]))
        for size in case.rng.choices([1, 2, 3], k=25)
    }
    con.execute("CREATE TABLE rules (shop TEXT, body TEXT[][], head TEXT[], confidence INTEGER)")
    shops = list(case.logs) or [None]
    rows = [(shop, *rule, -at) for shop in shops for at, rule in enumerate(sorted(rules))]
    con.from_arrow(pa.table(list(map(list, zip(*rows, strict=True))), list("abcd"))).insert_into(
        "rules"
    )
    if not case.is_rules:
        con.execute(
            "CREATE OR REPLACE TABLE rules AS SELECT DISTINCT shop, body AS sequence FROM rules"
        )
    return sorted(rules if case.is_rules else {(body, ()) for body, _ in rules})


@seeds(12, 36)
def test_measures_of_given_rules(con, seed):
    case = Case(1000 + seed)
    case.load(con)
    rules, names = given_rules(con, case), measures_of(case)
    text = f"APPLY RULES rules TO {case.element} {case.mining_condition} {case.clauses}"
    rows = rows_of(case, mine(f"{text} RETURNING MEASURES ({', '.join(names)})", con))
    assert len(rows) == len(rules) * max(1, len(case.logs))
    for shop, log in case.logs.items():
        ends, waits = oracle.ends(log, case.timing, 6), oracle.waits(log, case.timing, 2)
        for row in (row for row in rows if row["key"][0] == shop):
            _, body, head = row["key"]
            follows = waits[head] if case.is_rules else dict.fromkeys(ends[body], 0)
            assert_measures(case, row, oracle.measured(case.timing, ends[body], follows), names)


@seeds(8, 24)
def test_matches_and_recommendations(con, seed):
    case = Case(2000 + seed)
    case.is_rules, case.prices = True, dict.fromkeys(case.prices)
    case.load(con)
    rules = given_rules(con, case)
    matches, offers = [], {}
    for shop, log in case.logs.items():
        ends, waits = oracle.ends(log, case.timing, 6), oracle.waits(log, case.timing, 2)
        for body, head in rules:
            for who, time in ends[body]:
                matches.append((shop, who, str(time), body, head, (who, time) in waits[head]))
                for item in head if time == log[who][-1][0] else ():
                    offers.setdefault((shop, who, item), body)

    def rows(form, columns):
        keys = "shop" if case.is_partitioned else "NULL"
        who = {"'g' || who": "who_[2:]::INT", "who": "who_", None: "NULL"}
        keys += f", {who.get(case.key, 'who_ // 5000000000')}"
        text = f"APPLY RULES rules TO {case.element} {case.clauses} RETURNING {form}"
        table = mine(f"SELECT {keys}, {columns} FROM ({text})", con)
        return [
            tuple(map(frozen, row)) for row in zip(*(c.to_pylist() for c in table), strict=True)
        ]

    def frozen(value):
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    moments = {
        "TIMESTAMPTZ": "timezone('UTC', time)::TEXT || '+00:00'",
        "DECIMAL(9,2)": "time::DECIMAL(9,1)",
    }
    found = rows("MATCHES", f"({moments.get(case.type, 'time')})::TEXT, body, head, satisfied")
    assert sorted(found, key=repr) == sorted(matches, key=repr)
    offered = {row[:3]: row[3] for row in rows("RECOMMENDATIONS", "item, body")}
    assert offered == offers
