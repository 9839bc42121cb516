"""Threads, other processes, and an installation that cannot be written to."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.plans import PLANS, QUERY, SALES, rows, state
from tests.searches import DEPTH_FIRST, IN_KERNEL, IN_SQL, every_search

WORKERS = f"""
import multiprocessing, minerule_sql

def work(search):
    with minerule_sql.connect(**search) as session:
        return session.sql({SALES + PLANS["named"]!r}).fetchall()

if __name__ == "__main__":
    expected = work({DEPTH_FIRST})
    for method, search in (("fork", {DEPTH_FIRST}), ("fork", {IN_KERNEL}), ("spawn", {IN_SQL})):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map_async(work, [search]).get(100) == [expected] != [[]]
"""


@every_search
def test_threads_on_cursors_of_one_database(con, search):
    con.execute(SALES)
    statements = [f"MINE RULE {QUERY}".replace("30%", f"{n}%") for n in (10, 20, 30, 40)]
    before, expected = state(con), [rows(one, con) for one in statements]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda one: rows(one, con.cursor(), search), statements)
        assert list(found) == expected
    assert state(con) == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_workers_that_start_after_the_kernel_has_run(tmp_path):
    (script := tmp_path / "workers.py").write_text(WORKERS)
    subprocess.run([sys.executable, script], check=True, timeout=200)


def test_the_kernel_compiles_where_no_cache_can_be_written(monkeypatch):
    from numba.core import caching

    from minerule_sql.kernel.compiling import compiled

    def refuse(_locator):
        raise PermissionError

    def double(number):
        return 2 * number

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert compiled(double)(21) == 42
