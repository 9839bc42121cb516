"""Statements on public data. Each has its published number of rows, and a peer that lists them.

`.venv-bench/bin/python -m tests.engines.public_cases FOLDER` asks the peers, and rewrites the
digests of their rows. They read the files in their own way, and never import minerule_sql.
"""

import contextlib
import csv
import gzip
import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from itertools import combinations
from pathlib import Path

import duckdb
import pyarrow as pa

from benchmarks.digest import digest
from tests.engines.bitset_miner import rules_of

DIGESTS = Path(__file__).with_name("public_digests.json")
FILES = {
    "groceries": "groceries_baskets.csv",
    "market": "Market_Basket_Optimisation.csv",
    "titanic": "titanic.csv",
    "adult": "AdultUCI.csv.gz",
    **{name: f"{name}.dat.gz" for name in ("retail", "T10I4D100K", "mushroom", "chess")},
}
ADULT = "workclass education marital-status occupation relationship race sex native-country income"
ONE_HEAD = "item AS BODY, item AS HEAD"
ANY_HEAD = "item AS BODY, 1..n item AS HEAD"


@dataclass(frozen=True)
class Case:
    statement: str  # it names its files as they are called in the folder of the data
    rows: int
    peer: Callable[[], pa.Table]


def _lines(name):
    with (gzip.open if name.endswith("gz") else open)(name, "rt", encoding="utf-8-sig") as file:
        return [line.split() for line in file] if ".dat" in name else list(csv.reader(file))


@cache
def _categories():
    return {row[0].strip(): row[1] for row in _lines("groceries_hierarchy.csv")[1:]}


@cache
def _baskets(name):
    if name == "invoices":
        select = "SELECT list(DISTINCT StockCode) FROM 'online_retail.parquet' GROUP BY InvoiceNo"
        return [items for (items,) in duckdb.sql(select).fetchall()]
    if name in ("level2", "all levels"):
        kept = name == "all levels"
        return [
            {f"level2={_categories()[item]}" for item in items}
            | {f"labels={i}" for i in items if kept}
            for items in _baskets("groceries")
        ]
    lines = _lines(FILES[name])
    if name in ("titanic", "adult"):
        columns = lines[0] if name == "titanic" else ADULT.split()
        cells = (zip(lines[0], row, strict=True) for row in lines[1:])
        return [[f"{c}={value}" for c, value in row if value and c in columns] for row in cells]
    return [{item.strip() for item in line} - {""} for line in lines]


def _least(name, support):
    if support.endswith("GROUPS"):
        return int(support.split()[0])
    return math.ceil(Fraction(support.rstrip("%")) / 100 * len(_baskets(name)))


def _pyfim(name, support, kind="", longest=None):
    """It omits the sets that are in every basket, so it is given one more basket, with none."""
    import fim

    target, limit = kind[:1].lower() or "s", {"zmax": longest} if longest else {}
    return fim.fpgrowth([*_baskets(name), []], target, -_least(name, support), **limit)


def _peers_itemsets(name, support, kind):
    itemsets, counts = zip(*_pyfim(name, support, kind), strict=True)
    return pa.table({"itemset": itemsets, "count": counts})


def _peers_rules(name, support, confidence, heads=1, longest=None, keep=None):
    """PyFIM finds the itemsets. It would round a rule that lies exactly on the confidence."""
    frequent = {tuple(sorted(items)): n for items, n in _pyfim(name, support, longest=longest)}
    rules = rules_of(frequent, confidence, heads)
    kept = [(*rule, n[0]) for rule, n in rules.items() if not keep or keep(*rule, rules)]
    return pa.table(list(zip(*kept, strict=True)), ["body", "head", "count"])


def _is_nonredundant(body, head, rules):
    def confidence(items):
        count, body_count, _ = rules.get((items, head), (0, 1, 0))
        return count / body_count

    shorter = (items for size in range(1, len(body)) for items in combinations(body, size))
    return all(confidence(items) < confidence(body) for items in shorter)


