"""Workbooks as people keep them give the clean sheet's result, or an error that names the cause."""

import sys
from datetime import date, datetime, time
from pathlib import Path

import duckdb
import openpyxl
import pytest
import xlsxwriter

import minerule_sql
from minerule_sql import MineRuleError

HEADER = ["receipt", "item", "qty"]
LINES = [[1, "tea", 1], [1, "jam", 2], [2, "tea", 1], [2, "jam", 1], [3, "tea", 4], [4, "bun", 1]]
RULES = """MINE RULE SELECT item AS BODY, item AS HEAD, SUPPORT, CONFIDENCE
    FROM {} GROUP BY receipt EXTRACTING RULES WITH SUPPORT: 50%, CONFIDENCE: 60%"""
FOUND = [(["jam"], ["tea"], 0.5, 1), (["tea"], ["jam"], 0.5, 2 / 3)]
COUNTS = "MINE ITEMSETS SELECT 1..1 {} AS ITEMSET, COUNT FROM {} EXTRACTING ITEMSETS WITH COUNT: 1"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch, con):
    monkeypatch.chdir(tmp_path)
    con.execute("SET autoinstall_known_extensions = false")


def save(*sheets, name="sales.xlsx", merged=()):
    book = openpyxl.Workbook()
    for at, rows in enumerate(sheets):
        sheet = book.create_sheet() if at else book.active
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(name)


def rows(con, text, **params):
    return [tuple(row.values()) for row in minerule_sql.mine(text, con, params).to_pylist()]


def counts(con, element, source="'sales.xlsx'"):
    return {item: count for [item], count in rows(con, COUNTS.format(element, source))}


@pytest.mark.parametrize(
    "sheets",
    [
        [[HEADER, *LINES]],
        [[["Sales"], ["Exported:", date(2026, 1, 2)], [], HEADER, *LINES]],
        [[[], [], *([None, *row] for row in [HEADER, *LINES])]],
        [[HEADER, [], *LINES[:3], [None, " "], *LINES[3:], [], [" "]]],
        [[], [HEADER, *LINES]],
        [[[" Receipt ", "ITEM\n", "qty", "qty"], *LINES]],
        [[HEADER, ["1", "tea", "1"], *LINES[1:]]],
        [[[*HEADER, "ratio"], *([*row, "#DIV/0!"] for row in LINES)]],
    ],
    ids=["clean", "titles", "margins", "gaps", "second", "headings", "text", "unused error"],
)
def test_a_sheet_gives_the_clean_result(con, sheets):
    save(*sheets)
    assert rows(con, RULES.format("'sales.xlsx' WHERE qty > 0")) == FOUND


def test_a_title_is_passed_over_where_no_column_is_named(con):
    save([["Survey"], [], ["age", "pet"], ["old", "cat"], [], ["old", "dog"]])
    text = COUNTS.format("COLUMNS(*)", "'sales.xlsx'").replace("COUNT F", "SUPPORT F")
    assert rows(con, text) == [(["age=old"], 1), (["pet=cat"], 0.5), (["pet=dog"], 0.5)]


@pytest.mark.parametrize(
    "sheet",
    [
        [["age", "pet"], [], ["old", "cat", "a note"], ["old", "dog"]],
        [["age", "pet"], ["old", "cat"], ["old", "dog", "a", "long", "note"]],
        [*[[]] * 60, ["Sales"], ["By:", "Ann"], ["age", "pet"], ["old", "cat"], ["old", "dog"]],
    ],
)
def test_no_header_is_taken_for_a_title(con, sheet):
    save(sheet)
    assert counts(con, "COLUMNS(*)")["age=old"] == 2


def test_no_row_is_taken_for_a_header(con):
    save([["old", 65], ["young", 20], ["young", 21]])
    with pytest.raises(MineRuleError, match="looks like data"):
        counts(con, "COLUMNS(*)")


