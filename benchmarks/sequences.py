"""The cases for sequences: against peers, against hand-written SQL, and at ten times the size."""

from benchmarks.generate import skewed, uniform
from benchmarks.inputs import Input, data_file
from benchmarks.measure import Route
from benchmarks.routes import Ours, Sql
from benchmarks.sequence_peers import (
    AS_TEXT,
    SPARK_PYTHON,
    RusketPrefixSpan,
    Seq2Pat,
    SparkPrefixSpan,
)
from benchmarks.targets import Case, Quantity, Series, Summary, Target


def _public(select: str) -> Input:
    return Input(lambda _: f"CREATE TABLE log AS FROM ({select}) AS given(who, step, item)")


def _clicks(rows: int) -> str:
    """Visits of 3 to 17 pages out of 2,000. Every other one keeps returning to one of 50 paths."""
    draw = "who * 32 + step"
    on_path = f"who % 2 = 0 AND {uniform(draw, 41, 'stays')} < 0.6"
    path = f"2000 + 17 * {skewed(uniform('who', 41, 'path'), 50, 3)} + step"
    page = f"if({on_path}, {path}, {skewed(uniform(draw, 41, 'page'), 2000)})"
    length = f"3 + floor(15 * {uniform('range', 41, 'length')})::INTEGER"
    return f"""CREATE TABLE log AS SELECT who, step::INTEGER AS step, 1 + {page}::INTEGER AS item
        FROM (SELECT range AS who, unnest(range({length})) AS step FROM range({rows // 10}))"""


def _machines(rows: int, machines: int) -> Input:
    """As it is written: in order of time. A machine raises one of 200 alarms about each minute."""

    def script(rows: int) -> str:
        return f"""CREATE TABLE log AS
            SELECT floor({machines} * {uniform("range", 42, "who")})::INTEGER AS who,
                (range * 60000 // {machines}) AS step,
                {skewed(uniform("range", 42, "alarm"), 200)} AS item
            FROM range({rows})"""

    return Input(script, rows)


SIGN = _public(f"SELECT basket, step, item::INTEGER FROM read_baskets({data_file('sign.txt.gz')})")
RETAIL = _public(
    f"""SELECT CustomerID::INTEGER, InvoiceDate::DATE - DATE '2010-12-01', StockCode
    FROM {data_file("online_retail.parquet")} WHERE CustomerID IS NOT NULL"""
)
ALARMS = _public(f"SELECT device_id, start_timestamp, alarm_id FROM {data_file('alarms.csv.gz')}")
CLICKS = Input(_clicks, 1_000_000)


def _against(
    data: str, source: Input, peer: Route | None, supports: tuple[int, ...], limit: str = ""
) -> list[Case]:
    text = f"""MINE SEQUENCES SELECT {2 if limit else 1}..n item AS SEQUENCE, COUNT
        FROM log GROUP BY who SEQUENCE BY step {limit}
        EXTRACTING SEQUENCES WITH SUPPORT: $support"""
    kind = f"sequences {limit}".strip()
    return [
        Case(
            f"{data}, {kind}, {support:,}",
            source,
            support,
            Ours(text, compared=AS_TEXT),
            [peer] if peer else [],
            [Target(Quantity.SPEED, 2)],
            series=Series(data, kind, 2 * supports[0]),
        )
        for support in supports
    ]


PEERS = [
    *_against("SIGN", SIGN, RusketPrefixSpan(), (219, 146, 73)),
    *_against("SIGN", SIGN, Seq2Pat("WITHIN", 3), (37, 15, 7), "WITHIN 3"),
    *_against("SIGN", SIGN, Seq2Pat("SPAN", 10), (73, 37, 15), "SPAN 10"),
    *_against("clicks", CLICKS, RusketPrefixSpan(), (500, 100, 20)),
    *_against("clicks", CLICKS, Seq2Pat("WITHIN", 3), (100,), "WITHIN 3"),
    *_against(
        "Online Retail",
        RETAIL,
        SparkPrefixSpan() if SPARK_PYTHON.exists() else None,
        (220, 175, 130),
    ),
]

