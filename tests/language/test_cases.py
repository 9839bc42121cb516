"""Faults that users of other miners have met, where showing them takes more than one statement."""

import math
import random
import re
import subprocess
import sys
from itertools import product

import pyarrow as pa
import pytest

import minerule_sql
from tests.oracle.measures import COUNTS, NAMES, Counts, close, shown
from tests.searches import SEARCHES, every_search

RULES = "MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD"
ANY_SUPPORT = "EXTRACTING RULES WITH SUPPORT: 1 GROUPS"


def load(con, baskets):
    con.register("baskets", pa.table({"item": [list(basket) for basket in baskets]}))


def read_back(con, path):
    if path.suffix == ".parquet":
        return con.read_parquet(str(path))
    # From so few rows, DuckDB would take the quotes inside a list for the file's own.
    return con.read_csv(str(path), header=True, sep=",", quotechar='"')


def catalog(con):
    return con.sql("SELECT table_catalog, table_name FROM information_schema.tables").fetchall()


@every_search
def test_an_empty_result_has_the_types_of_a_full_one(con, search):
    load(con, ["ab", "cd", "ef"])
    full, none_frequent, no_rows = (
        minerule_sql.mine(f"{RULES} FROM baskets {rest}", con, **search)
        for rest in (
            ANY_SUPPORT,
            "EXTRACTING RULES WITH SUPPORT: 0.5",
            f"WHERE false {ANY_SUPPORT}",
        )
    )
    assert (len(full), len(none_frequent), len(no_rows)) == (6, 0, 0)
    assert full.schema == none_frequent.schema == no_rows.schema


def test_clean_data_gets_no_notes(con, caplog):
    load(con, ["ab", "ab", "ac", "c"])
    assert (
        len(minerule_sql.mine(f"{RULES} FROM baskets EXTRACTING RULES WITH SUPPORT: 0.5", con)) == 2
    )
    assert caplog.messages == []


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_infinity_survives_a_file(con, tmp_path, suffix):
    load(con, ["ab", "ab", "b", "c"])
    path = tmp_path / f"rules.{suffix}"
    minerule_sql.mine(f"COPY ({RULES}, CONVICTION FROM baskets {ANY_SUPPORT}) TO '{path}'", con)
    assert read_back(con, path).select("conviction::DOUBLE").fetchall() == [(math.inf,), (1.5,)]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_awkward_items_survive_mining_and_a_file(con, tmp_path, suffix):
    items = ["nuts, salted", "it's", "<b>&", "=1+1", "牛奶"]
    load(con, [items])
    path = tmp_path / f"rules.{suffix}"
    statement = f"{RULES} HAVING 'it''s' IN HEAD AND COUNT(BODY) = 4 FROM baskets {ANY_SUPPORT}"
    expected = (sorted(set(items) - {"it's"}), ["it's"])
    (rule,) = minerule_sql.mine(statement, con).to_pylist()
    assert (rule["body"], rule["head"]) == expected
    minerule_sql.mine(f"COPY ({statement}) TO '{path}'", con)
    assert read_back(con, path).select("body::TEXT[], head::TEXT[]").fetchall() == [expected]


def test_five_million_groups_overflow_no_measure(con):
    names = [name for name in NAMES if name != "p_value"]
    rules = minerule_sql.mine(
        f"""{RULES}, {", ".join(names)}, P_VALUE
        FROM (SELECT CASE i % 5 WHEN 0 THEN [1] WHEN 1 THEN [3] ELSE [1, 2] END AS item
              FROM range(5000000) r(i))
        EXTRACTING RULES WITH SUPPORT: 10%""",
        con,
    ).to_pylist()
    expected = [
        Counts(3_000_000, 3_000_000, 4_000_000, 5_000_000),
        Counts(3_000_000, 4_000_000, 3_000_000, 5_000_000),
    ]
    assert [tuple(rule[name] for name in COUNTS) for rule in rules] == expected
    for rule, counts in zip(rules, expected, strict=True):
        assert [name for name in names if not close(rule[name], shown(name, counts), 1e-12)] == []
        assert rule["p_value"] == 0


