"""The text items of one partition: columns, ranges and levels, and which may share a rule."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from math import ceil, isnan
from typing import NamedTuple


class Origin(NamedTuple):
    """Where a text item comes from. The item is (origin, label)."""

    column: str
    level: str = ""
    is_union: bool = False


@dataclass(frozen=True)
class Bins:
    column: str
    count: int = 0
    equal_width: bool = False
    at: tuple = ()
    merging: int | None = None
    """A percentage."""

    @property
    def sql(self):
        how = f"INTO {self.count} {'EQUAL WIDTH ' * self.equal_width}BINS"
        if self.at:
            cuts = (f"'{cut}'" if isinstance(cut, date) else str(cut) for cut in self.at)
            how = f"AT ({', '.join(cuts)})"
        return f"{self.column} {how}" + (f" MERGING UP TO {self.merging}%" if self.merging else "")

    def cuts(self, values):
        steps = range(1, self.count)
        if self.at:
            found = self.at
        elif self.equal_width:
            low, high = min(values, default=0), max(values, default=0)
            found = [_between(low, high, Fraction(i, self.count)) for i in steps if low < high]
        else:
            below = {value: sum(other < value for other in values) for value in values}
            found = [
                min((v for v in values if below[v] * self.count >= i * len(values)), default=None)
                for i in steps
            ]
        return sorted(set(found) - {None})


def _between(low, high, share):
    """The point at this share of the way, as precise as the manual says that a cut is."""
    if isinstance(low, datetime):
        microseconds = (high - low) // timedelta(microseconds=1)
        return low + timedelta(microseconds=int(microseconds * share))
    if isinstance(low, date):
        return low + timedelta(days=ceil((high - low).days * share))
    point = Fraction(str(low)) * (1 - share) + Fraction(str(high)) * share
    if isinstance(low, float):
        return float(round(point, 14 - Decimal(str(max(abs(low), abs(high)))).adjusted()))
    return Decimal(f"{round(point * 10**12)}e-12")


def text(value):
    """A value as DuckDB casts it."""
    if isinstance(value, datetime) and value.microsecond:
        return str(value).rstrip("0")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _bound(cut):
    if isinstance(cut, date):
        return text(cut)
    whole, _, fraction = f"{Decimal(str(cut)):f}".partition(".")
    return f"{whole}.{fraction.rstrip('0')}".rstrip(".")


@dataclass(frozen=True)
class Hierarchy:
    name: str
    column: str
    levels: tuple
    paths: tuple
    """Rows from leaf to top. A leaf may be in several, and any cell may be None."""

    @property
    def sql(self):
        return f"{self.name}({', '.join(self.levels)}) FOR {self.column}"

    def labelled(self):
        for path in self.paths:
            yield [
                (Origin(self.column, level), f"{level}={value}")
                for level, value in zip(self.levels, path, strict=True)
                if value is not None
            ]


@dataclass
class Encoding:
    """The clauses DISCRETIZE and USING HIERARCHY."""

    bins: list[Bins] = field(default_factory=list)
    hierarchies: list[Hierarchy] = field(default_factory=list)
    at_levels: tuple = ()
    same_level: bool = False


def cells(row, column):
    return [
        v for v in (row[column] if isinstance(row[column], list) else [row[column]]) if _known(v)
    ]


def _known(value):
    return value is not None and not (isinstance(value, float) and isnan(value))


class Vocabulary:
    def __init__(self, encoding, rows):
        self._encoding = encoding
        self._bins = {bins.column: bins for bins in encoding.bins}
        self._cuts = {
            column: bins.cuts([value for row in rows for value in cells(row, column)])
            for column, bins in self._bins.items()
        }
        self._leaf_levels = {h.column: h.levels[0] for h in encoding.hierarchies}
        self.ancestry = {
            pair
            for hierarchy in encoding.hierarchies
            for path in hierarchy.labelled()
            for pair in combinations(path, 2)
        }

    def items(self, row, columns):
        return [item for c in columns for value in cells(row, c) for item in self._of(c, value)]

    def _of(self, column, value):
        if column in self._bins:
            return self._ranges(column, value)
        if column not in self._leaf_levels:
            return [(Origin(column), f"{column}={text(value)}")]
        level, chosen = self._leaf_levels[column], self._encoding.at_levels
        leaf = Origin(column, level), f"{level}={value}"
        found = [leaf, *(above for below, above in self.ancestry if below == leaf)]
        return [item for item in found if not chosen or item[0].level in chosen]

    def _ranges(self, column, value):
        edges = [None, *self._cuts[column], None]
        for (first, low), (last, high) in combinations(enumerate(edges), 2):
            is_union = last - first > 1
            inside = (low is None or low <= value) and (high is None or value < high)
            if inside and (self._bins[column].merging or not is_union):
                left = "(-inf" if low is None else f"[{_bound(low)}"
                right = "inf" if high is None else _bound(high)
                yield Origin(column, is_union=is_union), f"{column}={left},{right})"

    def clash(self, one, other):
        """Whether no rule may hold both items."""
        if one == other or not isinstance(one[0], Origin) or not isinstance(other[0], Origin):
            return False
        if one[0].column != other[0].column:
            return False
        if one[0].column in self._bins:
            return bool(self._bins[one[0].column].merging)
        if self._encoding.same_level and one[0].level != other[0].level:
            return True
        return (one, other) in self.ancestry or (other, one) in self.ancestry

    def is_offered(self, item, support):
        origin = item[0]
        if not (isinstance(origin, Origin) and origin.is_union):
            return True
        return support <= Fraction(self._bins[origin.column].merging, 100)


def level_of(item):
    return item[0].level if isinstance(item[0], Origin) else ""
