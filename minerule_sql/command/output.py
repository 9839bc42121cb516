"""Writes a result to a file, in the format that the file's ending names."""

import html
import logging
import os
from contextlib import redirect_stdout
from pathlib import Path

import duckdb

import minerule_sql
from minerule_sql.command import streams, tables, workbook
from minerule_sql.command.status import Rows
from minerule_sql.drafts import draft_of
from minerule_sql.errors import MineRuleError
from minerule_sql.executor.plain_arrow import batch_rows
from minerule_sql.executor.workspace import Workspace, new_suffix
from minerule_sql.quoting import identifier, literal
from minerule_sql.record import METADATA_KEY
from minerule_sql.session.recalling import attach

FORMATS = ("csv", "parquet", "json", "xlsx", "html")

_log = logging.getLogger("minerule_sql")


def format_of(path: str) -> str:
    return Path(path).suffix.lower().removeprefix(".")


def check(path: str) -> None:
    """Refuses, before any mining, a file that could not be written."""
    target = Path(os.path.expanduser(path))
    if format_of(path) not in FORMATS:
        hint = f"End its name with one of {', '.join(f'.{one}' for one in FORMATS)}."
        raise MineRuleError(f"The ending of {path!r} names no format.", None, hint)
    if not target.parent.is_dir():
        raise MineRuleError(f"The folder for {path!r} does not exist.")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise MineRuleError(f"{path!r} cannot be replaced: it is read-only, or is not a file.")
    if format_of(path) == "xlsx":
        workbook.library()


def write_report(rows: Rows, path: str) -> None:
    table = rows.relation.to_arrow_table(batch_rows(rows.relation))
    minerule_sql.report(attach(table, rows.result.answer.record), path)


def write_file(rows: Rows, path: str, *, header: bool) -> None:
    relation, kind = rows.relation, format_of(path)
    if kind == "html" and tables.holds_patterns(relation):
        write_report(rows, path)
        return
    try:
        with draft_of(Path(os.path.expanduser(path))) as draft:
            if kind == "xlsx":
                workbook.write_workbook(relation, draft, rows.result.is_mined)
            elif kind == "parquet":
                _write_parquet(rows, draft)
            else:
                with draft.open("w", encoding="utf-8", newline="\n") as file, redirect_stdout(file):
                    if kind == "csv":
                        streams.write_csv(relation, rows.result.database.connection, header)
                    elif kind == "json":
                        streams.write_json(relation)
                    else:
                        _write_html(relation, Path(path).stem)
            with rows.result.database.cancellation.interruptible():  # which raises after Ctrl-C
                pass
    except OSError as error:
        hint = "If another program has it open, close it there."
        reason = f"{path!r} cannot be written: {error.strerror or error}."
        raise MineRuleError(
            reason, None, hint if isinstance(error, PermissionError) else None
        ) from None


def _write_parquet(rows: Rows, path: Path) -> None:
    """By DuckDB, since Arrow cannot write an INTERVAL."""
    database, record = rows.result.database, rows.result.answer.record
    metadata = record and f", KV_METADATA {{{METADATA_KEY.decode()}: {literal(record.to_json())}}}"
    columns = enumerate(zip(rows.relation.columns, map(str, rows.relation.types), strict=True), 1)
    exact = ", ".join(_for_parquet(rows.relation, at, *column) for at, column in columns)
    with Workspace(database.connection) as workspace:
        workspace.register(name := f"output{new_suffix()}", rows.relation.project(exact))
        database.run_own(f"COPY {name} TO {literal(str(path))} (FORMAT parquet{metadata or ''})")


def _for_parquet(relation: duckdb.DuckDBPyRelation, position: int, name: str, kind: str) -> str:
    """The column, in another type where Parquet would change its values."""
    column = f"#{position}"

    def has(condition: str) -> bool:
        return bool(relation.filter(condition).limit(1).fetchall())

    if kind == "INTERVAL" and has(
        f"{column}::VARCHAR LIKE '%-%' OR microsecond({column}) % 1000 <> 0"
    ):
        _log.warning(
            "%s",
            f"{name} is written in seconds: Parquet's intervals are whole milliseconds from 0 up.",
        )
        column = f"epoch({column})"
    elif kind.endswith("HUGEINT"):  # which DuckDB would write as a DOUBLE
        is_long = has(f"length({column}::VARCHAR) > 38")
        column += "::VARCHAR" if is_long else "::DECIMAL(38, 0)"
    return f"{column} AS {identifier(name)}"


def _write_html(relation: duckdb.DuckDBPyRelation, title: str) -> None:
    """A plain table, for rows that are not patterns."""

    def line(tag: str, cells: tuple[str | None, ...]) -> str:
        return (
            f"<tr>{''.join(f'<{tag}>{html.escape(cell or str())}</{tag}>' for cell in cells)}</tr>"
        )

    print(f'<!doctype html>\n<meta charset="utf-8">\n<title>{html.escape(title)}</title>')
    print("<style>td, th { padding: 0.2em 0.8em; text-align: left }</style>\n<table>")
    print(line("th", tuple(relation.columns)))
    for rows in streams.as_text(relation):
        print("\n".join(line("td", row) for row in rows))
    print("</table>")
