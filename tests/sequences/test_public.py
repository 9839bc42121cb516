"""The published figures for sequences, and that APPLY gives the mined values."""

from datetime import timedelta

import duckdb
import pytest

import minerule_sql
from minerule_sql.quoting import literal

SIGN = "item", "sign GROUP BY basket SEQUENCE BY step"
RETAIL = "StockCode", "retail GROUP BY CustomerID SEQUENCE BY day"
ALARMS = "alarm_id", "alarms GROUP BY device_id SEQUENCE BY start_timestamp"
REVERSED = "alarm_id", "alarms GROUP BY device_id SEQUENCE BY -start_timestamp"
slow = pytest.mark.thorough


@pytest.fixture(scope="module")
def logs(data):
    def file(name):
        return literal(str(data / name))

    with duckdb.connect() as con:
        minerule_sql.connect(con).sql(f"""
            CREATE TABLE sign AS FROM read_baskets({file("sign.txt.gz")});
            CREATE TABLE alarms AS FROM {file("alarms.csv.gz")};
            CREATE TABLE retail AS SELECT CustomerID, StockCode, InvoiceDate::DATE AS day
            FROM {file("online_retail.parquet")}""")
        yield con


def assert_figures(con, mined, source, clause, measures, rows, total):
    table = minerule_sql.mine(mined, con)
    assert (len(table), sum(table["count"].to_pylist())) == (rows, total)
    some = table.take(list(range(0, rows, 1 + rows // 3000)))
    text = f"APPLY RULES found TO {source[0]} FROM {source[1]} {clause}"
    again = minerule_sql.mine(
        f"{text} RETURNING MEASURES ({measures})", con, tables={"found": some}
    )
    assert again.select(some.column_names).to_pylist() == some.to_pylist()
    return table


@pytest.mark.parametrize(
    ("source", "sizes", "clause", "support", "rows", "total"),
    [
        (SIGN, "", "", "73 GROUPS", 110_417, 11_171_735),
        (SIGN, "1..3", "", "73 GROUPS", 19_805, 2_380_080),
        (SIGN, "", "WITHIN 3", "15 GROUPS", 2_504, 102_937),
        (SIGN, "", "SPAN 10", "37 GROUPS", 3_223, 235_806),
        pytest.param(RETAIL, "", "", "88 GROUPS", 5_900, 727_738, marks=slow),
        pytest.param(RETAIL, "", "WITHIN 30", "44 GROUPS", 13_531, 978_355, marks=slow),
        pytest.param(RETAIL, "", "SPAN 90", "88 GROUPS", 3_007, 419_055, marks=slow),
        (ALARMS, "1..4", "WITHIN 60", "10 GROUPS", 785, 14_278),
        (ALARMS, "", "SPAN 59 COUNTING EVENTS", "500 EVENTS", 969, 995_598),
        (REVERSED, "", "SPAN 59 COUNTING EVENTS", "500 EVENTS", 951, 980_919),
    ],
)
def test_sequences(logs, source, sizes, clause, support, rows, total):
    mined = f"""MINE SEQUENCES SELECT {sizes} {source[0]} AS SEQUENCE, COUNT, SUPPORT
        FROM {source[1]} {clause} EXTRACTING SEQUENCES WITH SUPPORT: {support}"""
    assert_figures(logs, mined, source, clause, "COUNT, SUPPORT", rows, total)


MEASURES = "COUNT, BODY_COUNT, HEAD_COUNT, MEDIAN_GAP, EVENT_COUNT"
SAMPLES = {
    (RETAIL, "WITHIN 30"): ("85123A", [404, 1_980, 1_313, 15, 19_296]),
    (ALARMS, "WITHIN 600"): (20, [145, 197, 410, 57, 54_228]),
}


@pytest.mark.parametrize(
    ("source", "sizes", "clause", "thresholds", "rows", "total"),
    [
        (SIGN, ("", "1..n"), "COUNTING GROUPS", ("219 GROUPS", 0.6), 1_442, 396_864),
        pytest.param(
            RETAIL, ("", "1..n"), "COUNTING GROUPS", ("88 GROUPS", 0.3), 1_943, 211_466, marks=slow
        ),
        (RETAIL, ("1..1", ""), "WITHIN 30", ("100 EVENTS", 0), 568, 75_637),
        (ALARMS, ("1..1", ""), "WITHIN 600", ("100 EVENTS", 0.5), 40, 93_653),
        (ALARMS, ("1..2", ""), "WITHIN 600", ("100 EVENTS", 0.5), 838, 585_510),
        (ALARMS, ("1..1", ""), "AFTER 60 WITHIN 600", ("100 EVENTS", 0.5), 34, 85_297),
    ],
)
def test_rules(logs, source, sizes, clause, thresholds, rows, total):
    mined = f"""MINE RULE SELECT {sizes[0]} {source[0]} AS BODY, {sizes[1]} {source[0]} AS HEAD,
        {MEASURES} FROM {source[1]} {clause}
        EXTRACTING RULES WITH SUPPORT: {thresholds[0]}, CONFIDENCE: {thresholds[1]}"""
    table = assert_figures(logs, mined, source, clause, MEASURES, rows, total)
    if sample := SAMPLES.get((source, clause)):
        item, values = sample
        assert [[[item]], [item], *values] in [list(row.values()) for row in table.to_pylist()]


def test_a_planted_precursor_comes_first(con):
    """A failure follows six in ten FAN alarms, and else strikes at random."""
    con.execute("""
        CREATE TABLE noise AS SELECT hash(i, 1) % 20 AS machine, i,
            TIMESTAMP '2024-01-01' + to_seconds(hash(i, 2) % 3000000) AS ts,
            CASE WHEN hash(i, 3) % 50 = 0 THEN 'FAIL' WHEN hash(i, 4) % 300 = 0 THEN 'FAN'
                ELSE 'n' || hash(i, 5) % 5 END AS alarm
        FROM range(120000) rows(i);
        CREATE TABLE log AS SELECT machine, ts, alarm FROM noise UNION ALL
        SELECT machine, ts + to_seconds(60 + hash(i, 6) % 480), 'FAIL' FROM noise
        WHERE alarm = 'FAN' AND hash(i, 7) % 10 < 6""")
    rules = (
        minerule_sql.connect(con)
        .sql("""
        MINE RULE SELECT 1..2 alarm AS BODY, alarm AS HEAD, CONFIDENCE, LIFT, P_VALUE, MEDIAN_GAP
        WHERE HEAD.alarm = 'FAIL'
        FROM log GROUP BY machine SEQUENCE BY ts WITHIN INTERVAL 10 MINUTE
        EXTRACTING RULES WITH SUPPORT: 20 EVENTS""")
        .fetchall()
    )
    [(confidence, gap)] = con.sql("""
        SELECT count(wait) / count(*), quantile_disc(wait, 0.5) FROM (
            SELECT min(failure.ts) - fan.ts AS wait FROM log fan
            LEFT JOIN log failure ON failure.machine = fan.machine AND failure.alarm = 'FAIL'
                AND failure.ts > fan.ts AND failure.ts <= fan.ts + INTERVAL 10 MINUTE
            WHERE fan.alarm = 'FAN' GROUP BY fan.machine, fan.ts)""").fetchall()
    singles = sorted((rule for rule in rules if sum(map(len, rule[0])) == 1), key=lambda r: -r[3])
    assert singles[0][:3] + singles[0][5:] == ([["FAN"]], ["FAIL"], confidence, gap)
    assert confidence == pytest.approx(0.6, abs=0.06) and gap < timedelta(minutes=10)
    assert max(rules, key=lambda rule: rule[3])[0][-1] == ["FAN"]
    assert all(0.8 < rule[3] < 1.2 for rule in singles if rule[0][0][0].startswith("n"))
