"""The first sheet of a workbook, with every cell as text. DuckDB fetches the bytes."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.extras import required
from minerule_sql.quoting import literal
from minerule_sql.readers.workbooks import markup

_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_ERRORS = {"NA": "#N/A", "Div0": "#DIV/0!", "Name": "#NAME?"}
# fastexcel's text for a number stops after nine decimals.
_MAY_BE_ROUNDED = r"\.\d{7}"

_log = logging.getLogger("minerule_sql")


def without_lock_files(names: list[str]) -> list[str]:
    """While a workbook is open, Excel keeps `~$name.xlsx` beside it, and a glob finds that too."""
    return [name for name in names if not re.search(r"(^|[/\\])~\$[^/\\]*$", name)] or names


class Sheet:
    """`columns` go by their number in the sheet, from 0. Each starts at the sheet's first row."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection, name: str, span: Span) -> None:
        self.name, self._span = name, span
        self._fastexcel = required("fastexcel", "Reading a workbook", "excel", span)
        [(self._content,)] = cursor.sql(
            f"SELECT content FROM read_blob({literal(name)})"
        ).fetchall()
        with self._reading():
            self._book = self._fastexcel.read_excel(self._content)
            sheets = map(self._load, self._book.sheet_names)
            sheet = next((one for one in sheets if one.visible == "visible" and one.width), None)
            if not sheet:
                raise MineRuleError(f"'{name}' is empty: no visible sheet has a cell.", span)
            cells, errors = sheet.to_arrow_with_errors()
        self.title: str = sheet.name
        numbers = [column.absolute_index for column in sheet.selected_columns]
        self.columns: dict[int, pa.Array] = dict(zip(numbers, cells.columns, strict=True))
        self._errors = [
            (error.position[0], numbers[error.position[1]], error.detail)
            for error in (errors.errors if errors else ())
        ]
        if later := self._book.sheet_names[self._book.sheet_names.index(self.title) + 1 :]:
            _log.warning("%s", f"Only {self} is read, not {', '.join(map(repr, later[:5]))}.")

    def __str__(self) -> str:
        return f"the sheet {self.title!r} of '{self.name}'"

    def _load(self, title: str, **options: Any) -> Any:
        if markup.is_too_sparse(self._content, title):
            raise MineRuleError(
                f"The sheet {title!r} of '{self.name}' has a cell very far from the others.",
                self._span,
                "Press Ctrl+End in Excel to find it, and delete it.",
            )
        options = {"dtypes": "string", **options}
        return self._book.load_sheet(title, header_row=None, skip_rows=0, **options)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (self._fastexcel.FastExcelError, BadZipFile, *markup.DAMAGE) as error:
            if _ENCRYPTED in self._content:
                reason, hint = "is locked with a password", "Save a copy without one."
            else:
                cause = str(error).partition("\n")[0].removeprefix("calamine error: ")
                reason = f"is damaged, or is not a workbook: {cause}"
                hint = (
                    "Open it in a spreadsheet, and save it as .xlsx. If it is text, name it .csv."
                )
            raise MineRuleError(f"'{self.name}' {reason}.", self._span, hint) from None

    def complete(self, numbers: Collection[int], top: int) -> None:
        """Makes these columns whole from the row `top` on, or says which cell has no value."""
        for row, number, detail in self._errors:
            if number in numbers and row >= top:
                kind = re.findall(r"\w+", detail)[-1]
                raise self._refusal(
                    row,
                    number,
                    f"holds the error {_ERRORS.get(kind, f'#{kind.upper()}!')}",
                    'Correct it. If it is to be empty, write IFERROR(formula, "").',
                )
        # A merged cell and a formula that was never calculated both look empty, or like 0.
        cells = [self.columns[number][top:] for number in numbers]
        if not any(one.null_count or pc.index(one, "0").as_py() >= 0 for one in cells):
            return
        with self._reading():
            merges, formulas = markup.merges_and_formulas(self._content, self.title)
        for number, row in formulas.items():
            if number in numbers and row >= top:
                raise self._refusal(
                    row,
                    number,
                    "is a formula whose result was never saved",
                    "Open the workbook in a spreadsheet, let it calculate, and save it.",
                )
        for number in numbers:
            if tall := [(first, last) for at, first, last in merges if at == number]:
                texts = self.columns[number].to_pylist()
                for first, last in tall:
                    if top <= first < len(texts):
                        texts[first : last + 1] = [texts[first]] * len(texts[first : last + 1])
                self.columns[number] = pa.array(texts, pa.string())

    def restore_digits(self, numbers: Collection[int]) -> None:
        """Reads these columns of numbers again, if their text may have lost decimals."""
        long = {n: pc.match_substring_regex(self.columns[n], _MAY_BE_ROUNDED) for n in numbers}
        if not any(pc.any(found).as_py() for found in long.values()):
            return
        exact = self._load(self.title, dtypes="float").to_arrow().columns
        for number, values in zip(list(self.columns), exact, strict=True):
            if number in numbers:
                texts = self.columns[number]
                is_whole = pc.equal(values, pc.floor(values)).fill_null(True)
                self.columns[number] = pc.if_else(is_whole, texts, values.cast(pa.string()))

    def as_csv(self) -> str:
        self.complete(self.columns, 0)

        def quoted(cell: str | None) -> str:
            text = re.sub(r"\r?\n|\r", " ", cell or "")
            return '"' + text.replace('"', '""') + '"' if re.search(r'[,;|"\s]', text) else text

        rows = zip(*(column.to_pylist() for column in self.columns.values()), strict=True)
        return "".join(",".join(map(quoted, row)) + "\n" for row in rows)

    def _refusal(self, row: int, number: int, fault: str, hint: str) -> MineRuleError:
        return MineRuleError(
            f"Cell {markup.letters(number)}{row + 1} of {self} {fault}.", self._span, hint
        )
