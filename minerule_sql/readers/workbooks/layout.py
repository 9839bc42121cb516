"""Where the table lies in a sheet that was laid out for people: its header, and its end."""

import re
from collections import Counter
from statistics import median_high

import pyarrow as pa
import pyarrow.compute as pc

from minerule_sql.binder.files import READ_BASKETS
from minerule_sql.duckdb_errors import LOAD_SHEET
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.readers.column_uses import Uses
from minerule_sql.readers.csv_types import TOTALS
from minerule_sql.readers.workbooks.markup import letters
from minerule_sql.readers.workbooks.sheets import Sheet

_OPENING = 50  # rows, among which the header is looked for
_LONGEST_FOOTER = 3  # rows
_OTHER_SHEET = f"If the data is on another sheet, {LOAD_SHEET}"
_NUMBER_OR_DATE = re.compile(r"-?\d[-\d.: ]*")


def _written(uses: Uses) -> set[object]:
    return {name for names in (*uses.names.values(), *uses.aliases.values()) for name in names}


def header_row(sheet: Sheet, uses: Uses) -> int:
    """The row with most of the statement's names. Failing that, the first that is no title."""
    top: int = min(
        pc.index(column.is_valid(), True).as_py() % len(column) for column in sheet.columns.values()
    )
    tops = (column[top : top + _OPENING].to_pylist() for column in sheet.columns.values())
    rows = [
        [cell.strip() for cell in row if cell and cell.strip()] for row in zip(*tops, strict=True)
    ]
    widths = [len(row) for row in rows if row] or [0]
    usual, written = median_high(widths), _written(uses)
    first_wide = next((len(row) for row in rows if len(row) > 1), 0)

    def rank(at: int) -> tuple[int, bool]:
        row = rows[at]
        is_title = (
            2 * len(row) <= usual
            or row[0].endswith(":")
            or (len(row) < usual and not any(rows[at + 1 : at + 2]))
            # In a one-hot table, most rows may have one cell too. Its header is the widest row.
            or (len(row) == 1 and first_wide == max(widths) and sum(w > 1 for w in widths) > 1)
        )
        return len(written.intersection(map(str.lower, row))), not is_title

    return top + max(range(len(rows)), key=rank)


def column_names(sheet: Sheet, header: int) -> dict[int, str]:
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


def refuse_doubtful_header(
    sheet: Sheet, header: int, names: dict[int, str], uses: Uses, span: Span
) -> None:
    headings = list(names.values())
    shown = ", ".join(headings[:8])
    is_named = _written(uses).intersection(map(str.lower, headings))
    if not headings or (uses.is_alone and not uses.read(headings)):
        reason = f"The statement names no column of {sheet}, whose row {header + 1} has {shown!r}."
        hint = f"{READ_BASKETS} {_OTHER_SHEET}"
    elif not (is_named or uses.names["amount"]) and any(map(_NUMBER_OR_DATE.fullmatch, headings)):
        reason = f"Row {header + 1} of {sheet} looks like data, not a header: {shown}."
        hint = "Add a header above it. If it is the header, list the columns by name."
    elif len(sheet.columns[min(names)]) == header + 1 and uses.among(headings, "ordered"):
        reason = f"There are no rows below the header of {sheet}, so its columns have no types."
        hint = _OTHER_SHEET
    else:
        return
    raise MineRuleError(reason, span, hint)


def ends_in_footer(rows: pa.Table, widths: pa.ChunkedArray) -> bool:
    """Whether the last row says Total, or is a remark. `widths` counts each row's cells."""
    last = len(rows) - 1
    at = next(at for at, column in enumerate(rows.columns) if column[last].is_valid)
    column, text = rows.column(at), rows.column(at)[last].as_py()
    if pc.index(column, text).as_py() < last:  # the value occurs above
        return False
    if text.strip().lower() in TOTALS:
        return True
    lone = pc.sum(pc.equal(widths, 1)).as_py()
    if widths[last].as_py() > 1 or 2 * lone >= len(rows):
        return False
    is_apart = 0 in widths[last - lone : last].to_pylist()
    has_words = pc.any(pc.match_substring(column[: len(rows) - lone], " ")).as_py()
    return is_apart or (not at and lone <= _LONGEST_FOOTER and " " in text and not has_words)
