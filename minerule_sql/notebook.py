"""The `%%minerule` magic, which `%load_ext minerule_sql` adds to IPython."""

import argparse
from typing import Any, NoReturn

import duckdb
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

from minerule_sql.command.status import rows_of
from minerule_sql.command.tables import rule_lines
from minerule_sql.command.terminal import harmless
from minerule_sql.errors import MineRuleError
from minerule_sql.executor.ctrl_c import stopped_by_ctrl_c
from minerule_sql.executor.failures import explained
from minerule_sql.session import Session, connect
from minerule_sql.session.recalling import attach
from minerule_sql.syntax.tokens import tokenize


def load_ipython_extension(shell: InteractiveShell) -> None:
    notebook = _Notebook(shell.user_ns)

    @no_var_expand
    def minerule(line: str, cell: str | None = None) -> duckdb.DuckDBPyRelation | None:
        """Run SQL and mining statements, and give the last result as a DuckDB relation.

        %%minerule [CONNECTION] [-o VARIABLE]
        statements

        rules = %minerule statement

        Data frames and $parameters are found among the notebook's variables.
        """
        try:
            return notebook.run_line(line) if cell is None else notebook.run_cell(line, cell)
        except MineRuleError as error:
            # IPython shows this in place of a traceback through our code.
            lines = harmless(f"MineRuleError: {error}").splitlines()
            error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
            raise

    shell.register_magic_function(minerule, "line_cell")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. Statements start on the line after %%minerule.")


def _parse(line: str) -> argparse.Namespace:
    parser = _Parser(add_help=False)
    parser.add_argument("connection", nargs="?")
    parser.add_argument("-o", "--output")
    arguments = parser.parse_args(line.split())
    if arguments.output and not arguments.output.isidentifier():
        raise UsageError(f"-o takes the name of a variable, which {arguments.output!r} is not.")
    return arguments


class _Notebook:
    def __init__(self, variables: dict[str, Any]) -> None:
        self._variables = variables
        self._sessions: list[Session] = []  # one per connection: it remembers DEFINE HIERARCHY

    def run_line(self, script: str) -> duckdb.DuckDBPyRelation | None:
        return self._run(self._session(None), script)[0]

    def run_cell(self, line: str, script: str) -> duckdb.DuckDBPyRelation | None:
        arguments = _parse(line)
        last, as_rules = self._run(self._session(arguments.connection), script)
        if last is not None and as_rules:
            print(*rule_lines(last), sep="", end="")
        if arguments.output:
            self._variables[arguments.output] = last
        return None if arguments.output or as_rules else last

    def _run(self, session: Session, script: str) -> tuple[duckdb.DuckDBPyRelation | None, bool]:
        """The last result, and whether it asks to be displayed as rules."""
        names = {token.text[1:] for token in tokenize(script) if token.kind == "parameter"}
        params = {name: self._variables[name] for name in names if name in self._variables}
        last, as_rules = None, False
        with stopped_by_ctrl_c(session.interrupt):
            for result in session.run(script, params, scope=self._variables):
                last, as_rules = rows_of(result), result.display == "rules"
                if last is not None and not result.is_mined:
                    with explained(result.span):  # the rows stay as this cell saw them
                        last = attach(result.database.stored(last), result.answer.record)
        return last, as_rules

    def _session(self, name: str | None) -> Session:
        default = duckdb.default_connection()
        target = self._variables.get(name) if name else default
        if isinstance(target, Session):
            return target
        if not isinstance(target, duckdb.DuckDBPyConnection):
            raise UsageError(
                f"{name} is not a variable that holds a DuckDB connection or a session."
                " Statements start on the line after %%minerule."
            )
        # A connection that the notebook has dropped must be let go, or its file stays locked.
        alive = {id(default), *map(id, self._variables.values())}
        self._sessions = [each for each in self._sessions if id(each.connection) in alive]
        for session in self._sessions:
            if session.connection is target:
                return session
        self._sessions.append(connect(target))
        return self._sessions[-1]
