"""Conditions that pair a body with a head: the counts are the definition's, however they are found.

The expected counts come from joining the rows themselves, by the condition as it is written.
"""

from itertools import combinations, product

import pytest

from minerule_sql import MineRuleError, mine
from tests.searches import IN_KERNEL, IN_SQL, apriori_searches, every_search

EVENTS = """
SET TimeZone = 'Europe/Berlin';
CREATE TABLE log AS
SELECT hash(range + 1000) % 40 AS machine, (hash(range + 2000) % 4)::INTEGER AS item,
    nullif((hash(range + 3000) % 30)::INTEGER, 7) AS n, (hash(range + 4000) % 3)::INTEGER AS shop,
    n::UINTEGER AS unsigned, (n / 10)::DECIMAL(9, 2) AS price, (n / 7)::DECIMAL(18, 3) AS cost,
    coalesce(['nan', 'inf', '-inf', '-0.0'][nullif(n, 0)]::DOUBLE, n / 10) AS x,
    DATE '2024-01-25' + n AS day, TIMESTAMP '2024-03-28' + to_hours(5 * n) AS ts,
    TIMESTAMP '2024-02-28' + to_hours(41 * n) AS spring, chr(65 + n) AS word,
    TIMESTAMPTZ '2024-10-26 02:00' + to_minutes(80 * n + shop * 20) AS zoned
FROM range(260)"""

# Each with the cluster keys that it needs.
BOUNDS = [
    ("ts", "BODY.ts < HEAD.ts AND HEAD.ts <= BODY.ts + INTERVAL 10 HOUR"),
    ("ts", "HEAD.ts BETWEEN BODY.ts AND BODY.ts + INTERVAL 10 HOUR"),
    ("ts", "BODY.ts BETWEEN HEAD.ts - INTERVAL 15 HOUR AND HEAD.ts + INTERVAL 5 HOUR"),
    ("ts", "INTERVAL 1 DAY >= BODY.ts - HEAD.ts AND BODY.ts > HEAD.ts"),
    ("ts", "date_diff('day', BODY.ts, HEAD.ts) = 1"),
    ("ts", "abs(epoch(HEAD.ts) - epoch(BODY.ts)) / 3600 < 10"),
    ("ts", "extract(epoch FROM HEAD.ts - BODY.ts) BETWEEN 1 AND 18000"),
    ("day", "HEAD.day - BODY.day BETWEEN 1 AND 3"),
    ("n", "abs(BODY.n - HEAD.n) <= 2"),
    ("n", "NOT (2 * HEAD.n < BODY.n) AND -HEAD.n + -3 > -BODY.n"),
    ("unsigned", "BODY.unsigned < HEAD.unsigned AND HEAD.unsigned - BODY.unsigned < 4"),
    ("x", "BODY.x - HEAD.x BETWEEN 0.1 AND 0.3"),
    ("n, shop", "BODY.shop = HEAD.shop AND HEAD.n - BODY.n BETWEEN 0 AND 9"),
    ("n, shop", "HEAD.n - BODY.n BETWEEN 0 AND 3 AND BODY.shop <> HEAD.shop"),
    ("n, shop", "HEAD.n - 5 * BODY.shop BETWEEN 0 AND 3"),
    ("spring", "BODY.spring BETWEEN HEAD.spring - INTERVAL 1 MONTH AND HEAD.spring"),
    ("zoned", "BODY.zoned BETWEEN HEAD.zoned - INTERVAL 1 DAY AND HEAD.zoned"),
    ("ts", "epoch(HEAD.ts - BODY.ts) / (60 * 60) BETWEEN 1 AND 10"),
    ("n, shop", "NOT (HEAD.n <= BODY.n OR HEAD.n > BODY.n + 3 OR HEAD.shop = BODY.shop)"),
]
OTHERS = [
    ("ts", "BODY.ts < HEAD.ts"),
    ("day", "HEAD.day <= BODY.day"),
    ("x", "BODY.x <= HEAD.x"),
    ("price", "BODY.price > HEAD.price"),
    ("cost", "BODY.cost < HEAD.cost"),
    ("word", "BODY.word >= HEAD.word"),
    ("shop, n", "BODY.shop <= HEAD.shop"),
    ("n, shop", "BODY.shop = HEAD.shop AND BODY.n > HEAD.n"),
    ("n, shop", "BODY.n < HEAD.n AND BODY.shop <> HEAD.shop"),
    ("x", "HEAD.x - BODY.x > 1"),
    ("n", "abs(BODY.n - HEAD.n) > 20"),
    ("n", "HEAD.n % 7 - BODY.n BETWEEN 0 AND 2"),
    ("n", "HEAD.n + 1 & 3 BETWEEN BODY.n AND BODY.n + 1"),
    ("n", "HEAD.n * -1 + BODY.n BETWEEN 0 AND 2"),
    ("n", "HEAD.n * (1 - 2) + BODY.n BETWEEN 0 AND 2"),
    ("n", "(NOT HEAD.n <= BODY.n OR HEAD.n < BODY.n - 9)"),
]


