"""CSV, JSON and Markdown: every row, at full precision, a batch at a time."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import duckdb

from minerule_sql.command.terminal import one_line, write
from minerule_sql.quoting import literal

_BATCH_ROWS = 8_192
_PIPE_BYTES = 1 << 20

# JSON has no word for infinity, but this number overflows to it wherever it is read as a double.
_VALID_JSON = {"Infinity": "1e999", "NaN": "null", "-NaN": "null", "": ""}
_UP_TO_NON_FINITE = re.compile(r'((?:[^"IN-]++|-(?!N)|"(?:[^"\\]++|\\.)*+")*+)(Infinity|-?NaN|\Z)')

# An underscore inside a word is not markup, so `body_count` is left alone.
_MARKUP = re.compile(r"[\\|*`~<&$]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])")
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")


def is_numeric(column_type: object) -> bool:
    return bool(_NUMERIC.fullmatch(str(column_type)))


def joined(items: str, *, has_steps: bool = False) -> str:
    """SQL for a list's text, as in `a, b`, or in `a > b, c` for a list of steps."""
    if has_steps:
        return f"array_to_string([{joined('step')} FOR step IN {items}], ' > ')"
    return f"array_to_string([coalesce(x::VARCHAR, 'NULL') FOR x IN {items}], ', ')"


def batches(
    relation: duckdb.DuckDBPyRelation, expressions: Iterable[str]
) -> Iterator[list[tuple[Any, ...]]]:
    """The expressions name columns by position (`#1`), since names may repeat."""
    named = ", ".join(f"{expression} AS c{i}" for i, expression in enumerate(expressions))
    with relation.project(named).to_arrow_reader(_BATCH_ROWS) as reader:
        while True:
            try:
                batch = reader.read_next_batch()
            except StopIteration:
                return
            except OSError as error:  # how Arrow passes on a query that fails halfway
                raise duckdb.Error(str(error)) from None
            if batch.num_rows:
                yield list(zip(*(column.to_pylist() for column in batch.columns), strict=True))


def as_text(relation: duckdb.DuckDBPyRelation) -> Iterator[list[tuple[str | None, ...]]]:
    return batches(relation, (f"#{i}::VARCHAR" for i in range(1, len(relation.columns) + 1)))


def write_csv(
    relation: duckdb.DuckDBPyRelation, con: duckdb.DuckDBPyConnection, header: bool
) -> None:
    [(may_open_files,)] = con.sql("SELECT current_setting('enable_external_access')").fetchall()
    if header:
        write(_csv_line(relation.columns))  # DuckDB's writer would rename repeated columns
    if may_open_files and os.path.isdir("/dev/fd") and not sys.stdout.isatty():
        sys.stdout.flush()
        _copy_through_pipe(relation)
    else:
        for rows in as_text(relation):
            write("".join(map(_csv_line, rows)))


def _csv_line(cells: Sequence[str | None]) -> str:
    def spelt(cell: str) -> str:
        return cell if re.fullmatch(r'[^",#\r\n]+', cell) else '"' + cell.replace('"', '""') + '"'

    return ",".join("" if cell is None else spelt(cell) for cell in cells) + "\n"


def _copy_through_pipe(relation: duckdb.DuckDBPyRelation) -> None:
    """DuckDB's own writer. Given /dev/stdout it would truncate a file opened with `>>`."""
    outlet, inlet = os.pipe()
    if sys.platform == "linux":  # the usual 64 KB would make the writer wait at every chunk
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def drain() -> None:
        with open(outlet, "rb", buffering=0) as source:
            shutil.copyfileobj(source, sys.stdout.buffer, _PIPE_BYTES)

    with ThreadPoolExecutor(1) as pool:
        drained = pool.submit(drain)
        try:
            relation.write_csv(f"/dev/fd/{inlet}", header=False, use_tmp_file=False)
        finally:
            os.close(inlet)
            drained.result()  # a closed or full output is the cause of whatever DuckDB raised


def write_json(relation: duckdb.DuckDBPyRelation) -> None:
    members = ", ".join(f"{literal(name)}, #{i}" for i, name in enumerate(relation.columns, 1))
    opening = "["
    for rows in batches(relation, [f"json_object({members})::VARCHAR"]):
        text = ",\n".join(row for (row,) in rows)
        if "Infinity" in text or "NaN" in text:
            text = _UP_TO_NON_FINITE.sub(lambda match: match[1] + _VALID_JSON[match[2]], text)
        write(opening + text)
        opening = ",\n"
    write("[]\n" if opening == "[" else "]\n")


def write_markdown(relation: duckdb.DuckDBPyRelation) -> None:
    """Columns are padded to fit the first batch, so that the rest can stream."""
    numeric = [is_numeric(column_type) for column_type in relation.types]
    escaped = ([_markdown_cells(row) for row in rows] for rows in as_text(relation))
    header, first = _markdown_cells(relation.columns), next(escaped, [])
    widths = [max(map(len, column)) for column in zip(header, *first, strict=True)]
    layout = list(zip(widths, numeric, strict=True))
    line = "| " + " | ".join(f"{{:{'>' if right else '<'}{width}}}" for width, right in layout)
    line += " |\n"
    rule = "|".join("-" * (width + 1) + (":" if right else "-") for width, right in layout)
    write(f"{line.format(*header)}|{rule}|\n" + "".join(line.format(*row) for row in first))
    for rows in escaped:
        write("".join(line.format(*row) for row in rows))


def _markdown_cells(row: Sequence[str | None]) -> list[str]:
    return ["NULL" if cell is None else one_line(_MARKUP.sub(r"\\\g<0>", cell)) for cell in row]