def _has_lift_of_3(body, head, rules):
    count, body_count, head_count = rules[body, head]
    return count * len(_baskets("groceries")) >= 3 * body_count * head_count


def _is_significant(body, head, rules):
    from scipy.stats import hypergeom

    count, *margins = rules[body, head]
    return hypergeom.sf(count - 1, len(_baskets("groceries")), *margins) <= 0.01


def _has_no_ancestor(body, head, _):
    items = {*body, *head}
    leaves = (item.removeprefix("labels=") for item in items if item.startswith("labels="))
    return items.isdisjoint(f"level2={_categories()[leaf]}" for leaf in leaves)


def _self_join(longest, condition):
    """88 is 2% of the customers."""
    return duckdb.sql(f"""
        WITH bought AS (
            SELECT DISTINCT CustomerID AS who, InvoiceDate::DATE AS day, StockCode AS item
            FROM 'online_retail.parquet' WHERE who NOT NULL),
        pairs AS (SELECT body.who, body.day, body.item AS one, head.day AS later, head.item AS last
                  FROM bought body JOIN bought head ON body.who = head.who AND {condition}),
        common AS (FROM pairs QUALIFY count(DISTINCT who) OVER (PARTITION BY one, last) >= 88)
        SELECT body, [last] AS head, count(DISTINCT who) AS count FROM (
            SELECT who, [one] AS body, last FROM common UNION ALL
            SELECT who, [a.one, b.one], last FROM common a JOIN common b
            USING (who, day, later, last) WHERE a.one < b.one AND {longest} = 2)
        GROUP BY ALL HAVING count >= 88""").to_arrow_table()


def source_of(name):
    return f"read_baskets('{FILES[name]}') GROUP BY basket"


def rule_statement(sides, source, support, confidence, condition="", kind="", more=""):
    return (
        f"MINE RULE SELECT DISTINCT {sides}, COUNT {condition} FROM {source}"
        f" EXTRACTING {kind} RULES WITH SUPPORT: {support}, CONFIDENCE: {confidence}{more}"
    )


def _rules(name, support, confidence, rows, sides=ONE_HEAD, source=None, keep=None, **clauses):
    statement = rule_statement(sides, source or source_of(name), support, confidence, **clauses)
    heads, longest = 99 if sides == ANY_HEAD else 1, 2 if sides.startswith("1..1") else None
    return Case(
        statement, rows, partial(_peers_rules, name, support, confidence, heads, longest, keep)
    )


def _itemsets(name, support, kind, rows):
    statement = (
        f"MINE ITEMSETS SELECT DISTINCT item AS ITEMSET, COUNT FROM {source_of(name)}"
        f" EXTRACTING {kind} ITEMSETS WITH SUPPORT: {support}"
    )
    return Case(statement, rows, partial(_peers_itemsets, name, support, kind))


def _later(longest, condition, rows):
    sides = f"1..{longest} StockCode AS BODY, StockCode AS HEAD"
    source = (
        "'online_retail.parquet' GROUP BY CustomerID"
        f" CLUSTER BY InvoiceDate::DATE AS day HAVING {condition}"
    )
    return Case(
        rule_statement(sides, source, "2%", 0), rows, partial(_self_join, longest, condition)
    )


def _columns(name, support, confidence, rows, body="*", head="*", **more):
    sides = f"COLUMNS({body}) AS BODY, COLUMNS({head}) AS HEAD"
    return _rules(name, support, confidence, rows, sides, f"'{FILES[name]}'", **more)


def _is_about_survival(_body, head, _):
    return head[0].lower().startswith("survived=")


