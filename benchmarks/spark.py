"""Times MINE RULE beside MLlib's FPGrowth on one local cluster, and checks that the rules agree.

    python -m benchmarks.spark [--rows N] [--only retail|generated]

Each starts from the same cached (basket, item) DataFrame, and ends with its rules on the driver.
"""

import argparse
import math
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from pyspark.ml.fpm import FPGrowth
from pyspark.sql import DataFrame, SparkSession, functions

import minerule_sql
from benchmarks.generate import baskets
from benchmarks.local_cluster import local_cluster

DATA = Path(os.environ.get("MINERULE_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
SUPPORT, CONFIDENCE = 0.001, 0.5
STATEMENT = """
MINE RULE SELECT DISTINCT 1..n item AS BODY, 1..1 item AS HEAD, COUNT
FROM sales GROUP BY basket
EXTRACTING RULES WITH SUPPORT: $support, CONFIDENCE: $confidence"""


def ours(sales: DataFrame, support: float) -> pa.Table:
    params = {"support": support, "confidence": CONFIDENCE}
    with duckdb.connect() as con:
        return minerule_sql.mine(STATEMENT, con, params, {"sales": sales})


def mllib(sales: DataFrame, support: float) -> pa.Table:
    sets = sales.groupBy("basket").agg(functions.collect_set("item").alias("items"))
    model = FPGrowth(minSupport=support, minConfidence=CONFIDENCE).fit(sets)
    return model.associationRules.select("antecedent", "consequent", "support").toArrow()


def counted(table: pa.Table, scale: int) -> dict[tuple[object, ...], int]:
    """Each rule, with the number of groups in which it holds."""
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return {(frozenset(body), *head): round(value * scale) for body, head, value in rows}


def load(spark: SparkSession, relation: Any, path: Path) -> tuple[DataFrame, int]:
    relation.write_parquet(str(path))
    sales = spark.read.parquet(str(path)).repartition(spark.sparkContext.defaultParallelism).cache()
    return sales, sales.select("basket").distinct().count()


def compare(name: str, sales: DataFrame, groups: int) -> None:
    # Half a group below the least count, where no rounding can set the two thresholds apart.
    support = (math.ceil(SUPPORT * groups - 1e-9) - 0.5) / groups
    seconds, rules = [], []
    for miner, scale in ((ours, 1), (mllib, groups)):
        start = time.perf_counter()
        table = miner(sales, support)
        seconds.append(time.perf_counter() - start)
        rules.append(counted(table, scale))
    if rules[0] != rules[1]:
        raise SystemExit(f"{name}: {len(rules[0].items() ^ rules[1].items()):,} rules differ")
    figures = f"{seconds[0]:.1f} | {seconds[1]:.1f} | {seconds[1] / seconds[0]:.1f}x"
    print(f"| {name} | {len(rules[0]):,} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the generated data")
    parser.add_argument("--only", choices=["retail", "generated"])
    arguments = parser.parse_args()
    with (
        minerule_sql.connect() as session,
        tempfile.TemporaryDirectory() as folder,
        local_cluster() as spark,
    ):
        cases = {}
        if arguments.only != "generated":
            select = "SELECT basket, item::INTEGER AS item FROM read_baskets($path)"
            cases["retail"] = session.sql(select, {"path": str(DATA / "retail.dat.gz")})
        if arguments.only != "retail":
            cases[f"{arguments.rows:,} rows"] = baskets(session.connection, arguments.rows, 1)

        # Neither miner is charged for starting workers, or for loading and compiling its code.
        small, _ = load(spark, baskets(session.connection, 20_000, 2), Path(folder, "small"))
        for miner in (ours, mllib):
            miner(small, 0.005)

        print("| Data | Rules | MINE RULE, s | FPGrowth, s | Ratio |\n|---|---|---|---|---|")
        for number, (name, relation) in enumerate(cases.items()):
            sales, groups = load(spark, relation, Path(folder, str(number)))
            compare(name, sales, groups)
            sales.unpersist()


if __name__ == "__main__":
    main()