@pytest.fixture
def log(con, monkeypatch):
    monkeypatch.setattr("minerule_sql.encode.partners.FEW_PLACES", 0)
    return con.execute(EVENTS)


def rules(source, condition="", body="1..1", support="1 GROUPS", measures="COUNT"):
    return f"""MINE RULE SELECT DISTINCT {body} item AS BODY, item AS HEAD, {measures} {condition}
        FROM {source} EXTRACTING RULES WITH SUPPORT: {support}"""


def counts(table):
    return {(*row["body"], *row["head"]): row["count"] for row in table.to_pylist()}


def joined(con, condition, apart):
    select = f"""SELECT body.item, head.item, count(DISTINCT machine)
        FROM log body JOIN log head USING (machine)
        WHERE CASE WHEN {condition.replace(" AND HEAD.unsigned", " THEN HEAD.unsigned")}
            {"" if " AND HEAD.unsigned" in condition else "THEN true"} END
          AND (body.item <> head.item OR {apart}) GROUP BY ALL"""
    return {(body, head): count for body, head, count in con.sql(select).fetchall()}


def check(con, keys, condition, search):
    apart = " OR ".join(f"body.{key} <> head.{key}" for key in keys.split(", "))
    known = " AND ".join(f"body.{key} NOTNULL AND head.{key} NOTNULL" for key in keys.split(", "))
    clustered = rules(f"log GROUP BY machine CLUSTER BY {keys} HAVING {condition}")
    expected = joined(con, f"{known} AND {condition}", apart)
    assert expected
    assert counts(mine(clustered, con, **search)) == expected
    linked = rules("log GROUP BY machine", f"WHERE {condition}")
    assert counts(mine(linked, con, **search)) == joined(con, condition, "false")


@pytest.mark.parametrize(
    ("keys", "condition"),
    [
        pytest.param(*case, marks=[pytest.mark.thorough] if at % 3 else [])
        for at, case in enumerate(BOUNDS + OTHERS)
    ],
)
def test_pairs_in_the_kernel(log, keys, condition):
    check(log, keys, condition, IN_KERNEL)


@pytest.mark.thorough
@pytest.mark.parametrize(("keys", "condition"), BOUNDS + OTHERS)
def test_pairs_in_sql(log, keys, condition):
    check(log, keys, condition, IN_SQL)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "condition",
    [
        "BODY.n >= HEAD.n",
        "HEAD.n - BODY.n BETWEEN -90 AND 0",
        "abs(HEAD.n - BODY.n) < 9",
        "HEAD.n - BODY.n BETWEEN -9 AND 99 AND (BODY.n + HEAD.n) % 4 = 0",
    ],
)
def test_groups_of_hundreds_of_places(con, condition):
    con.execute("""CREATE TABLE log AS SELECT range % 3 AS machine, hash(range) % 150 AS item,
        (hash(range + 9000) % 500)::INTEGER AS n FROM range(900)""")
    check(con, "n", condition, IN_KERNEL)


