"""The code in a hint about workbooks, TOP, gaps or partitions runs as it stands."""

import re

import duckdb
import fastexcel
import pytest
import xlsxwriter

from minerule_sql import MineRuleError, mine
from minerule_sql.command.workbook import write_workbook

VISITS = """CREATE TABLE visits AS
    SELECT who, TIMESTAMP '2026-01-01' + to_days(day) AS ts, what
    FROM (VALUES (1, 0, 'a'), (1, 0, 'b'), (1, 1, 'c'), (1, 20, 'd'), (2, 0, 'a'), (2, 40, 'd'))
    t(who, day, what)"""
RULES = "MINE RULE SELECT 1..1 what AS BODY, what AS HEAD, COUNT"
A_THEN_D = "WHERE BODY.what = 'a' AND HEAD.what = 'd' FROM visits GROUP BY who"


@pytest.fixture(autouse=True)
def _visits(tmp_path, monkeypatch, con):
    monkeypatch.chdir(tmp_path)
    con.execute(f"SET autoinstall_known_extensions = false; {VISITS}")
    con.execute("SET extension_directory = ?", [str(tmp_path)])


def refusal(con, text, **params):
    with pytest.raises(MineRuleError) as caught:
        mine(text, con, params)
    return caught.value


@pytest.mark.parametrize("before", ["", "CREATE TABLE x AS FROM 'book.xlsx';"])
def test_another_sheet_and_ordinary_sql(con, before):
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["note", "Read me"])
        book.add_worksheet("codes").write_column(0, 0, ["code", *[7] * 1100, "A1"])
    text = "MINE ITEMSETS SELECT code AS ITEMSET, COUNT FROM {} EXTRACTING ITEMSETS WITH COUNT: 1"
    hint = refusal(con, before + text.format("'book.xlsx'")).hint
    names = {"fastexcel": fastexcel, "path": "book.xlsx", "name": "codes"}
    exec(hint.split("FROM sheet: ")[1], names)
    script = f"CREATE TABLE x AS FROM sheet; {text.format('x')}"
    found = mine(script, con, tables={"sheet": names["sheet"]})
    assert found.to_pydict() == {"itemset": [["7"], ["A1"]], "count": [1100, 1]}


@pytest.mark.parametrize(
    ("saved", "clause", "expected"),
    [
        ("['a', 'b'] AS body, ['d'] AS head", "", 1),
        ("['a', 'd'] AS itemset", "", 2),
        ("['250.10'] AS itemset", "", 1),
        ("[['a', 'b'], ['c']] AS body, ['d'] AS head", "SEQUENCE BY ts", 1),
        ("unnest([[], ['a']]) AS body, ['d'] AS head, 1 AS position", "", 2),
    ],
)
def test_rules_from_a_workbook(con, tmp_path, saved, clause, expected):
    con.execute("INSERT INTO visits VALUES (3, '2026-01-01', '250.10')")
    write_workbook(duckdb.sql(f"SELECT {saved}"), tmp_path / "rules.xlsx", True)
    rest = f"TO what FROM visits GROUP BY who {clause} RETURNING MEASURES (COUNT)"
    hint = refusal(con, f"APPLY RULES 'rules.xlsx' {rest}").hint
    start = re.search(r"APPLY RULES \(.*\)", hint)[0]
    assert set(mine(f"{start} {rest}", con)["count"].to_pylist()) == {expected}


@pytest.mark.parametrize(
    ("start", "slip"),
    [
        (RULES, "TOP 2 RULES BY LIFT"),
        (RULES, "NONREDUNDANT TOP 5 RULES"),
        (RULES, "RULES WITH SUPPORT: 1% TOP 5"),
        ("MINE ITEMSETS SELECT what AS ITEMSET", "CLOSED TOP 5 ITEMSETS"),
        ("MINE SEQUENCES SELECT what AS SEQUENCE", "TOP 5 SEQUENCES BY SUPPORT"),
    ],
)
def test_the_place_of_top(con, start, slip):
    text = f"{start} FROM visits GROUP BY who {'SEQUENCE BY ts' * ('SEQUENCE' in start)}"
    example = re.search(r"as in (.*)\.", refusal(con, f"{text} EXTRACTING {slip}").hint)[1]
    # There are two closed itemsets: ad and abcd.
    assert len(mine(f"{text} {example} WITH COUNT: 1", con)) == (2 if "CLOSED" in slip else 5)


def test_lift_when_counting_groups(con):
    text = f"{RULES}, LIFT {A_THEN_D} SEQUENCE BY ts COUNTING GROUPS EXTRACTING TOP 1 RULES"
    error = refusal(con, text)
    assert error.reason.startswith("LIFT is not available with COUNTING GROUPS.")
    mended = text.replace("COUNTING GROUPS", re.search("COUNTING EVENTS", error.hint)[0])
    # A d follows both events with a, and three of all five.
    assert mine(mended, con)["lift"].to_pylist() == [pytest.approx(5 / 3)]


@pytest.mark.parametrize(("gap", "expected"), [("30", 1), ("40", 2), ("39.6", 1), ("$days", 2)])
def test_a_gap_without_a_unit(con, gap, expected):
    text = f"{RULES} {A_THEN_D} SEQUENCE BY ts {{}} EXTRACTING RULES WITH COUNT: 1"
    params = {"days": 45} if "$" in gap else {}
    within = re.search("WITHIN .* DAY", refusal(con, text.format(f"WITHIN {gap}"), **params).hint)
    assert mine(text.format(within[0]), con, params)["count"].to_pylist() == [expected]


@pytest.mark.parametrize("key", ["who", "who % 2 AS odd"])
def test_every_rule_in_every_partition(con, key):
    con.execute("CREATE TABLE habits AS SELECT ['a'] AS body, ['b'] AS head")
    rest = f"TO what FROM visits PARTITION BY {key} GROUP BY ts RETURNING MEASURES (COUNT)"
    start = re.search(r"APPLY RULES \(.*\)", refusal(con, f"APPLY RULES habits {rest}").hint)[0]
    assert sorted(mine(f"{start} {rest}", con)["count"].to_pylist()) == [0, 1]
