"""Runs scripts and prints their results, for the command and the shell alike."""

import errno
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import duckdb

from minerule_sql.command import streams, tables
from minerule_sql.command.status import Rows, rows_of
from minerule_sql.command.terminal import Notes, write
from minerule_sql.errors import MineRuleError
from minerule_sql.executor.ctrl_c import stopped_by_ctrl_c
from minerule_sql.executor.failures import explained
from minerule_sql.session import Result, Session
from minerule_sql.session.recalling import attach, sources_of
from minerule_sql.syntax.script import parse_script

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
    keep_last: bool = False  # it stores each result, and so stops it streaming
    prints: bool = True
    header: bool = True
    timer: bool = False
    params: Mapping[str, object] | None = None
    last: Rows | None = None
    # For the shell, whose `_` is the last result, and which gives a note once for each source.
    notes: Notes | None = None
    screen: TextIO | None = None  # for the timer, while results go to a file

    def run(self, script: str) -> None:
        with stopped_by_ctrl_c(self.session.interrupt):
            self._run(script)

    def _run(self, script: str) -> None:
        started = time.perf_counter()
        for result in self._results(script):
            with explained(result.span), _noticing_closed_pipe():
                self._take(result)
            with _noticing_closed_pipe():
                if self.timer:
                    print(f"Run time: {time.perf_counter() - started:.3f} s", file=self.screen)
                sys.stdout.flush()
            started = time.perf_counter()

    def _results(self, script: str) -> Iterator[Result]:
        if not self.notes:
            yield from self.session.run(script, self.params)
            return
        results = self.session.run(script, self.params, scope=self._variables())
        for statement in parse_script(script):
            self.notes.source = frozenset(sources_of(statement.span.text, in_from=False))
            yield (result := next(results))
            result.database.variables.update(self._variables())

    def _variables(self) -> dict[str, object]:
        return {"_": self.last.relation} if self.last else {}

    def export(self, script: str) -> None:
        with stopped_by_ctrl_c(self.session.interrupt):
            sql = self.session.to_sql(script, self.params).rstrip("\n") + "\n"
        with _noticing_closed_pipe():
            write(sql.expandtabs(4) if sys.stdout.isatty() else sql)
            sys.stdout.flush()

    def report(self, path: str) -> None:
        from minerule_sql.command.output import write_report

        if self.last is None:
            hint = "End the script with MINE RULE, or with a SELECT from a table of rules."
            raise MineRuleError("The script gave no rules to report.", None, hint)
        write_report(self.last, path)

    def save(self, path: str) -> None:
        from minerule_sql.command.output import write_file

        if self.last is None:
            hint = "End the script with a mining statement or a SELECT."
            raise MineRuleError(f"The script gave no result to write to {path!r}.", None, hint)
        with stopped_by_ctrl_c(self.session.interrupt), explained(self.last.result.span):
            write_file(self.last, path, header=self.header)

    def _take(self, result: Result) -> None:
        relation = rows_of(result)
        if relation is None:
            return
        drawn = self.mode in ("table", "rules")
        if (drawn or self.keep_last) and not result.is_mined:
            relation = result.database.stored(relation)  # or each read would run the query again
        if self.keep_last:
            self.last = Rows(attach(relation, result.answer.record), result)
        if self.prints:
            self.print(relation, result.display)

    def print(self, relation: duckdb.DuckDBPyRelation, display: str = "table") -> None:
        if self.mode == "csv":
            streams.write_csv(relation, self.session.connection, self.header)
        elif self.mode == "json":
            streams.write_json(relation)
        elif self.mode == "markdown":
            streams.write_markdown(relation)
        elif "rules" in (self.mode, display) and tables.holds_rules(relation):
            tables.write_rules(relation, self.max_rows)
        else:
            tables.write_table(relation, self.max_rows)
