"""The manual's examples give what it shows, and its links lead somewhere."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.docs.manual import EXAMPLE, PAGES, ROOT, SPARK_PAGE, check

RUNNABLE = [p for p in PAGES if p != SPARK_PAGE and EXAMPLE.search(p.read_text("utf-8"))]
INDEX = ROOT / "docs" / "README.md"


@pytest.mark.parametrize(
    "process", [pytest.param("cold", marks=pytest.mark.thorough), "warm"], indirect=True
)
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples(page, con, tmp_path, process):
    check(page, con, tmp_path)


def test_examples_in_notebook_cells(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    page = (ROOT / "docs" / "guides" / "notebooks.md").read_text("utf-8")
    cells = re.findall(r"^```ipython\n(.*?)^```$", page, re.M | re.S)
    cells.append("assert rules.select('confidence').fetchall() == [(1.0,), (0.5,)]")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose(page)):
        yield ((page.parent / target).resolve() if target else page), anchor


def test_links_lead_somewhere():
    assert not [
        (page.name, path.name, anchor)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


def test_the_index_lists_every_page():
    assert set(PAGES) - {path for path, _ in links(INDEX)} <= {INDEX, ROOT / "README.md"}
