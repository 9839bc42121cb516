"""Times as *ticks*: whole numbers of a time's smallest unit, or else floats."""

import re
from decimal import Decimal
from math import ceil, floor

from minerule_sql.binder.query import Timeline
from minerule_sql.binder.types import FLOATS, is_moment
from minerule_sql.errors import MineRuleError
from minerule_sql.sql_text import listed
from minerule_sql.steps import Fetch, Steps

_MOST_PLACES = 9  # of a decimal. Seconds since 1970 still fit 64 bits with so many
_MICROSECONDS_PER_DAY = 86_400 * 10**6
_TOO_FINE = "SEQUENCE BY cannot hold this time exactly. Round it, or cast it to DOUBLE: "


def is_float(timeline: Timeline) -> bool:
    return timeline.time.type in FLOATS


def _places(timeline: Timeline) -> int:
    decimal = re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", timeline.time.type)
    return min(int(decimal[1]), _MOST_PLACES) if decimal else 0


def ticks(timeline: Timeline) -> str:
    """Over a source row. It is NULL where the time is, and where that is infinite or NaN."""
    time, kind = timeline.time.name, timeline.time.type
    if is_float(timeline):  # a FLOAT goes by its digits, and adding 0 makes -0.0 zero
        exact = time if kind == "DOUBLE" else f"{time}::VARCHAR::DOUBLE"
        return f"CASE WHEN isfinite({time}) THEN {exact} + 0 END"
    if is_moment(kind):
        since = f"epoch_ns({time})" if kind == "TIMESTAMP_NS" else f"epoch_us({time})"
        since = f"{time} - DATE '1970-01-01'" if kind == "DATE" else since
        return f"CASE WHEN isfinite({time}) THEN {since} END"
    if not re.match("DECIMAL|U?HUGEINT|UBIGINT", kind):
        return f"{time}::BIGINT"
    places = _places(timeline)
    rounded = f"TRY_CAST({time} AS DECIMAL({19 + places},{places}))"
    whole = f"TRY_CAST({rounded} * {10**places} AS BIGINT)"
    is_lost = f"{time} IS NOT NULL AND ({whole} IS NULL OR {rounded} <> {time})"
    return f"CASE WHEN {is_lost} THEN error('{_TOO_FINE}' || {time}) ELSE {whole} END"


def difference(timeline: Timeline, gap: str) -> str:
    """So many ticks, as the difference of two times."""
    if timeline.gap_type == "INTERVAL":
        micro = f"{gap} // 1000" if timeline.time.type == "TIMESTAMP_NS" else gap
        day = _MICROSECONDS_PER_DAY
        return f"to_days(({micro} // {day})::INTEGER) + to_microseconds({micro} % {day})"
    if places := _places(timeline):
        gap = f"{gap}::DECIMAL(19,0) * '1e-{places}'::DECIMAL({places + 1},{places})"
    return f"CAST({gap} AS {timeline.gap_type})"


def gap_limits(timeline: Timeline) -> Steps[dict[str, float]]:
    """AFTER, WITHIN and SPAN in ticks, by their names in lower case."""
    columns = (
        f"[{gap.sql}::VARCHAR, {f'epoch_us({gap.sql})' if gap.is_interval else gap.sql}::VARCHAR]"
        for gap in timeline.gaps.values()
    )
    amounts: dict[str, Decimal] = {}
    rows = [[[gap.sql[1:-1]] * 2 for gap in timeline.gaps.values()]]
    if not all(text.isdecimal() for text, _ in rows[0]):  # plain digits need no query
        rows = yield Fetch("read the limits on time", f"SELECT {listed(columns)}")
    for row in rows:
        for (word, gap), (text, number) in zip(timeline.gaps.items(), row, strict=True):
            if re.search("mon|year", text or ""):
                reason = f"{word} needs a fixed length, but months and years vary."
                raise MineRuleError(reason, gap.span, "Write days, as in INTERVAL 30 DAY.")
            amount = Decimal(number or "NaN")
            if not amount.is_finite() or amount < 0:
                reason = f"{word} must be a length of 0 or more, not {text or 'NULL'}."
                raise MineRuleError(reason, gap.span, f"For no limit, leave out {word}.")
            amounts[word] = _in_ticks(timeline, amount, gap.is_interval)
    if amounts.get("AFTER", 0) > amounts.get("WITHIN", Decimal("Infinity")):
        reason = "AFTER is longer than WITHIN, so no event could follow another."
        hint = "AFTER is the least gap between two steps, and WITHIN is the greatest."
        raise MineRuleError(reason, timeline.gaps["AFTER"].span, hint)
    if is_float(timeline):
        return {word.lower(): float(amount) for word, amount in amounts.items()}
    return {word.lower(): (ceil if word == "AFTER" else floor)(n) for word, n in amounts.items()}


def _in_ticks(timeline: Timeline, amount: Decimal, is_microseconds: bool) -> Decimal:
    if is_microseconds and timeline.time.type == "DATE":
        return amount / _MICROSECONDS_PER_DAY
    return amount * (1000 if timeline.time.type == "TIMESTAMP_NS" else 10 ** _places(timeline))
