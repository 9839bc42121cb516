"""`-o`, `--param` and the other flags for scheduled runs, and the shell's commands for files."""

import json
import logging
import os
from datetime import date, timedelta
from pathlib import Path

import duckdb
import openpyxl
import pyarrow.parquet as pq
import pytest

import minerule_sql
from minerule_sql.command.runner import Runner
from minerule_sql.command.shell import Shell
from minerule_sql.command.terminal import show_notes
from tests.command.test_command import minerule  # noqa: F401

# ruff: noqa: F811

SALES = """CREATE TABLE sales AS SELECT *, TIMESTAMP '2026-01-01' + to_hours(n) AS ts FROM (VALUES
    (1, '=1+1', 1), (1, 'b', 3), (2, '=1+1', 1), (2, 'b', 4), (3, 'b', 1), (4, 'c', 1), (5, 'c', 2),
    (6, 'c', 1), (7, 'c', 1)) t(basket, item, n);"""
RULES = """MINE RULE SELECT item AS BODY, item AS HEAD, SUPPORT, LIFT, CONVICTION
    FROM sales GROUP BY basket EXTRACTING RULES WITH SUPPORT: 2 GROUPS"""
TIMED = """MINE RULE SELECT item AS BODY, item AS HEAD, MEDIAN_GAP
    FROM sales GROUP BY basket SEQUENCE BY ts EXTRACTING RULES WITH COUNT: 2"""
KINDS = {
    "rules": RULES,
    "no rules": f"{RULES}, LIFT: 100",
    "itemsets": "MINE ITEMSETS SELECT n AS ITEMSET FROM sales GROUP BY basket "
    "EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS",
    "sequences": "MINE SEQUENCES SELECT item AS SEQUENCE FROM sales GROUP BY basket "
    "SEQUENCE BY ts EXTRACTING SEQUENCES WITH SUPPORT: 2 GROUPS",
    "timed rules": TIMED,
    "comparison": "MINE ITEMSETS SELECT item AS ITEMSET FROM sales COMPARE basket < 3 VERSUS "
    "basket >= 3 GROUP BY basket EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS",
    "rule list": "MINE RULE SELECT COLUMNS(n) AS BODY, item AS HEAD FROM sales "
    "EXTRACTING COVERING RULES WITH SUPPORT: 1 GROUPS",
    "apply": f"APPLY RULES ({RULES}) TO item FROM sales GROUP BY basket "
    "RETURNING RECOMMENDATIONS BY lift",
    "plain": "SELECT *, {'a': n} AS s, uuid '00000000-0000-0000-0000-000000000001' u FROM sales",
}


def cells(name):
    return list(openpyxl.load_workbook(name).active.values)


@pytest.mark.parametrize("kind", KINDS)
def test_every_result_goes_into_every_format(minerule, con, kind):
    runner = Runner(minerule_sql.connect(con), "table", 40, keep_last=True, prints=False)
    runner.run(SALES + KINDS[kind])
    for ending in ("csv", "json", "parquet", "xlsx", "html"):
        runner.save(f"out.{ending}")
    rows, names = runner.last.relation.fetchall(), runner.last.relation.columns
    assert rows or kind == "no rules"
    assert con.sql("FROM 'out.parquet'").fetchall() == rows
    assert con.sql("FROM 'out.csv'").shape == (len(rows), len(names))
    assert len(json.loads(Path("out.json").read_text())) == len(rows)
    assert (cells("out.xlsx")[0], len(cells("out.xlsx"))) == (tuple(names), len(rows) + 1)
    assert Path("out.html").read_text().lower().startswith("<!doctype html>")


def test_a_workbook_has_equal_numbers_and_no_formula(minerule):
    done = minerule(":memory:", SALES + RULES, "-o", "rules.xlsx")
    assert (done.code, done.out) == (0, "")
    assert cells("rules.xlsx")[1:] == [
        ("=1+1", "b", 2 / 7, 7 / 3, "inf"),
        ("b", "=1+1", 2 / 7, 7 / 3, 15 / 7),
    ]
    assert openpyxl.load_workbook("rules.xlsx").active["A2"].data_type == "s"


def test_each_value_gets_a_cell_that_holds_it(minerule):
    expected = {
        "0.1::DOUBLE + 0.2": 0.1 + 0.2,
        "1234567890123456789": "1234567890123456789",
        "9.50": 9.5,
        "'007'": "007",
        "'{=1+1}'": "{=1+1}",
        "'<r>&</r>'": "<r>&</r>",
        "[['a'], ['b', 'c']]": "a > b, c",
        "[7]": "7",
        "INTERVAL 36 HOUR": timedelta(hours=36),
        "DATE '1850-01-01'": "1850-01-01",
        "NULL::DATE": None,
        "true": True,
    }
    minerule("-o", "v.xlsx", "-c", f"SELECT DATE '2026-01-02', {', '.join(expected)}")
    day, *values = cells("v.xlsx")[1]
    assert (day.date(), values) == (date(2026, 1, 2), list(expected.values()))
    minerule("-o", "v.xlsx", "-c", "SELECT [1] body, [2] head, ['a'] body_labels")
    assert cells("v.xlsx") == [("body", "body_labels", "head"), ("1", "a", "2")]


