"""Statements with a small answer, which must be cheap however much they could have looked at."""

from collections.abc import Sequence

from benchmarks import inputs
from benchmarks.inputs import Input
from benchmarks.measure import Route
from benchmarks.peers import Question
from benchmarks.queries import rules, statement
from benchmarks.routes import Ours, Sql
from benchmarks.targets import Case, Quantity, Target


def cost(
    name: str, source: Input, support: float, ours: Ours, gigabytes: float | None = None
) -> Case:
    """Shows the time and the peak memory."""
    return Case(name, source, support, ours, [], [Target(Quantity.MEMORY, gigabytes)], most_runs=3)


def beside(name: str, source: Input, support: float, text: str, plain: str, times: float) -> Case:
    rivals, targets = [Ours(plain, "the plain statement")], [Target(Quantity.COST, times)]
    return Case(name, source, support, Ours(text), rivals, targets, same_answer=False, most_runs=4)


def checked(name: str, source: Input, support: float, ours: Ours, rivals: Sequence[Route]) -> Case:
    """Its rivals give the same answer in another way."""
    targets = [Target(Quantity.MEMORY, 2)]
    return Case(name, source, support, ours, rivals, targets, most_runs=3)


def _table(columns: str, rows: int, then: str = "") -> Input:
    return Input(lambda n: f"CREATE TABLE sales AS SELECT {columns} FROM range({n}); {then}", rows)


def _drawn(count: int, salt: int) -> str:
    return f"(hash(range + {salt * 10**9}) % {count})::INTEGER"


def _related(source: str, condition: str = "", body: str = "1..n") -> str:
    return rules(source=source, body=body, measures="COUNT", condition=condition, confidence=0)


def _merged(bins: int, share: int) -> Ours:
    return Ours(f"""MINE RULE SELECT x AS BODY, y AS HEAD, COUNT FROM sales
        DISCRETIZE x INTO {bins} BINS MERGING UP TO {share}% EXTRACTING RULES WITH SUPPORT: 1%""")


LOG = _table(
    f"""1 AS machine, range AS event, TIMESTAMP '2020-01-01' + to_seconds(7 * range) AS ts,
        {_drawn(50, 1)} AS item""",
    100_000,
)
VISITS = _table(
    f"""{_drawn(200_000, 1)} AS customer,
        (2000 * pow({_drawn(10**5, 2)} / 1e5, 2))::INTEGER AS item,
        TIMESTAMP '2020-01-01' + to_seconds((hash(customer, {_drawn(5, 3)}) % 30000000)::BIGINT)
            AS ts, ({_drawn(10**4, 4)} / 100)::DECIMAL(9, 2) AS price""",
    5_000_000,
)
QUANTITIES = _table(
    f"range // 25 AS basket, {_drawn(60, 1)} AS item, {_drawn(10, 2)} AS qty", 25_000
)
DISTINCT_VALUES = _table("range AS x, hash(range, 1) % 2 AS y", 100_000)
FEW_VALUES = _table("hash(range) % 80 AS x, hash(range, 1) % 2 AS y", 3_000_000)
RANGE_RULES = _table(
    "range AS x, range // 10 % 2 AS y",
    100_000,
    """MINE RULE rules AS SELECT x AS BODY, y AS HEAD, COUNT FROM sales
        DISCRETIZE x INTO 10000 BINS EXTRACTING RULES WITH SUPPORT: 1 GROUPS""",
)
TWINS = _table("range % 2 AS basket, range // 2 AS item", 160_000)
TOGETHER = Input(
    lambda _: (
        """CREATE TABLE sales AS SELECT basket, item FROM range(3) b(basket), range(40) i(item)
        UNION ALL VALUES (3, 40)"""
    ),
    121,
)

MINUTE = "BODY.ts < HEAD.ts AND HEAD.ts <= BODY.ts + INTERVAL 1 MINUTE"
NEXT_EIGHT = Sql("""SELECT DISTINCT [body.item] AS body, [head.item] AS head, 1 AS count
    FROM (SELECT item, unnest(range(event + 1, event + 9)) AS event FROM sales) body
    JOIN sales head USING (event)""")
FIRST_BEFORE_LAST = Sql("""
    WITH spans AS (SELECT item, min(ts) AS first, max(ts) AS last FROM sales GROUP BY item)
    SELECT [body.item] AS body, [head.item] AS head, 1 AS count FROM spans body, spans head
    WHERE body.first < head.last AND body.item <> head.item""")
