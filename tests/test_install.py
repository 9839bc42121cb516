"""The package works once installed, and what is too slow or large for `make test`."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import minerule_sql
from tests.searches import DEPTH_FIRST, every_search

CHECKOUT = Path(__file__).resolve().parents[1]
STATEMENT = """MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD, COUNT, CONFIDENCE
    FROM 'sales.csv' GROUP BY receipt EXTRACTING RULES WITH SUPPORT: 50%, CONFIDENCE: 80%"""


def run(folder, *command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def new_environment(folder):
    venv.create(folder / "venv", with_pip=True)
    return folder / "venv" / "bin"


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    programs = new_environment(folder)
    run(folder, programs / "pip", "wheel", "--no-deps", CHECKOUT)
    [wheel] = folder.glob("*.whl")
    run(folder, programs / "pip", "install", wheel)
    return programs


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """What is committed, without what only the work tree has."""
    folder = tmp_path_factory.mktemp("git")
    programs = new_environment(folder)
    run(folder, programs / "pip", "install", f"git+{CHECKOUT.as_uri()}")
    return programs


@pytest.mark.parametrize("counting", ["auto", "kernel"])
@pytest.mark.parametrize("install", ["from_wheel", "from_git"])
def test_the_command_mines_a_csv_file(request, tmp_path, install, counting):
    (tmp_path / "sales.csv").write_text("receipt,item\n1,tea\n1,milk\n2,tea\n2,milk\n3,milk\n")
    minerule = request.getfixturevalue(install) / "minerule"
    printed = run(tmp_path, minerule, "--counting", counting, "-csv", "-c", STATEMENT)
    assert printed.splitlines() == ["body,head,count,confidence", "[tea],[milk],2,1.0"]


def test_the_wheel_runs_the_manual(from_wheel, tmp_path):
    [wheel] = from_wheel.parents[1].glob("*.whl")
    run(tmp_path, from_wheel / "pip", "install", f"{wheel}[test,spark]")
    # A copy without the package's source, so that only the installed one can be imported.
    for folder in ("benchmarks", "docs", "examples", "tests"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    for file in ("CHANGELOG.md", "README.md", "pyproject.toml"):
        shutil.copy(CHECKOUT / file, tmp_path)
    where = run(
        tmp_path, from_wheel / "python", "-c", "import minerule_sql as m; print(m.__file__)"
    )
    assert Path(where.strip()).is_relative_to(from_wheel.parent)
    pages = ["tests/docs/test_manual.py", "tests/docs/spark_page.py"]
    run(tmp_path, from_wheel / "pytest", *pages, "-k", "test_examples and not cold")


LAST_ACT = """
import duckdb, minerule_sql

def main():
    con = duckdb.connect()
    con.execute("CREATE TABLE t AS SELECT range // 3 AS b, range % 7 AS item FROM range(300000)")
    print(len(minerule_sql.mine('''MINE ITEMSETS SELECT DISTINCT 1..1 item AS ITEMSET
        FROM t GROUP BY b EXTRACTING ITEMSETS WITH SUPPORT: 1%''', con)))

main()
"""


def test_a_script_that_mines_as_its_last_act_exits_cleanly(tmp_path):
    assert [run(tmp_path, sys.executable, "-c", LAST_ACT) for _ in range(20)] == ["7\n"] * 20


@pytest.mark.parametrize("options", [{}, DEPTH_FIRST], ids=["default", "depth first"])
def test_more_text_than_one_arrow_array_holds_is_read(con, cold, options):
    text = """MINE RULE SELECT DISTINCT items AS BODY, items AS HEAD, COUNT
        FROM (SELECT [repeat('a', 1100), repeat((range % 2)::VARCHAR, 1100)] AS items
              FROM range(1100000))
        EXTRACTING RULES WITH SUPPORT: 10%"""
    assert minerule_sql.mine(text, con, **options)["count"].to_pylist() == [550_000] * 4


@every_search
def test_more_text_than_one_arrow_array_holds_is_returned(con, search):
    text = """MINE ITEMSETS SELECT DISTINCT 2..2 item AS ITEMSET
        FROM (SELECT 1 AS basket, repeat('a', 25000) || range AS item FROM range(300))
        GROUP BY basket EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS"""
    itemsets = minerule_sql.mine(text, con, **search)["itemset"]
    itemsets.validate(full=True)
    assert len(itemsets) == 300 * 299 // 2
    assert itemsets.nbytes > 2**31