def test_parquet_keeps_the_record_and_every_value(minerule):
    minerule("-o", "r.parquet", "-c", SALES + TIMED)
    assert (
        json.loads(pq.read_table("r.parquet").schema.metadata[b"minerule"])["relation"] == "later"
    )
    text = "APPLY RULES 'r.parquet' TO item FROM sales GROUP BY basket RETURNING MATCHES"
    assert "SEQUENCE BY" in minerule("-c", SALES + text).err
    done = minerule(
        "-o", "r.parquet", "-c", "SELECT to_microseconds(1500) gap, sum(9007199254740993)"
    )
    assert duckdb.connect().sql("FROM 'r.parquet'").fetchall() == [(0.0015, 2**53 + 1)]
    assert "gap is written in seconds" in done.err


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("old.xlsx", "FROM range(1048576)", "1,048,576 rows"),
        ("old.xlsx", "SELECT repeat('a', 40000)", "40,000 characters"),
        ("old.csv", "SELECT 1; SELECT error('late')", "late"),
        ("old.csv", "CREATE TABLE t (a INT)", "no result"),
        ("old.duckdb", "SELECT 1", "names no format"),
    ],
)
def test_a_failure_leaves_the_old_file(minerule, name, text, cause):
    Path(name).write_text("old")
    done = minerule("-o", name, "-c", text)
    assert done.code == 1
    assert cause in done.err
    assert Path(name).read_text() == "old"
    assert sorted(os.listdir()) == ["baskets.csv", name]


def test_a_parameter_is_a_number_or_text_and_never_sql(minerule):
    values = {
        "a": "5",
        "b": "0.07",
        "c": "1e-3",
        "d": "007",
        "e": "x'; DROP TABLE t; --=",
        "f": "nan",
    }
    flags = [f"--param={name}={value}" for name, value in values.items()]
    done = minerule(":memory:", f"SELECT {', '.join(f'${n} {n}' for n in values)}", "-json", *flags)
    assert json.loads(done.out) == [{**values, "a": 5, "b": 0.07, "c": 0.001}]
    text = SALES + RULES.replace("2 GROUPS", "$n GROUPS, CONFIDENCE: $c")
    flags = ["--param", "n=2", "--param", "c=0.9"]
    [line] = minerule("-csv", "-noheader", "-c", text, *flags).out.splitlines()
    assert line.endswith(",inf")
    assert minerule("--to-sql", "-c", text, *flags).code == 0
    assert "name=value" in minerule("-c", text, "--param", "n").err


def test_quiet_gives_no_notes(minerule):
    assert "Note" in minerule("-c", SALES + KINDS["no rules"]).err
    assert minerule("--quiet", "-c", SALES + KINDS["no rules"]).err == ""


def test_a_statement_is_not_taken_for_a_database(minerule):
    assert "Put -c" in minerule("SELECT 1").err
    assert os.listdir() == ["baskets.csv"]


@pytest.fixture
def enter(con, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("minerule_sql"), "handlers", [])
    shell = Shell(Runner(minerule_sql.connect(con), "csv", 40), show_notes(quiet=False))

    def obey(text):
        shell._obey(text)
        return "".join(capfd.readouterr())

    obey(SALES)
    return obey


def test_the_shell_keeps_the_last_result(enter):
    enter(RULES)
    assert enter(".schema sal%").startswith("CREATE TABLE sales(basket INTEGER")
    enter(".tables")
    assert enter("SELECT count(*) n FROM _; SELECT n + 1 m FROM _;") == "n\n2\nm\n3\n"


def test_the_shell_writes_files(enter):
    enter(RULES)
    assert "Wrote" in enter(".output r.parquet\nFROM _;")
    assert b"minerule" in pq.read_schema("r.parquet").metadata
    assert enter(".output a.txt\nSELECT 1 a;") + enter("SELECT 2 b;") == ""
    assert enter(".timer on\nSELECT 3 c;").startswith("Run time")
    assert enter(".timer off\n.output\nSELECT 4 d;") == "d\n4\n"
    assert Path("a.txt").read_text() == "a\n1\nb\n2\nc\n3\n"


def test_the_shell_gives_a_note_once_for_each_source(enter):
    enter("INSERT INTO sales (item) VALUES ('b'); CREATE TABLE copied AS FROM sales;")
    texts = [RULES, RULES.replace("2 GROUPS", "1 GROUPS"), RULES.replace("sales", "copied")]
    assert ["is NULL" in enter(text) for text in texts] == [True, False, True]
    assert all("No rule was found" in enter(KINDS["no rules"]) for _ in range(2))
