"""Runs a page of the manual, against whichever minerule_sql is importable.

A page's blocks run in order, in a scratch folder and on one connection, DuckDB's default.

- `sql` and `python` blocks run. A `text` block right after one is its result, its error, or what
  it prints.
- In a `console` block, what follows `$ ` runs in a shell, and the rest is what that prints.
- A block with `title="name"` is saved as that file.
"""

import io
import os
import re
import subprocess
import sysconfig
from contextlib import chdir, redirect_stdout
from pathlib import Path

import duckdb

import minerule_sql
from tests.text_tables import as_lines

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SPARK_PAGE = ROOT / "docs" / "guides" / "spark.md"
EXAMPLE = re.compile(
    r'^```(?:(?P<language>sql|python|console)|\w+ title="(?P<file>[^"]+)")\n(?P<code>.*?)^```$'
    r"(?:\s*^```text\n(?P<result>.*?)^```$)?",
    re.M | re.S,
)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.M)


def run_sql(code, session, variables):
    code = re.sub(r"^\.read (.*)", lambda m: Path(m[1]).read_text("utf-8"), code, flags=re.M)
    try:
        *_, last = [result.to_arrow() for result in session.run(code, scope=variables)]
    except minerule_sql.MineRuleError as error:
        return f"Error: {error.reason}\n" + (f"Hint: {error.hint}\n" if error.hint else "")
    return "".join(f"{line}\n" for line in as_lines(last)) if last.num_columns else ""


def run_python(code, variables):
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, variables)
    return printed.getvalue()


def run_console(code):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    transcript = ""
    for command in COMMAND.findall(code):
        done = subprocess.run(
            command,
            shell=True,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout
        transcript += f"$ {command}{done.stdout}"
    return transcript


def outputs(page, con):
    """Each example of the page, with what it gives."""
    text, session, variables = page.read_text("utf-8"), minerule_sql.connect(con), {}
    for example in EXAMPLE.finditer(text):
        code = example["code"]
        match example["language"]:
            case "sql":
                yield example, run_sql(code, session, variables)
            case "python":
                padding = "\n" * text.count("\n", 0, example.start("code"))  # for true line numbers
                yield example, run_python(compile(padding + code, page, "exec"), variables)
            case "console":
                yield example, run_console(code)
            case _:
                Path(example["file"]).write_text(code, "utf-8")


def check(page, con, folder):
    (folder / "examples").symlink_to(ROOT / "examples")
    previous = duckdb.default_connection()
    duckdb.set_default_connection(con)
    try:
        with chdir(folder):
            for example, found in outputs(page, con):
                shown = example["code" if example["language"] == "console" else "result"]
                agrees = not found.startswith("Error: ") if shown is None else found == shown
                assert agrees, f"{page.name}:\n{example[0]}\ngives\n{found}"
    finally:
        duckdb.set_default_connection(previous)
