"""Runs the example notebook, and then further cells, in one real IPython kernel."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLE = Path(__file__).parents[2] / "examples" / "baskets.ipynb"
MINE = (
    "MINE RULE SELECT DISTINCT items AS BODY, items AS HEAD FROM frame"
    " EXTRACTING RULES WITH SUPPORT: $least, CONFIDENCE: 90%"
)
CELLS = {
    "setup": "import duckdb, pandas\nleast = 0.5\ncon = duckdb.connect()\n"
    "frame = pandas.DataFrame({'items': [['a', 'b'], ['a', 'b'], ['b'], ['c']]})",
    "assigned": f"%%minerule -o found\n{MINE}",
    "fetched": "found.select('body, head, support').fetchall()",
    "line": f"again = %minerule {MINE}\nagain.fetchall() == found.fetchall()",
    "created": "%%minerule con\nCREATE TABLE ages AS FROM (VALUES (21, 'x'), (25, 'x')) t(age, y);"
    "DEFINE HIERARCHY stages FOR age ON ages AS"
    " level1: {young} < level0: all level2: {20, ..., 39} < level1: young",
    "connection": "con.sql('FROM ages').shape",
    "remembered": "%%minerule con\nUSE HIERARCHY stages FOR age MINE ASSOCIATIONS"
    " IN RELEVANCE TO age, y FROM ages"
    " WITH SUPPORT THRESHOLD = 100% WITH CONFIDENCE THRESHOLD = 100% DISPLAY AS RULES",
    "mistake": "%%minerule\nMINE RULE SELECT DISTINCT",
    "no connection": "%%minerule frame\nSELECT 1",
    "alarm": "import os, signal, threading\n"
    "threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()\n"
    "%minerule FROM range(1000000000000) WHERE hash(range) = 1",
    "afterwards": "%minerule SELECT 6 * 7",
    "progress": "import time, minerule_sql.progress as progress\n"
    "from IPython.utils.capture import capture_output\nprogress._QUIET_SECONDS = 0\n"
    "with capture_output() as seen, progress.Progress(None):\n"
    "    for _ in range(2000):\n        time.sleep(0 if seen.outputs else 0.01)\n"
    "seen.outputs[0].data['text/plain']",
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    notebook = nbformat.read(EXAMPLE, as_version=4)
    example = list(notebook.cells)
    extra = {name: nbformat.v4.new_code_cell(source) for name, source in CELLS.items()}
    notebook.cells += extra.values()
    folder = tmp_path_factory.mktemp("notebook")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder))
        patch.setenv("PYTHONPATH", str(EXAMPLE.parents[2]))
        NotebookClient(notebook, allow_errors=True, timeout=120).execute(cwd=folder)
    return {"example": example, **extra}


def shown(cell):
    return "".join(
        output.get("text") or "\n".join(output.get("traceback", [])) or output.data["text/plain"]
        for output in cell.outputs
    )


def test_the_example_finds_what_it_planted(cells):
    code = [cell for cell in cells["example"] if cell.cell_type == "code"]
    assert [shown(c) for c in code if any(o.output_type == "error" for o in c.outputs)] == []
    assert any("[pasta]" in shown(cell) and "[pesto]" in shown(cell) for cell in code)


def test_frames_and_parameters_are_seen_and_the_result_is_assigned(cells):
    assert shown(cells["assigned"]) == ""
    assert shown(cells["fetched"]) == "[(['a'], ['b'], 0.5)]"
    assert shown(cells["line"]) == "True"


def test_a_named_connection_keeps_its_tables_and_hierarchies(cells):
    assert shown(cells["connection"]) == "(2, 2)"
    assert "young => y=x [1.0, 1.0" in shown(cells["remembered"])


def test_mistakes_fail_the_cell_without_a_traceback(cells):
    [error] = cells["mistake"].outputs
    assert error.ename == "MineRuleError"
    assert "LINE 1" in shown(cells["mistake"]) and ".py" not in shown(cells["mistake"])
    assert "frame is not a variable that holds" in shown(cells["no connection"])


def test_interrupting_the_kernel_cancels_the_statement(cells):
    assert [output.ename for output in cells["alarm"].outputs] == ["KeyboardInterrupt"]
    assert "42" in shown(cells["afterwards"])


def test_progress_shows_in_a_notebook(cells):
    assert "Mining: reading the source" in shown(cells["progress"])
