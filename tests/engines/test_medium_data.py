"""Seeded tables that are large enough to reach all of the kernel, against a plain bitset miner."""

from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import minerule_sql
from minerule_sql.engines import held
from minerule_sql.kernel.counting import groups
from minerule_sql.kernel.results import lists, ordering
from minerule_sql.kernel.sets import depth_first, trie
from tests.engines.bitset_miner import frequent_sets, of_kind, rules_of
from tests.searches import APRIORI, DEPTH_FIRST


def independent(rng, count, chances):
    return [
        set(np.flatnonzero(row).tolist()) for row in rng.random((count, len(chances))) < chances
    ]


def patterned(rng, count, items, patterns, length):
    """Each basket is most of two patterns."""
    pool = [rng.choice(items, rng.integers(2, length + 1), replace=False) for _ in range(patterns)]
    pairs = (np.concatenate([pool[a], pool[b]]) for a, b in rng.integers(patterns, size=(count, 2)))
    return [set(both[rng.random(len(both)) < 0.85].tolist()) for both in pairs]


def skewed(rng, count, items, length):
    return [set(row) for row in (rng.zipf(1.3, (count, length)) % items).tolist()]


def repeated(rng, count, distinct, items):
    """Some thousands of times, and some once. The last two items are in all."""
    kinds = [one | {items, items + 1} for one in independent(rng, distinct, [0.62] * items)]
    return [kinds[at] for at in rng.zipf(1.2, count) % distinct]


# Each has a least count, and is there for what its comment names.
SHAPES = {
    "sparse": (4, lambda rng: patterned(rng, 3000, 900, 300, 6)),  # rows, then one-word bitmaps
    "skewed": (9, lambda rng: skewed(rng, 5000, 700, 6)),  # rows within rows
    "dense": (330, lambda rng: independent(rng, 4000, np.linspace(0.5, 0.92, 14))),  # merging
    "wide": (19, lambda rng: independent(rng, 12000, [0.1] * 70)),  # narrowing
    "equal baskets": (150, lambda rng: repeated(rng, 9000, 400, 12)),  # weights, shared subtrees
    "few": (3, lambda rng: independent(rng, 100, np.linspace(0.1, 0.7, 17))),  # two-word bitmaps
}
KINDS = ["", "CLOSED", "MAXIMAL", "GENERATOR"]


@cache
def shape(name):
    least, make = SHAPES[name]
    baskets = [basket for basket in make(np.random.default_rng(13)) if basket]
    return baskets, least, frequent_sets(baskets, least)


def load(con, baskets, shops=1):
    """An item costs its last digit."""
    numbers = np.repeat(np.arange(len(baskets)), [len(basket) for basket in baskets])
    items = np.array([item for basket in baskets for item in basket], np.int64)
    columns = {"basket": numbers, "item": items, "shop": numbers % shops, "price": items % 10}
    con.register("sales", pa.table(columns))


def itemsets(kind, least, sizes="", condition="", partition="", item="item", top=""):
    return f"""MINE ITEMSETS SELECT DISTINCT {sizes} {item} AS ITEMSET, COUNT {condition}
        FROM sales {partition} GROUP BY basket
        EXTRACTING {top} {kind} ITEMSETS WITH SUPPORT: {least} GROUPS"""


def rules(least, confidence, heads=1, condition="", partition=""):
    return f"""MINE RULE SELECT DISTINCT item AS BODY, 1..{heads} item AS HEAD,
        COUNT, BODY_COUNT, HEAD_COUNT, CONFIDENCE {condition} FROM sales {partition} GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: {least} GROUPS, CONFIDENCE: {confidence}"""


def as_found(table):
    """In the bitset miner's form, once it has been seen to be in the default order."""
    column = table.to_pydict()
    if "itemset" in column:
        keys, values = map(tuple, column["itemset"]), column["count"]
    else:
        keys = zip(map(tuple, column["body"]), map(tuple, column["head"]), strict=True)
        values = zip(column["count"], column["body_count"], column["head_count"], strict=True)
    ranked = [column[name] for name in ("confidence", "count") if name in column]
    order = list(zip(*ranked, strict=True))
    assert order == sorted(order, reverse=True)
    found = dict(zip(keys, values, strict=True))
    assert len(found) == len(table)
    return found


def cramp(patch):
    """Makes each buffer and piece tiny, and each new array dirty and fenced.

    It gives a function that says whether anything wrote past the end of one.
    """
    patch.setattr(depth_first, "_FIRST_ROOM", 1)
    patch.setattr(depth_first, "_MOST_MEMBERS", 1)
    patch.setattr(groups, "BLOCK_ROWS", 3000)
    patch.setattr(lists, "_CHUNK_ROWS", 700)
    for module in (held, ordering, trie):
        patch.setattr(module, "_PIECE_ROWS", 500)
    allocate, fences = pa.allocate_buffer, []

    def fenced(size):
        whole = np.frombuffer(allocate(size + 256), np.uint8)
        whole[:] = 0x5A
        fences.extend((whole[:128], whole[-128:]))
        return whole[128:-128]

    patch.setattr(pa, "allocate_buffer", fenced)
    return lambda: (np.concatenate(fences) != 0x5A).any()