HIERARCHY = f"{source_of('groceries')} USING HIERARCHY tree(labels, level2)"
_groceries = partial(_rules, "groceries", "0.1%", 0.5)
_survival = partial(_columns, "titanic", "0.5%", 0.8, head="survived")
_TEXTS = ", ".join(f'"{name}"' for name in ADULT.split())
CASES = {
    "groceries": _groceries(5_668),
    "groceries, any head": _groceries(5_829, ANY_HEAD),
    "groceries, milk": _groceries(
        2_679, condition="WHERE HEAD.item = 'whole milk'", keep=lambda b, h, _: "whole milk" in h
    ),
    "groceries, yogurt": _groceries(
        1_215, condition="HAVING 'yogurt' IN BODY", keep=lambda b, h, _: "yogurt" in b
    ),
    "groceries, lift": _groceries(2_616, more=", LIFT: 3", keep=_has_lift_of_3),
    "groceries, p": _groceries(5_594, condition="HAVING P_VALUE <= 0.01", keep=_is_significant),
    "groceries, nonredundant": _groceries(5_096, kind="NONREDUNDANT", keep=_is_nonredundant),
    "groceries, level2": _rules("level2", "1%", 0.5, 533, source=f"{HIERARCHY} AT LEVEL level2"),
    "groceries, all levels": _rules(
        "all levels", "1%", 0.5, 1_689, source=HIERARCHY, keep=_has_no_ancestor
    ),
    "market": _rules("market", "0.3%", 0.2, 1_347),
    "retail": _rules("retail", "0.1%", 0.5, 5_731),
    "retail, any head": _rules("retail", "0.1%", 0.5, 6_192, ANY_HEAD),
    "retail, 0.01%": _rules("retail", "0.01%", 0.5, 370_233),
    "retail, pairs": _rules("retail", "0.01%", 0.1, 33_854, f"1..1 {ONE_HEAD}"),
    "T10I4D100K": _rules("T10I4D100K", "0.1%", 0.5, 72_054),
    "mushroom": _rules("mushroom", "20%", 0.9, 342_054),
    "mushroom, 10%": _rules("mushroom", "10%", 0.9, 3_859_788),
    "chess": _rules("chess", "60%", 0.95, 1_296_396),
    "invoices": _rules(
        *("invoices", "0.5%", 0.5, 6_223),
        *("StockCode AS BODY, StockCode AS HEAD", "'online_retail.parquet' GROUP BY InvoiceNo"),
    ),
    "later": _later(1, "BODY.day < HEAD.day", 1_522),
    "later, two items": _later(2, "BODY.day < HEAD.day", 2_048),
    "within 30 days": _later(1, "HEAD.day - BODY.day BETWEEN 1 AND 30", 17),
    "titanic": _columns("titanic", "10%", 0.8, 26),
    "titanic, survival": _survival(12, keep=_is_about_survival),
    "titanic, nonredundant": _survival(
        8, kind="NONREDUNDANT", keep=lambda *r: _is_about_survival(*r) and _is_nonredundant(*r)
    ),
    "adult": _columns("adult", "1%", 0.6, 13_971, _TEXTS, _TEXTS),
} | {
    f"{name}, {kind.lower() or 'frequent'} in {least}": _itemsets(
        name, f"{least} GROUPS", kind, rows
    )
    for name, least, *counts in [
        ("groceries", 10, 13_492, 13_464, 7_794),
        ("retail", 89, 7_589, 7_572, 3_452),
        ("T10I4D100K", 100, 27_532, 26_806, 4_054),
        ("chess", 1918, 254_944, 98_392, 3_323),
        ("mushroom", 813, 574_431, 4_885, 547),
        ("mushroom", 82, None, 51_640, 6_768),
        ("mushroom", 10, None, 145_482, 30_809),
        ("chess", 1200, None, 1_892_002, None),
        ("chess", 1000, None, None, 114_382),
        ("T10I4D100K", 3, None, 1_450_631, None),
        ("retail", 2, None, 2_109_005, 981_952),
    ]
    for kind, rows in zip(("", "CLOSED", "MAXIMAL"), counts, strict=True)
    if rows
}


def _rewrite(folder):
    digests = {}
    with contextlib.chdir(folder):
        for name, case in CASES.items():
            rows = case.peer()
            assert len(rows) == case.rows, (name, len(rows))
            digests[name] = f"{digest(rows):016x}"
    DIGESTS.write_text(json.dumps(digests, indent=2) + "\n")


if __name__ == "__main__":
    _rewrite(sys.argv[1])
