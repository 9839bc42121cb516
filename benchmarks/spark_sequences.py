"""Runs MLlib's PrefixSpan for the benchmarks: once for each least count on standard input.

python -m benchmarks.spark_sequences LOG.parquet ANSWER.arrow
"""

import sys

from pyarrow import feather
from pyspark.ml.fpm import PrefixSpan
from pyspark.sql import functions

from benchmarks.local_cluster import local_cluster


def main(source: str, answer: str) -> None:
    with local_cluster() as spark:
        log = spark.read.parquet(source).repartition(2, "who").cache()
        groups = log.select("who").distinct().count()
        events = log.groupBy("who", "step").agg(functions.collect_set("item").alias("items"))
        in_order = functions.expr("sort_array(collect_list(struct(step, items))).items")
        sequences = events.groupBy("who").agg(in_order.alias("sequence"))
        print("ready", flush=True)
        for least in sys.stdin:
            miner = PrefixSpan(minSupport=(int(least) - 0.5) / groups, maxPatternLength=100)
            feather.write_feather(miner.findFrequentSequentialPatterns(sequences).toArrow(), answer)
            print("done", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
