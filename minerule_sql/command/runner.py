"""Runs scripts and prints their results, for the command and the shell alike."""

import errno
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

import minerule_sql
from minerule_sql.command import streams, tables
from minerule_sql.command.status import rows_of
from minerule_sql.command.terminal import write
from minerule_sql.errors import MineRuleError
from minerule_sql.executor.ctrl_c import stopped_by_ctrl_c
from minerule_sql.executor.failures import explained
from minerule_sql.executor.plain_arrow import batch_rows
from minerule_sql.record import Record
from minerule_sql.session import Result, Session
from minerule_sql.session.recalling import attach

MODES = ("table", "rules", "csv", "json", "markdown")


def read_script(path: str) -> str:
    """The text of a file, or of standard input for `-`."""
    name = "standard input" if path == "-" else repr(path)
    try:
        content = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
        return content.decode("utf-8-sig")
    except OSError as error:
        raise MineRuleError(f"The script {name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        hint = "Save it as UTF-8."
        raise MineRuleError(f"The script in {name} is not UTF-8 text.", None, hint) from None


@contextmanager
def _noticing_closed_pipe() -> Iterator[None]:
    """Windows reports a write to one as an invalid argument."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:
            raise BrokenPipeError from None
        raise


@dataclass
class Runner:
    session: Session
    mode: str
    max_rows: int
    keep_last: bool = False  # for a report; it stores each result, and so stops it streaming
    timer: bool = False
    _last: duckdb.DuckDBPyRelation | None = None
    _record: Record | None = None

    def run(self, script: str) -> None:
        with stopped_by_ctrl_c(self.session.interrupt):
            self._run(script)

    def _run(self, script: str) -> None:
        started = time.perf_counter()
        for result in self.session.run(script):
            with explained(result.span), _noticing_closed_pipe():
                self._print(result)
            with _noticing_closed_pipe():
                if self.timer:
                    print(f"Run time: {time.perf_counter() - started:.3f} s")
                sys.stdout.flush()
            started = time.perf_counter()

    def export(self, script: str) -> None:
        with stopped_by_ctrl_c(self.session.interrupt):
            sql = self.session.to_sql(script).rstrip("\n") + "\n"
        with _noticing_closed_pipe():
            write(sql.expandtabs(4) if sys.stdout.isatty() else sql)
            sys.stdout.flush()

    def report(self, path: str) -> None:
        if self._last is None:
            hint = "End the script with MINE RULE, or with a SELECT from a table of rules."
            raise MineRuleError("The script gave no rules to report.", None, hint)
        table = self._last.to_arrow_table(batch_rows(self._last))
        minerule_sql.report(attach(table, self._record), path)

    def _print(self, result: Result) -> None:
        relation = rows_of(result)
        if relation is None:
            return
        drawn = self.mode in ("table", "rules")
        if (drawn or self.keep_last) and not result.is_mined:
            relation = result.database.stored(relation)  # or each read would run the query again
        if self.keep_last:
            self._last, self._record = relation, result.answer.record
        if self.mode == "csv":
            streams.write_csv(relation, self._may_open_files())
        elif self.mode == "json":
            streams.write_json(relation)
        elif self.mode == "markdown":
            streams.write_markdown(relation)
        elif "rules" in (self.mode, result.display) and tables.holds_rules(relation):
            tables.write_rules(relation, self.max_rows)
        else:
            tables.write_table(relation, self.max_rows)

    def _may_open_files(self) -> bool:
        setting = self.session.connection.sql("SELECT current_setting('enable_external_access')")
        return bool(setting.fetchall()[0][0])
