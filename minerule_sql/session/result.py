"""What one statement gave."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import duckdb

from minerule_sql.errors import Span
from minerule_sql.executor.database import Database
from minerule_sql.executor.plain_arrow import batch_rows, typed_relation
from minerule_sql.session.recalling import attach
from minerule_sql.steps import Answer

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class Result:
    database: Database
    answer: Answer
    span: Span
    is_mined: bool = False
    display: str = "table"

    def __post_init__(self) -> None:
        self._settings = self.database.settings if self.answer.table is not None else None

    @cached_property
    def relation(self) -> duckdb.DuckDBPyRelation | None:
        """None for a statement without rows. For an ordinary SELECT it is lazy, as in DuckDB."""
        relation = self.answer.relation
        if self._settings:
            typed = typed_relation(self.database.connection, self.answer.table, self.answer.types)
            relation = self._settings.in_order(typed)
        return attach(relation, self.answer.record)

    @cached_property
    def table(self) -> pa.Table | None:
        """The rows of a mining statement; None for ordinary SQL."""
        return self.to_arrow() if self.is_mined else None

    def to_arrow(self) -> pa.Table:
        import pyarrow as pa

        if self._settings and self._settings.usual_arrow:
            return attach(self.answer.table, self.answer.record)
        relation = self.relation
        if relation is None:
            return pa.table({})
        return attach(relation.to_arrow_table(batch_rows(relation)), self.answer.record)
