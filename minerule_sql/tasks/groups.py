"""What every statement begins with, and how it gets from SQL to the kernel."""

from collections.abc import Callable
from typing import TypeVar

from minerule_sql.binder.query import Thresholds
from minerule_sql.diagnostics import misreads, notes
from minerule_sql.encode.source import encode, load_groups
from minerule_sql.runtime.limits import SlowTrialError
from minerule_sql.runtime.run import Run
from minerule_sql.steps import Note, Remark, Steps

T = TypeVar("T")


def read_groups(run: Run, thresholds: Thresholds | None) -> Steps[None]:
    yield from map(Note, run.encoding.source.notes)
    yield from encode(run, thresholds)
    yield from check_source(run)


def check_source(run: Run) -> Steps[None]:
    """Once it is encoded: refuses data that would be misread, and notes what is doubtful."""
    yield from misreads.refuse_odd_words(run)
    yield from notes.about_source(run)
    yield from misreads.refuse_keys(run)


def restarting(run: Run, attempt: Callable[[], Steps[T]]) -> Steps[T]:
    """If a trial in SQL gives up, the kernel starts afresh from the same groups."""
    try:
        return (yield from attempt())
    except SlowTrialError:
        yield Remark(
            "start again", f"-- {run.strategy.engine} in the kernel: SQL would take longer"
        )
        yield from load_groups(run)
    return (yield from attempt())
