"""The interactive shell and its dot commands."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from minerule_sql import __version__
from minerule_sql.command import output
from minerule_sql.command.editing import Names, line_editor
from minerule_sql.command.runner import MODES, Runner, read_script
from minerule_sql.command.terminal import Notes, complain, harmless
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.executor.failures import explained
from minerule_sql.quoting import literal

HELP = """\
A statement runs when it ends with a semicolon. Tab completes, Ctrl-R searches
the history, Ctrl-C cancels, and Ctrl-D leaves. The last result is the table _.

.help              this text
.tables [PATTERN]  tables and views, with their columns; PATTERN is as in LIKE
.schema [PATTERN]  the statements that would create them
.output [FILE]     send results to a file, or back to the screen
.mode [MODE]       table, rules, csv, json or markdown
.maxrows N         cut a drawn table to N rows
.timer on|off      time each statement
.read FILE         run a script
.quit, .exit       leave

Examples to paste:

CREATE TABLE sales AS SELECT basket, unnest(items) AS item FROM (VALUES
  (1, ['tea', 'milk']), (2, ['tea', 'milk', 'jam']), (3, ['jam'])) t(basket, items);

MINE RULE SELECT DISTINCT 1..n item AS BODY, 1..1 item AS HEAD
FROM sales GROUP BY basket
EXTRACTING RULES WITH SUPPORT: 50%, CONFIDENCE: 80%;

MINE ITEMSETS SELECT DISTINCT 2..n item AS ITEMSET
FROM sales GROUP BY basket
EXTRACTING ITEMSETS WITH SUPPORT: 2 GROUPS;

For your own data, write FROM 'sales.csv', or FROM read_baskets('baskets.csv')
if each line is a basket."""


_ONE_RESULT = ("xlsx", "parquet", "html")  # files that cannot be added to
_ALL_ROWS = 10**9


def _is_database(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(12)[8:] == b"DUCK"


def _unwritable(file: Path, error: OSError) -> MineRuleError:
    return MineRuleError(f"{str(file)!r} cannot be written: {error.strerror}.")


class Shell:
    def __init__(self, runner: Runner, notes: Notes) -> None:
        self._runner = replace(runner, keep_last=True, notes=notes)
        self._file: Path | None = None  # where results go
        self._commands: dict[str, Callable[[str], None]] = {
            ".help": lambda _: print(HELP),
            ".tables": self._tables,
            ".schema": self._schema,
            ".output": self._output,
            ".mode": self._mode,
            ".maxrows": self._max_rows,
            ".timer": self._timer,
            ".read": self._read,
            ".quit": self._quit,
            ".exit": self._quit,
        }

    def loop(self) -> None:
        editor = line_editor(Names(self._runner.session.connection, self._commands))
        print(f"minerule {__version__}. Enter .help for examples.")
        while True:
            try:
                text = editor.prompt()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            try:
                self._obey(text)
            except MineRuleError as error:
                complain(str(error))
            except KeyboardInterrupt:
                print("\nInterrupted.")
            except EOFError:
                return

    def _obey(self, text: str) -> None:
        if not text.lstrip().startswith("."):
            self._run(text)
            return
        line, _, rest = text.strip().partition("\n")  # a paste may go on after the command
        name, _, argument = line.rstrip("; \t").partition(" ")
        if name not in self._commands:
            raise MineRuleError(f"There is no command {name}.", None, ".help lists them.")
        argument = argument.strip()
        if argument[:1] in ("'", '"') and argument.endswith(argument[0]):
            argument = argument[1:-1]
        self._commands[name](argument)
        if rest:
            self._obey(rest)

    def _run(self, script: str) -> None:
        if not self._file:
            self._runner.run(script)
            return
        file, kind = self._file, output.format_of(self._file.name)
        runner = replace(self._runner, max_rows=_ALL_ROWS, screen=sys.stdout)
        try:
            if kind in _ONE_RESULT:
                runner.prints = False
                runner.run(script)
                if runner.last is not self._runner.last:
                    runner.save(str(file))
                    self._file = None
                    print(harmless(f"Wrote {file}. Results now go to the screen."))
            else:
                runner.mode = kind if kind in MODES else runner.mode
                with file.open("a", encoding="utf-8", newline="\n") as text, redirect_stdout(text):
                    runner.run(script)
        except OSError as error:
            raise _unwritable(file, error) from None
        finally:
            self._runner.last = runner.last

    def _output(self, path: str) -> None:
        if path in ("", "stdout"):
            self._file = None
            return
        file = Path(path).expanduser()
        try:
            if output.format_of(path) in _ONE_RESULT:
                output.check(path)
            elif file.is_file() and _is_database(file):
                raise MineRuleError(f"{path} is a database, and .output would erase it.")
            else:
                file.write_text("")
        except OSError as error:
            raise _unwritable(file, error) from None
        self._file = file

    def _schema(self, pattern: str) -> None:
        with explained(Span(".schema", 0, 7)):
            rows = self._runner.session.connection.sql(
                "SELECT sql FROM (SELECT table_name AS name, sql FROM duckdb_tables() UNION ALL"
                " SELECT view_name, sql FROM duckdb_views() WHERE NOT internal)"
                f" WHERE name ILIKE {literal(pattern or '%')} ORDER BY name"
            ).fetchall()
        for (statement,) in rows:
            print(harmless(statement.strip()))

    def _tables(self, pattern: str) -> None:
        replace(self._runner, keep_last=False).run(
            "SELECT database, schema, name, array_to_string(column_names, ', ') AS columns"
            f" FROM (SHOW ALL TABLES) WHERE name ILIKE {literal(pattern or '%')}"
        )

    def _mode(self, mode: str) -> None:
        if not mode:
            print(f"The mode is {self._runner.mode}.")
        elif mode in MODES:
            self._runner.mode = mode
        else:
            raise MineRuleError(f"There is no mode {mode}.", None, f"Choose {', '.join(MODES)}.")

    def _max_rows(self, count: str) -> None:
        if not count.isdecimal() or len(count) > 9 or not int(count):
            raise MineRuleError(".maxrows takes a number of rows.", None, "Try .maxrows 100")
        self._runner.max_rows = int(count)

    def _timer(self, state: str) -> None:
        if state not in ("on", "off"):
            raise MineRuleError(".timer takes on or off.")
        self._runner.timer = state == "on"

    def _read(self, path: str) -> None:
        if path in ("", "-"):
            raise MineRuleError(".read takes the name of a file.")
        self._run(read_script(path))

    def _quit(self, _: str) -> None:
        raise EOFError
