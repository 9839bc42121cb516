"""The statements that are timed, and the hand-written SQL that some are timed against."""

from benchmarks.generate import PATTERN_SIZE, planted
from benchmarks.inputs import SCALE_SEED
from benchmarks.peers import Question
from minerule_sql.quoting import identifier

BASKETS = "sales GROUP BY basket"


def rules(
    element: str = "item",
    source: str = BASKETS,
    *,
    body: str = "1..n",
    head: str = "1..1",
    measures: str = "COUNT, CONFIDENCE, LIFT",
    condition: str = "",
    support: str = "$support",
    confidence: float = 0.5,
) -> str:
    return f"""MINE RULE
        SELECT DISTINCT {body} {element} AS BODY, {head} {element} AS HEAD, {measures} {condition}
        FROM {source} EXTRACTING RULES WITH SUPPORT: {support}, CONFIDENCE: {confidence}"""


def statement(question: Question, element: str = "item", source: str = BASKETS) -> str:
    """What asks us the peers' question."""
    if question.kind != "rules":
        kind = "" if question.kind == "frequent" else question.kind.upper()
        return f"""MINE ITEMSETS SELECT DISTINCT {element} AS ITEMSET, COUNT FROM {source}
            EXTRACTING {kind} ITEMSETS WITH SUPPORT: $support"""
    body = f"1..{question.longest - 1}" if question.longest else "1..n"
    head = "1..n" if question.any_head else "1..1"
    return rules(element, source, body=body, head=head, confidence=question.confidence)


def over_days(condition: str, rows: str = "true") -> str:
    source = f"sales WHERE {rows} GROUP BY customer CLUSTER BY day HAVING {condition}"
    return rules(source=source, body="1..1", measures="COUNT, CONFIDENCE", confidence=0)


_FREQUENT_ITEMS = """
    least AS (SELECT ceil($support * count(DISTINCT customer)) AS groups FROM sales),
    spans AS (SELECT customer, item, min(day) AS first, max(day) AS last FROM sales GROUP BY ALL),
    frequent AS (
        SELECT item, count(*) AS buyers, (row_number() OVER ())::INTEGER AS id
        FROM spans GROUP BY item HAVING buyers >= (FROM least)
    )"""
_NAMED_PAIRS = """
    SELECT [b.item] AS body, [h.item] AS head, count, count / b.buyers AS confidence
    FROM pairs JOIN frequent b ON b.id = body_id JOIN frequent h ON h.id = head_id
    WHERE count >= (FROM least)"""

FIRST_AND_LAST_DAY = f"""
    WITH {_FREQUENT_ITEMS},
    kept AS MATERIALIZED (SELECT customer, id, first, last FROM spans JOIN frequent USING (item)),
    pairs AS (
        SELECT b.id AS body_id, h.id AS head_id, count(*) AS count
        FROM kept b JOIN kept h ON b.customer = h.customer AND b.first < h.last GROUP BY ALL
    ) {_NAMED_PAIRS}"""

WITHIN_30_DAYS = f"""
    WITH {_FREQUENT_ITEMS},
    kept AS MATERIALIZED (SELECT DISTINCT customer, id, day FROM sales JOIN frequent USING (item)),
    pairs AS (
        SELECT b.id AS body_id, h.id AS head_id, count(DISTINCT b.customer) AS count
        FROM kept b JOIN kept h
            ON b.customer = h.customer AND h.day > b.day AND h.day <= b.day + 30
        GROUP BY ALL
    ) {_NAMED_PAIRS}"""

TOP_100 = f"""MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD, COUNT, CONFIDENCE, LIFT
    FROM {BASKETS} EXTRACTING TOP 100 RULES WITH CONFIDENCE: 0.5"""
FIRST_100 = f"{rules(support='$least GROUPS')} ORDER BY support DESC, confidence DESC LIMIT 100"

SAMPLE = 2000  # the join is timed on one basket in so many
RECOMMEND = f"APPLY RULES rules TO item FROM {BASKETS} RETURNING TOP 5 RECOMMENDATIONS"
RECOMMEND_BY_JOIN = f"""
    WITH sample AS (
        SELECT basket, list(item) AS items FROM sales WHERE basket % {SAMPLE} = 0 GROUP BY basket
    )
    SELECT basket, head[1] AS item, max(confidence) AS rule_confidence,
        row_number() OVER (PARTITION BY basket ORDER BY max(confidence) DESC) AS rank
    FROM sample JOIN rules ON list_has_all(items, body)
    WHERE NOT list_contains(items, head[1]) GROUP BY basket, head[1] QUALIFY rank <= 5"""
# Equally confident items may come in either order, so the confidence at each rank is compared.
SAMPLED_RANKS = f"""
    SELECT [basket] AS body, [rank] AS head, (rule_confidence * 1e9)::BIGINT AS count
    FROM answer WHERE basket % {SAMPLE} = 0"""

ADULT = "workclass education marital-status occupation relationship race sex native-country income"
TITANIC = "survived status age sex"


def columns(names: str) -> str:
    return f"COLUMNS({', '.join(map(identifier, names.split()))})"


def columns_as_baskets(names: str) -> str:
    items = ", ".join(f"'{name}=' || {identifier(name)}" for name in names.split())
    return f"SELECT [x FOR x IN [{items}] IF x IS NOT NULL] FROM sales"


GROCERY_ANCESTORS = "SELECT 'labels=' || labels, 'level2=' || level2 FROM tree"
GROCERIES_WITH_ANCESTORS = """
    SELECT list('labels=' || item) || list('level2=' || level2)
    FROM sales JOIN tree ON item = labels GROUP BY basket"""

_PLANTED = [(sorted(items[:-1]), items[-1:]) for items in planted(SCALE_SEED)[:5]]
ONLY_PLANTED = "FROM answer WHERE " + " OR ".join(
    f"(body = {body} AND head = {head})" for body, head in _PLANTED
)
COUNT_PLANTED = " UNION ALL ".join(
    f"""SELECT {body} AS body, {head} AS head, count(*) AS count FROM (
        SELECT basket FROM sales WHERE item IN {(*body, *head)}
        GROUP BY basket HAVING count(DISTINCT item) = {PATTERN_SIZE})"""
    for body, head in _PLANTED
)
