"""The package inside real dbt-duckdb, JupySQL, marimo and pandas."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import minerule_sql

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "dbt"
SALES = {"basket": [1, 1, 2, 2, 3], "item": ["gin", "tonic", "gin", "tonic", "tonic"]}
STATEMENT = """MINE RULE SELECT 1..n item AS BODY, 1..1 item AS HEAD, COUNT
FROM sales GROUP BY basket EXTRACTING RULES WITH SUPPORT: 50%, CONFIDENCE: 60%"""
RULES = [
    {"body": ["gin"], "head": ["tonic"], "count": 2},
    {"body": ["tonic"], "head": ["gin"], "count": 2},
]


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_dbt_keeps_the_rules_current(tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "shop")

    def offers():
        run(project, Path(sys.executable).with_name("dbt"), "build")
        with duckdb.connect(project / "shop.duckdb") as con:
            rows = con.sql("FROM offers").fetchall()
        return {(" ".join(body), offer): confidence for body, offer, confidence in rows}

    tea = {("jam", "tea"): 1, ("tea", "jam"): 4 / 5, ("bun jam", "tea"): 1, ("bun tea", "jam"): 1}
    assert offers() == tea | {("coffee", "bun"): 1}
    with (project / "seeds" / "order_lines.csv").open("a") as lines:
        lines.write("10,coffee,1\n11,coffee,1\n")
    assert offers() == tea


def test_jupysql_mines_a_data_frame(tmp_path):
    (tmp_path / "cells.ipy").write_text(f"""
import pandas as pd, minerule_sql
sales = pd.DataFrame({SALES})
session = minerule_sql.connect()
%load_ext sql
%sql session
rules = get_ipython().run_cell_magic("sql", "", {STATEMENT!r})
%sql CREATE TEMP TABLE other AS SELECT 1
rules.DataFrame().to_json("rules.json", orient="records")
""")
    run(tmp_path, sys.executable, "-m", "IPython", "cells.ipy")
    assert json.loads((tmp_path / "rules.json").read_text()) == RULES


def test_marimo_mines_a_data_frame(tmp_path):
    (tmp_path / "notebook.py").write_text(f"""
import marimo

app = marimo.App()

@app.cell
def _():
    import marimo as mo, pandas as pd, minerule_sql
    sales = pd.DataFrame({SALES})
    session = minerule_sql.connect()
    return mo, sales, session

@app.cell
def _(mo, sales, session):
    rules = mo.sql(f'''{STATEMENT}''', engine=session)
    rules.to_json("rules.json", orient="records")
    return (rules,)

if __name__ == "__main__":
    app.run()
""")
    run(tmp_path, sys.executable, "-m", "marimo", "export", "html", "notebook.py", "-o", "out.html")
    assert json.loads((tmp_path / "rules.json").read_text()) == RULES


@pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")
def test_pandas_reads_rules_whole_and_in_chunks():
    with minerule_sql.connect() as session:
        session.sql("CREATE TABLE sales AS FROM frame", tables={"frame": pd.DataFrame(SALES)})
        assert pd.read_sql(STATEMENT, session).to_dict("records") == RULES
        chunks = pd.read_sql(STATEMENT, session, chunksize=1)
        assert [chunk.to_dict("records") for chunk in chunks] == [RULES[:1], RULES[1:]]
        strict = pd.read_sql(STATEMENT.replace("60%", "$least"), session, params={"least": 0.9})
        assert strict.to_dict("records") == RULES[:1]
        with pytest.raises(Exception, match="no_such_table"):
            pd.read_sql(STATEMENT.replace("sales", "no_such_table"), session)
