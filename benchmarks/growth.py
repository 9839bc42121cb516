"""Every clause, and each form of APPLY, at a usual size and at ten times it."""

from dataclasses import replace

from benchmarks.generate import baskets_sql, uniform
from benchmarks.inputs import Input
from benchmarks.routes import Ours
from benchmarks.targets import Case, Quantity, Target

USUAL_ROWS = 200_000
MOST_GROWTH = 13
# Any answer in the form that the digest reads. Only its number of rows is of use.
_ROWS = "SELECT [0] AS itemset, 1 AS count FROM answer"


def _shop(rows: int) -> str:
    """The groups become more, except in `log`, which is one group that becomes longer."""

    def drawn(key: str, count: int, purpose: str) -> str:
        return f"floor({count} * {uniform(key, 40, purpose)})::INTEGER"

    return f"""
        CREATE TABLE sales AS SELECT basket, item, 'product ' || item AS name,
            basket // 5 AS customer,
            DATE '2024-01-01' + {drawn("basket", 365, "day")} AS day, basket % 20 AS store,
            1 + item * 37 % 100 AS price, 1 + {drawn("basket * 50000 + item", 5, "qty")} AS qty
        FROM ({baskets_sql(rows, 40)});
        CREATE TABLE tree AS SELECT range::INTEGER AS item, 'kind ' || range // 25 AS kind
        FROM range(50000);
        CREATE TABLE lists AS SELECT list(item) AS item FROM sales GROUP BY basket;
        CREATE TABLE people AS SELECT range AS id, {drawn("range", 10**6, "pay")} AS pay,
            {drawn("range", 60, "age")} AS age, {drawn("range", 8, "job")} AS job,
            (pay // 250000 + age // 30 + {drawn("range", 2, "class")}) // 2 AS class,
            age < 9 AS young, pay < 300000 AS poor, job < 2 AS retired
        FROM range({rows // 4});
        CREATE TABLE log AS SELECT 1 AS machine, {drawn("range", 50, "alarm")} AS item,
            TIMESTAMP '2024-01-01' + to_seconds(7 * range) AS ts
        FROM range({rows // 4});
        MINE RULE rules AS SELECT item AS BODY, item AS HEAD FROM sales WHERE basket < 20000
        GROUP BY basket EXTRACTING RULES WITH SUPPORT: 0.1%, CONFIDENCE: 50%;
        MINE RULE ranges AS SELECT COLUMNS(pay, age) AS BODY, class AS HEAD FROM people
        WHERE id < 50000 DISCRETIZE pay INTO 20 BINS, age INTO 5 BINS
        EXTRACTING RULES WITH SUPPORT: 0.2%, CONFIDENCE: 40%;
        MINE RULE episodes AS SELECT 1..1 item AS BODY, item AS HEAD FROM sales
        WHERE basket < 20000 GROUP BY customer SEQUENCE BY day WITHIN 30
        EXTRACTING TOP 200 RULES WITH SUPPORT: 0.1%"""


BASKETS, CUSTOMERS, LOG = "sales GROUP BY basket", "sales GROUP BY customer", "log GROUP BY machine"
ITEMS, PAIRS = "item AS BODY, item AS HEAD", "1..1 item AS BODY, item AS HEAD"
FACTS = "COLUMNS(pay, age, job) AS BODY, class AS HEAD"
BINS = "people DISCRETIZE pay INTO 10 BINS"
TREE = f"{BASKETS} USING HIERARCHY tree(item, kind)"
MINUTE = "HEAD.ts - BODY.ts BETWEEN INTERVAL 1 SECOND AND INTERVAL 1 MINUTE"
USUAL, COMMON = "SUPPORT: 0.1%, CONFIDENCE: 50%", "SUPPORT: 1%"


def rules(select: str = ITEMS, source: str = BASKETS, kind: str = "", least: str = USUAL) -> str:
    return f"MINE RULE SELECT {select} FROM {source} EXTRACTING {kind} RULES WITH {least}"


