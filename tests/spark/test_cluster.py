"""Mining on real executors. tests/shards/test_shards.py covers the same steps more widely."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from pyspark.sql import functions

import minerule_sql
from benchmarks.local_cluster import own_processes
from minerule_sql import MineRuleError
from minerule_sql.spark.cluster import SparkPieces
from tests.shards.sharding import AT, HIERARCHY, PLAIN, RULE, STATEMENTS, outcome

# PySpark leaves its sockets to the garbage collector, and warns of a pandas that we never call.
pytestmark = pytest.mark.filterwarnings(
    "ignore:unclosed:ResourceWarning", "ignore:PySpark does not yet fully support pandas"
)


@pytest.mark.parametrize("name", STATEMENTS)
def test_equals_one_machine(con, sales, table, name):
    con.execute(f"{HIERARCHY}; SET TimeZone = 'Pacific/Auckland'")
    expected = outcome(STATEMENTS[name], con, table)
    assert expected[1]
    assert outcome(STATEMENTS[name], con, sales) == expected


def test_is_found_by_name_but_never_collected(con, sales, table):
    odd = sales.withColumnRenamed("item", "the.`item`")  # noqa: F841
    text = PLAIN.replace("item", '"the.`item`"').replace("sales", "odd").replace("..n", "..1")
    expected = outcome(PLAIN.replace("..n", "..1"), con, table)[1]
    assert minerule_sql.mine(text, con).to_pylist() == expected
    with pytest.raises(MineRuleError, match="odd is a Spark DataFrame, which is never collected"):
        minerule_sql.mine("SELECT count(*) FROM odd", con)


def test_large_work_is_broadcast(con, sales, table, monkeypatch, broadcasts):
    monkeypatch.setattr("minerule_sql.spark.cluster._INLINE_BYTES", 0)
    assert outcome(PLAIN, con, sales) == outcome(PLAIN, con, table)
    assert broadcasts


def test_no_partitions(con, sales, table):
    assert outcome(PLAIN, con, sales.limit(0)) == outcome(PLAIN, con, table[:0])


def test_an_error_in_a_task_is_explained(con, sales):
    text = f"{RULE} FROM sales WHERE item::INTEGER > 0 GROUP BY basket {AT}"
    with pytest.raises(MineRuleError, match=r"^In a Spark task: Conversion Error") as caught:
        outcome(text, con, sales)
    assert "Traceback" not in str(caught.value)


def test_a_worker_without_the_package(con, spark, sales, tmp_path, monkeypatch):
    # Workers are started anew for another environment, and find this before the real package.
    absent = "raise ModuleNotFoundError(\"No module named 'minerule_sql'\")"
    Path(tmp_path, "minerule_sql.py").write_text(absent)
    monkeypatch.setitem(spark.sparkContext.environment, "PYTHONPATH", str(tmp_path))
    with pytest.raises(MineRuleError, match=r"(?s)worker lacks a package.*pip install minerule"):
        outcome(PLAIN, con, sales)


def wait_until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_interrupt_cancels_the_jobs(con, spark):
    endless = spark.range(10**15, numPartitions=2).where(functions.hash("id", "id") == 0)
    sales = endless.select(endless.id.alias("basket"), endless.id.alias("item"))
    session, jobs = minerule_sql.connect(con), spark.sparkContext.statusTracker().getActiveJobsIds

    def interrupt():
        try:
            wait_until(jobs)
        finally:
            session.interrupt()

    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(MineRuleError, match="interrupted"):
        session.sql(PLAIN, tables={"sales": sales})
    thread.join()
    wait_until(lambda: not jobs())


def test_a_lost_executor_changes_nothing(con, spark, sales, table, monkeypatch):
    """It dies during the count of pairs, with shuffle files and both persisted forms."""
    tracker, reduce, jobs = spark.sparkContext.statusTracker(), SparkPieces.reduce, []
    children = (child for child in own_processes()[0].children() if child.status() != "zombie")
    victim = next(child for child in children if "ExecutorBackend" in " ".join(child.cmdline()))
    failed_tasks = []

    def kill():
        def stages():
            return filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds()))

        wait_until(lambda: any(stage.numActiveTasks for stage in stages()))
        victim.kill()

    def reduce_and_kill(pieces, merge):
        jobs.append(merge)
        if len(jobs) != 3:
            return reduce(pieces, merge)
        victim.suspend()  # so that its task cannot finish first
        killer = threading.Thread(target=kill)
        killer.start()
        try:
            return reduce(pieces, merge)
        finally:
            killer.join()
            job = max(tracker.getJobIdsForGroup())
            failed_tasks.append(spark._jsc.sc().statusStore().job(job).numFailedTasks())

    monkeypatch.setattr("minerule_sql.spark.counter._FEW_ITEMS", 0)
    monkeypatch.setattr(SparkPieces, "reduce", reduce_and_kill)
    assert outcome(PLAIN, con, sales) == outcome(PLAIN, con, table)
    assert not victim.is_running()
    assert failed_tasks[0] > 0


def test_unused_columns_may_share_a_name(con, sales, table):
    twice = sales.select("*", functions.lit(1).alias("x"), functions.lit("a").alias("x"))
    assert outcome(PLAIN, con, twice) == outcome(PLAIN, con, table)


def test_a_collation_is_refused_where_it_is_read(con, sales, table):
    shouted = functions.when(sales.basket % 2 == 0, functions.upper("item")).otherwise(sales.item)
    collated = sales.withColumn("item", functions.collate(shouted, "UTF8_LCASE"))
    with pytest.raises(MineRuleError, match=r"lower\('item'\).cast\('string'\)"):
        outcome(PLAIN, con, collated)
    followed = collated.withColumn("item", functions.lower("item").cast("string"))
    unread = followed.withColumn("note", functions.collate("item", "UTF8_LCASE"))
    assert outcome(PLAIN, con, unread) == outcome(
        PLAIN.replace("item AS", "lower(item) AS"), con, table
    )


def test_sequences_are_refused_by_name(con, sales):
    text = "MINE SEQUENCES SELECT item AS SEQUENCE FROM sales SEQUENCE BY basket"
    with pytest.raises(MineRuleError, match="SEQUENCE BY cannot be run on a Spark DataFrame"):
        outcome(f"{text} EXTRACTING TOP 1 SEQUENCES", con, sales)


CLIENT = """
import sys, pyarrow as pa, pyspark.sql, minerule_sql
from unittest.mock import MagicMock

# What pyspark-client lacks.
del pyspark.RDD, pyspark.Broadcast
sys.modules["py4j"] = sys.modules["py4j.protocol"] = None

class Remote(pyspark.sql.DataFrame):
    __module__ = "pyspark.sql.connect.dataframe"
    isStreaming, columns, schema = False, ["basket", "item"], MagicMock(fields=[MagicMock()] * 2)
    toDF = limit = lambda self, *_: self
    toArrow = lambda self: pa.table({"c0": [1], "c1": [1]})[:0]

try:
    minerule_sql.mine(sys.argv[1], tables={"sales": object.__new__(Remote)})
except minerule_sql.MineRuleError as error:
    print(error.reason)
"""


def test_spark_connect_is_refused_without_the_rest_of_pyspark():
    done = subprocess.run([sys.executable, "-c", CLIENT, PLAIN], capture_output=True, text=True)
    assert done.stdout.startswith("Spark Connect is not supported"), done.stderr
