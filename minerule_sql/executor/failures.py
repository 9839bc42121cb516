"""Turns whatever stopped a statement into the one error that users catch."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from minerule_sql.counting.workers import CancelledError
from minerule_sql.duckdb_errors import from_duckdb
from minerule_sql.errors import MineRuleError, Span


@contextmanager
def explained(span: Span) -> Iterator[None]:
    try:
        yield
    except (CancelledError, duckdb.InterruptException):
        raise MineRuleError("The statement was interrupted.", span) from None
    except duckdb.Error as error:
        raise from_duckdb(error, span) from None
    except MemoryError:
        hint = "Raise the support, cap a cardinality, or lower max_patterns to be refused sooner."
        raise MineRuleError("The statement ran out of memory.", span, hint) from None
    except OSError as error:  # the kernel's blocks spill beside DuckDB's
        hint = "Free some disk space, or SET temp_directory to another folder."
        raise MineRuleError(f"The statement could not use the disk: {error}", span, hint) from None
