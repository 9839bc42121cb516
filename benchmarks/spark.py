"""Times MINE RULE beside MLlib's FPGrowth on one local cluster, and checks that the rules agree.

    python -m benchmarks.spark [--rows N] [--only CASE ...]

Each starts from the same cached (basket, item) DataFrame, and ends with its rules on the driver.
"""

import argparse
import math
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
from pyspark.ml.fpm import FPGrowth
from pyspark.sql import DataFrame, SparkSession, functions

import minerule_sql
from benchmarks.generate import baskets_sql, skewed, uniform
from benchmarks.local_cluster import local_cluster
from minerule_sql.quoting import literal

DATA = Path(os.environ.get("MINERULE_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
STATEMENT = """
MINE RULE SELECT DISTINCT 1..n item AS BODY, 1..1 item AS HEAD, COUNT
FROM sales GROUP BY basket
EXTRACTING RULES WITH SUPPORT: $support, CONFIDENCE: $confidence"""


@dataclass(frozen=True)
class Case:
    select: str
    support: float
    confidence: float = 0.5


def public(name: str) -> str:
    path = literal(str(DATA / f"{name}.dat.gz"))
    return f"SELECT basket, item::INTEGER AS item FROM read_baskets({path})"


def clicks(sessions: int) -> str:
    """Short visits to 5,000 pages. One in 25 also walks some way down one of 4 paths of 12."""
    visit = f"1 + {skewed(uniform('range', 1, 'length'), 10, 1)}"
    page = skewed(uniform("basket * 32 + step", 1, "page"), 5000)
    walk = f"4 + floor(9 * {uniform('range', 1, 'walk')})::INTEGER"
    return f"""
        SELECT basket, {page} AS item
        FROM (SELECT range AS basket, unnest(range({visit})) AS step FROM range({sessions}))
        UNION ALL
        SELECT range, (5000 + 12 * (range // 25 % 4) + unnest(range({walk})))::INTEGER
        FROM range(0, {sessions}, 25)"""


def cases(rows: int) -> dict[str, Case]:
    """The last three have ten levels or more."""
    return {
        "retail": Case(public("retail"), 0.001),
        "generated": Case(baskets_sql(rows, 1), 0.001),
        "clicks": Case(clicks(300_000), 0.0008, 0.9),
        "mushroom": Case(public("mushroom"), 0.2, 0.9),
        "chess": Case(public("chess"), 0.6, 0.95),
    }


def ours(sales: DataFrame, support: float, confidence: float) -> pa.Table:
    params = {"support": support, "confidence": confidence}
    with duckdb.connect() as con:
        return minerule_sql.mine(STATEMENT, con, params, {"sales": sales})


def mllib(sales: DataFrame, support: float, confidence: float) -> pa.Table:
    sets = sales.groupBy("basket").agg(functions.collect_set("item").alias("items"))
    model = FPGrowth(minSupport=support, minConfidence=confidence).fit(sets)
    return model.associationRules.select("antecedent", "consequent", "support").toArrow()


def counted(table: pa.Table, scale: int) -> duckdb.DuckDBPyRelation:
    """Each rule, with the number of groups in which it holds."""
    rules = duckdb.from_arrow(table.rename_columns(["body", "head", "value"]))
    return rules.select(f"list_sort(body) AS body, head, round(value * {scale})::BIGINT AS count")


def load(spark: SparkSession, select: str, path: Path) -> tuple[DataFrame, int]:
    with minerule_sql.connect() as session:
        session.sql(f"COPY ({select}) TO {literal(str(path))} (FORMAT parquet)")
    sales = spark.read.parquet(str(path)).repartition(spark.sparkContext.defaultParallelism).cache()
    return sales, sales.select("basket").distinct().count()


def jobs_so_far(spark: SparkSession) -> int:
    return 1 + int(max(spark.sparkContext.statusTracker().getJobIdsForGroup()))


def compare(name: str, case: Case, sales: DataFrame, groups: int) -> None:
    # Half a group below the least count, where no rounding can set the two thresholds apart.
    support = (math.ceil(case.support * groups - 1e-9) - 0.5) / groups
    seconds, rules, jobs = [], [], []
    for miner, scale in ((ours, 1), (mllib, groups)):
        start, before = time.perf_counter(), jobs_so_far(sales.sparkSession)
        table = miner(sales, support, case.confidence)
        seconds.append(time.perf_counter() - start)
        rules.append(counted(table, scale))
        jobs.append(jobs_so_far(sales.sparkSession) - before)
    if differing := len(rules[0].except_(rules[1])) + len(rules[1].except_(rules[0])):
        raise SystemExit(f"{name}: {differing:,} rules differ")
    [(levels,)] = rules[0].aggregate("max(len(body)) + 1").fetchall()
    figures = f"{seconds[0]:.1f} | {seconds[1]:.1f} | {seconds[1] / seconds[0]:.1f}x"
    print(f"| {name} | {len(rules[0]):,} | {levels} | {jobs[0]} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the generated data")
    parser.add_argument("--only", nargs="+", choices=cases(1))
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        local_cluster() as spark,
    ):
        # Neither miner is charged for starting workers, or for loading and compiling its code.
        small, _ = load(spark, baskets_sql(20_000, 2), Path(folder, "small"))
        for miner in (ours, mllib):
            miner(small, 0.005, 0.5)

        print("| Data | Rules | Levels | Jobs | MINE RULE, s | FPGrowth, s | Ratio |")
        print("|---|---|---|---|---|---|---|")
        for name, case in cases(arguments.rows).items():
            if name in (arguments.only or [name]):
                sales, groups = load(spark, case.select, Path(folder, name))
                compare(name, case, sales, groups)
                sales.unpersist()


if __name__ == "__main__":
    main()
