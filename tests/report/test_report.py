"""What the report accepts and refuses, and how it writes its file."""

import errno
import logging
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import minerule_sql
from minerule_sql import MineRuleError
from minerule_sql.reporting import contents
from minerule_sql.reporting.contents import as_arrow, fitted, page_contents

RULES = {"body": [["a", "b"], ["c"]], "head": [["c"], ["a"]], "support": [0.5, 0.25]}


def contents_in(rules):
    table = as_arrow(rules)
    return page_contents(table, fitted(None, table))


def contents_of(query):
    with duckdb.connect() as con:
        return contents_in(con.sql(query))


def names(page, side):
    [itemsets] = [one["values"] for one in page["sides"] if one["name"] == side]
    return [[page["itemNames"][item] for item in page["itemsets"][s]] for s in itemsets]


@pytest.mark.parametrize(
    "make",
    [
        pa.table,
        pl.DataFrame,
        lambda columns: pd.DataFrame(columns, index=[7, 3]),
        lambda columns: duckdb.connect().from_arrow(pa.table(columns)),
    ],
    ids=["arrow", "polars", "pandas", "relation"],
)
def test_every_kind_of_table_gives_its_rules(make):
    page = contents_in(make(RULES))
    assert names(page, "body") == RULES["body"]
    assert names(page, "head") == RULES["head"]
    assert [(c["name"], c["values"]) for c in page["columns"]] == [("support", [0.5, 0.25])]


@pytest.mark.parametrize(
    ("items", "shown"),
    [
        ("[9007199254740993, 2]", ["9007199254740993", "2"]),
        ("[DATE '2024-02-29']", ["2024-02-29"]),
        ("[{'item': 'hat', 'size': 3}]", ["{'item': hat, 'size': 3}"]),
        ("[1.50]::DECIMAL(4, 2)[1]", ["1.50"]),
        ("['a', NULL]", ["a", "NULL"]),
        ("NULL::VARCHAR[]", []),
    ],
)
def test_items_of_any_type_read_as_duckdb_prints_them(items, shown):
    assert names(contents_of(f"SELECT {items} AS BODY, ['x'] AS Head"), "body") == [shown]


def test_labels_are_shown_and_keep_items_apart():
    page = contents_of(
        "SELECT [1, 2, 3] AS body, [4] AS head, ['mug', 'mug', NULL] AS body_labels, "
        "['tea'] AS head_labels"
    )
    assert names(page, "body") == [["mug (1)", "mug (2)", "3"]]
    assert names(page, "head") == [["tea"]]
    assert page["columns"] == []


def test_partition_keys_are_texts_in_the_order_of_their_values():
    page = contents_of("SELECT unnest([10, 9, NULL, 10]) AS store, [1] AS body, [2] AS head")
    [store] = page["columns"]
    assert (store["texts"], store["values"]) == (["9", "10"], [1, 0, None, 1])


def test_numbers_reach_the_page_unchanged():
    page = contents_of(
        "SELECT [1] AS body, [2] AS head, 1 / 3 AS a, 0.1::FLOAT AS b, 0.25 AS c, "
        "'inf'::DOUBLE AS d, 'nan'::DOUBLE AS e, 9007199254740993 AS id"
    )
    *measures, identifier = page["columns"]
    assert [m["values"][0] for m in measures] == [1 / 3, 0.1, 0.25, float("inf"), None]
    assert identifier["texts"] == ["9007199254740993"]


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        (pa.table({"items": [["a"]]}), "no body and no head column. Its columns are: items"),
        (pa.table({"body": [["a"]]}), "has no head column"),
        (pa.table({"body": ["a"], "head": [["b"]]}), "in body, but that column is VARCHAR"),
        (pa.table(RULES | {"body_labels": [["x"], ["y"]]}), "row 1, body has length 2"),
        (pd.DataFrame({"body": [frozenset("a")], "head": [["b"]]}), "frozenset"),
        ("rules", "Cannot read this str"),
        (None, "Cannot read this NoneType"),
    ],
)
def test_a_table_that_holds_no_rules_is_refused(rules, reason, tmp_path):
    with pytest.raises(MineRuleError, match=reason):
        minerule_sql.report(rules, tmp_path / "r.html")
    assert list(tmp_path.iterdir()) == []


def test_a_relation_that_fails_is_reported():
    with pytest.raises(MineRuleError, match="out of stock"):
        contents_of("SELECT [1] AS body, [error('out of stock')::INT] AS head")


def test_a_cut_is_stated_in_the_log_and_on_the_page(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(contents, "MAX_RULES", 1)
    with caplog.at_level(logging.WARNING, "minerule_sql"):
        minerule_sql.report(pa.table(RULES), tmp_path / "r.html")
    assert "only the first 1 of 2 rules" in caplog.text
    assert "only the first 1 of 2 rules" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_failed_write_leaves_the_old_report(tmp_path, monkeypatch):
    target = tmp_path / "r.html"
    target.write_text("old")

    def fill_the_disk(path, text, encoding):
        path.write_bytes(text[:100].encode(encoding))
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(MineRuleError, match="No space left"):
        minerule_sql.report(pa.table(RULES), target)
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "old"


def test_a_replaced_report_stays_private(tmp_path):
    target = tmp_path / "r.html"
    target.touch(mode=0o600)
    minerule_sql.report(pa.table(RULES), str(target))
    assert target.read_bytes().rstrip().endswith(b"</html>")
    assert target.stat().st_mode & 0o777 == 0o600


def test_only_html_files_are_replaced(tmp_path):
    database = tmp_path / "shop.duckdb"
    database.write_text("precious")
    with pytest.raises(MineRuleError, match="will not replace"):
        minerule_sql.report(pa.table(RULES), database)
    assert database.read_text() == "precious"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(MineRuleError, match=r"Cannot write the report to .*absent"):
        minerule_sql.report(pa.table(RULES), tmp_path / "absent" / "r.html")


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(MineRuleError, match="pip install jinja2"):
        minerule_sql.report(pa.table(RULES), tmp_path / "r.html")


def test_the_extra_is_not_loaded_by_an_import():
    script = "import sys; from minerule_sql import report; print({'jinja2'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
