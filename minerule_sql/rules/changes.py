"""What differs between two sets: a ratio, Fisher's exact test, and Benjamini and Hochberg's q."""

from minerule_sql.measures import LEAST_ROUNDED, P_DIGITS, tail_probability
from minerule_sql.sql_text import lines, listed

_TABLE = "a, b, c, d"


def _weight(shift: str) -> str:
    """Minus the log probability, but for a constant, of the table with so many fewer in `w`."""
    cells = (f"w - {shift}", f"x + {shift}", f"y + {shift}", f"z - {shift}")
    return " + ".join(f"lgamma({cell} + 1)" for cell in cells)


def two_sided(tables: str) -> str:
    """Adds `p` to a relation of (a, b, c, d): the chance of a table that is no likelier.

    The table is turned, as (w, x, y, z), so that its first cell is above expectation. One tail
    starts there. The other starts at the first table below expectation that is as unlikely, which
    is found by bisection.
    """
    turned = lines(
        "SELECT *, a + b + c + d AS group_count, a::HUGEINT * d - b::HUGEINT * c AS excess,",
        *(
            f"  (CASE WHEN excess > 0 THEN {one} ELSE {other} END)::DOUBLE AS {name},"
            for name, one, other in zip("wxyz", "abcd", "badc", strict=True)
        ),
        f"  {_weight('0')} - 1e-15 * lgamma(group_count + 9) AS weight",  # less its rounding error
        f"FROM {tables} WHERE a + b > 0 AND c + d > 0",
    )
    step = "(likelier + pow(2, bit))"
    is_likelier = f"{step} <= least(w, z) AND {_weight(f'least({step}, w, z)')} < weight"
    bits = "range(floor(ln(least(w, z) + 1) / ln(2))::BIGINT, -1, -1)::DOUBLE[]"
    likelier = (
        f"list_reduce({bits}, lambda likelier, bit: "
        f"CASE WHEN {is_likelier} THEN {step} ELSE likelier END, "
        "(abs(excess) // group_count)::DOUBLE)"
    )
    tails = lines(
        f"SELECT {_TABLE}, group_count, excess,",
        "  unnest([[w, x, y, z], [x + shift, w - shift, z - shift, y + shift]]) AS tail",
        f"FROM (SELECT *, {likelier} + 1 AS shift FROM ({turned}))",
    )
    chance = f"CASE WHEN excess = 0 THEN 1 ELSE {tail_probability('tail')} END"
    return lines(
        f"SELECT {_TABLE}, least(sum({chance}), 1) AS p FROM ({tails})",
        f"WHERE excess = 0 OR list_min(tail) >= 0 GROUP BY {_TABLE}",
    )


def _rounded(x: str) -> str:
    scale = f"pow(10, {P_DIGITS - 1} - floor(log10({x})))"
    return f"CASE WHEN {x} > {LEAST_ROUNDED} THEN floor({x} * {scale} + 0.5) / {scale} ELSE {x} END"


def ratio(out_of: str) -> str:
    """`change`, over `count` and the column `out_of`, and the same for the other set."""
    return lines(
        f"CASE WHEN other_count > 0 AND {out_of} > 0",
        f"     THEN count::DOUBLE * other_{out_of} / (other_count::DOUBLE * {out_of})",
        f"     WHEN count > 0 AND other_{out_of} > 0 THEN 'Infinity'::DOUBLE END",
    )


def with_tests(patterns: str, out_of: str) -> str:
    """Adds `change_p` and `change_q` to a relation with those columns and `part`."""
    cells = (
        f"{prefix}count AS {holds}, {prefix}{out_of} - {prefix}count AS {lacks}"
        for prefix, holds, lacks in (("", "a", "b"), ("other_", "c", "d"))
    )
    # Equal tables are tested once. Each stands for `n` patterns in the ranks.
    tested = two_sided(f"(SELECT DISTINCT {_TABLE} FROM tables)")
    ranked = lines(
        "SELECT *, p * sum(n) OVER own / sum(n) OVER (own ORDER BY p ASC) AS scaled",
        f"FROM tables JOIN ({tested}) USING ({_TABLE})",
        "WINDOW own AS (PARTITION BY part)",
    )
    q = "least(min(scaled) OVER (PARTITION BY part ORDER BY p DESC), 1)"
    return lines(
        f"WITH tabled AS NOT MATERIALIZED (SELECT {listed('*', cells)} FROM {patterns}),",
        f"tables AS MATERIALIZED (SELECT part, {_TABLE}, count(*) AS n FROM tabled GROUP BY ALL)",
        f"SELECT * EXCLUDE ({_TABLE}) FROM tabled",
        f"LEFT JOIN (SELECT part, {_TABLE}, {_rounded('p')} AS change_p,",
        f"  {_rounded('q')} AS change_q FROM (SELECT *, {q} AS q FROM ({ranked})))",
        f"USING (part, {_TABLE})",
    )
