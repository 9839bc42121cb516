"""Each example finds what its data was made to hold."""

import runpy
from pathlib import Path

import pytest

import minerule_sql

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def run(con, name):
    return minerule_sql.mine((EXAMPLES / name).read_text(encoding="utf-8"), con).to_pylist()


def sides(rules):
    return [(rule["body"], rule["head"]) for rule in rules]


def count(con, rows):
    [(number,)] = con.sql(f"SELECT count(*) FROM ({rows})").fetchall()
    return number


def test_demo_prints_the_shops_errands(capsys):
    runpy.run_path(str(EXAMPLES / "demo.py"), run_name="__main__")
    rules = [line.split(" => ") for line in capsys.readouterr().out.splitlines() if " => " in line]
    bodies = {rest[:14].strip(): set(body.strip().split(", ")) for body, rest in rules}
    assert bodies["spaghetti"] <= {"tomato sauce", "parmesan", "red wine"}
    assert bodies["tortillas"] <= {"salsa", "avocados", "minced beef"}
    assert "baby wipes" in bodies["nappies"]
    assert "bread" not in bodies  # it is popular, but belongs to no errand


def test_boots_are_returned(con):
    [rule] = run(con, "returns.sql")
    assert sides([rule]) == [(["boots"], ["boots"])]
    assert rule["count"] == count(con, "FROM orders WHERE product = 'boots' AND quantity < 0")
    assert rule["body_count"] == count(con, "FROM orders WHERE product = 'boots' AND quantity > 0")


def test_gin_and_tonic_remain_without_the_bag(con):
    [rule] = run(con, "staple.sql")
    assert sides([rule]) == [(["gin"], ["tonic"])]
    assert rule["group_count"] == count(con, "SELECT DISTINCT receipt FROM sales")
    assert count(con, "FROM with_bag WHERE head = ['bag']") == 5


def test_each_country_has_its_own_favourite(con):
    assert [(rule["country"], rule["head"]) for rule in run(con, "countries.sql")] == [
        ("Belgium", ["mayonnaise"]),
        ("Britain", ["vinegar"]),
        ("Canada", ["gravy"]),
    ]


def test_a_slow_fan_foretells_a_failure(con):
    rule, *noise = run(con, "alarms.sql")
    assert sides([rule]) == [([["fan slow"]], ["FAIL"])]
    assert rule["confidence"] == pytest.approx(0.6, abs=0.06)  # a few more follow by chance
    assert [other["lift"] for other in noise] == pytest.approx([1] * 5, abs=0.25)


def test_a_stove_comes_after_a_tent_and_then_gas(con):
    offers = run(con, "next_purchase.sql")
    assert [(o["customer"], o["offer"], o["days"]) for o in offers] == [
        (1, "stove", 7),
        (2, "gas", 12),
    ]


def test_older_graduates_earn_well(con):
    [rule] = run(con, "census.sql")
    age, education = rule["body"]
    assert age.startswith("age=[40,")
    assert (education, rule["head"]) == ("education=degree", ["income=high"])
    assert rule["confidence"] == pytest.approx(0.85, abs=0.04)


def test_wine_goes_with_cheese_as_categories(con):
    assert sides(run(con, "product_tree.sql")) == [(["category=wine"], ["category=cheese"])]


def test_the_tent_and_its_mat_earn_most(con):
    best = run(con, "bundles.sql")[0]
    lines = "FROM sales WHERE sku IN ('tent', 'mat') AND invoice % 100 > 0"
    [(revenue,)] = con.sql(f"SELECT sum(quantity * price) {lines}").fetchall()
    assert best == {"itemset": ["mat", "tent"], "count": 80, "revenue": revenue}


def test_only_the_drink_with_cheese_differs(con):
    found = {
        (*rule["body"], *rule["head"]): rule["change"] > 1 for rule in run(con, "differences.sql")
    }
    assert found == {("cheese", "beer"): True, ("cheese", "wine"): False}


def test_a_short_list_predicts_all_but_the_noise(con):
    assert run(con, "income.sql") == [{"accuracy": pytest.approx(0.9, abs=0.02)}]
    assert count(con, "FROM model") == 3
