"""Shows a statement's steps: as EXPLAIN's table, or as a script for stock DuckDB."""

from typing import TYPE_CHECKING

from minerule_sql import steps
from minerule_sql.executor.executor import Timing, drive, statement_of
from minerule_sql.quoting import literal
from minerule_sql.steps import Answer, Step, Steps

if TYPE_CHECKING:
    import pyarrow as pa


def dry_run(generator: Steps[Answer]) -> list[Step]:
    """The steps that build the result. Queries that only inform a message are left out."""
    listed: list[Step] = []

    def pretend(step: object) -> object:
        is_query = isinstance(step, steps.Fetch)
        if isinstance(step, Step) and (not is_query or isinstance(step, steps.Check)):
            listed.append(step)
        return [] if is_query else Answer(0) if isinstance(step, steps.Return) else None

    drive(generator, pretend)
    return listed


def _title(step: Step) -> str:
    return f"level {step.level}: {step.label}" if step.level else step.label


def explanation(listed: list[Step], suffix: str) -> "pa.Table":
    import pyarrow as pa

    statements = [statement_of(step).replace(suffix, "") for step in listed]
    return pa.table({"step": list(map(_title, listed)), "sql": statements})


def analysis(timings: list[Timing], suffix: str) -> "pa.Table":
    import pyarrow as pa

    table = explanation([timing.step for timing in timings], suffix)
    figures = {
        "level": pa.array([timing.step.level for timing in timings], pa.int32()),
        "rows": pa.array([timing.rows for timing in timings], pa.int64()),
        "seconds": pa.array([timing.seconds for timing in timings], pa.float64()),
    }
    return pa.table({"step": table["step"], "sql": table["sql"], **figures})


def script(listed: list[Step], result: str) -> list[str]:
    """Statements that leave the answer in the temporary table `result`, and nothing else."""
    statements = [f"DROP TABLE IF EXISTS temp.main.{result}"]
    checks = [step for step in listed if isinstance(step, steps.Check)]
    for step in listed:
        comment = f"-- {' '.join(_title(step).split())}\n"
        if isinstance(step, steps.Return):
            # The LIMIT limits nothing. It fails in a client that runs on after a failed check.
            failures = "".join(
                f"\n  WHEN EXISTS ({check.sql})\n  THEN error({literal(check.failure)})"
                for check in checks
            )
            passed = (
                f"SELECT CASE {failures}\n  ELSE true END AS passed" if checks else "SELECT true"
            )
            statements += [
                f"DROP TABLE IF EXISTS temp.main.checks_{result}",
                "-- check that the result is complete\n"
                f"CREATE TEMP TABLE checks_{result} AS {passed}",
                f"{comment}CREATE TEMP TABLE {result} AS\n{step.sql}\n"
                f"LIMIT (SELECT NULL::BIGINT FROM checks_{result})",
            ]
        elif not isinstance(step, steps.Remark | steps.Check):
            statements.append(comment + statement_of(step))
    tables = [step.table for step in listed if isinstance(step, steps.Create)]
    drops = [
        f"DROP TABLE temp.main.{name}" for name in dict.fromkeys([*tables, f"checks_{result}"])
    ]
    return [*statements, ";\n".join(drops)]
