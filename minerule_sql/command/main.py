"""The command line. It imports DuckDB only once there is something to run."""

import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import click

from minerule_sql import __version__
from minerule_sql.command.terminal import complain, show_notes
from minerule_sql.errors import MineRuleError
from minerule_sql.options import ALGORITHMS

_INTERRUPTED = 130  # what a shell reports for SIGINT
_PIPE_CLOSED = 141  # and for SIGPIPE
_STATEMENT = re.compile(r"\s*(MINE|APPLY|EXPLAIN|SELECT|FROM|WITH)\s[^.]*(\s|\d$)", re.I)

_EXAMPLE = """\b
A first statement, for a file with one basket on each line:

\b
  minerule -c "MINE RULE
    SELECT DISTINCT 1..n item AS BODY, 1..1 item AS HEAD
    FROM read_baskets('baskets.csv') GROUP BY basket
    EXTRACTING RULES WITH SUPPORT: 1%, CONFIDENCE: 50%"

For a file with one row per item sold, write FROM 'sales.csv' GROUP BY order_id.
"""


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Also notes how -c and -f alternate, which click forgets."""
        *_, order = self.make_parser(ctx).parse_args(list(args))
        ctx.meta["order"] = [each.name for each in order if each.name in ("texts", "files")]
        return super().parse_args(ctx, args)


def _mode_flag(mode: str, help_text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(f"-{mode}", f"--{mode}", "mode", flag_value=mode, help=help_text)


@click.command(
    cls=_Command, epilog=_EXAMPLE, context_settings={"help_option_names": ["-h", "-help", "--help"]}
)
@click.argument("database", required=False)
@click.argument("last_texts", metavar="[TEXT]...", nargs=-1)
@click.option("-c", "--command", "texts", metavar="TEXT", multiple=True, help="Run this script.")
@click.option("-f", "--file", "files", metavar="FILE", multiple=True, help="Run a script file.")
@click.option("--param", "pairs", metavar="NAME=VALUE", multiple=True, help="A value for $NAME.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the last result to a .csv, .parquet, .json, .xlsx or .html file, and print none.",
)
@_mode_flag("csv", "Print CSV.")
@_mode_flag("json", "Print JSON.")
@_mode_flag("markdown", "Print Markdown tables.")
@click.option(
    "-header/-noheader",
    "--header/--noheader",
    default=True,
    help="Start CSV with the columns' names, or not.",
)
@click.option("--quiet", is_flag=True, help="Give no notes.")
@click.option("-readonly", "--readonly", is_flag=True, help="Open the database read-only.")
@click.option(
    "--max-rows",
    type=click.IntRange(min=1),
    default=40,
    metavar="N",
    help="Cut a drawn table to N rows (40).",
)
@click.option(
    "--algorithm",
    type=click.Choice(ALGORITHMS),
    default="auto",
    help="How itemsets are searched for (auto).",
)
@click.option(
    "--counting",
    type=click.Choice(["auto", "sql", "kernel"]),
    default="auto",
    help="What counts support (auto).",
)
@click.option(
    "--progress/--no-progress", default=None, help="Show how far a long run is (on a terminal)."
)
@click.option(
    "--max-patterns",
    "--max_patterns",
    type=click.IntRange(min=1),
    default=5_000_000,
    metavar="N",
    help="Refuse a run with more than N sets on one level, or N rules (5000000).",
)
@click.option("--to-sql", is_flag=True, help="Print the script as plain SQL for stock DuckDB.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True),
    help="Also write the last result as an HTML page.",
)
@click.version_option(__version__, "-version", "--version", message="minerule %(version)s")
@click.pass_context
def minerule(
    ctx: click.Context,
    /,
    database: str | None,
    last_texts: tuple[str, ...],
    texts: tuple[str, ...],
    files: tuple[str, ...],
    pairs: tuple[str, ...],
    output: str | None,
    mode: str | None,
    header: bool,
    quiet: bool,
    readonly: bool,
    max_rows: int,
    to_sql: bool,
    report: str | None,
    **mining_options: Any,
) -> None:
    """Mine association rules with SQL, in a DuckDB DATABASE or in memory.

    Runs each -c and -f in order, and then each TEXT. Without them it runs standard input, or
    opens a shell on a terminal.
    """
    gc.disable()  # importing makes many objects and no garbage
    from minerule_sql import connect
    from minerule_sql.command.runner import Runner, read_script

    gc.freeze()
    gc.enable()

    notes, params = show_notes(quiet=quiet), None
    if pairs:
        from minerule_sql.command.parameters import parse_parameters

        params = parse_parameters(pairs)
    if database and _STATEMENT.match(database) and not os.path.exists(database):
        raise click.UsageError("The first argument names a database. Put -c before a statement.")
    if to_sql and report:
        raise click.UsageError("--to-sql gives no rules for --report to show. Choose one.")
    if output is not None:
        _check_output(output, mode, to_sql=to_sql)
    if report and not os.path.isdir(os.path.dirname(report) or "."):
        raise click.UsageError(f"The folder for the report {report!r} does not exist.")
    sources = {"texts": iter(texts), "files": map(read_script, files)}
    scripts = [next(sources[kind]) for kind in ctx.meta["order"]] + list(last_texts)
    if not scripts and not sys.stdin.isatty():
        scripts = [read_script("-")]
    if not scripts and (to_sql or report or output):
        raise click.UsageError("-o, --to-sql and --report need a script: give -c or -f.")

    with connect(database, read_only=readonly, **mining_options) as session:
        runner = Runner(
            session,
            mode or "table",
            max_rows,
            keep_last=bool(report or output),
            prints=not output,
            header=header,
            params=params,
        )
        try:
            if to_sql:
                runner.export("\n;\n".join(scripts))
            elif scripts:
                for script in scripts:
                    runner.run(script)
                if output:
                    runner.save(output)
                if report:
                    runner.report(report)
            else:
                from minerule_sql.command.shell import Shell

                Shell(runner, notes).loop()
        except BrokenPipeError:
            _discard_output()
            ctx.exit(_PIPE_CLOSED)


def _check_output(path: str, mode: str | None, *, to_sql: bool) -> None:
    from minerule_sql.command import output

    if to_sql:
        raise click.UsageError("--to-sql gives no result for -o to write. Use > FILE instead.")
    output.check(path)
    if mode not in (None, output.format_of(path)):
        raise click.UsageError(f"-o takes its format from the file's ending. Leave out -{mode}.")


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # as DuckDB's own writer does
    atexit.register(gc.freeze)  # collecting on the way out would only delay the exit
    try:
        sys.exit(
            minerule.main(prog_name="minerule", standalone_mode=False, windows_expand_args=False)
        )
    except click.ClickException as error:
        error.show()
    except MineRuleError as error:
        complain(str(error))
    except OSError as error:
        _discard_output()
        complain(f"The output cannot be written: {error.strerror or error}.")
    except (click.Abort, KeyboardInterrupt):
        complain("Interrupted.")
        sys.exit(_INTERRUPTED)
    sys.exit(1)


def _discard_output() -> None:
    """Python flushes standard output as it exits, which would fail a second time, loudly."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
