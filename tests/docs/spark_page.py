"""The examples that need Java and the spark extra. test_install.py names this file to run them."""

import pytest

from benchmarks.local_cluster import local_cluster
from tests.docs.manual import SPARK_PAGE, check


# PySpark leaves its sockets to the garbage collector, and warns of a pandas that we never call.
@pytest.mark.filterwarnings(
    "ignore:unclosed:ResourceWarning", "ignore:PySpark does not yet fully support pandas"
)
def test_examples(con, tmp_path):
    with local_cluster():  # the page's getOrCreate() finds this session
        check(SPARK_PAGE, con, tmp_path)
