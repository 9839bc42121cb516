"""Times of unusual types and sizes, and what is said of those that cannot be mined."""

import re
from decimal import Decimal

import pytest

import minerule_sql
from minerule_sql import MineRuleError, mine

RULES = """MINE RULE SELECT 1..1 item AS BODY, item AS HEAD, MEDIAN_GAP {}
    EXTRACTING RULES WITH SUPPORT: 1 EVENTS ORDER BY body, head""".format


def store(con, kind, *times):
    rows = ", ".join(f"('{t}'::{kind}, '{item}')" for t, item in zip(times, "abc", strict=False))
    con.execute(f"CREATE TABLE log AS FROM (VALUES {rows}) rows(t, item)")


@pytest.mark.parametrize(
    ("kind", "first", "second", "third", "gap"),
    [
        ("HUGEINT", -(10**30), 5 - 10**30, 11 - 10**30, "5"),
        ("UBIGINT", 2**64 - 12, 2**64 - 7, 2**64 - 1, "5"),
        ("DECIMAL(38,9)", "1700000000000", "1700000000000.5", "1800000000000", "0.5"),
        ("DECIMAL(38,30)", "7", "7.000000000001", "7.000000000003", "0.000000000001"),
        ("DECIMAL(18,17)", "-9", "-8.99999999999999999", "9", "0.00000000000000001"),
    ],
)
def test_wide_and_fine_times_are_exact(con, kind, first, second, third, gap):
    store(con, kind, first, second, third)
    source = f"FROM log SEQUENCE BY t AFTER {gap} WITHIN {gap}"
    expected = [([["a"]], ["b"], Decimal(gap))]
    session = minerule_sql.connect(con)
    assert session.sql(RULES(source)).fetchall() == expected
    applied = f"APPLY RULES (SELECT [['a']] AS body, ['b'] AS head) TO item {source} RETURNING"
    assert session.sql(f"{applied} MEASURES (MEDIAN_GAP)").fetchall() == expected
    matches = session.sql(f"SELECT time, satisfied FROM ({applied} MATCHES)").fetchall()
    assert matches == [(Decimal(first), True)]


@pytest.mark.parametrize(
    ("kind", "times", "reason"),
    [
        ("BIGINT", (-(2**63), 5), "too far apart"),
        ("TIMESTAMP_NS", ("1700-01-01", "2200-01-01"), "too far apart"),
        ("TINYINT", (-100, 100), "Cast the time to BIGINT"),
        ("DECIMAL(38,18)", ("0", "1000.000000000000000001"), "Round the times"),
        ("HUGEINT", (0, 10**30), "far from the rest"),
    ],
)
def test_a_wait_that_cannot_be_held_is_refused(con, kind, times, reason):
    store(con, kind, *times)
    with pytest.raises(MineRuleError, match=reason):
        mine(RULES("FROM log SEQUENCE BY t"), con)


@pytest.mark.parametrize(
    ("kind", "times", "way"),
    [
        ("INTERVAL", ("1 minute", "5 minutes"), r"epoch\(t\)"),
        ("BIGNUM", (1, 5), r"CAST\(.*?\)"),
        ("VARCHAR", ("2025-01-31 10:00", "2025-02-01 09:00"), r"CAST\(.*?\)"),
        ("VARCHAR", ("31/01/2025 10:00", "01/02/2025 09:00"), r"strptime\(.*?\)"),
    ],
)
def test_the_hint_makes_a_time(con, kind, times, way):
    store(con, kind, *times)
    with pytest.raises(MineRuleError) as caught:
        mine(RULES("FROM log SEQUENCE BY t"), con)
    [time] = re.findall(way, caught.value.hint)
    assert mine(RULES(f"FROM log SEQUENCE BY {time}"), con)["head"].to_pylist() == [["b"]]