@pytest.mark.parametrize(("keys", "condition"), BOUNDS)
def test_a_bound_is_searched_for_however_it_is_spelt(log, keys, condition):
    for statement in (
        rules(f"log GROUP BY machine CLUSTER BY {keys} HAVING {condition}"),
        rules("log GROUP BY machine", f"WHERE {condition}"),
    ):
        steps = mine(f"EXPLAIN {statement}", log)["step"].to_pylist()
        assert "search for each one's first and last partner" in steps


@pytest.mark.parametrize(
    "condition",
    [
        "epoch(HEAD.zoned - BODY.zoned) BETWEEN 0 AND 24.2 * 3600",
        "epoch_ms(HEAD.ms) - INTERVAL 1 MONTH <= epoch_ms(BODY.ms)",
        *(
            pytest.param(condition, marks=pytest.mark.thorough)
            for condition in [
                "abs(epoch(HEAD.zoned - BODY.zoned)) < 600",
                "age(HEAD.zoned, BODY.zoned) <= INTERVAL 10 MINUTE",
                "julian(HEAD.zoned) - julian(BODY.zoned) BETWEEN 0 AND 0.01",
                "date_sub('day', HEAD.zoned, BODY.zoned) < 1",
                "date_sub('month', HEAD.ts, BODY.ts) < 1",
                "epoch(age(HEAD.ts, BODY.ts)) BETWEEN 0 AND 30.5 * 86400",
                "HEAD.skipped <= BODY.skipped::TIMESTAMPTZ + INTERVAL 5 MINUTE",
                "abs(HEAD.unsigned) < BODY.item",
                "HEAD.clock BETWEEN BODY.clock AND BODY.clock + INTERVAL 1 HOUR",
            ]
        ),
    ],
)
def test_bounds_where_the_calendar_breaks_the_order(con, condition):
    """The times lie around the ends of months, and around both changes of the clock."""
    con.execute("""SET TimeZone = 'Europe/Berlin'; CREATE TABLE log AS
        SELECT 1 AS machine, range AS item, (hash(range, 7) % 180)::UTINYINT AS unsigned,
            TIMESTAMP '2024-01-28' + to_minutes((hash(range) % 7200)::INT + item % 3 * 43200) AS ts,
            TIMESTAMPTZ '2024-10-26 23:00+00' + to_minutes(unsigned + item % 2 * 1500) AS zoned,
            TIMESTAMP '2024-03-31 01:00' + to_minutes(unsigned) AS skipped,
            epoch_ms(ts) AS ms, ts::TIME AS clock
        FROM range(100)""")
    found = mine(rules("log GROUP BY machine", f"WHERE {condition}"), con, **IN_KERNEL)
    assert counts(found) == joined(con, condition, "false")


@pytest.mark.parametrize("operand", ["abs({}.n)", "max(abs({}.n))"])
def test_a_key_or_an_aggregate_is_not_taken_apart(log, operand):
    condition = f"{operand.format('HEAD')} < {operand.format('BODY')} - 2"
    found = mine(rules(f"log GROUP BY machine CLUSTER BY abs(n) HAVING {condition}"), log)
    assert counts(found) == joined(log, "head.n < body.n - 2", "true")


@apriori_searches
@pytest.mark.parametrize("condition", ["BODY.n >= HEAD.n", "HEAD.n - BODY.n BETWEEN 1 AND 9"])
def test_each_body_item_needs_its_own_link(log, search, condition):
    select = f"""SELECT list(DISTINCT [body.item, head.item]) FROM log body JOIN log head
        USING (machine) WHERE {condition} GROUP BY machine"""
    groups = [links for (links,) in log.sql(select).fetchall()]
    expected = {
        (*body, head): sum(all([item, head] in links for item in body) for links in groups)
        for body, head in product(combinations(range(4), 2), range(4))
        if head not in body
    }
    found = mine(rules("log GROUP BY machine", f"WHERE {condition}", "2..2"), log, **search)
    assert counts(found) == {rule: count for rule, count in expected.items() if count}


