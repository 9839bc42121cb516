"""Statements that must give the same rows on shards as on one machine, and their data."""

import logging
import random
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

import minerule_sql

RULE = "MINE RULE SELECT DISTINCT 1..n item AS BODY, 1..1 item AS HEAD, COUNT, CONFIDENCE, LIFT"
PAIRS = "MINE RULE SELECT DISTINCT 1..2 item AS BODY, 1..1 item AS HEAD, COUNT, CONFIDENCE"
ITEMSETS = "MINE ITEMSETS SELECT DISTINCT 1..n item AS ITEMSET, COUNT"
AT = "EXTRACTING RULES WITH SUPPORT: 3%"
PLAIN = f"{RULE} FROM sales GROUP BY basket {AT}"
HIERARCHY = """CREATE OR REPLACE TABLE kinds AS
    SELECT 'item' || range AS item, 'kind' || range % 3 AS kind FROM range(9)"""

STATEMENTS = {
    "plain": PLAIN,
    "conditions": f"""{PAIRS} WHERE BODY.price > 2 AND BODY.qty <= HEAD.qty
        HAVING SUM(BODY.price) < 12 FROM sales s WHERE s.qty < 4
        GROUP BY customer HAVING count(*) > 12 LABEL BY region {AT}""",
    "clusters": f"""{PAIRS} FROM sales GROUP BY customer CLUSTER BY bought::DATE AS day
        HAVING BODY.day < HEAD.day AND SUM(BODY.qty) > 2 EXTRACTING RULES WITH SUPPORT: 20%""",
    "wide with ranges": f"""MINE RULE SELECT DISTINCT 1..2 COLUMNS(item, qty, price) AS BODY,
        COLUMNS(region) AS HEAD FROM sales DISCRETIZE price INTO 4 BINS MERGING UP TO 70% {AT}""",
    "hierarchy and partitions": f"""{PAIRS} FROM sales PARTITION BY region GROUP BY basket
        USING HIERARCHY kinds(item, kind) EXTRACTING RULES WITH SUPPORT: 10%""",
    "closed itemsets": f"""{ITEMSETS} FROM sales GROUP BY basket
        EXTRACTING CLOSED ITEMSETS WITH SUPPORT: 2 GROUPS""",
    "totals of compared sets": f"""{PAIRS}, TOTAL(price * qty) AS paid FROM sales
        COMPARE region = 'north' VERSUS region = 'south' GROUP BY basket {AT}""",
    "totals of clusters": f"""{PAIRS}, TOTAL(qty / 4) FROM sales GROUP BY customer
        CLUSTER BY bought::DATE AS day HAVING BODY.day < HEAD.day {AT}""",
    "cuts by a class": f"""MINE RULE SELECT COLUMNS(price, qty) AS BODY, item AS HEAD FROM sales
        DISCRETIZE price, qty BY item {AT}""",
    "top": """MINE RULE SELECT DISTINCT tags AS BODY, tags AS HEAD FROM sales
        EXTRACTING TOP 12 RULES""",
}


def sales():
    rng, rows = random.Random(8), []
    for basket in range(300):
        customer, region = rng.randrange(50), rng.choice(["north", "south", None])
        bought = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=rng.randrange(120))
        for _ in range(rng.randint(1, 7)):
            number = int(10 * rng.random() ** 1.6)
            row = {
                "basket": basket if rng.random() < 0.97 else None,
                "customer": f"customer {customer}",
                "region": region,
                "bought": bought,
                "item": f"item{number}" if rng.random() < 0.97 else None,
                "price": Decimal(number) + Decimal("0.25"),
                "qty": rng.randint(1, 4),
                "tags": rng.sample("abcde", rng.randrange(4)),
            }
            rows.append(row)
    rng.shuffle(rows)
    return pa.Table.from_pylist(rows)


@contextmanager
def _notes():
    notes, handler = [], logging.Handler()
    handler.emit = lambda record: notes.append(record.getMessage())
    logging.getLogger("minerule_sql").addHandler(handler)
    try:
        yield notes
    finally:
        logging.getLogger("minerule_sql").removeHandler(handler)


def outcome(text, con, frame, name="sales", **options):
    """All that a user sees of a statement under Apriori: its columns, rows and notes."""
    with _notes() as notes:
        table = minerule_sql.mine(text, con, tables={name: frame}, algorithm="apriori", **options)
    return table.schema, table.to_pylist(), notes