def test_an_empty_row_of_a_one_hot_sheet_is_a_basket(con):
    save([["Baskets"], ["tea", "jam"], ["x"], [], ["x", "x"], [None, "x"]])
    text = COUNTS.format("PRESENT COLUMNS(*)", "'sales.xlsx'").replace("COUNT F", "SUPPORT F")
    assert rows(con, text) == [(["jam"], 0.5), (["tea"], 0.5)]


def test_text_is_converted_as_the_hint_says(con):
    save(
        [["n", "day", "iso"], [10, "31/01/2026", "2026/01/31"], ["n/a", "01/02/2026", "2026/02/01"]]
    )
    for test in (
        "try_cast(n AS DOUBLE) > 9",
        "strptime(day, '%d/%m/%Y') < '2026-02-01'",
        "iso < DATE '2026-02-01'",
    ):
        assert counts(con, "(1)", f"'sales.xlsx' WHERE {test}") == {1: 1}


def test_a_merged_cell_holds_for_all_its_rows(con):
    save([HEADER, *LINES], merged=["A2:A3", "A4:A5", "C2:C7"])
    assert rows(con, RULES.format("'sales.xlsx' WHERE qty IS NOT NULL")) == FOUND
    assert rows(con, RULES.format("'sales.xlsx'")) == FOUND


@pytest.mark.parametrize(
    "source",
    [
        "$path",
        "sales.xlsx",
        "'part*.xlsx'",
        "(SELECT * FROM 'sales.xlsx' WHERE qty > 0)",
        "'sales.xlsx' JOIN 'prices.xlsx' p USING (item) WHERE p.price > 1 AND sales.qty > 0",
    ],
)
def test_a_workbook_stands_wherever_a_table_can(con, source, process):
    save([HEADER, *LINES])
    save([HEADER, *LINES[:3]], name="part1.xlsx")
    save([row[::-1] for row in [HEADER, *LINES[3:]]], name="part2.xlsx")
    save([["item", "price"], ["tea", 2.5], ["jam", 10], ["bun", 3]], name="prices.xlsx")
    assert rows(con, RULES.format(source), path="sales.xlsx") == FOUND
    assert not con.sql("SHOW ALL TABLES").fetchall()


def test_ctes_explain_and_apply_read_it(con):
    save([HEADER, *LINES])
    assert rows(con, f"WITH s AS (FROM 'sales.xlsx') FROM ({RULES.format('s')})") == FOUND
    assert rows(con, "EXPLAIN " + RULES.format("'sales.xlsx'"))
    text = f"""CREATE TABLE r AS {RULES.format("'sales.xlsx'")};
        SELECT receipt, item FROM (APPLY RULES r TO item FROM 'sales.xlsx' GROUP BY receipt
        RETURNING RECOMMENDATIONS)"""
    assert rows(con, text) == [(3, "jam")]


def test_no_code_is_changed_by_a_type(con):
    late = ["85123A", "007", "NA", "250.10", 250.1]
    save([["code", "plain"], *[[7, 7]] * 1100, *([code, "7"] for code in late)])
    assert counts(con, "code") == {"7": 1100} | dict.fromkeys(map(str, late), 1)
    assert counts(con, "plain") == {7: 1105}


def test_values_keep_their_types_and_digits(con):
    values = {
        "day": date(2026, 1, 2),
        "moment": datetime(2026, 1, 2, 3, 4, 5),
        "clock": time(3, 4),
        "flag": True,
        "share": 1.23456789012345e-7,
    }
    save([list(values), list(values.values())])
    for name, value in values.items():
        element = "share * 1" if name == "share" else name
        assert counts(con, element) == {value: 1}