@pytest.mark.parametrize("extracting", ["RULES WITH SUPPORT: 2 GROUPS", "TOP 50 RULES"])
def test_result_ignores_row_order_threads_and_search(con, extracting):
    rng = random.Random(7)
    rows = [{"id": i, "item": f"i{k}"} for i in range(300) for k in rng.sample(range(25), 5)]
    results = []
    for threads, search in product([1, 8], SEARCHES.values()):
        rng.shuffle(rows)
        con.execute(f"SET threads = {threads}")
        con.register("sales", pa.Table.from_pylist(rows))
        statement = f"{RULES} FROM sales GROUP BY id EXTRACTING {extracting}"
        results.append(minerule_sql.mine(statement, con, **search))
    assert len(results[0]) >= 50
    assert all(result.equals(results[0]) for result in results)


def test_a_blow_up_is_refused_with_the_ways_out(con, process):
    with pytest.raises(minerule_sql.MineRuleError) as raised:
        minerule_sql.mine(f"{RULES} FROM (SELECT range(40) AS item) {ANY_SUPPORT}", con)
    advice = f"{raised.value.reason} {raised.value.hint}"
    for way_out in ("max.patterns", "support", r"cardinalit|1\.\.\d"):
        assert re.search(way_out, advice, re.IGNORECASE)
    assert catalog(con) == []


@every_search
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
def test_many_items_do_not_cost_their_square(search):
    # 50,000 items have 1.25 billion pairs: a byte for each would pass the bound.
    statement = f"""{RULES}
        FROM (SELECT [i % 50000, (i + 1 + i // 50000) % 50000] AS item FROM range(100000) r(i))
        {ANY_SUPPORT}"""
    program = (
        "import sys, pathlib, minerule_sql\n"
        f"print(len(minerule_sql.mine(sys.argv[1], **{search})))\n"
        "print(pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])"
    )
    output = subprocess.check_output([sys.executable, "-c", program, statement])
    rules, peak_kilobytes = map(int, output.split())
    assert rules == 200_000
    assert peak_kilobytes < 1_000_000


@every_search
def test_pairs_that_never_occur_do_not_count_toward_the_limit(con, search):
    load(con, [(i % 5000, (i + 1 + i // 5000) % 5000) for i in range(10_000)])
    statement = f"{RULES} FROM baskets {ANY_SUPPORT}"
    assert len(minerule_sql.mine(statement, con, **search)) == 20_000


@every_search
@pytest.mark.parametrize("name", ["body", "head", '"group"', "support", "n", "item1", '"my col"'])
def test_names_that_the_language_or_its_work_tables_might_use(con, name, search):
    rows = "(VALUES (1, 'a'), (1, 'b'), (2, 'a'))"
    con.execute(f"CREATE TABLE L1 AS FROM {rows} t(id, {name})")
    con.execute(f"CREATE TEMP TABLE C2 AS FROM {rows} t({name}, item)")
    before = catalog(con)
    for element, source in [(name, "L1 GROUP BY id"), ("item", f"C2 GROUP BY {name}")]:
        rules = minerule_sql.mine(
            f"MINE RULE SELECT DISTINCT {element} AS BODY, {element} AS HEAD, CONFIDENCE"
            f" FROM {source} {ANY_SUPPORT}",
            con,
            **search,
        )
        assert rules.to_pylist() == [
            {"body": ["b"], "head": ["a"], "confidence": 1},
            {"body": ["a"], "head": ["b"], "confidence": 0.5},
        ]
    assert catalog(con) == before
    for table in ("L1", "C2"):
        assert con.table(table).fetchall() == [(1, "a"), (1, "b"), (2, "a")]
