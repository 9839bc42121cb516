import csv
import errno
import io
import json
import logging
import math
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import click
import pytest

from minerule_sql import __version__
from minerule_sql.command.main import main

COMMAND = [sys.executable, "-m", "minerule_sql"]
RULES = """MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD, SUPPORT, CONFIDENCE, CONVICTION
FROM read_baskets('baskets.csv') GROUP BY basket
EXTRACTING RULES WITH SUPPORT: 50%, CONFIDENCE: 60%"""


@pytest.fixture
def minerule(tmp_path, monkeypatch, capfd):
    """Runs the command in this process, in a folder that holds baskets.csv."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "baskets.csv").write_text("a,b\na,b\nb\nc\n")

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(logging.getLogger("minerule_sql"), "handlers", [])
        monkeypatch.setattr(sys, "argv", ["minerule", *arguments])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(code=ending.value.code or 0, out=out, err=err)

    return run


def test_rules_are_drawn_with_short_numbers(minerule):
    rows = [line.replace("│", " ").split() for line in minerule("-c", RULES).out.splitlines()]
    assert ["[a]", "[b]", "0.5", "1.0", "inf"] in rows
    assert ["[b]", "[a]", "0.5", "0.6667", "1.5"] in rows


@pytest.mark.parametrize("flag", ["-csv", "--csv"])
def test_csv(minerule, flag):
    assert minerule(flag, "-c", RULES).out == (
        "body,head,support,confidence,conviction\n"
        "[a],[b],0.5,1.0,inf\n"
        "[b],[a],0.5,0.6666666666666666,1.5\n"
    )


def test_csv_is_the_same_where_duckdb_may_not_write_files(minerule):
    query = """SELECT 'a,"b"' x, '' x, NULL n, e'1\\n2' AS "c,d", '#' h, ['=1+1', '牛奶'] l"""
    out = minerule("-csv", "-c", query).out
    assert list(csv.reader(io.StringIO(out))) == [
        ["x", "x", "n", "c,d", "h", "l"],
        ['a,"b"', "", "", "1\n2", "#", "['=1+1', 牛奶]"],
    ]
    assert minerule("-csv", "-c", f"SET enable_external_access = false; {query}").out == out


def test_json_is_valid_with_infinite_values(minerule):
    def parse(script):
        return json.loads(minerule("-json", "-c", script).out, parse_constant=pytest.fail)

    assert parse(RULES)[0] == {
        "body": ["a"],
        "head": ["b"],
        "support": 0.5,
        "confidence": 1,
        "conviction": math.inf,
    }
    odd = """SELECT ['-inf', 'nan', '-nan']::DOUBLE[] AS "NaN", '\\"Infinity' AS t"""
    assert parse(odd) == [{"NaN": [-math.inf, None, None], "t": '\\"Infinity'}]
    assert parse("SELECT 1 WHERE false") == []
    assert parse("FROM range(45000)") == [{"range": i} for i in range(45_000)]


def test_markdown_keeps_items_as_text(minerule):
    assert minerule("-markdown", "-c", "SELECT '<b>|[x](y)' AS an_item, 12 AS n").out == (
        "| an_item       |  n |\n|---------------|---:|\n| \\<b>\\|[x\\](y) | 12 |\n"
    )


def test_display_as_rules(minerule):
    script = """MINE ASSOCIATIONS IN RELEVANCE TO x, y
        FROM (VALUES ('a', 'b'), ('a', 'b'), ('c', 'b'), ('d', 'e')) t(x, y)
        WITH SUPPORT THRESHOLD = 50% WITH CONFIDENCE THRESHOLD = 90% DISPLAY AS RULES"""
    assert minerule("-c", script).out.startswith("x=a => y=b [0.5, 1.0")


def test_a_drawn_query_runs_once_and_says_where_it_is_cut(minerule):
    script = "CREATE SEQUENCE s; SELECT nextval('s') FROM range(100); SELECT nextval('s') + 1000"
    out = minerule("--max-rows", "6", "-c", script).out
    assert "100 rows" in out and "(6 shown)" in out and "1101" in out


def test_plans_are_printed_whole(minerule):
    assert "INSERT INTO" in minerule("-c", f"EXPLAIN {RULES}").out
    assert "\\n" not in minerule("-c", f"EXPLAIN ANALYZE {RULES}; EXPLAIN SELECT 1").out


def test_scripts_run_in_the_order_given(minerule, tmp_path):
    (tmp_path / "two.sql").write_text("\ufeffSELECT 2 AS b -- last")
    run = minerule("-csv", "-c", "SELECT 1 AS a", "-f", "two.sql", "-c", "SELECT 3 AS c")
    assert run.out.split() == ["a", "1", "b", "2", "c", "3"]
    assert minerule("-csv", stdin="SELECT 'é' AS a;".encode()).out == "a\né\n"


def test_only_statements_with_rows_print(minerule):
    script = "SET threads = 1; CREATE TABLE t AS SELECT 7; INSERT INTO t VALUES (8);"
    assert minerule("-csv", "-c", f"{script} SELECT count(*) AS Count FROM t").out == "Count\n2\n"


def test_a_database_is_written_unless_read_only(minerule):
    assert minerule("shop.duckdb", "-c", "CREATE TABLE t AS SELECT 7 AS n").code == 0
    run = minerule("shop.duckdb", "-readonly", "-csv", "-c", "FROM t; DROP TABLE t")
    assert (run.code, run.out) == (1, "n\n7\n") and "read-only" in run.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-c", RULES.replace("item AS BODY", "itme AS BODY")], "^^^"),
        (["-c", RULES, "--max-patterns", "1"], "max_patterns"),
        (["-c", "SELECT error('late' || range) FROM range(9)"], "late0"),
        (["-csv", "-c", "SELECT error('late' || range) FROM range(9)"], "late0"),
        (["-json", "-c", "SELECT if(range < 9e5, 1, error('late')) FROM range(1000000)"], "late"),
        (["-c", "SELECT error(chr(27) || '[2J')"], "\\u001b[2J"),
        (["-f", "absent.sql"], "absent.sql"),
        (["--counting", "fast"], "kernel"),
        (["--algorithm", "eclat"], "depth_first"),
        (["--algorithm", "depth_first", "--counting", "sql", "-c", RULES], "cannot count in SQL"),
        (["absent/shop.duckdb", "-c", "SELECT 1"], "absent"),
        (["--report", "absent/r.html", "-c", RULES], "absent"),
        (["--report", "r.html", "-c", "CREATE TABLE t (n INT)"], "no rules"),
    ],
)
def test_errors_exit_with_1(minerule, arguments, words):
    run = minerule(*arguments)
    assert run.code == 1 and words in run.err


@pytest.mark.parametrize("algorithm", ["apriori", "depth_first"])
def test_the_algorithm_can_be_chosen(minerule, algorithm):
    run = minerule("--algorithm", algorithm, "-csv", "-c", f"EXPLAIN {RULES}")
    assert f"-- {algorithm}, since the option asks for it" in run.out


def test_an_undecodable_script_is_refused(minerule):
    assert "not UTF-8" in minerule(stdin=b"SELECT 'caf\xe9'").err


def test_notes_go_to_standard_error(minerule):
    run = minerule("-csv", "-c", RULES.replace("50%", "90%"))
    assert (run.code, len(run.out.splitlines())) == (0, 1) and run.err.startswith("Note: ")


def test_to_sql_runs_on_stock_duckdb(minerule, con):
    rows = con.execute(minerule("--to-sql", "-c", RULES).out).fetchall()
    assert rows == [(["a"], ["b"], 0.5, 1, math.inf), (["b"], ["a"], 0.5, 2 / 3, 1.5)]


def test_report(minerule, tmp_path):
    (tmp_path / "baskets.csv").write_text("quince,medlar\n")
    assert minerule("--report", "r.html", "-c", f"FROM ({RULES})").code == 0
    assert "quince" in (tmp_path / "r.html").read_text()


def test_the_statement_in_the_help_runs(minerule):
    statement = re.search(r'-c "(.*)"', minerule("--help").out, re.DOTALL)[1]
    assert "[a],[b],0.5,1.0" in minerule("-csv", "-c", statement).out


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    return run.stdout, set(re.findall(r"\| +(\w+)$", run.stderr, re.MULTILINE))


def test_a_cold_start_imports_only_what_it_needs(tmp_path):
    out, modules = imported_by("--version")
    assert out == f"minerule {__version__}\n" and "click" in modules and "duckdb" not in modules
    (tmp_path / "baskets.csv").write_text("a,b\n")
    _, modules = imported_by("-c", RULES.replace("baskets.csv", f"{tmp_path}/baskets.csv"))
    assert "duckdb" in modules
    assert not modules & {"pandas", "polars", "numba", "rich", "prompt_toolkit", "IPython"}


@pytest.mark.parametrize("flag", ["-csv", "-json"])
def test_an_endless_result_streams_and_ends_quietly_on_a_closed_pipe(flag):
    command = [*COMMAND, flag, "-c", "FROM range(1000000000000)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert b"1000" in process.stdout.read(50_000)
            process.stdout.close()
            assert (process.wait(30), process.stderr.read()) == (141, b"")
        finally:
            process.kill()


def test_csv_appends_to_a_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("kept\n")
    with path.open("a") as out:
        subprocess.run([*COMMAND, "-csv", "-c", "SELECT 1 a; SELECT 2 b"], stdout=out, check=True)
    assert path.read_text().split() == ["kept", "a", "1", "b", "2"]


def test_windows_expands_no_argument(minerule, monkeypatch):
    monkeypatch.setenv("x", "expanded")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    assert minerule("-csv", "-c", "SELECT $$x$$ AS a").out == "a\nx\n"


@pytest.mark.parametrize("flag", ["-json", "--to-sql"])
def test_a_closed_pipe_on_windows_ends_quietly(minerule, monkeypatch, flag):
    def refuse(_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("minerule_sql.command.streams.write", refuse)
    monkeypatch.setattr("minerule_sql.command.runner.write", refuse)
    monkeypatch.setattr("minerule_sql.command.main._discard_output", lambda: None)
    ended = minerule(flag, "-c", "SELECT 1")
    assert (ended.code, ended.err) == (141, "")
