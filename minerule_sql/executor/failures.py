"""Turns whatever stopped a statement into the one error that users catch."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from minerule_sql.duckdb_errors import from_duckdb
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.steps import Step
from minerule_sql.workers import CancelledError


@contextmanager
def named_if_out_of_memory(step: Step) -> Iterator[None]:
    """The guards only estimate, so a step may yet be too large."""
    try:
        yield
    except (MemoryError, duckdb.OutOfMemoryException, OSError) as error:
        if isinstance(error, OSError) and "Out of Memory" not in str(error):  # via an Arrow stream
            raise
        level = f"level {step.level}, " if step.level else ""
        cause = str(error).partition("\n")[0].removeprefix("Out of Memory Error: ")
        raise _StepTooLargeError(f"at {level}step '{step.label}': {cause}") from None


class _StepTooLargeError(MemoryError):
    pass


@contextmanager
def explained(span: Span) -> Iterator[None]:
    try:
        yield
    except (CancelledError, duckdb.InterruptException):
        raise MineRuleError("The statement was interrupted.", span) from None
    except duckdb.Error as error:
        raise from_duckdb(error, span) from None
    except MemoryError as error:
        place = f" {error}" if isinstance(error, _StepTooLargeError) else "."
        hint = (
            "Raise the support, cap a cardinality, or ask for TOP k. Or allow more memory, or let "
            "DuckDB spill, with SET memory_limit and SET temp_directory."
        )
        raise MineRuleError(f"The statement ran out of memory{place}", span, hint) from None
    except BrokenPipeError:  # whoever reads the command's output has seen enough
        raise
    except OSError as error:  # the kernel's blocks spill beside DuckDB's
        if error.errno is None:  # DuckDB's own, raised inside an Arrow stream
            raise from_duckdb(duckdb.Error(str(error)), span) from None
        hint = "Free some disk space, or SET temp_directory to another folder."
        raise MineRuleError(f"The statement could not use the disk: {error}", span, hint) from None
