"""Writes a result as a workbook, in which text stays text and numbers keep every digit."""

import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from minerule_sql.command.streams import batches, is_numeric, joined
from minerule_sql.errors import MineRuleError
from minerule_sql.extras import required

_MOST_ROWS = 2**20 - 1  # below the header
_MOST_COLUMNS = 2**14
_MOST_CHARACTERS = 2**15 - 1
_MOST_DIGITS = 15  # that Excel keeps of a whole number
_WIDEST = 60  # characters
_NATIVE = ("BOOLEAN", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS")
_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
_OTHER_FILES = "Or write .csv or .parquet, which have no such limit."


class _Exact(float):
    """XlsxWriter formats a number with 16 digits, and a double can need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).upper().removesuffix(".0")


def library() -> Any:
    return required("XlsxWriter", "Writing a workbook", "excel")


def write_workbook(relation: duckdb.DuckDBPyRelation, path: Path, is_mined: bool) -> None:
    names = relation.columns
    for count, most, what in (
        (len(relation), _MOST_ROWS, "rows"),
        (len(names), _MOST_COLUMNS, "columns"),
    ):
        if count > most:
            reason = f"The result has {count:,} {what}, and a sheet holds at most {most:,}."
            raise MineRuleError(reason, None, f"Ask for fewer {what}. {_OTHER_FILES}")
    order = sorted(range(len(names)), key=lambda at: _place(names, at))
    items = ("item", "prediction") if is_mined else ()
    values = [_value(at + 1, str(relation.types[at]), names[at] in items) for at in order]
    widths = [len(names[at]) + 2 for at in order]  # with room for the filter's button

    xlsxwriter = library()
    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    try:
        with xlsxwriter.Workbook(path, options) as book:
            sheet, row = _Sheet(book), 0
            for column, at in enumerate(order):
                sheet.text(0, column, names[at], book.add_format({"bold": True}))
            for rows in batches(relation, values):
                if not row:
                    longest = (
                        max(len(str(cell)) for cell in cells) for cells in zip(*rows, strict=True)
                    )
                    widths = list(map(max, widths, longest))
                for cells in rows:
                    row += 1
                    for column, cell in enumerate(cells):
                        sheet.write(row, column, cell)
            sheet.finish(row, widths)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _place(names: list[str], at: int) -> tuple[int, int]:
    """Labels stand beside their side."""
    side = names[at].removesuffix("_labels")
    return (names.index(side) if side != names[at] and side in names else at), side != names[at]


def _value(position: int, kind: str, is_item: bool) -> str:
    column = f"#{position}"
    if kind.endswith("[]"):
        return joined(column, has_steps=kind.endswith("[][]"))
    if is_item or not (is_numeric(kind) or kind in (*_NATIVE, "INTERVAL")):
        return f"{column}::VARCHAR"
    if kind == "INTERVAL":
        return f"{{'seconds': epoch({column}), 'text': {column}::VARCHAR}}"
    if kind.startswith(("DATE", "TIMESTAMP")):  # Excel's calendar has no other days
        is_shown = f"{column} >= DATE '1900-03-01' AND {column} < DATE '10000-01-01'"
        return f"{{'time': CASE WHEN {is_shown} THEN {column} END, 'text': {column}::VARCHAR}}"
    return f"{column}::VARCHAR::DOUBLE" if kind == "FLOAT" else column


class _Sheet:
    def __init__(self, book: Any) -> None:
        self._sheet = book.add_worksheet("result")
        self._formats = {kind: book.add_format({"num_format": f}) for kind, f in _FORMATS.items()}
        # Without it, Excel makes a formula of `=1+1` as soon as someone edits the cell.
        self._as_text = book.add_format({"num_format": "@"})

    def write(self, row: int, column: int, cell: Any) -> None:
        if isinstance(cell, dict):
            seconds = cell.get("seconds")
            span = timedelta(seconds=seconds) if seconds is not None and seconds >= 0 else None
            cell = span if span is not None else cell.get("time") or cell["text"]
        if cell is None or cell == "":
            return
        if isinstance(cell, str):
            self.text(row, column, cell, self._as_text)
        elif isinstance(cell, bool):
            self._sheet.write_boolean(row, column, cell)
        elif isinstance(cell, timedelta):
            days = _Exact(cell / timedelta(days=1))
            self._sheet.write_number(row, column, days, self._formats[timedelta])
        elif type(cell) in self._formats:
            self._sheet.write_datetime(row, column, cell, self._formats[type(cell)])
        elif _is_number(cell):
            self._sheet.write_number(row, column, _Exact(cell))
        else:
            self.text(row, column, str(cell), self._as_text)

    def text(self, row: int, column: int, text: str, form: Any) -> None:
        if len(text) > _MOST_CHARACTERS:
            reason = (
                f"A value in row {row:,} has {len(text):,} characters, and a cell holds at most"
                f" {_MOST_CHARACTERS:,}."
            )
            raise MineRuleError(reason, None, f"Leave its column out. {_OTHER_FILES}")
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter takes it for its own XML
            self._sheet.write_rich_string(row, column, text[0], text[1], text[2:], form)
        else:
            self._sheet.write_string(row, column, text, form)

    def finish(self, rows: int, widths: list[int]) -> None:
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, min(width + 1, _WIDEST))
        self._sheet.freeze_panes(1, 0)
        self._sheet.autofilter(0, 0, rows, len(widths) - 1)


def _is_number(cell: float | Decimal) -> bool:
    """Whether a cell can hold it. Excel has no infinity, and would round a long key."""
    if isinstance(cell, float):
        return math.isfinite(cell)
    return abs(cell) < 10**_MOST_DIGITS and Decimal(repr(float(cell))) == cell
