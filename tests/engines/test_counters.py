"""What small random tables do not reach: many blocks, spilled blocks, and long groups."""

import itertools
import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import minerule_sql
from minerule_sql.encode import source
from minerule_sql.executor import executor
from minerule_sql.kernel.counting import groups
from minerule_sql.kernel.encoding import numbering, stream_encoder
from minerule_sql.kernel.results import ordering
from minerule_sql.workers import Workers
from tests.engines import bitset_miner
from tests.searches import DEPTH_FIRST, IN_KERNEL, IN_SQL, apriori_searches, kernel_searches


def counts(table):
    return {(tuple(r["body"]), tuple(r["head"])): r["count"] for r in table.to_pylist()}


def skewed_baskets(seed, count):
    chance = random.Random(seed)
    return [{int(chance.paretovariate(0.7)) % 40 for _ in range(7)} for _ in range(count)]


def rows_of(baskets):
    rows = [{"basket": at * 7 - 99, "item": i} for at, items in enumerate(baskets) for i in items]
    random.Random(1).shuffle(rows)
    return pa.Table.from_pylist(rows)


def rules_of(baskets, least):
    rules = bitset_miner.rules_of(bitset_miner.frequent_sets(baskets, least))
    return {rule: count for rule, (count, _, _) in rules.items()}


RULES = """MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD, COUNT, CONFIDENCE
    FROM sales GROUP BY basket EXTRACTING RULES WITH SUPPORT: 4 GROUPS"""


@pytest.fixture
def tiny_blocks(monkeypatch, con, tmp_path):
    monkeypatch.setattr(groups, "BLOCK_ROWS", 500)
    monkeypatch.setattr(groups, "_SPILL_BYTES", 2000)
    monkeypatch.setattr(ordering, "_PIECE_ROWS", 100)
    con.execute(f"SET threads = 3; SET temp_directory = '{tmp_path}/spill'")
    yield
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("search", "bitmap_room"), [(IN_KERNEL, 0), (IN_KERNEL, 32), (DEPTH_FIRST, 32)]
)
def test_spilled_blocks_give_the_same_rules(con, tiny_blocks, monkeypatch, search, bitmap_room):
    monkeypatch.setattr(groups, "_BITMAP_BYTES_PER_ROW", bitmap_room)
    baskets = skewed_baskets(2, 1500)
    tables = {"sales": rows_of(baskets)}
    found = minerule_sql.mine(RULES, con, tables=tables, **search)
    assert counts(found) == rules_of(baskets, 4)
    assert found.equals(minerule_sql.mine(RULES, con, tables=tables, **IN_SQL))


@kernel_searches
def test_closures_merge_over_blocks(con, tiny_blocks, search):
    baskets = skewed_baskets(3, 900)
    expected = bitset_miner.of_kind("CLOSED", bitset_miner.frequent_sets(baskets, 3), len(baskets))
    text = """MINE ITEMSETS SELECT DISTINCT item AS ITEMSET, COUNT FROM sales GROUP BY basket
        EXTRACTING CLOSED ITEMSETS WITH SUPPORT: 3 GROUPS"""
    found = minerule_sql.mine(text, con, tables={"sales": rows_of(baskets)}, **search)
    closed = {(tuple(row["itemset"]), row["count"]) for row in found.to_pylist()}
    assert closed == set(expected.items())


# Each has the mining condition, the CLUSTER BY clause, and both as Python over (day, price).
LONG_GROUPS = {
    "later": ("", "day HAVING BODY.day < HEAD.day", lambda b, h: b[0] < h[0]),
    "not later": ("", "day HAVING BODY.day >= HEAD.day", lambda b, h: b[0] >= h[0]),
    "window": (
        "",
        "day HAVING HEAD.day - BODY.day BETWEEN 0 AND 3",
        lambda b, h: 0 <= h[0] - b[0] <= 3,
    ),
    "link": ("WHERE BODY.price + 9 = HEAD.price", "", lambda b, h: b[1] + 9 == h[1]),
    "both": (
        "WHERE BODY.price > HEAD.price + 50",
        "day HAVING abs(BODY.day - HEAD.day) < 3",
        lambda b, h: b[1] > h[1] + 50 and abs(b[0] - h[0]) < 3,
    ),
}


