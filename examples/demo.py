"""Mines the shop that shop.sql generates, and prints what its customers buy together."""

from pathlib import Path
from typing import Any

import minerule_sql

STATEMENT = """\
MINE RULE
SELECT DISTINCT 1..2 item AS BODY, 1..1 item AS HEAD, COUNT, CONFIDENCE, LIFT
FROM sales GROUP BY receipt
EXTRACTING NONREDUNDANT RULES WITH SUPPORT: 2%, CONFIDENCE: 60%, LIFT: 2"""


def main() -> None:
    with minerule_sql.connect() as shop:
        shop.sql(Path(__file__).with_name("shop.sql").read_text(encoding="utf-8"))
        size = shop.connection.sql("SELECT count(*), count(DISTINCT receipt) FROM sales")
        [(lines, receipts)] = size.fetchall()
        rules = minerule_sql.mine(STATEMENT, shop.connection).to_pylist()

    print(f"The table sales has {lines:,} lines on {receipts:,} receipts.\n\n{STATEMENT}\n")
    print(f"It finds {len(rules)} rules. The most confident one for each product:\n")
    print(f"{'who buys':>26}    {'also buys':<14}receipts  confidence  lift")
    best: dict[str, dict[str, Any]] = {}
    for rule in rules:  # the most confident come first
        best.setdefault(rule["head"][0], rule)
    for head, rule in best.items():
        figures = f"{rule['count']:>8}{rule['confidence']:>12.0%}{rule['lift']:>6.1f}"
        print(f"{', '.join(rule['body']):>26} => {head:<14}{figures}")


if __name__ == "__main__":
    main()
