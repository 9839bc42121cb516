"""The table that stands for a workbook's name in a mining statement."""

import re
from collections import Counter
from collections.abc import Callable
from functools import reduce
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from minerule_sql.binder.files import READ_BASKETS
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier
from minerule_sql.readers.column_uses import Uses
from minerule_sql.readers.csv_types import TOTALS, Guess, Typing
from minerule_sql.readers.workbooks.markup import letters
from minerule_sql.readers.workbooks.sheets import Sheet, without_lock_files

Keep = Callable[[pa.Table], str]  # makes rows a table until the statement ends, and names it

_OPENING = 50  # rows
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
_TIME_ALONE = "1899-12-31 "  # the day that a cell with only a time is given
# A column has the first type that all its cells fit. A leading zero marks a code.
_TYPES = {
    "BIGINT": r"-?(0|[1-9]\d{0,17})",
    "DOUBLE": r"-?((0|[1-9]\d{0,17})(\.\d+)?|\.\d+)([eE][-+]?\d+)?",
    "BOOLEAN": r"(?i)true|false",
    "TIME": _TIME_ALONE + _CLOCK,
    "DATE": r"\d{4}-\d\d-\d\d( 00:00:00)?",
    "TIMESTAMP": rf"\d{{4}}-\d\d-\d\d([ T]{_CLOCK})?",
}
_CORRECT_IT = (
    "Correct that in the sheet. To mine the cells as they are, or to choose their types, load"
    " the sheet with pandas.read_excel, and mine the data frame."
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
    header = _header_row(sheet, uses)
    names = _names(sheet, header)
    read = uses.read(list(names.values()))
    if uses.is_alone and not read:
        raise MineRuleError(
            f"The statement names no column of {sheet}, whose row {header + 1} has"
            f" {', '.join(list(names.values())[:8])}.",
            span,
            f"If the data is on another sheet, move that to the front. {READ_BASKETS}",
        )
    used = [number for number, name in names.items() if name in read]
    sheet.restore_digits(
        [number for number in used if _guess(sheet.columns[number][header + 1 :]).type == "DOUBLE"]
    )
    sheet.complete(used, header + 1)
    rows = pa.table({name: _filled(sheet.columns[n][header + 1 :]) for n, name in names.items()})
    widths = reduce(pc.add, (column.is_valid().cast(pa.int16()) for column in rows.columns))
    filled = pc.indices_nonzero(widths) if len(rows) else []
    # Where no column is always filled, as in a one-hot table of x and blank, an empty row is a
    # basket.
    is_sparse = all(len(rows) - column.null_count < len(filled) for column in rows.columns)
    if len(filled) > 1 and rows.num_columns > 1:
        last = filled[-1].as_py()
        if _is_footer(rows, widths, filled):
            shown = ", ".join(filter(None, rows.slice(last, 1).to_pylist()[0].values()))
            raise MineRuleError(
                f"Row {header + last + 2} of {sheet} looks like a total or a remark, not data:"
                f" {shown[:60]!r}.",
                span,
                "Delete that row. If it is data, move it up among the other rows.",
            )
    if len(filled) == len(rows):
        return rows
    if is_sparse and not uses.grouped:
        return rows.slice(0, filled[-1].as_py() + 1)
    return rows.take(filled)


def _filled(cells: pa.Array) -> pa.Array:
    """A cell of spaces looks empty, and a formula often gives ""."""
    is_blank = pc.equal(pc.utf8_trim_whitespace(cells), "")
    return pc.if_else(is_blank, None, cells) if pc.any(is_blank).as_py() else cells


def _header_row(sheet: Sheet, uses: Uses) -> int:
    """The row with most of the statement's names. Failing that, the first that is no title."""
    tops = (column[:_OPENING].to_pylist() for column in sheet.columns.values())
    rows = [
        list(filter(None, (cell and cell.strip() for cell in row)))
        for row in zip(*tops, strict=True)
    ]
    widest = max(map(len, rows))
    written = {name for names in (*uses.names.values(), *uses.aliases.values()) for name in names}

    def rank(at: int) -> tuple[int, bool]:
        row = rows[at]
        is_set_apart = len(row) < widest and not any(rows[at + 1 : at + 2])
        is_title = 2 * len(row) <= widest or row[0].endswith(":") or is_set_apart
        return len(written.intersection(map(str.lower, row))), not is_title

    return max(range(len(rows)), key=rank)


def _names(sheet: Sheet, header: int) -> dict[int, str]:
    """By the column's number. One without a heading goes by its letter."""
    names, seen = {}, Counter[str]()
    for number, column in sheet.columns.items():
        if column[header:].null_count < len(column) - header:
            name = stem = " ".join((column[header].as_py() or "").split()) or letters(number)
            while seen[name.lower()]:
                name = f"{stem}_{seen[stem.lower()]}"
                seen[stem.lower()] += 1
            seen[name.lower()] += 1
            names[number] = name
    return names


def _is_footer(rows: pa.Table, widths: pa.ChunkedArray, filled: pa.Array) -> bool:
    """Whether the last row says Total, or is a lone cell below rows that all have more."""
    last = filled[-1].as_py()
    cells = {at: text for at, column in enumerate(rows.columns) if (text := column[last].as_py())}
    at, text = next(iter(cells.items()))
    if pc.index(rows.column(at), text).as_py() < last:  # the value occurs above
        return False
    lone = pc.sum(pc.equal(widths, 1)).as_py()
    is_apart = any(not width for width in widths[max(0, last - lone) : last].to_pylist())
    is_remark = (
        lone <= 3
        and " " in text
        and not pc.any(pc.match_substring(rows.column(at)[: last + 1 - lone], " ")).as_py()
    )
    is_total = text.strip().lower() in TOTALS
    return is_total or (len(cells) == 1 and ((is_apart and 2 * lone < len(filled)) or is_remark))


def _guess(cells: pa.Array | pa.ChunkedArray) -> Guess:
    values = pc.utf8_trim_whitespace(pc.unique(cells).drop_null())
    values = values.filter(pc.not_equal(values, ""))
    first = values[:_OPENING].to_pylist()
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
        return kind not in ("DATE", "TIMESTAMP") or bool(len(values.cast(pa.timestamp("us"))))
    except pa.ArrowInvalid:
        return False


def _plain(cells: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    """Without the time that a date is given, or the date that a time is."""
    if kind == "DATE":
        return pc.replace_substring(cells, " 00:00:00", "")
    return pc.replace_substring(cells, _TIME_ALONE, "") if kind == "TIME" else cells