ONE_LOG, CUSTOMERS = "sales GROUP BY machine", "sales GROUP BY customer"
AT_LEAST_AS_MANY = _related("sales GROUP BY basket", "WHERE BODY.qty >= HEAD.qty")
OTHER_FAMILY = "WHERE left(BODY.item, 5) <> left(HEAD.item, 5)"
CLOSED = statement(Question(kind="closed"))

_LINES = "SELECT Country AS country, InvoiceNo AS basket, StockCode AS item"
COUNTRIES = Input(
    lambda _: f"CREATE TABLE sales AS {_LINES} FROM {inputs.data_file('online_retail.parquet')}"
)
ONE_BASKET = _table("1 AS basket, range AS item", 30)


def _extracting(what: str, clauses: str = "", condition: str = "") -> Ours:
    return Ours(f"""MINE RULE SELECT item AS BODY, item AS HEAD, COUNT {condition}
        FROM sales {clauses} GROUP BY basket EXTRACTING {what}""")


CASES = [
    cost("40 items together", TOGETHER, 2, Ours(CLOSED, options=(("max_patterns", 100),))),
    checked(
        "one-minute window",
        LOG,
        1,
        Ours(_related(f"{ONE_LOG} CLUSTER BY ts HAVING {MINUTE}")),
        [NEXT_EIGHT],
    ),
    checked(
        "one log in order",
        LOG,
        1,
        Ours(_related(ONE_LOG, "WHERE BODY.ts < HEAD.ts", "1..1")),
        [FIRST_BEFORE_LAST],
    ),
    beside(
        "ordered clusters, 5 million rows",
        VISITS,
        0.005,
        _related(f"{CUSTOMERS} CLUSTER BY ts HAVING BODY.ts < HEAD.ts"),
        _related(CUSTOMERS),
        10,
    ),
    beside(
        "link on price, 5 million rows",
        VISITS,
        0.005,
        _related(CUSTOMERS, "WHERE BODY.price > HEAD.price"),
        _related(CUSTOMERS),
        10,
    ),
    beside(
        "condition on the items alone",
        inputs.INVOICES,
        0.005,
        rules(measures="COUNT, P_VALUE", condition=OTHER_FAMILY),
        rules(measures="COUNT, P_VALUE"),
        1.5,
    ),
    checked(
        "link counted in SQL",
        QUANTITIES,
        0.02,
        Ours(AT_LEAST_AS_MANY, options=(("counting", "sql"),)),
        [Ours(AT_LEAST_AS_MANY, "in the kernel")],
    ),
    cost("25 merged bins", DISTINCT_VALUES, 0, _merged(25, 9), 1),
    cost("50 merged bins", DISTINCT_VALUES, 0, _merged(50, 5), 1),
    cost("merged bins, 3 million rows", FEW_VALUES, 0, _merged(10, 25)),
    checked(
        "APPLY with 10,000 ranges",
        RANGE_RULES,
        0,
        Ours("APPLY RULES rules TO x AS BODY, y AS HEAD FROM sales RETURNING MEASURES (COUNT)"),
        [Sql("FROM rules", "as mined")],
    ),
    cost(
        "TOP 5 of each country", COUNTRIES, 0, _extracting("TOP 5 RULES", "PARTITION BY country"), 1
    ),
    cost("TOP 1 of one basket", ONE_BASKET, 0, _extracting("TOP 1 RULES"), 1),
    cost(
        "TOP 10 BY LIFT",
        inputs.MUSHROOM,
        0.05,
        _extracting("TOP 10 BY LIFT RULES WITH SUPPORT: $support"),
        1,
    ),
    cost(
        "ORDER BY lift LIMIT 10",
        inputs.MUSHROOM,
        0.05,
        _extracting("RULES WITH SUPPORT: $support ORDER BY lift DESC LIMIT 10"),
        1,
    ),
    cost(
        "NONREDUNDANT with a fixed head",
        inputs.MUSHROOM,
        0.01,
        _extracting(
            "NONREDUNDANT RULES WITH SUPPORT: $support, CONFIDENCE: 100%",
            condition="WHERE HEAD.item = 1",
        ),
        1,
    ),
    cost("a closed set of 80,000 items", TWINS, 2, Ours(CLOSED)),
]
