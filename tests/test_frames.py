"""Wide tables as pandas and CSV files deliver them."""

import csv

import pandas as pd
import pytest

import minerule_sql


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


def test_a_column_of_sets_gets_a_note(con, caplog):
    frame = pd.DataFrame({"basket": [{"a", "b"}, frozenset("a")]})
    itemsets(con, "basket", frame=frame)
    assert ".map(list)" in caplog.text
    assert itemsets(con, "basket", frame=frame.map(list)) == {"a": 2, "b": 1}


def test_yes_and_no_in_a_csv_file_get_a_note(con, caplog, tmp_path):
    path = tmp_path / "owners.csv"
    path.write_text("id,owner\n1,yes\n2,no\n")
    spelled = f"read_csv('{path}', types = {{'owner': 'VARCHAR'}})"
    assert itemsets(con, "COLUMNS(owner)", spelled) == {"owner=yes": 1, "owner=no": 1}
    assert not caplog.messages
    assert itemsets(con, "COLUMNS(owner)", f"'{path}'") == {"owner=true": 1, "owner=false": 1}
    assert "types = {'owner': 'VARCHAR'}" in caplog.text
