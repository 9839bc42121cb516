"""Runs the manual's examples, against whichever minerule_sql is importable.

A page's `sql` and `python` blocks run in order, in one scratch folder and on one connection, which
is also DuckDB's default. A `text` block right after a `sql` block is its result, row for row.
"""

import re
from pathlib import Path

import duckdb
import pytest

import minerule_sql
from tests.text_tables import as_lines

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sql|python)\n(.*?)^```$(?:\s*^```text\n(.*?)^```$)?", re.M | re.S)
# The Spark page needs Java, so its examples belong to tests/spark.
RUNNABLE = [p for p in PAGES if p.name != "spark.md" and EXAMPLE.search(p.read_text("utf-8"))]


@pytest.fixture
def session(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    previous = duckdb.default_connection()
    duckdb.set_default_connection(con)
    yield minerule_sql.connect(con)
    duckdb.set_default_connection(previous)


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples(page, session, process):
    text, variables = page.read_text("utf-8"), {}
    for example in EXAMPLE.finditer(text):
        language, code, expected = example.groups()
        lines_before = text.count("\n", 0, example.start(2))
        code = "\n" * lines_before + code  # so that an error gives the page's own line number
        if language == "python":
            exec(compile(code, page, "exec"), variables)
            continue
        *_, last = [result.to_arrow() for result in session.run(code, scope=variables)]
        if expected is not None:
            assert as_lines(last) == expected.splitlines(), f"{page.name}:{lines_before}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text("utf-8")):
            path = (page.parent / target).resolve() if target else page
            if path.is_relative_to(ROOT / "docs") or path.is_relative_to(ROOT / "examples"):
                found = path.exists() and (not anchor or anchor in anchors(path))
                broken += [] if found else [(page.name, target, anchor)]
    assert not broken


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme]
