"""Times as *ticks*: whole numbers of a time's smallest unit, or else floats."""

import re
from dataclasses import dataclass
from decimal import Decimal
from math import ceil, floor

from minerule_sql.binder.query import Timeline
from minerule_sql.binder.types import FLOATS, SMALL_INTEGERS, is_moment, is_number
from minerule_sql.errors import MineRuleError
from minerule_sql.sql_text import listed
from minerule_sql.steps import Fetch, Steps

_DIGITS = 18  # that 64 bits always hold
_MICROSECONDS_PER_DAY = 86_400 * 10**6
_TOO_FINE = (
    f"SEQUENCE BY holds {_DIGITS} digits of the time since the earliest, and this one needs more. "
    "Round the times, or leave out those far from the rest: "
)
_TOO_LONG = "A MEDIAN_GAP is too large for the type of the time. Cast the time to BIGINT."


def _digits_and_places(kind: str) -> tuple[int, int]:
    if decimal := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", kind):
        return int(decimal[1]), int(decimal[2])
    is_wide = is_number(kind) and kind not in SMALL_INTEGERS | FLOATS
    return 38 if is_wide else _DIGITS, 0


@dataclass
class Clock:
    """Turns times into ticks, and ticks into gaps."""

    timeline: Timeline
    origin: str = "0"  # the time of tick 0

    def __post_init__(self) -> None:
        self._kind = self.timeline.time.type
        digits, places = _digits_and_places(self._kind)
        self._places = min(places, _DIGITS)  # of a decimal, that the ticks keep
        self.is_wide, self.is_float = digits > _DIGITS, self._kind in FLOATS

    def fit(self, source: str) -> Steps[None]:
        """A type wider than 64 bits counts from its earliest time, with the places that fit."""
        time = self.timeline.time.name
        select = f"SELECT min({time})::VARCHAR, max({time})::VARCHAR FROM {source}"
        for first, last in (yield Fetch("find the range of the times", select)):
            if first:
                self.origin = f"'{first}'::{self._kind}"
                whole_digits = len(str(int(Decimal(last) - Decimal(first))))
                self._places = min(self._places, max(0, _DIGITS - whole_digits))

    @property
    def ticks(self) -> str:
        """Over a source row. It is NULL where the time is, and where that is infinite or NaN."""
        time, kind, places = self.timeline.time.name, self._kind, self._places
        if self.is_float:  # a FLOAT goes by its digits, and adding 0 makes -0.0 zero
            exact = time if kind == "DOUBLE" else f"{time}::VARCHAR::DOUBLE"
            return f"CASE WHEN isfinite({time}) THEN {exact} + 0 END"
        if is_moment(kind):
            since = f"epoch_ns({time})" if kind == "TIMESTAMP_NS" else f"epoch_us({time})"
            since = f"{time} - DATE '1970-01-01'" if kind == "DATE" else since
            return f"CASE WHEN isfinite({time}) THEN {since} END"
        if kind in SMALL_INTEGERS:
            return f"{time}::BIGINT"
        since = f"({time} - {self.origin})" if self.is_wide else time
        rounded = f"TRY_CAST({since} AS DECIMAL({_DIGITS + 1},{places}))"
        whole = f"TRY_CAST({rounded} * {10**places} AS BIGINT)"
        is_lost = f"{time} IS NOT NULL AND ({whole} IS NULL OR {rounded} <> {since})"
        return f"CASE WHEN {is_lost} THEN error('{_TOO_FINE}' || {time}) ELSE {whole} END"

    def difference(self, gap: str) -> str:
        """So many ticks, as the difference of two times."""
        kind, places = self.timeline.gap_type, self._places
        if kind == "INTERVAL":
            micro = f"{gap} // 1000" if self._kind == "TIMESTAMP_NS" else gap
            day = _MICROSECONDS_PER_DAY
            return f"to_days(({micro} // {day})::INTEGER) + to_microseconds({micro} % {day})"
        if kind in ("TINYINT", "SMALLINT", "INTEGER"):
            too_long = f"CASE WHEN {gap} IS NOT NULL THEN error('{_TOO_LONG}') END"
            return f"coalesce(TRY_CAST({gap} AS {kind}), {too_long})"
        if places:
            gap = f"{gap}::DECIMAL(19,0) * '1e-{places}'::DECIMAL({places + 1},{places})"
        return f"CAST({gap} AS {kind})"

    def limits(self, gaps: dict[str, Decimal]) -> dict[str, float]:
        """What `read_gaps` gave, in ticks, by names in lower case."""
        if self.is_float:
            return {word.lower(): float(amount) for word, amount in gaps.items()}
        per_unit = 1000 if self._kind == "TIMESTAMP_NS" else 10**self._places
        return {
            word.lower(): (ceil if word == "AFTER" else floor)(amount * per_unit)
            for word, amount in gaps.items()
        }


def read_gaps(timeline: Timeline) -> Steps[dict[str, Decimal]]:
    """AFTER, WITHIN and SPAN as numbers, days or microseconds, whichever the time has."""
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
            is_days = gap.is_interval and timeline.time.type == "DATE"
            amounts[word] = amount / _MICROSECONDS_PER_DAY if is_days else amount
    if amounts.get("AFTER", 0) > amounts.get("WITHIN", Decimal("Infinity")):
        reason = "AFTER is longer than WITHIN, so no event could follow another."
        hint = "AFTER is the least gap between two steps, and WITHIN is the greatest."
        raise MineRuleError(reason, timeline.gaps["AFTER"].span, hint)
    return amounts
