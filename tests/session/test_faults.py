"""Whichever step fails, and however, nothing is left behind and the connection works."""

import contextlib
import subprocess
import sys
import time
from dataclasses import replace

import duckdb
import pyarrow as pa
import pytest

from minerule_sql import MineRuleError, mine, to_sql
from minerule_sql.executor.executor import Executor
from minerule_sql.executor.workspace import Workspace
from minerule_sql.steps import Stream
from tests.plans import PLANS, QUERY, SALES, rows, state
from tests.searches import DEPTH_FIRST, IN_KERNEL, IN_SQL, SEARCHES, every_search

FAULTS = [duckdb.IOException("disk"), MemoryError(), KeyboardInterrupt(), OSError(28, "full")]


@pytest.mark.parametrize(
    ("plan", "search"),
    [
        *(pytest.param("named", search, id=name) for name, search in SEARCHES.items()),
        pytest.param("clusters", IN_KERNEL, marks=pytest.mark.thorough),
        pytest.param("ranges", IN_SQL, marks=pytest.mark.thorough),
        pytest.param("ranges", DEPTH_FIRST, marks=pytest.mark.thorough),
    ],
)
def test_each_step_fails_in_turn(con, monkeypatch, plan, search):
    con.execute(SALES + "CREATE TABLE rules AS SELECT 'old' AS age")
    before, run = state(con), Executor._run
    failing = left = 0

    def faulty(executor, step):
        nonlocal left
        result = run(executor, step)  # the worst moment: what the step makes is there
        left -= 1
        if not left:
            raise FAULTS[failing % len(FAULTS)]
        return result

    monkeypatch.setattr(Executor, "_run", faulty)
    while left <= 0:
        left = failing = failing + 1
        with contextlib.suppress(MineRuleError, KeyboardInterrupt):
            assert len(mine(PLANS[plan], con, **search))
            assert left > 0, "the fault was swallowed"
        assert state(con) == before
        assert left > 0 or con.sql("FROM rules").fetchall() == [("old",)]
    assert failing > 10


@every_search
@pytest.mark.parametrize("fault", [KeyboardInterrupt, duckdb.InterruptException, RuntimeError])
def test_faults_during_cleanup(con, monkeypatch, search, fault):
    con.execute(SALES)
    before, clear, faults = state(con), Workspace._clear, [fault("again"), fault("stop")]

    def faulty(workspace):
        if faults:
            raise faults.pop()
        clear(workspace)

    monkeypatch.setattr(Workspace, "_clear", faulty)
    with pytest.raises((MineRuleError, fault)):
        mine(PLANS["apply"], con, **search)
    assert state(con) == before


def test_a_half_read_stream_does_not_block_the_connection(con, monkeypatch):
    run = Executor._run

    def read_a_little(batches):
        next(batches), next(batches)
        raise MemoryError

    def faulty(executor, step):
        is_stream = isinstance(step, Stream)
        return run(executor, replace(step, consume=read_a_little) if is_stream else step)

    monkeypatch.setattr(Executor, "_run", faulty)
    monkeypatch.setattr("minerule_sql.executor.executor._BATCH_ROWS", 100)
    con.execute(
        "CREATE TABLE sales AS SELECT i // 4 AS basket, i % 7 AS item FROM range(999999) r(i)"
    )
    before = state(con)
    with pytest.raises(MineRuleError, match="out of memory at step 'stream") as kept:
        mine(f"MINE RULE {QUERY}", con, **IN_KERNEL)
    assert state(con) == before, kept


def test_the_users_own_open_result_is_named_and_left_alone(con):
    con.execute(SALES)
    reader = con.sql("FROM range(1000000)").to_arrow_reader(10)
    with pytest.raises(MineRuleError, match="Read that result"):
        mine(f"MINE RULE {QUERY}", con)
    assert len(reader.read_next_batch()) == 10


def test_a_stream_that_a_script_reads_twice(con):
    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return reader.__arrow_c_stream__(requested_schema)

    reader = pa.table({"basket": [1, 1], "item": ["a", "b"]}).to_reader()
    script = f"MINE RULE {QUERY}; MINE RULE {QUERY}"
    assert len(mine(script, con, tables={"sales": Stream()})) == 2


def test_an_export_changes_no_setting(con):
    con.execute(SALES + "SET VARIABLE kept = [1]; SET default_null_order = 'nulls_first'")
    before = state(con)
    changes = """SET memory_limit = '1GB'; SET default_null_order = 'nulls_last';
        SET VARIABLE kept = 'x'; SET VARIABLE new = 1;
        CREATE SCHEMA other; CREATE TABLE other.sales AS FROM sales; USE other;"""
    assert "USE other" in to_sql(f"{changes} MINE RULE {QUERY}", con)
    assert state(con) == before


KILLED = """
import sys, minerule_sql
minerule_sql.mine('''MINE OR REPLACE RULE rules AS SELECT DISTINCT item AS BODY, item AS HEAD
    FROM (SELECT 1 AS basket, md5(i::TEXT) AS item FROM range(14) r(i)) GROUP BY basket
    EXTRACTING RULES WITH SUPPORT: 1 GROUPS''', sys.argv[1], counting="sql")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
def test_a_disk_that_fills_keeps_the_old_table(tmp_path):
    import resource

    path, limits = tmp_path / "shop.duckdb", resource.getrlimit(resource.RLIMIT_FSIZE)
    with duckdb.connect(path) as con:
        con.execute(SALES + "CREATE TABLE rules AS SELECT 'old' AS age; CHECKPOINT")
        before = state(con)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            with pytest.raises(MineRuleError, match="too large"):
                mine(PLANS["named"], con, **IN_SQL)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert state(con) == before
    assert rows("FROM rules", path) == [("old",)]


def test_a_process_that_is_killed_while_it_stores_the_result(tmp_path):
    path = tmp_path / "shop.duckdb"
    with duckdb.connect(path) as con:
        con.execute("CREATE TABLE rules AS SELECT 'old' AS age")

    def written():
        with contextlib.suppress(FileNotFoundError):
            return sum(file.stat().st_size for file in tmp_path.iterdir())

    size = written()
    with subprocess.Popen([sys.executable, "-c", KILLED, path]) as process:
        while process.poll() is None and written() == size:
            time.sleep(0.0005)
        process.kill()
    assert written() > size
    assert rows("SELECT count(*) FROM rules", path) in ([(1,)], [(14 * (2**13 - 1),)])
