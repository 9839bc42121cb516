"""Which engine mines a statement, and that neither its rows nor a refusal depend on that."""

import subprocess
import sys

import pytest

from minerule_sql import MineRuleError, mine, to_sql
from minerule_sql.runtime import limits
from tests.engines.bitset_miner import frequent_sets, of_kind, rules_of
from tests.engines.test_medium_data import as_found, itemsets, load, rules, shape
from tests.plans import PLANS, QUERY, SALES, state
from tests.searches import DEPTH_FIRST, IN_KERNEL, IN_SQL

PLAIN = f"MINE RULE {QUERY}"
LINKED = PLAIN.replace("FROM", "WHERE BODY.price < HEAD.price FROM")
CLUSTERED = PLAIN.replace("BY basket", "BY basket CLUSTER BY day")


def engines(con, statement, **options):
    steps = mine(statement, con, **options).to_pylist()
    return [step["sql"] for step in steps if step["step"] in ("engine", "start again")]


def sales_of(con, rows):
    con.execute(f"""CREATE TABLE sales AS
        SELECT i // 3 AS basket, i % 4 AS item, i % 2 AS day, i AS price FROM range({rows}) r(i)""")


@pytest.mark.parametrize(
    ("statement", "options", "said"),
    [
        (PLAIN, {}, "depth_first, since it needs no candidates"),
        (PLAIN, {"counting": "kernel"}, "depth_first, since it needs no candidates"),
        (PLAIN, DEPTH_FIRST, "depth_first, since the option asks for it"),
        (PLAIN, IN_KERNEL, "apriori, since the option asks for it"),
        (PLAIN, IN_SQL, 'apriori, since counting="sql" asks for it'),
        (CLUSTERED, {}, "apriori, since it has clusters"),
        (LINKED, {}, "apriori, since a condition links its sides"),
    ],
    ids=lambda value: "" if value in (PLAIN, LINKED, CLUSTERED) else str(value),
)
def test_explain_names_the_engine_and_why(con, process, statement, options, said):
    sales_of(con, 100_000)
    [engine] = engines(con, f"EXPLAIN {statement}", **options)
    assert engine.startswith(f"-- {said}")


@pytest.mark.parametrize("search", [DEPTH_FIRST, IN_KERNEL, IN_SQL])
def test_the_engine_that_is_asked_for_is_the_one_that_runs(con, process, search):
    con.execute(SALES)
    steps = mine(f"EXPLAIN ANALYZE {PLAIN}", con, **search)["step"].to_pylist()
    assert ("search depth first" in steps) == (search is DEPTH_FIRST)
    assert ("level 3: join and prune" in steps) == (search is not DEPTH_FIRST)
    assert any("to the kernel" in step for step in steps) == (search is not IN_SQL)


def test_only_a_new_process_counts_a_small_input_in_sql(con, process):
    sales_of(con, 5_000)
    [engine] = engines(con, f"EXPLAIN ANALYZE {PLAIN}")
    assert ("apriori, since the input is small" if process == "cold" else "depth_first") in engine


def test_a_tiny_input_is_explained_alike_in_any_process(con, process):
    """The manual's example."""
    statement = """EXPLAIN ANALYZE MINE ITEMSETS SELECT DISTINCT items AS ITEMSET
        FROM (VALUES ([1, 2]), ([1, 3]), ([2, 3])) t(items)
        EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS"""
    rows = {step["step"]: step["rows"] for step in mine(statement, con).to_pylist()}
    assert rows["level 3: join and prune"] == 1
    assert rows["level 3: count, and keep the frequent"] == 0


@pytest.mark.parametrize(
    ("statement", "reason"), [(CLUSTERED, "it has clusters"), (LINKED, "a condition links")]
)
def test_depth_first_refuses_what_it_cannot_mine(con, statement, reason):
    con.execute(SALES)
    with pytest.raises(MineRuleError, match=f"depth-first engine cannot .*: {reason}") as raised:
        mine(statement, con, **DEPTH_FIRST)
    assert raised.value.hint == 'Leave out algorithm="depth_first".'
    assert mine(statement, con) == mine(statement, con, **IN_SQL)


def test_depth_first_leaves_rules_that_are_applied_to_the_counters(con):
    con.execute(SALES)
    statement = PLANS["apply"].replace("TOP 2 RECOMMENDATIONS", "MEASURES (COUNT)")
    assert mine(statement, con, **DEPTH_FIRST) == mine(statement, con, **IN_SQL)


def test_an_exported_script_is_apriori_in_any_process(con, process):
    con.execute(SALES)
    expected = [tuple(row.values()) for row in mine(PLAIN, con, **DEPTH_FIRST).to_pylist()]
    assert con.execute(to_sql(PLAIN, con)).fetchall() == expected


@pytest.mark.parametrize("algorithm", ["auto", "apriori"])
@pytest.mark.parametrize("level", [2, 3, 5])
def test_a_trial_may_give_up_at_any_level(con, cold, monkeypatch, level, algorithm):
    def spend(run, _seconds):
        if run.is_trial and run.depths.get("levels", 2) >= level:
            raise limits.SlowTrialError

    monkeypatch.setattr(limits, "spend", spend)
    baskets, least, frequent = shape("few")
    load(con, baskets)
    con.execute("CREATE TABLE stored AS FROM sales")
    statement, before = rules(least, 0.9).replace("sales", "stored"), state(con)
    first, second = engines(con, f"EXPLAIN ANALYZE {statement}", algorithm=algorithm)
    assert first.startswith("-- apriori")
    assert second.startswith(f"-- {algorithm.replace('auto', 'depth_first')} in the kernel")
    assert as_found(mine(statement, con, algorithm=algorithm)) == rules_of(frequent, 0.9)
    assert state(con) == before


