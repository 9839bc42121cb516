"""The table `rules`, which dbt mines again on each run."""

from typing import Any

import minerule_sql

STATEMENT = """
    MINE RULE SELECT 1..n product AS BODY, 1..1 product AS HEAD, COUNT, CONFIDENCE, LIFT
    FROM bought GROUP BY order_id
    EXTRACTING RULES WITH SUPPORT: $min_support, CONFIDENCE: $min_confidence
"""


def model(dbt: Any, session: Any) -> Any:
    thresholds = {
        "min_support": dbt.config.meta_get("min_support"),
        "min_confidence": dbt.config.meta_get("min_confidence"),
    }
    tables = {"bought": dbt.ref("sales")}
    return minerule_sql.mine(STATEMENT, con=session, params=thresholds, tables=tables)
