"""Association rule mining as a SQL statement, inside DuckDB."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from minerule_sql.errors import MineRuleError

if TYPE_CHECKING:
    from minerule_sql.reporting.page import report
    from minerule_sql.session import Session, connect, mine, sql, to_sql

__version__ = "0.1.0"
__all__ = ["MineRuleError", "Session", "connect", "mine", "report", "sql", "to_sql"]

# Loaded on first use, so that `minerule --version` does not wait for DuckDB and Arrow.
_HOMES = {
    "Session": "session",
    "connect": "session",
    "load_ipython_extension": "notebook",
    "mine": "session",
    "report": "reporting.page",
    "sql": "session",
    "to_sql": "session",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
