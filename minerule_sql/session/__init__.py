"""Wires the stages together. The command, the shell and the notebook magic sit on this."""

from minerule_sql.session.api import Session, connect, mine, sql, to_sql
from minerule_sql.session.result import Result

__all__ = ["Result", "Session", "connect", "mine", "sql", "to_sql"]