_RULES_AS_TEXT = """SELECT [(body, head, body_count, head_count, median_gap)::TEXT]
    AS itemset, count FROM answer"""
_EVENTS = """WITH items AS MATERIALIZED (SELECT DISTINCT who, step, item FROM log),
    bodies AS MATERIALIZED (SELECT item, count(*) AS n FROM items GROUP BY item HAVING n >= 100)"""
_FOLLOWS = {
    "range join": """SELECT e.who, e.step, h.item, min(h.step) - e.step AS wait
        FROM (SELECT DISTINCT who, step FROM items) e
        JOIN items h ON h.who = e.who AND h.step > e.step AND h.step <= e.step + {0}
        GROUP BY e.who, e.step, h.item""",
    # An item is the first of its kind after each event since its last, which needs no aggregate.
    "join since the last": """SELECT e.who, e.step, h.item, h.step - e.step AS wait
        FROM (SELECT DISTINCT who, step FROM items) e
        JOIN (SELECT *, greatest(step - {0}, lag(step) OVER (PARTITION BY who, item ORDER BY step))
                AS since FROM items) h
        ON h.who = e.who AND e.step >= h.since AND e.step < h.step""",
    "window": """SELECT who, step, later.item, min(later.step) - step AS wait
        FROM (SELECT who, step, unnest(flatten(ahead)) AS later FROM (
            SELECT who, step, list(held) OVER (PARTITION BY who ORDER BY step
                RANGE BETWEEN 1 FOLLOWING AND {0} FOLLOWING) AS ahead
            FROM (SELECT who, step, list({{item: item, step: step}}) AS held
                FROM items GROUP BY ALL)))
        GROUP BY who, step, later.item""",
}


def _one_step_rules(within: int) -> Ours:
    text = f"""MINE RULE SELECT 1..1 item AS BODY, item AS HEAD, COUNT, BODY_COUNT, HEAD_COUNT,
        MEDIAN_GAP FROM log GROUP BY who SEQUENCE BY step WITHIN {within}
        EXTRACTING RULES WITH SUPPORT: 100 EVENTS"""
    return Ours(text, compared=_RULES_AS_TEXT)


def _against_sql(data: str, source: Input, within: int) -> Case:
    rivals = [
        Sql(
            f"""{_EVENTS}, follows AS MATERIALIZED ({follows.format(within)}),
            heads AS MATERIALIZED (SELECT item, count(*) AS n FROM follows GROUP BY item
                HAVING n >= 100)
            SELECT [[b.item]] AS body, [f.item] AS head, count(*) AS count, bodies.n AS body_count,
                heads.n AS head_count, quantile_disc(wait, 0.5) AS median_gap
            FROM items b JOIN bodies USING (item) JOIN follows f USING (who, step)
            JOIN heads ON heads.item = f.item
            GROUP BY b.item, f.item, bodies.n, heads.n HAVING count(*) >= 100""",
            f"SQL, {name}",
            compared=_RULES_AS_TEXT,
        )
        for name, follows in _FOLLOWS.items()
    ]
    ours, targets = _one_step_rules(within), [Target(Quantity.SPEED, 10)]
    return Case(f"{data}, one-step rules", source, 100, ours, rivals[1:2], targets, rivals[::2])


def _ten_times(name: str, machines: int) -> Case:
    ours = _one_step_rules(300_000)
    return Case(
        f"10M events, {name}, against 1M",
        _machines(10_000_000, machines),
        100,
        ours,
        [Ours(ours.text, "a tenth of the events", compared="")],
        [Target(Quantity.COST, 13), Target(Quantity.MEMORY, 2)],
        rival_input=_machines(1_000_000, machines),
        same_answer=False,
    )


CASES = [
    *PEERS,
    _against_sql("Online Retail", RETAIL, 30),
    _against_sql("alarms", ALARMS, 600),
    _against_sql("machines", _machines(500_000, 1000), 300_000),
    _ten_times("1,000 machines", 1000),
    _ten_times("one log", 1),
]
SUMMARIES = [Summary("geometric mean, sequences against the fastest peer", PEERS, 5)]
