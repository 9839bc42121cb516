"""Threads, other processes, and an installation that cannot be written to."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.plans import COUNTERS, PLANS, QUERY, SALES, rows, state

WORKERS = f"""
import multiprocessing, minerule_sql

def work(counting):
    with minerule_sql.connect(counting=counting) as session:
        return session.sql({SALES + PLANS["named"]!r}).fetchall()

if __name__ == "__main__":
    expected = work("kernel")
    for method, counting in (("fork", "kernel"), ("spawn", "sql")):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map_async(work, [counting]).get(100) == [expected] != [[]]
"""


@COUNTERS
def test_threads_on_cursors_of_one_database(con, counting):
    con.execute(SALES)
    statements = [f"MINE RULE {QUERY}".replace("30%", f"{n}%") for n in (10, 20, 30, 40)]
    before, expected = state(con), [rows(one, con) for one in statements]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda one: rows(one, con.cursor(), counting), statements)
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
