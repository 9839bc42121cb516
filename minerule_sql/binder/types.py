"""What we need to know of DuckDB's types, by their names."""

import re

SMALL_INTEGERS = {"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"}
INTEGERS = SMALL_INTEGERS | {"UBIGINT", "HUGEINT", "UHUGEINT"}
FLOATS = {"FLOAT", "DOUBLE"}
_LIST = re.compile(r"(.*)\[\d*\]", re.DOTALL)
_CHANGED_BY_ARROW = re.compile(
    r"HUGEINT|BIGNUM|TIME WITH|INTERVAL|\bBIT\b|UNION|VARIANT|GEOMETRY|JSON|NULL|MAP"
)


def member_type(type_name: str) -> str | None:
    """The type of a list's or array's members; None for any other type."""
    found = _LIST.fullmatch(type_name)
    return found[1] if found else None


def is_number(type_name: str) -> bool:
    return type_name in INTEGERS | FLOATS or bool(re.fullmatch(r"DECIMAL\(.*\)", type_name))


def is_text(type_name: str) -> bool:
    return type_name == "VARCHAR" or (type_name.startswith("ENUM") and not member_type(type_name))


def is_moment(type_name: str) -> bool:
    return type_name == "DATE" or bool(re.fullmatch(r"TIMESTAMP[\w ]*", type_name))


def keeps_order(type_name: str, bound: str) -> bool:
    """Whether values compare with a bound of that type as it stands, and in their own order.

    Text may not: a collation or a cast reorders it, and beside an integer '2.5' becomes 3.
    """
    if is_moment(type_name):
        return is_moment(bound) or bound == "VARCHAR"
    return is_number(type_name) and is_number(bound)


def survives_arrow(type_name: str) -> bool:
    """Whether a cast restores a value that has been through Arrow. In doubt, it says no."""
    return not _CHANGED_BY_ARROW.search(type_name)


def bound_type(type_name: str) -> str:
    """The type for a column's range bounds: exact, and with room for a cut such as 2.5."""
    decimal = re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", type_name)
    is_coarse = type_name in INTEGERS or (decimal and int(decimal[1]) <= 12)
    return "DECIMAL(38,12)" if is_coarse else type_name


def outgrows_bounds(type_name: str) -> bool:
    """Whether a value, or the distance between two, can be too large for `bound_type`."""
    decimal = re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", type_name)
    if decimal:
        return decimal[1] == "38" or int(decimal[1]) - int(decimal[2]) > 25
    return type_name in ("HUGEINT", "UHUGEINT")


def unrounded_cast(sql: str, type_name: str) -> str:
    """The value in that type, or NULL. A plain cast would make 1.5 the integer 2."""
    cast = f"TRY_CAST({sql} AS {type_name})"
    if type_name in FLOATS:
        return f"({cast} + 0)"  # -0.0 is 0.0
    if not is_number(type_name):
        return cast
    return (
        f"CASE WHEN {cast}::VARCHAR::DOUBLE = TRY_CAST(({sql})::VARCHAR AS DOUBLE) THEN {cast} END"
    )