def itemsets(kind: str = "", measures: str = "COUNT") -> str:
    return f"""MINE ITEMSETS SELECT item AS ITEMSET, {measures} FROM {BASKETS}
        EXTRACTING {kind} ITEMSETS WITH SUPPORT: 0.1%"""


def apply(form: str, given: str = "rules", to: str = "item", source: str = BASKETS) -> str:
    return f"APPLY RULES {given} TO {to} FROM {source} RETURNING {form}"


STATEMENTS = {
    "GROUP BY": rules(),
    "heads of any size": rules("item AS BODY, 1..n item AS HEAD"),
    "a list of items": rules(source="lists"),
    "a tuple of columns": rules("item, price AS BODY, item, price AS HEAD"),
    "sides that differ": rules("1..2 item AS BODY, store AS HEAD", least="SUPPORT: 0.1%"),
    "COLUMNS": rules("COLUMNS(age, job) AS BODY, class AS HEAD", "people"),
    "PRESENT COLUMNS": rules(
        ITEMS.replace("item", "PRESENT COLUMNS(young, poor, retired)"), "people", least=COMMON
    ),
    "source condition": rules(source="sales WHERE price > 10 GROUP BY basket"),
    "group condition": rules(source=f"{BASKETS} HAVING COUNT(*) > 5"),
    "mining condition on one side": rules(f"{ITEMS} WHERE BODY.price > 50"),
    "mining condition on the items": rules(f"{ITEMS} WHERE BODY.item < HEAD.item"),
    "link by an order": rules(f"{ITEMS} WHERE BODY.qty >= HEAD.qty"),
    "link by any other condition": rules(f"{ITEMS} WHERE BODY.qty <> HEAD.qty"),
    "link by a window, one log": rules(f"{PAIRS} WHERE {MINUTE}", LOG),
    "link by an order, one log": rules(f"{PAIRS} WHERE BODY.ts < HEAD.ts", LOG),
    "rule condition": rules(f"{ITEMS} HAVING SUM(BODY.price) < 100 AND LIFT > 2"),
    "P_VALUE": rules(f"{ITEMS}, P_VALUE"),
    "PARTITION BY": rules(source="sales PARTITION BY store GROUP BY basket", least=COMMON),
    "CLUSTER BY, in order": rules(
        ITEMS, f"{CUSTOMERS} CLUSTER BY day HAVING BODY.day < HEAD.day", least=COMMON
    ),
    "CLUSTER BY, 30 days": rules(
        ITEMS,
        f"{CUSTOMERS} CLUSTER BY day HAVING HEAD.day - BODY.day BETWEEN 1 AND 30",
        least=COMMON,
    ),
    "CLUSTER BY, a window on one log": rules(PAIRS, f"{LOG} CLUSTER BY ts HAVING {MINUTE}"),
    "DISCRETIZE INTO BINS": rules(FACTS, BINS),
    "DISCRETIZE, EQUAL WIDTH": rules(FACTS, "people DISCRETIZE pay INTO 10 EQUAL WIDTH BINS"),
    "DISCRETIZE AT": rules(FACTS, "people DISCRETIZE pay AT (250000, 500000)"),
    "DISCRETIZE, MERGING": rules(FACTS, f"{BINS} MERGING UP TO 35%"),
    "DISCRETIZE BY": rules(FACTS, "people DISCRETIZE pay, age BY class"),
    "USING HIERARCHY": rules(source=TREE, least=COMMON),
    "AT LEVEL": rules(source=f"{TREE} AT LEVEL kind", least=COMMON),
    "SAME LEVEL": rules(source=f"{TREE} SAME LEVEL", least=f"{COMMON}, SUPPORT FOR item: 0.5%"),
    "INTEREST": rules(source=TREE, least=f"{COMMON}, INTEREST: 1.1"),
    "LABEL BY": rules(source=f"{BASKETS} LABEL BY name"),
    "TOP k": rules(kind="TOP 100", least="CONFIDENCE: 50%"),
    "TOP k BY": rules(kind="TOP 100 BY LIFT"),
    "NONREDUNDANT": rules(kind="NONREDUNDANT"),
    "ORDER BY and LIMIT": f"{rules()} ORDER BY LIFT DESC LIMIT 100",
    "ITEMSETS": itemsets(),
    "CLOSED": itemsets("CLOSED"),
    "MAXIMAL": itemsets("MAXIMAL"),
    "GENERATOR": itemsets("GENERATOR"),
    "TOTAL": itemsets(measures="TOTAL(qty * price) AS revenue"),
    "COMPARE": rules(source="sales COMPARE store < 10 GROUP BY basket"),
    "COVERING": rules(FACTS, "people DISCRETIZE pay, age BY class", "COVERING", COMMON),
    "SEQUENCES": f"""MINE SEQUENCES SELECT item AS SEQUENCE FROM {CUSTOMERS} SEQUENCE BY day
        EXTRACTING SEQUENCES WITH {COMMON}""",
    "SEQUENCE BY, one log": rules(
        PAIRS, f"{LOG} SEQUENCE BY ts WITHIN INTERVAL 1 MINUTE", least="SUPPORT: 0.1%"
    ),
    "SEQUENCE BY, AFTER and SPAN": rules(
        "1..3 item AS BODY, item AS HEAD WHERE HEAD.item = 7",
        f"{LOG} SEQUENCE BY ts AFTER INTERVAL 10 SECOND WITHIN INTERVAL 1 MINUTE SPAN '90 seconds'",
        least="SUPPORT: 0.05%",
    ),
    "SEQUENCE BY, COUNTING GROUPS": rules(
        ITEMS, f"{CUSTOMERS} SEQUENCE BY day COUNTING GROUPS", least=COMMON
    ),
    "a metarule": """MINE ASSOCIATIONS MATCHING P(X, A) ^ Q(X, B) => class(X, C)
        IN RELEVANCE TO age, job, class FROM people WITH SUPPORT THRESHOLD = 0.1%""",
    "APPLY, RECOMMENDATIONS": apply("TOP 5 RECOMMENDATIONS"),
    "APPLY, INCLUDING HELD": apply("TOP 5 RECOMMENDATIONS INCLUDING HELD"),
    "APPLY, itemsets": apply("MATCHES", "(SELECT DISTINCT body AS itemset FROM rules)"),
    "APPLY, TOTAL": apply("MEASURES (TOTAL(qty * price))"),
    "APPLY, MATCHES": apply("MATCHES"),
    "APPLY, MEASURES": apply("MEASURES"),
    "APPLY, PREDICTIONS": apply("PREDICTIONS", "ranges", "COLUMNS(pay, age)", "people GROUP BY id"),
    "APPLY, ranges": apply(
        "MEASURES", "ranges", "COLUMNS(pay, age) AS BODY, class AS HEAD", "people"
    ),
    "APPLY, SEQUENCE BY": apply(
        "MEASURES", "episodes", source=f"{CUSTOMERS} SEQUENCE BY day WITHIN 30"
    ),
    "APPLY, firings": apply("MATCHES", "episodes", source=f"{CUSTOMERS} SEQUENCE BY day WITHIN 30"),
}

_USUAL = Input(_shop, USUAL_ROWS)
_TARGETS = [
    Target(quantity, MOST_GROWTH, follows_answer=True)
    for quantity in (Quantity.COST, Quantity.MEMORY_SHARE)
]
CASES = [
    Case(
        f"growth, {name}",
        replace(_USUAL, rows=10 * USUAL_ROWS),
        0,
        ours := Ours(text, compared=_ROWS),
        [replace(ours, name="a tenth of the rows")],
        _TARGETS,
        rival_input=_USUAL,
        same_answer=False,
        most_runs=3,
    )
    for name, text in STATEMENTS.items()
]