def one_log(con, events):
    con.execute(f"""CREATE TABLE log AS SELECT 1 AS machine, range AS n, hash(range) % 400 AS item,
        TIMESTAMP '2020-01-01' + to_seconds(7 * range) AS ts FROM range({events})""")


MINUTE = "BODY.ts < HEAD.ts AND HEAD.ts <= BODY.ts + INTERVAL 1 MINUTE"


@apriori_searches
def test_a_window_on_one_long_log(con, search):
    one_log(con, 10_000)
    near = """SELECT DISTINCT body.item, head.item FROM log body, range(1, 9) later(step), log head
        WHERE head.n = body.n + step"""
    found = mine(rules(f"log GROUP BY machine CLUSTER BY ts HAVING {MINUTE}"), con, **search)
    assert set(counts(found)) == set(con.sql(near).fetchall())


@apriori_searches
def test_an_order_on_one_long_log(con, search):
    one_log(con, 100_000)
    con.execute("UPDATE log SET item = n // 2000")
    found = mine(rules("log GROUP BY machine", "WHERE BODY.ts < HEAD.ts"), con, **search)
    assert set(counts(found)) == set(combinations(range(50), 2))


@pytest.mark.parametrize(
    ("condition", "search", "reason", "hint"),
    [
        ("BODY.n <> HEAD.n", IN_KERNEL, "too many linked rows", "Compare coarser values"),
        ("BODY.n < HEAD.n AND BODY.ts <> HEAD.ts", IN_KERNEL, "linked rows", "Bound HEAD.n on"),
        ("HEAD.n - BODY.n > 0", IN_SQL, "1,999,000 pairs", 'Leave out counting="sql"'),
    ],
)
def test_too_many_pairs_are_refused(con, condition, search, reason, hint):
    one_log(con, 2000)
    with pytest.raises(MineRuleError, match=reason) as caught:
        mine(rules("log GROUP BY machine", f"WHERE {condition}"), con, **search, max_patterns=1000)
    assert "limit of 100,000" in caught.value.reason
    assert hint in caught.value.hint


ON_ITEMS = "WHERE (BODY.item + HEAD.item) % 5 <> 0"


@every_search
@pytest.mark.parametrize(
    "condition",
    [ON_ITEMS, "WHERE BODY.item + HEAD.item NOT IN (SELECT 5 * range FROM range(9))"],
)
def test_a_condition_on_the_items_chooses_among_the_plain_rules(log, search, condition):
    def mined(condition):
        text = rules("log GROUP BY machine", condition, "", measures="COUNT, LIFT, P_VALUE")
        return mine(text.replace("item AS HEAD", "1..n item AS HEAD"), log, **search).to_pylist()

    expected = [
        row for row in mined("") if all(sum(pair) % 5 for pair in product(row["body"], row["head"]))
    ]
    assert any(len(row["body"]) > 1 and len(row["head"]) > 1 for row in expected)
    assert mined(condition) == expected


@every_search
def test_a_condition_on_the_items_obeys_their_collation(con, search):
    con.execute("""CREATE TABLE log (machine INTEGER, item VARCHAR COLLATE nocase);
        INSERT INTO log VALUES (1, 'a'), (1, 'B')""")
    found = mine(rules("log GROUP BY machine", "WHERE BODY.item < HEAD.item"), con, **search)
    assert counts(found) == {("a", "B"): 1}


def test_a_condition_on_the_items_under_apply(log):
    given = "(FROM (VALUES ([1], [0]), ([1, 3], [2])) t(body, head))"
    found = mine(
        f"""APPLY RULES {given} TO item {ON_ITEMS} FROM log GROUP BY machine
            RETURNING MEASURES (COUNT, P_VALUE)""",
        log,
    )
    assert found["count"].to_pylist() == [joined(log, "true", "false")[1, 0], 0]
    assert [value is None for value in found["p_value"].to_pylist()] == [False, True]
