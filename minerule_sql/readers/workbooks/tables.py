"""The table that stands for a workbook's name in a mining statement."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier
from minerule_sql.readers.column_uses import Uses
from minerule_sql.readers.csv_types import Guess, Typing
from minerule_sql.readers.workbooks.layout import (
    column_names,
    ends_in_footer,
    header_row,
    refuse_doubtful_header,
)
from minerule_sql.readers.workbooks.sheets import Sheet, without_lock_files

Keep = Callable[[pa.Table], str]  # makes rows a table until the statement ends, and names it

_SAMPLE = 50  # values
_DAY = r"(\d{4}-\d\d-\d\d|\d{4}/\d\d/\d\d)"
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
_TIME_ALONE = "1899-12-31 "  # the day that a cell with only a time is given
# A column has the first type that all its cells fit. A leading zero marks a code.
_TYPES = {
    "BIGINT": r"-?(0|[1-9]\d{0,17})",
    "DOUBLE": r"-?((0|[1-9]\d{0,17})(\.\d+)?|\.\d+)([eE][-+]?\d+)?",
    "BOOLEAN": r"(?i)true|false",
    "TIME": _TIME_ALONE + _CLOCK,
    "DATE": rf"{_DAY}( 00:00:00)?",
    "TIMESTAMP": rf"{_DAY}([ T]{_CLOCK})?",
}
_CORRECT_IT = (
    "Correct that in the sheet. Or convert the text in the statement, as in try_cast(x AS DOUBLE)"
    " or strptime(x, '%d/%m/%Y'). To mine the cells as they are, load them with pandas.read_excel."
)


def workbook_select(
    cursor: duckdb.DuckDBPyConnection, names: list[str], uses: Uses, keep: Keep, span: Span
) -> str:
    """A subquery of the rows of these workbooks, which have the same columns."""
    names = without_lock_files(names)
    tables = [_rows(Sheet(cursor, name, span), uses, span) for name in names]
    columns = tables[0].column_names
    for name, table in zip(names, tables, strict=True):
        if set(table.column_names) != set(columns):
            reason = f"'{names[0]}' and '{name}' do not have the same columns."
            raise MineRuleError(reason, span, "Name each one, and join them with UNION ALL.")
    cells = pa.concat_tables(table.select(columns) for table in tables)
    guesses = {column: _guess(cells[column]) for column in columns}
    cells = pa.table({column: _plain(cells[column], guesses[column].type) for column in columns})
    cursor.register("cells", cells)

    def ask(select: str) -> list[tuple[Any, ...]]:
        return cursor.sql(select).fetchall()

    types, remark = Typing(guesses, uses, ask, "", span, _CORRECT_IT).settle(has_header=True)
    casts = (f"{identifier(name)}::{kind} AS {identifier(name)}" for name, kind in types.items())
    return f"(SELECT {', '.join(casts)} FROM {keep(cells)}{remark})"


def _rows(sheet: Sheet, uses: Uses, span: Span) -> pa.Table:
    """The cells below the header, as text."""
    header = header_row(sheet, uses)
    names = column_names(sheet, header)
    refuse_doubtful_header(sheet, header, names, uses, span)
    read = uses.read(list(names.values()))
    used = [number for number, name in names.items() if name in read]
    sheet.restore_digits(
        [number for number in used if _guess(sheet.columns[number][header + 1 :]).type == "DOUBLE"]
    )
    sheet.complete(used, header + 1)
    rows = pa.table({name: _filled(sheet.columns[n][header + 1 :]) for n, name in names.items()})
    if not len(rows):
        return rows
    widths = reduce(pc.add, (column.is_valid().cast(pa.int16()) for column in rows.columns))
    filled = pc.indices_nonzero(widths)
    end = filled[-1].as_py() + 1 if len(filled) else 0
    if len(filled) > 1 and rows.num_columns > 1 and ends_in_footer(rows[:end], widths[:end]):
        shown = ", ".join(filter(None, rows[end - 1 : end].to_pylist()[0].values()))
        raise MineRuleError(
            f"Row {header + end + 1} of {sheet} looks like a total or a remark, not data:"
            f" {shown[:60]!r}.",
            span,
            "Delete that row. If it is data, move it up among the other rows.",
        )
    # Where no column is always filled, as in a one-hot table of x and blank, an empty row is a
    # basket.
    is_sparse = all(len(rows) - column.null_count < len(filled) for column in rows.columns)
    return (
        rows[:end] if len(filled) == end or (is_sparse and not uses.grouped) else rows.take(filled)
    )


def _filled(cells: pa.Array) -> pa.Array:
    """A cell of spaces looks empty, and a formula often gives ""."""
    is_blank = pc.equal(pc.utf8_trim_whitespace(cells), "")
    return pc.if_else(is_blank, None, cells) if pc.any(is_blank).as_py() else cells


def _guess(cells: pa.Array | pa.ChunkedArray) -> Guess:
    values = pc.utf8_trim_whitespace(pc.unique(cells).drop_null())
    values = values.filter(pc.not_equal(values, ""))
    first = values[:_SAMPLE].to_pylist()
    misfits = []
    for kind, pattern in _TYPES.items():
        if first and re.fullmatch(pattern, first[0]):
            fits = pc.match_substring_regex(values, f"^(?:{pattern})$")
            misfits = values.filter(pc.invert(fits))[:1].to_pylist()
            if not misfits and _can_be(values, kind):
                return Guess(kind, None, first)
    return Guess("VARCHAR", None, misfits + first if misfits and misfits[0] not in first else first)


def _can_be(values: pa.Array, kind: str) -> bool:
    """Text such as 2024-13-45 only looks like a date."""
    try:
        if kind in ("DATE", "TIMESTAMP"):
            pc.replace_substring(values, "/", "-").cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return False
    return True


def _plain(cells: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    """Without the time that a date is given, or the date that a time is."""
    if kind == "DATE":
        return pc.replace_substring(cells, " 00:00:00", "")
    return pc.replace_substring(cells, _TIME_ALONE, "") if kind == "TIME" else cells
