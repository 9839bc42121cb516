"""Types into the shell through a pseudo-terminal."""

import os
import re
import sys
import time

import pexpect
import pytest

from minerule_sql.command.editing import is_complete
from minerule_sql.command.shell import HELP

ENDLESS = "FROM range(1000000000000) WHERE hash(range) = 1"
STYLING = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
EDITING_STARTS, EDITING_ENDS = "\x1b[?2004h", "\x1b[?2004l"  # bracketed paste, on and off


class Terminal:
    def __init__(self, folder):
        self.history = folder / "history"
        settings = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "COLUMNS": "80"}
        environment = {**os.environ, **settings, "MINERULE_HISTORY": str(self.history)}
        self.process = pexpect.spawn(
            sys.executable, ["-m", "minerule_sql"], env=environment, encoding="utf-8", timeout=60
        )
        self.process.delaybeforesend = None
        self.process.expect_exact(EDITING_STARTS)

    def start(self, keys):
        self.process.send(keys.replace("\n", "\r") + "\r")
        self.process.expect_exact(EDITING_ENDS)

    def output(self):
        self.process.expect_exact(EDITING_STARTS)
        return self.process.before

    def enter(self, keys):
        """What is printed between Enter and the next prompt."""
        self.start(keys)
        return STYLING.sub("", self.output())


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    terminal = Terminal(tmp_path_factory.mktemp("shell"))
    yield terminal
    terminal.process.sendeof()
    terminal.process.expect(pexpect.EOF)
    terminal.process.close()
    assert terminal.process.exitstatus == 0


@pytest.mark.parametrize(
    ("text", "complete"),
    [
        ("SELECT 1", False),
        ("SELECT 1; -- done", True),
        ("SELECT 1 -- not yet;", False),
        ("SELECT ';", False),
        ("SELECT $$;", False),
        ("SELECT 1; SELECT", False),
        (".tables", True),
        ("", True),
    ],
)
def test_when_a_statement_is_complete(text, complete):
    assert is_complete(text) == complete


def test_the_examples_in_the_help_run(shell):
    assert ".timer" in shell.enter(".help")
    _, rules, itemsets = (shell.enter(part) for part in HELP.split("\n\n") if part.endswith(";"))
    assert re.search(r"\[milk\] +│ \[tea\] +│ +0.6667 │ +1.0 │", rules)
    assert "[milk, tea]" in itemsets
    assert "basket, item" in shell.enter(".tables sal%")


def test_an_error_keeps_the_shell(shell):
    assert "Error:" in shell.enter("SELECT nothing;")
    assert ".help lists them" in shell.enter(".nothing")
    assert "42" in shell.enter("SELECT 6\n* 7;")


def test_modes_timer_and_read(shell, tmp_path):
    (tmp_path / "my rules.sql").write_text("SELECT ['a', 'b'] body, ['c'] head, 1 / 3 support")
    shell.enter(".mode rules")
    shell.enter(".timer on")
    out = shell.enter(f".read '{tmp_path}/my rules.sql'")
    shell.enter(".timer off")
    shell.enter(".mode table")
    assert "a, b => c [0.3333]" in out and "Run time" in out


def test_long_results_are_cut_and_long_rules_are_wrapped(shell):
    out = shell.enter("SELECT range(100, 140) body, [range] head FROM range(7000, 7100);")
    assert "100 rows (40 shown)" in out and "7019" in out and "7080" in out and "7050" not in out
    assert out.count("139]") == 40


@pytest.mark.parametrize("mode", ["csv", "json", "markdown", "rules", "table"])
def test_control_characters_do_not_reach_the_terminal(shell, mode):
    shell.enter(f".mode {mode}")
    for columns in ("x", "[x] body, [x] head"):
        shell.start(f"SELECT {columns} FROM (SELECT 'it' || chr(27) || ']0;' || chr(155) x);")
        out = shell.output()
        assert "\\u009b" in out and "\x9b" not in out and "\x1b]" not in out
    shell.enter(".mode table")


def test_completion(shell):
    shell.enter('CREATE TABLE quinces AS SELECT 4711 AS "ripe weight";')
    for keys, completed in [("SELEC", "T"), (" rip", "weight"), (" FROM quin", "ces")]:
        shell.process.send(keys + "\t")
        shell.process.expect_exact(completed)
    assert "4711" in shell.enter(";")


def test_history_is_recalled_and_private(shell):
    shell.enter("SELECT 1000 + 234;")
    shell.process.send("\x1b[A")
    shell.process.expect_exact("234")
    assert "1234" in shell.enter("")
    assert "SELECT 1000 + 234;" in shell.history.read_text()
    assert shell.history.stat().st_mode & 0o077 == 0


def test_a_long_run_shows_progress_and_ctrl_c_cancels_it(shell):
    shell.start(
        "MINE RULE SELECT DISTINCT range AS BODY, range AS HEAD"
        f" {ENDLESS} EXTRACTING RULES WITH SUPPORT: 1%;"
    )
    shell.process.expect_exact("Mining:")
    shell.process.sendintr()
    assert "Interrupted" in shell.output()
    assert "42" in shell.enter("SELECT 6 * 7;")


@pytest.mark.parametrize(
    ("mode", "start"), [("json", ""), ("table", ""), ("table", "CREATE TABLE never AS")]
)
def test_ctrl_c_cancels_ordinary_sql_and_the_rest_of_its_script(shell, mode, start):
    shell.enter(f".mode {mode}")
    shell.start(f"SELECT 'beg' || 'un'; {start} {ENDLESS}; SELECT 1000 + 234;")
    shell.process.expect_exact("begun")
    time.sleep(0.1)  # for the press to land inside the query; it must work either way
    shell.process.sendintr()
    out = shell.output()
    assert "Interrupted" in out and "1234" not in out
    assert "42" in shell.enter("SELECT 6 * 7;")
