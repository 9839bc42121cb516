"""The measures as textbooks give them: over probabilities, in exact fractions."""

from fractions import Fraction
from functools import cache
from math import comb, copysign, inf, isclose, sqrt
from typing import NamedTuple

COUNTS = ("count", "body_count", "head_count", "group_count")
FROM_THE_TABLE = ("phi", "chi_squared", "odds_ratio", "yule_q", "relative_risk", "p_value")
NAMES = (
    *COUNTS,
    *("support", "body_support", "head_support", "confidence", "lift"),
    *("leverage", "added_value", "certainty", "conviction", "zhang"),
    *("jaccard", "cosine", "kulczynski", "imbalance"),
    *FROM_THE_TABLE,
)
WITHOUT_BASELINE = NAMES[: NAMES.index("lift")]  # none compares the rule with its head's count
IRRATIONAL = ("cosine", "phi", "p_value")


class Counts(NamedTuple):
    both: int
    body: int
    head: int
    groups: int


def over(top, bottom):
    """A quotient, its limit if only the bottom is zero, and None for 0 / 0."""
    if bottom:
        return Fraction(top) / bottom
    return copysign(inf, top) if top else None


def over_root(top, bottom):
    """top / sqrt(bottom), exact whenever the root is rational."""
    if not bottom:
        return None
    root = Fraction(round(sqrt(bottom.numerator)), round(sqrt(bottom.denominator)))
    return top / (root if root * root == bottom else sqrt(bottom))


def fisher(c, b, h, n):
    tables = sum(comb(h, k) * comb(n - h, b - k) for k in range(c, min(b, h) + 1))
    return Fraction(tables, comb(n, b))


@cache
def exact(name, counts):
    """The measure as a fraction where it is one, else a float, or None where it is undefined."""
    if name in COUNTS:
        return counts[COUNTS.index(name)]
    if not counts.groups:
        return None
    both, body, head = (Fraction(count, counts.groups) for count in counts[:3])
    body_only, head_only, neither = body - both, head - both, 1 - body - head + both
    confidence = over(both, body)
    leverage = both - body * head
    variances = body * (1 - body) * head * (1 - head)
    agree, disagree = both * neither, body_only * head_only
    formulas = {
        "support": lambda: both,
        "body_support": lambda: body,
        "head_support": lambda: head,
        "confidence": lambda: confidence,
        "lift": lambda: over(both, body * head),
        "leverage": lambda: leverage,
        "added_value": lambda: confidence - head if body else None,
        "certainty": lambda: over(confidence - head, 1 - head) if body else None,
        "conviction": lambda: over(1 - head, 1 - confidence) if body else None,
        "zhang": lambda: over(leverage, max(both * (1 - body), body * head_only)),
        "jaccard": lambda: over(both, 1 - neither),
        "cosine": lambda: over_root(both, body * head),
        "kulczynski": lambda: (confidence + both / head) / 2 if body and head else None,
        "imbalance": lambda: over(abs(body - head), 1 - neither),
        "phi": lambda: over_root(leverage, variances),
        "chi_squared": lambda: over(counts.groups * leverage**2, variances),
        "odds_ratio": lambda: over(agree, disagree),
        "yule_q": lambda: over(agree - disagree, agree + disagree),
        "relative_risk": lambda: over(confidence, head_only / (1 - body)) if 0 < body < 1 else None,
        "p_value": lambda: fisher(*counts),
    }
    return formulas[name]()


def shown(name, counts):
    """The measure as a result shows it, which is also what a threshold is compared with."""
    value = exact(name, counts)
    return float(value) if isinstance(value, Fraction) else value


def close(value, expected, tolerance):
    """Equal to a relative tolerance, where NULL equals only NULL."""
    if value is None or expected is None:
        return value is expected
    return isclose(value, expected, rel_tol=tolerance)
