"""A Spark cluster on this machine: two executor processes of one core and 2 GB, on loopback."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from unittest.mock import patch

import psutil
from pyspark import SparkContext
from pyspark.find_spark_home import _find_spark_home
from pyspark.sql import SparkSession

LOOPBACK = "127.0.0.1"


def own_processes() -> list[psutil.Process]:
    """The JVM that this process started, and all that it started in turn."""
    jvm = psutil.Process(SparkContext._gateway.proc.pid)
    return [jvm, *jvm.children(recursive=True)]


@contextmanager
def local_cluster() -> Iterator[SparkSession]:
    environment = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_HOME": _find_spark_home(),
        "SPARK_LOCAL_HOSTNAME": LOOPBACK,
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_SCALA_VERSION": "2.13",
    }
    with patch.dict(os.environ, environment), tempfile.TemporaryDirectory() as folder:
        settings = {
            "spark.driver.bindAddress": LOOPBACK,
            "spark.driver.host": LOOPBACK,
            "spark.driver.memory": "2g",
            "spark.executor.memory": "2g",
            "spark.local.dir": folder,
            "spark.master.rest.enabled": "false",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.warehouse.dir": folder,
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        builder = SparkSession.builder.master("local-cluster[2,1,2048]")
        spark = builder.config(map=settings).getOrCreate()
        try:
            spark.sparkContext.setLogLevel("ERROR")
            yield spark
        finally:
            _stop(spark)


def _stop(spark: SparkSession) -> None:
    """Stopping the session leaves its JVM running until Python exits."""
    processes, gateway = own_processes(), SparkContext._gateway
    try:
        spark.stop()
        gateway.shutdown()
    finally:
        gateway.proc.stdin.close()  # at which the JVM exits
        gateway.proc.wait(20)
        for process in psutil.wait_procs(processes[1:], timeout=2)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