def mined(con, statement):
    """On one thread with room to spare. Three threads in cramped arrays give the same table."""
    table = minerule_sql.mine(f"SET threads = 1; {statement}", con, **DEPTH_FIRST)
    with pytest.MonkeyPatch.context() as patch:
        has_overrun = cramp(patch)
        cramped = minerule_sql.mine(f"SET threads = 3; {statement}", con, **DEPTH_FIRST)
    assert not has_overrun()
    cramped.validate(full=True)
    assert cramped.equals(table)
    return table


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", SHAPES)
def test_itemsets(con, name, kind):
    baskets, least, frequent = shape(name)
    load(con, baskets)
    expected = of_kind(kind, frequent, len(baskets))
    assert as_found(mined(con, itemsets(kind, least))) == expected != {}


@pytest.mark.parametrize("name", SHAPES)
def test_rules(con, name):
    baskets, least, frequent = shape(name)
    load(con, baskets)
    assert as_found(mined(con, rules(least, 0.1))) == rules_of(frequent, 0.1) != {}


def test_rules_with_longer_heads(con):
    baskets, least, frequent = shape("sparse")
    load(con, baskets)
    assert as_found(mined(con, rules(least, 0.8, heads=3))) == rules_of(frequent, 0.8, 3) != {}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["sparse", "equal baskets"])
def test_a_cardinality_does_not_change_which_sets_are_condensed(con, name, kind):
    baskets, least, frequent = shape(name)
    load(con, baskets)
    expected = of_kind(kind, frequent, len(baskets))
    most = max(3, min(map(len, expected)))
    within = {items: count for items, count in expected.items() if 2 <= len(items) <= most}
    assert as_found(mined(con, itemsets(kind, least, f"2..{most}"))) == within != {}


@pytest.mark.parametrize("kind", [*KINDS, "RULES"])
@pytest.mark.parametrize("name", ["skewed", "dense"])
def test_partitions(con, name, kind):
    baskets, least, _ = shape(name)
    load(con, baskets, shops=3)
    clause = "PARTITION BY shop"
    statement = itemsets(kind, least, partition=clause)
    table = mined(con, rules(least, 0.5, partition=clause) if kind == "RULES" else statement)
    shops = table["shop"].to_numpy()
    assert (np.diff(shops) >= 0).all()
    for shop in range(3):
        frequent = frequent_sets(own := baskets[shop::3], least)
        expected = rules_of(frequent, 0.5) if kind == "RULES" else of_kind(kind, frequent, len(own))
        assert as_found(table.filter(shops == shop)) == expected != {}


CONDITIONS = {
    "HAVING SUM(BODY.price) < 9": lambda body, _: sum(item % 10 for item in body) < 9,
    "HAVING 7 IN BODY": lambda body, _: 7 in body,
    "WHERE BODY.price > 2 AND HEAD.price < 5": lambda body, head: (
        all(item % 10 > 2 for item in body) and head[0] % 10 < 5
    ),
}


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("name", ["skewed", "dense"])
def test_constraints(con, name, condition):
    baskets, least, frequent = shape(name)
    load(con, baskets)
    passes = CONDITIONS[condition]
    expected = {rule: counts for rule, counts in rules_of(frequent, 0.6).items() if passes(*rule)}
    assert as_found(mined(con, rules(least, 0.6, condition=condition))) == expected != {}


@pytest.mark.parametrize("kind", ["", "CLOSED", "GENERATOR"])
@pytest.mark.parametrize("name", ["skewed", "equal baskets"])
def test_top_k(con, name, kind):
    baskets, least, frequent = shape(name)
    load(con, baskets)
    expected = of_kind(kind, frequent, len(baskets))
    found = as_found(mined(con, itemsets(kind, least, top="TOP 400")))
    assert found.items() <= expected.items()
    assert list(found.values()) == sorted(expected.values(), reverse=True)[:400]


def test_text_of_every_length_in_arrays_that_hold_little(con, monkeypatch):
    monkeypatch.setattr(lists, "_CHUNK_BYTES", 40_000)
    baskets, least, frequent = shape("few")
    load(con, baskets)
    table = mined(con, itemsets("", least, item="repeat('é', item * item)"))
    assert as_found(table) == {tuple("é" * i * i for i in s): n for s, n in frequent.items()}


def test_long_closed_sets(con):
    """Basket n has the items up to n, so those are the closed sets."""
    load(con, [set(range(n + 1)) for n in range(300)])
    expected = {tuple(range(n + 1)): 300 - n for n in range(300)}
    assert as_found(mined(con, itemsets("CLOSED", 1))) == expected
    assert as_found(mined(con, itemsets("MAXIMAL", 2))) == {tuple(range(299)): 2}


@pytest.mark.thorough
@pytest.mark.parametrize("kind", [*KINDS, "RULES"])
@pytest.mark.parametrize("name", SHAPES)
def test_apriori_gives_the_very_same_table(con, name, kind):
    baskets, least, _ = shape(name)
    load(con, baskets)
    statement = rules(least, 0.1) if kind == "RULES" else itemsets(kind, least)
    table = minerule_sql.mine(statement, con, **DEPTH_FIRST)
    for way, search in APRIORI.items():
        assert minerule_sql.mine(statement, con, **search).equals(table), way
