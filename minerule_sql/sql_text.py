"""Small helpers for laying out SQL."""

from collections.abc import Iterable


def listed(*parts: str | Iterable[str]) -> str:
    """Joins names and lists of names with commas, leaving out the empty ones."""
    names = (name for part in parts for name in ([part] if isinstance(part, str) else part))
    return ", ".join(filter(None, names))


def lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))


def all_of(conditions: Iterable[str]) -> str:
    return "\n  AND ".join(filter(None, conditions)) or "true"


def conjunction(terms: Iterable[str]) -> str:
    """For the user's terms, which may hold an OR."""
    return " AND ".join(f"({term})" for term in terms) or "true"


def where(conditions: Iterable[str]) -> str:
    test = all_of(conditions)
    return "" if test == "true" else f"WHERE {test}"


def union(selects: Iterable[str], *, by_name: bool = False) -> str:
    return ("\nUNION ALL BY NAME\n" if by_name else "\nUNION ALL\n").join(selects)


def numbered(name: str, count: int) -> list[str]:
    return [f"{name}{number}" for number in range(1, count + 1)]


def same(left: str, right: str, columns: Iterable[str], operator: str = "=") -> list[str]:
    return [f"{left}.{column} {operator} {right}.{column}" for column in columns]


def ascending(*parts: str | Iterable[str]) -> str:
    """Spelled out, since the connection's default_order may be otherwise."""
    names = (name for part in parts for name in ([part] if isinstance(part, str) else part))
    return listed(f"{name} ASC NULLS LAST" for name in names if name)