@apriori_searches
@pytest.mark.parametrize("name", LONG_GROUPS)
def test_groups_with_more_clusters_than_a_word_has_bits(con, tiny_blocks, name, search):
    condition, cluster_by, pairs = LONG_GROUPS[name]
    chance = random.Random(5)
    rows = [
        {
            "who": who,
            "item": chance.randrange(14),
            "day": chance.randrange(150),
            "price": chance.randrange(200),
        }
        for who in range(4)
        for _ in range(170)
    ]
    holders = set()
    for who in range(4):
        clusters = {}
        for row in (row for row in rows if row["who"] == who):
            items = clusters.setdefault(row["day"] if cluster_by else 0, {})
            items.setdefault(row["item"], []).append((row["day"], row["price"]))
        for (one, bodies), (other, heads) in itertools.product(clusters.items(), repeat=2):
            for head, theirs in heads.items():
                linked = sorted(
                    item
                    for item, mine in bodies.items()
                    if (item != head or one != other)
                    and any(itertools.starmap(pairs, itertools.product(mine, theirs)))
                )
                for size in (1, 2):
                    holders |= {(who, b, (head,)) for b in itertools.combinations(linked, size)}
    text = f"""MINE RULE SELECT DISTINCT 1..2 item AS BODY, item AS HEAD, COUNT {condition}
        FROM sales GROUP BY who {cluster_by and f"CLUSTER BY {cluster_by}"}
        EXTRACTING RULES WITH SUPPORT: 1 GROUPS"""
    tables = {"sales": pa.Table.from_pylist(rows)}
    found = minerule_sql.mine(text, con, tables=tables, **search)
    assert counts(found) == Counter((body, head) for _, body, head in holders)


@pytest.mark.parametrize("ids", [3000, 2**31 - 1])
@pytest.mark.parametrize("largest", [10, 10**6, 2**31 - 1])
def test_the_compiled_sort_orders_any_counts_and_ids(monkeypatch, largest, ids):
    """The largest ids leave a word only two bits for the ranks of thousands of ties."""
    monkeypatch.setattr(ordering, "_PIECE_ROWS", 400)
    chance, rows = random.Random(6), []
    for body in chance.sample(range(ids), 3000):
        body_count = chance.randint(largest - 9, largest)
        count = chance.choice([body_count, max(1, body_count - 1), chance.randint(1, body_count)])
        rows.append((body, chance.randrange(ids), count, body_count, chance.randint(1, 3)))
    columns = np.array(rows, np.int32).T.copy()
    pieces = [ordering.Rows(*columns[:, at : at + 700]) for at in range(0, len(rows), 700)]
    found = ordering.in_default_order(pieces, ids, ids, Workers(bytearray(1), threads=3))
    rows.sort(key=lambda row: (row[4], -row[2] / row[3], -row[2], row))
    assert list(zip(*found, strict=True)) == rows


@kernel_searches
@pytest.mark.parametrize("shift", [0, -3, 2**40])
@pytest.mark.parametrize("key", ["basket", "basket::VARCHAR"])
def test_a_source_streams_in_many_rounds(con, monkeypatch, key, shift, search):
    """Later rounds bring new items, items too large for an array, and NULLs."""
    monkeypatch.setattr(stream_encoder, "_ROUND_ROWS", 30)
    monkeypatch.setattr(numbering, "_SMALL", 30)
    monkeypatch.setattr(executor, "_BATCH_ROWS", 2048)
    baskets = [
        {item * (1 + at // 900) + shift for item in items}
        for at, items in enumerate(skewed_baskets(7, 2700))
    ]
    rows = [{"basket": at, "item": item} for at, items in enumerate(baskets) for item in items]
    rows += [{"basket": None, "item": shift}, {"basket": 9999, "item": None}]
    rows.sort(key=lambda row: row["item"] is None or row["item"] - shift >= 30)
    text = RULES.replace("GROUP BY basket", f"GROUP BY {key}").replace("CONFIDENCE", "GROUP_COUNT")
    found = minerule_sql.mine(text, con, tables={"sales": pa.Table.from_pylist(rows)}, **search)
    assert counts(found) == rules_of(baskets, 4)
    assert found["group_count"].unique().to_pylist() == [len(baskets) + 1]


@kernel_searches
def test_more_blocks_than_buckets(con, monkeypatch, search):
    monkeypatch.setattr(groups, "BLOCK_ROWS", 8)
    baskets = skewed_baskets(8, 900)
    found = minerule_sql.mine(RULES, con, tables={"sales": rows_of(baskets)}, **search)
    assert counts(found) == rules_of(baskets, 4)


@pytest.mark.parametrize("present", [False, True])
@kernel_searches
def test_a_wide_source_streams_in_many_rounds(con, monkeypatch, present, search):
    monkeypatch.setattr(stream_encoder, "_ROUND_ROWS", 30)
    monkeypatch.setattr(source, "_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(source, "_FEWEST_ROWS", 2048)
    chance = random.Random(9)
    rows = [{c: chance.choice([None, 0, 1, 1 + at // 2500]) for c in "abc"} for at in range(6000)]
    baskets = [
        {c if present else f"{c}={v}" for c, v in row.items() if v or (v == 0 and not present)}
        for row in rows
    ]
    text = RULES.replace("item", "PRESENT " * present + "COLUMNS(*)").replace("GROUP BY basket", "")
    tables = {"sales": pa.Table.from_pylist(rows)}
    found = minerule_sql.mine(text, con, tables=tables, **search)
    assert counts(found) == rules_of(baskets, 4)
    assert found.equals(minerule_sql.mine(text, con, tables=tables, **IN_SQL))