def test_a_trial_gives_up_on_a_small_input_with_a_large_search(con, cold):
    baskets = [set(range(30)) - {n, n * 7 % 30} for n in range(30)]
    load(con, baskets)
    con.execute("CREATE TABLE stored AS FROM sales")
    statement = """MINE ITEMSETS SELECT DISTINCT item AS ITEMSET, COUNT FROM stored GROUP BY basket
        EXTRACTING ITEMSETS WITH SUPPORT: 21 GROUPS"""
    assert "depth_first in the kernel" in engines(con, f"EXPLAIN ANALYZE {statement}")[1]
    assert as_found(mine(statement, con)) == frequent_sets(baskets, 21)


def together(kind):
    return f"""MINE ITEMSETS SELECT DISTINCT item AS ITEMSET, COUNT
        FROM (SELECT range // 40 AS basket, range % 40 AS item FROM range(120)) GROUP BY basket
        EXTRACTING {kind} ITEMSETS WITH SUPPORT: 2 GROUPS"""


# One more basket, so that the 40 items are not in every one.
APART = "range(120) UNION ALL SELECT 9, 99)"


@pytest.mark.parametrize("limit", [{}, {"max_patterns": 100}], ids=["default", "100"])
def test_rows_and_refusals_are_the_same_in_any_process(con, process, limit):
    for kind in ("CLOSED", "MAXIMAL"):
        for statement in (together(kind), together(kind).replace("range(120))", APART)):
            assert as_found(mine(statement, con, **limit)) == {tuple(range(40)): 3}
    with pytest.raises(MineRuleError, match="frequent itemsets, past the limit of max_patterns"):
        mine(together(""), con, **limit)


def test_a_result_is_refused_for_memory_in_any_process(con, process):
    con.execute("SET memory_limit = '130MB'")
    statement = """MINE RULE SELECT DISTINCT 1..1 item AS BODY, item AS HEAD
        FROM (SELECT 1 AS basket, range AS item FROM range(730)) GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: 1 GROUPS"""
    with pytest.raises(MineRuleError, match=f"{730 * 729:,} rules .* memory_limit = 130 MB"):
        mine(statement, con)


def test_sets_that_are_not_generators_do_not_count_toward_the_limit(con, process):
    """Common items imply rare ones here, which the depth-first engine learns only at the end."""
    rare, common = set(range(6)), set(range(10, 16))
    baskets = [rare - {item} for item in rare] + [(rare | common) - {item} for item in common]
    baskets += [rare | common] + [common] * 20
    load(con, baskets)
    expected = of_kind("GENERATOR", frequent_sets(baskets, 1), len(baskets))
    assert as_found(mine(itemsets("GENERATOR", 1), con, max_patterns=len(expected))) == expected


def in_a_new_process(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()


def test_a_process_gives_the_same_answer_as_it_warms_up():
    statement = together("CLOSED").replace("range(120))", APART)
    printed = in_a_new_process(f"""
import minerule_sql
for _ in range(14):
    print(minerule_sql.mine({statement!r}, max_patterns=100).to_pylist())""")
    assert printed == [str([{"itemset": list(range(40)), "count": 3}])] * 14


def test_a_process_loads_the_kernel_once_it_has_mined_enough_and_never_pandas():
    printed = in_a_new_process(f"""
import sys, minerule_sql
minerule_sql.mine({SALES + "SELECT 1"!r})
for _ in range(20):
    found = minerule_sql.mine({PLAIN!r})
    print("numba" in sys.modules, "pandas" in sys.modules, hash(str(found.to_pylist())))""")
    has_numba, has_pandas, rows = zip(*map(str.split, printed), strict=True)
    assert (has_numba[0], has_numba[-1]) == ("False", "True")
    assert set(has_pandas) == {"False"}
    assert len(set(rows)) == 1


def test_generators_whose_edges_do_not_fit_go_to_apriori(con):
    con.execute("SET memory_limit = '200MB'")
    found = mine(
        """SELECT count(*) AS n FROM (MINE ITEMSETS SELECT DISTINCT i AS ITEMSET
        FROM (FROM range(19) a(b), range(18) c(i) WHERE b <> i) GROUP BY b
        EXTRACTING GENERATOR ITEMSETS WITH SUPPORT: 1 GROUPS)""",
        con,
    )
    assert found["n"].to_pylist() == [2**18 - 1]  # each item takes away one group


def test_explain_analyze_refuses_nothing_that_a_run_answers(con):
    statement = """MINE ITEMSETS SELECT DISTINCT i AS ITEMSET
        FROM (FROM range(7) a(b), range(12) c(i) WHERE b <> i // 2) GROUP BY b
        EXTRACTING CLOSED ITEMSETS WITH SUPPORT: 1 GROUPS"""
    options = {"counting": "kernel", "max_patterns": 100}
    assert len(mine(statement, con, **options)) == 2**6 - 1
    steps = mine(f"EXPLAIN ANALYZE {statement}", con, **options)
    assert "search depth first" in steps["step"].to_pylist()


def test_long_partition_keys_count_toward_the_result(con):
    statement = """MINE ITEMSETS SELECT DISTINCT i AS ITEMSET
        FROM (SELECT repeat('x', 4000) AS p, 1 AS b, range AS i FROM range(15))
        PARTITION BY p GROUP BY b EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS"""
    keys = mine(statement, con)["p"]
    assert len(keys) == 2**15 - 1
    assert max(map(len, keys.chunks)) <= 8192  # so that none passes Arrow's 2 GB
    con.execute("SET memory_limit = '200MB'")
    with pytest.raises(MineRuleError, match="32,767 itemsets take"):
        mine(statement, con)
