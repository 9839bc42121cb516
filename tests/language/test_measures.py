"""Each formula, run directly in DuckDB, against fractions, SciPy and arules."""

import csv
import math
import random
from decimal import Decimal
from itertools import product

import pyarrow as pa
import pytest
from scipy.stats import hypergeom

from minerule_sql.measures import MEASURES
from tests.oracle.measures import COUNTS, FROM_THE_TABLE, IRRATIONAL, NAMES, Counts, close, shown

ARULES_NAMES = {
    "coverage": "body_support",
    "addedValue": "added_value",
    "chiSquared": "chi_squared",
    "oddsRatio": "odds_ratio",
    "yuleQ": "yule_q",
    "relativeRisk": "relative_risk",
    "fishersExactTest": "p_value",
}

# With counts that form no 2x2 table, as under CLUSTER BY, and zeros, as in APPLY RULES.
SMALL = [
    Counts(c, b, h, n)
    for n in range(11)
    for b, h in product(range(n + 1), repeat=2)
    for c in range(min(b, h) + 1)
]


def forms_table(counts):
    return counts.body + counts.head - counts.both <= counts.groups


def evaluate(con, name, tuples):
    columns = [pa.array(column, pa.int64()) for column in zip(*tuples, strict=True)]
    con.register("counts", pa.table(columns, names=COUNTS))
    return [value for (value,) in con.sql(f"SELECT {MEASURES[name].sql} FROM counts").fetchall()]


def around_independence(groups, deviations):
    """Tables of several shapes whose count is so many standard deviations from its mean."""
    rng = random.Random(groups)
    for body_share, head_share in product((0.0001, 0.01, 0.5, 0.97), repeat=2):
        b, h = (int(groups * s * rng.uniform(0.99, 1)) + 1 for s in (body_share, head_share))
        mean = b * h / groups
        spread = math.sqrt(mean * (1 - b / groups) * (1 - h / groups))
        for z in deviations:
            yield Counts(min(max(round(mean + z * spread), 0, b + h - groups), b, h), b, h, groups)


@pytest.mark.parametrize(
    "setting",
    ["integer_division = false", "integer_division = true", "ieee_floating_point_ops = false"],
)
def test_every_small_table_matches_its_fraction(con, setting):
    con.execute(f"SET {setting}")
    for name, measure in MEASURES.items():
        for counts, value in zip(SMALL, evaluate(con, name, SMALL), strict=True):
            assert value is None or not math.isnan(value), (name, counts)
            if measure.needs_table and not forms_table(counts):
                continue
            tolerance = 1e-12 if name in IRRATIONAL else 0
            assert close(value, shown(name, counts), tolerance), (name, counts)
            assert value is None or measure.low <= value <= measure.high, (name, counts)


@pytest.mark.parametrize("groups", [5_000_000, 3_037_000_499, 3_037_000_500, 10**12])
def test_large_counts_neither_overflow_nor_cancel(con, groups):
    tuples = [*around_independence(groups, (-3, 0, 40)), Counts(*[groups] * 4)]
    for name in MEASURES.keys() - {"p_value"}:
        for counts, value in zip(tuples, evaluate(con, name, tuples), strict=True):
            assert close(value, shown(name, counts), 1e-14), (name, counts)


def test_types_and_flags(con):
    assert MEASURES.keys() == set(NAMES)
    counts = ", ".join(f"1::BIGINT AS {name}" for name in COUNTS)
    for name, measure in MEASURES.items():
        (kind,) = con.sql(f"SELECT {measure.sql} FROM (SELECT {counts})").types
        assert str(kind) == ("BIGINT" if name in COUNTS else "DOUBLE")
        assert measure.needs_table == (name in FROM_THE_TABLE)
        assert measure.costly == (name == "p_value")


def test_support_needs_no_side_counts(con):
    query = f"SELECT {MEASURES['support'].sql} FROM (SELECT 7 AS count, 100 AS group_count)"
    assert con.sql(query).fetchall() == [(0.07,)]


@pytest.mark.parametrize("groups", [60, 1_000, 100_000])
def test_p_value_matches_scipy(con, groups):
    tuples = list(around_independence(groups, (-30, -2, -0.5, 0, 0.5, 2, 8, 30)))
    expected = [hypergeom.sf(c - 1, n, h, b) for c, b, h, n in tuples]
    assert evaluate(con, "p_value", tuples) == pytest.approx(expected, rel=1e-9, abs=1e-300)


def precise_p_value(c, b, h, n):
    """The tail's share of all terms, walking out from the mode with 28 digits."""
    mode = (b + 1) * (h + 1) // (n + 2)
    weights = {mode: Decimal(1)}
    negligible = Decimal("1e-20")
    k = mode
    while weights[k] > weights.get(max(c, mode), 0) * negligible:
        weights[k + 1] = weights[k] * (b - k) * (h - k) / ((k + 1) * (n - b - h + k + 1))
        k += 1
    k = mode
    while weights[k] > negligible:
        weights[k - 1] = weights[k] * k * (n - b - h + k) / ((b - k + 1) * (h - k + 1))
        k -= 1
    return float(sum(w for k, w in weights.items() if k >= c) / sum(weights.values()))


@pytest.mark.parametrize(
    "tuples",
    [
        list(around_independence(5_000_000, (-2, 0, 1, 30))),
        [Counts(4_000_000 + gap, 40_000_000, 400_000_000, 4 * 10**9) for gap in (-9, 900, 60_000)],
        [Counts(3, 5, 7, 10**12), Counts(1, 1, 1, 10**12)],
    ],
    ids=["millions", "billions", "rare"],
)
def test_p_value_keeps_its_digits_at_large_counts(con, tuples):
    expected = [precise_p_value(*counts) for counts in tuples]
    assert evaluate(con, "p_value", tuples) == pytest.approx(expected, rel=1e-9, abs=1e-300)


def test_p_value_below_the_smallest_double_is_zero(con):
    assert evaluate(con, "p_value", [Counts(5_000, 5_000, 5_000, 10_000)]) == [0]


def test_formulas_match_arules_on_groceries(con, data):
    with (data / "groceries_baskets.csv").open() as file:
        baskets = [set(line) for line in csv.reader(file)]
    with (data / "expected" / "groceries_measures.csv").open() as file:
        rules = list(csv.DictReader(file))
    tuples = []
    for rule in rules:
        body, head = (set(rule.pop(side).split("|")) for side in ("body", "head"))
        held = (sum(items <= basket for basket in baskets) for items in (body | head, body, head))
        tuples.append(Counts(*held, len(baskets)))
    assert len(rules[0]) == 19
    for column in rules[0]:
        expected = pytest.approx([float(rule[column]) for rule in rules], rel=1e-9, abs=0)
        assert evaluate(con, ARULES_NAMES.get(column, column), tuples) == expected, column