def test_a_formula_gives_its_saved_result(con):
    for result in (5, 0):  # 0 is what XlsxWriter saves if it is not told the result
        with xlsxwriter.Workbook("sales.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write("A1", "n")
            sheet.write_formula("A2", "=2+3", None, result)
        if result:
            assert counts(con, "n") == {5: 1}
    with pytest.raises(MineRuleError, match=r"A2 .* never saved"):
        counts(con, "n")


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ([[]], "is empty"),
        ([[HEADER]], "no rows"),
        ([[[" "]]], "no column|is empty"),
        ([[["Read me"], ["Sales of 2026"]], [HEADER, *LINES]], "(?s)no column .* another sheet"),
        ([[HEADER, *LINES, ["Total", None, 10]]], "Row 8 .* a total"),
        ([[HEADER, *LINES, [], ["Source: till"]]], "Row 9 .* a remark"),
        ([[HEADER, *LINES, HEADER, *LINES]], "header"),
        ([[HEADER, *LINES, [5, "tea", "n/a"]]], "qty is used as a number.* 'n/a'"),
        ([[HEADER, *LINES, [5, "#N/A", 1]]], "B8 .* #N/A"),
        ([[HEADER, *LINES, [5, '=LOWER("TEA")', 1]]], "B8 .* never saved"),
        ([[HEADER, *LINES, *[[]] * 9000, {16000: "x"}]], "very far"),
    ],
)
def test_a_doubtful_sheet_is_refused_with_its_cause(con, sheets, cause):
    save(*sheets)
    with pytest.raises(MineRuleError, match=cause) as refusal:
        rows(con, RULES.format("'sales.xlsx' WHERE qty > 0"))
    assert "read_csv" not in str(refusal.value)


def test_a_file_that_cannot_be_read_says_why(con, monkeypatch):
    save([HEADER, *LINES])
    Path("cut.xlsx").write_bytes(Path("sales.xlsx").read_bytes()[:-300])
    Path("text.xls").write_text("receipt,item\n1,tea\n")
    Path("locked.xlsx").write_bytes(b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"))
    causes = {"cut.xlsx": "damaged", "text.xls": "not a workbook", "locked.xlsx": "password"}
    for name, cause in {**causes, "gone.xlsx": "no workbook"}.items():
        with pytest.raises(MineRuleError, match=cause):
            rows(con, RULES.format(f"'{name}'"))
    with pytest.raises(MineRuleError, match="cannot be exported: it reads a workbook"):
        minerule_sql.to_sql(RULES.format("'sales.xlsx'"), con)
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(MineRuleError, match=r"\[excel\]"):
        rows(con, RULES.format("'sales.xlsx'"))
    con.execute("SET enable_external_access = false")
    with pytest.raises(MineRuleError, match="disabled"):
        rows(con, RULES.format("'sales.xlsx'"))


def test_each_row_is_a_basket_and_each_cell_an_item(con):
    baskets = [["nuts, salted", '12" pizza'], ["007", 7, "nuts, salted"], [], ["a;b"]]
    save([[], ["Item 1", "Item 2", "Item 3"], *baskets])
    with pytest.raises(MineRuleError, match=r"(?s)Line 2 .* skip := 2"):
        rows(con, "FROM read_baskets('sales.xlsx')")
    text = "FROM read_baskets('sales.xlsx', skip := 2)"
    expected = [(n, str(item)) for n, basket in enumerate(baskets, 3) for item in basket]
    assert rows(con, text) == expected
    assert duckdb.connect().execute(minerule_sql.to_sql(text, con)).fetchall() == expected


@pytest.mark.thorough
def test_online_retail_gives_the_rules_of_its_parquet_file(con, data):
    lines = f"'{data / 'online_retail.parquet'}'"
    with xlsxwriter.Workbook("sales.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["InvoiceNo", "StockCode"])
        for at, line in enumerate(con.sql(f"SELECT #1, #2 FROM {lines}").fetchall(), 1):
            sheet.write_row(at, 0, [int(code) if code.isdigit() else code for code in line])
    text = """MINE RULE SELECT StockCode AS BODY, StockCode AS HEAD FROM {} GROUP BY InvoiceNo
        EXTRACTING RULES WITH SUPPORT: 0.5%, CONFIDENCE: 50%"""
    found = rows(con, text.format("'sales.xlsx'"))
    assert len(found) == 6223
    assert found == rows(con, text.format(lines))
