"""The inputs. Each is built once, as a DuckDB file in a cache folder outside the checkout."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import minerule_sql
from benchmarks.generate import CATALOGUE, baskets_sql, skewed, uniform
from minerule_sql.quoting import literal

DATA = Path(os.environ.get("MINERULE_DATA", "../shared/data")).resolve()
CACHE = Path(os.environ.get("MINERULE_BENCH_CACHE", Path.home() / ".cache" / "minerule-bench"))
SCALE_SEED = 8


@dataclass(frozen=True)
class Input:
    """A script that makes the tables, `sales(basket, item)` unless a case says otherwise."""

    script: Callable[[int], str]
    rows: int = 0
    """How many to generate; 0 for public data."""
    frame: str = ""
    """Turns `sales` into a "pandas", "polars" or "one-hot" frame before the clock starts."""

    def build(self, shrink: int) -> Path:
        script = self.script(self.rows // shrink)
        path = CACHE / f"{hashlib.sha256(script.encode()).hexdigest()[:16]}.duckdb"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(".draft")
            draft.unlink(missing_ok=True)
            with minerule_sql.connect(draft) as session:
                session.sql(script.replace("$parquet", literal(str(path.with_suffix(".parquet")))))
            draft.rename(path)
        return path


def data_file(name: str) -> str:
    return literal(str(DATA / name))


def _public(select: str, then: str = "") -> Input:
    return Input(lambda _: f"CREATE TABLE sales AS {select}; {then}")


def _fimi(name: str, columns: str = "", then: str = "") -> Input:
    source = f"SELECT basket, item::INTEGER AS item FROM read_baskets({data_file(name)})"
    return _public(f"SELECT *, {columns} FROM ({source})", then)


def _generated(
    rows: int, seed: int, select: str = "FROM generated", catalogue: int = CATALOGUE
) -> Input:
    def script(rows: int) -> str:
        source = baskets_sql(rows, seed, catalogue)
        return f"CREATE TABLE sales AS WITH generated AS ({source}) {select}"

    return Input(script, rows)


def _parquet(rows: int, more: str = "", catalogue: int = CATALOGUE) -> Input:
    def script(rows: int) -> str:
        source = f"FROM ({baskets_sql(rows, SCALE_SEED, catalogue)}) {more}"
        return f"COPY ({source}) TO $parquet; CREATE VIEW sales AS FROM read_parquet($parquet)"

    return Input(script, rows)


def _survey(rows: int) -> str:
    """People of five kinds answer 24 questions, mostly as their kind does."""
    kind = f"floor(5 * {uniform('basket', 22, 'kind')})::INTEGER"
    usual = uniform(f"{kind} * 24 + range % 24", 22, "usual")
    typical = f"{uniform('range', 22, 'typical')} < 0.75"
    answer = f"CASE WHEN {typical} THEN {usual} ELSE {uniform('range', 22, 'other')} END"
    return f"""CREATE TABLE sales AS
        SELECT range // 24 AS basket, (range % 24 * 4 + floor(4 * {answer}))::INTEGER AS item
        FROM range({rows})"""


def _visits(rows: int) -> str:
    """Customer 0 comes on 5,000 days, and the others on five each."""
    return f"""CREATE TABLE sales AS
        SELECT CASE WHEN range < 50000 THEN 0 ELSE range // 50 END AS customer,
            range // 10 % 5000 AS day, {skewed(uniform("range", 31, "item"), 2000)} AS item
        FROM range({50_000 + rows})"""


PRICE = "1 + item * 37 % 100"
RETAIL = _fimi("retail.dat.gz")
PRICED_RETAIL = _fimi("retail.dat.gz", f"{PRICE} AS price")
RETAIL_AND_RULES = _fimi(
    "retail.dat.gz",
    then="""CREATE TABLE rules AS (MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD
        FROM sales GROUP BY basket EXTRACTING RULES WITH SUPPORT: 0.01%, CONFIDENCE: 50%)""",
)
T10 = _fimi("T10I4D100K.dat.gz")
CHESS = _fimi("chess.dat.gz")
MUSHROOM = _fimi("mushroom.dat.gz")
GROCERIES = _public(
    f"FROM read_baskets({data_file('groceries_baskets.csv')})",
    f"""CREATE TABLE tree AS SELECT trim(labels) AS labels, level2
        FROM read_csv({data_file("groceries_hierarchy.csv")}, header = true)""",
)
MARKET = _public(f"FROM read_baskets({data_file('Market_Basket_Optimisation.csv')})")
INVOICES = _public(
    f"SELECT InvoiceNo AS basket, StockCode AS item FROM {data_file('online_retail.parquet')}"
)
CUSTOMERS = _public(
    f"""SELECT CustomerID AS customer, InvoiceDate::DATE AS day, StockCode AS item
        FROM {data_file("online_retail.parquet")} WHERE CustomerID IS NOT NULL"""
)
TITANIC = _public(f"FROM {data_file('titanic.csv')}")
ADULT = _public(f"FROM {data_file('AdultUCI.csv.gz')}")
CLASSIC = _public(
    """SELECT customer, item, DATE '1995-12-01' + day - 1 AS date, price FROM (VALUES
        (1, 'ski_pants', 17, 140), (1, 'hiking_boots', 17, 180), (1, 'jackets', 18, 300),
        (2, 'col_shirts', 18, 25), (2, 'brown_boots', 18, 150), (2, 'jackets', 18, 300),
        (2, 'col_shirts', 19, 25), (2, 'jackets', 19, 300)) t(customer, item, day, price)"""
)

SPARSE = _generated(2_000_000, 21, "FROM generated ORDER BY basket")
DENSE = Input(_survey, 1_200_000)
CLICKS = _generated(
    1_500_000,
    23,
    """FROM generated UNION ALL
        SELECT -crawler, page::INTEGER FROM range(1, 6) c(crawler), range(20000) p(page)""",
)
TEXT = _generated(
    1_000_000, 24, "SELECT basket, 'product ' || md5(item::TEXT)[:12] AS item FROM generated"
)
UUIDS = _generated(
    1_000_000,
    25,
    "SELECT md5(basket::TEXT)::UUID AS basket, md5(item::TEXT)::UUID AS item FROM generated",
)
SHUFFLED = _generated(2_000_000, 26)
LISTS = _generated(2_000_000, 27, "SELECT list(item) AS item FROM generated GROUP BY basket")
PANDAS = replace(_generated(1_000_000, 28), frame="pandas")
POLARS = replace(_generated(1_000_000, 29), frame="polars")
TEN_MILLION = _generated(10_000_000, 30)
VISITS = Input(_visits, 100_000)
STORES = _generated(
    3_000_000, 32, "SELECT *, basket % 1000 AS store, item * 1000 + store AS stocked FROM generated"
)
ONE_HOT = replace(
    _generated(1_000_000, 33, "SELECT basket, item % 2000 AS item FROM generated"), frame="one-hot"
)

PARQUET = {millions: _parquet(millions * 1_000_000) for millions in (3, 30, 300)}
BIG_CATALOGUE = _parquet(10_000_000, catalogue=3_000_000)  # over a million of them occur
BIG_GROUP = _parquet(3_000_000, "UNION ALL SELECT -1, range::INTEGER FROM range(100000)")
