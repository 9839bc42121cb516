"""Wide tables as pandas and CSV files deliver them."""

import csv
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pytest

import minerule_sql

NOON = datetime(2020, 1, 1, 12)


def itemsets(con, elements, source="frame", frame=None):
    statement = (
        f"MINE ITEMSETS SELECT DISTINCT 1..1 {elements} AS ITEMSET, COUNT FROM {source}"
        " EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS"
    )
    found = minerule_sql.mine(statement, con, tables={} if frame is None else {"frame": frame})
    return {row["itemset"][0]: row["count"] for row in found.to_pylist()}


def test_one_hot_groceries_give_the_rules_of_the_baskets(con, data):
    path = data / "groceries_baskets.csv"
    with path.open() as file:
        baskets = [{item.strip() for item in line} for line in csv.reader(file)]
    frame = pd.DataFrame({item: [item in b for b in baskets] for item in set().union(*baskets)})
    statement = (
        "MINE RULE SELECT DISTINCT {0} AS BODY, {0} AS HEAD FROM {1}"
        " EXTRACTING RULES WITH SUPPORT: 0.1%, CONFIDENCE: 50%"
    )
    wide = statement.format("PRESENT COLUMNS(*)", "frame")
    long = statement.format("item", f"read_baskets('{path}') GROUP BY basket")
    rules = minerule_sql.mine(wide, con, tables={"frame": frame}).to_pylist()
    assert len(rules) == 5_668
    assert rules == minerule_sql.mine(long, con).to_pylist()


@pytest.mark.parametrize("kind", ["boolean", "Int8", "float64"])
def test_many_columns_with_missing_cells(con, kind):
    cells = {f"c{n}, ={n}": [n % 2, n % 3 == 0, None if n % 5 else 1, 0] for n in range(150)}
    frame = pd.DataFrame(cells).astype("float64").astype(kind)
    expected = {name: sum(map(bool, column)) for name, column in cells.items() if any(column)}
    assert itemsets(con, "PRESENT COLUMNS(*)", frame=frame) == expected


def test_columns_that_differ_by_case_get_a_note(con, caplog):
    frame = pd.DataFrame({"Milk": [1, 1], "milk": [1, 0], "tea": [0, 0], "tea_1": [0, 0]})
    assert itemsets(con, "PRESENT COLUMNS(*)", frame=frame) == {"Milk": 2, "milk_1": 1}
    [note] = caplog.messages
    assert "milk_1 is probably milk" in note
    assert "more columns" not in note


def late(usual, rare):
    """A column whose one rare value lies outside DuckDB's sample."""
    return pd.DataFrame({"x": pd.Series([usual] * 3001 + [rare] + [usual] * 2999, dtype=object)})


@pytest.mark.parametrize(
    ("usual", "rare", "expected"),
    [
        (85123, "85123A", {"85123": 6000, "85123A": 1}),
        (1, 1.5, {1: 6000, 1.5: 1}),
        (1, 2**70, {1: 6000, 2**70: 1}),
        (Decimal("1.1"), Decimal("1.12"), {Decimal("1.1"): 6000, Decimal("1.12"): 1}),
        (date(2020, 1, 1), NOON, {datetime(2020, 1, 1): 6000, NOON: 1}),
        ([1], [1.5, None], {1: 6000, 1.5: 1}),
        ([7], ["7A", 7], {"7": 6001, "7A": 1}),
        ([], ["a"], {"a": 1}),
        (float("nan"), ("a",), {"a": 1}),
        ({"a", "b"}, frozenset("a"), {"a": 6001, "b": 6000}),
    ],
)
def test_an_object_column_is_typed_by_all_its_values(con, usual, rare, expected):
    assert itemsets(con, "x", frame=late(usual, rare)) == expected


def test_arrays_of_unique_items_in_a_variable(con):
    sales = pd.DataFrame({"basket": [1, 1, 1, 2], "item": ["gin", "tonic", "gin", "gin"]})
    baskets = sales.groupby("basket")["item"].unique().reset_index()
    text = """MINE ITEMSETS SELECT DISTINCT 1..1 item AS ITEMSET, COUNT FROM baskets
        EXTRACTING TOP 5 ITEMSETS"""
    assert minerule_sql.mine(text, con).to_pydict() == {
        "itemset": [["gin"], ["tonic"]],
        "count": [2, 1],
    }
    assert baskets["item"].dtype == object


def test_other_columns_keep_their_types(con):
    sizes = pd.Categorical(["small", "large"], ["small", "large"], ordered=True)
    frame = pd.DataFrame({"size": sizes, "code": [1, "a"], "unread": [[1], 2]})
    found = minerule_sql.mine("SELECT code FROM frame ORDER BY size", con, tables={"frame": frame})
    assert found["code"].to_pylist() == ["1", "a"]


def test_dicts_with_different_keys_are_maps(con):
    frame = pd.DataFrame({"x": [{"tea": 1}, {"jam": 2, "tea": 1}]})
    assert itemsets(con, "map_keys(x)", frame=frame)["tea"] == 2


def test_a_column_that_no_type_holds_is_named(con):
    frame = late(True, 2)
    with pytest.raises(minerule_sql.MineRuleError, match=r"frame\['x'\].astype\(str\)"):
        itemsets(con, "x", frame=frame)
    frame["x"] = frame["x"].astype(str)
    assert itemsets(con, "x", frame=frame) == {"True": 6000, "2": 1}


def test_yes_and_no_in_a_csv_file_get_a_note(con, caplog, tmp_path):
    path = tmp_path / "owners.csv"
    path.write_text("id,owner\n1,yes\n2,no\n")
    spelled = f"read_csv('{path}', types = {{'owner': 'VARCHAR'}})"
    assert itemsets(con, "COLUMNS(owner)", spelled) == {"owner=yes": 1, "owner=no": 1}
    assert not caplog.messages
    assert itemsets(con, "COLUMNS(owner)", f"read_csv('{path}')") == {
        "owner=true": 1,
        "owner=false": 1,
    }
    assert "types = {'owner': 'VARCHAR'}" in caplog.text
