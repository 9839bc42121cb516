"""Seeded baskets of any size, computed row by row in DuckDB, so that nothing is held or sorted."""

from math import gcd
from random import Random

from duckdb import DuckDBPyConnection, DuckDBPyRelation

CATALOGUE = 50_000
MEAN_SIZE = 10
PATTERNS = 200
PATTERN_SIZE = 4


def uniform(key: str, seed: int, purpose: str) -> str:
    """SQL for a number in [0, 1) that the integer `key` fixes, unlike random() on threads."""
    salt = Random(f"{seed} {purpose}").getrandbits(60)
    return f"((hash({key} + {salt}) >> 11)::BIGINT / {2**53})"


def skewed(draw: str, count: int, flatness: int = 10) -> str:
    """SQL for an integer below `count`, where k is as likely as 1 / (k + flatness)."""
    return f"floor({flatness} * pow({1 + count / flatness}::DOUBLE, {draw}) - {flatness})::INTEGER"


def planted(seed: int) -> list[list[int]]:
    """The sets of items that are sold together, the commonest first."""
    random = Random(seed)
    return [random.sample(range(100, 3000), PATTERN_SIZE) for _ in range(PATTERNS)]


def baskets(con: DuckDBPyConnection, rows: int, seed: int) -> DuckDBPyRelation:
    """The rows of `baskets_sql`, as a lazy relation."""
    return con.sql(baskets_sql(rows, seed))


def baskets_sql(rows: int, seed: int, catalogue: int = CATALOGUE) -> str:
    """A query for `rows` shuffled rows (basket BIGINT, item INTEGER), of which a few are repeats.

    Each basket owns ten slots. In four baskets of ten, the first slots hold a planted pattern,
    each item with a chance of 85%. Any other slot holds an item drawn by popularity, and the
    later ones move to a random basket, which makes the sizes uneven.
    """
    stride = int(rows * 0.618) + 1
    while gcd(stride, rows) > 1:  # a stride with no common factor visits each slot once
        stride += 1
    members = [item for pattern in planted(seed) for item in pattern]
    pattern = skewed(uniform("owner", seed, "pattern"), PATTERNS)
    return f"""
        WITH slots AS (
            SELECT range * {stride} % {rows} AS slot,
                slot // {MEAN_SIZE} AS owner, slot % {MEAN_SIZE} AS place
            FROM range({rows})
        )
        SELECT
            CASE WHEN place < {PATTERN_SIZE} THEN owner
                ELSE floor({rows // MEAN_SIZE} * pow({uniform("slot", seed, "move")}, 1.2))::BIGINT
            END AS basket,
            CASE WHEN place < {PATTERN_SIZE}
                    AND {uniform("owner", seed, "has pattern")} < 0.4
                    AND {uniform("slot", seed, "kept")} < 0.85
                THEN {members}[1 + {PATTERN_SIZE} * {pattern} + place]
                ELSE {skewed(uniform("slot", seed, "item"), catalogue)}
            END AS item
        FROM slots
    """
