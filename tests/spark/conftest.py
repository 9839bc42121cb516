"""One real cluster for all of these tests, which need Java and the spark extra."""

import pyarrow.parquet as pq
import pytest

from benchmarks.local_cluster import local_cluster
from tests.shards.sharding import sales as make_sales


@pytest.fixture(scope="session")
def spark():
    with local_cluster() as session:
        yield session


@pytest.fixture(scope="session")
def table():
    return make_sales()


@pytest.fixture(scope="session")
def sales(spark, table, tmp_path_factory):
    """The table as a Spark DataFrame of two partitions, across which most groups are split."""
    folder = tmp_path_factory.mktemp("sales")
    pq.write_table(table[:500], folder / "first.parquet")
    pq.write_table(table[500:], folder / "second.parquet")
    return spark.read.parquet(str(folder))


@pytest.fixture(autouse=True)
def broadcasts(spark, monkeypatch):
    """Lists them, and checks that nothing is left behind."""
    context, broadcasts = spark.sparkContext, []
    broadcast = context.broadcast

    def recorded(value):
        broadcasts.append(broadcast(value))
        return broadcasts[-1]

    monkeypatch.setattr(context, "broadcast", recorded)
    yield broadcasts
    assert not context._jsc.getPersistentRDDs()
    assert not any(each._jbroadcast.isValid() for each in broadcasts)
    assert not context.getJobTags()
