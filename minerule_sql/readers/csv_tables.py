"""The call of `read_csv` that stands for a bare file name in a mining statement.

Left to itself, DuckDB takes rows for comments or titles. Here it only proposes a delimiter and a
header. The file is then read strictly, so a line that does not fit is an error with its number.
"""

import csv
import io
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import duckdb

from minerule_sql.binder.files import READ_BASKETS
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import literal, text_list
from minerule_sql.readers.baskets.lines import QUOTED, Lines
from minerule_sql.readers.column_uses import Uses
from minerule_sql.readers.csv_types import Guess, Typing, struct

_DELIMITERS = ",;\t|"
_OPENING = 50  # lines
_QUOTED_CELL = re.compile(rf"(?<![^{_DELIMITERS} \n]){QUOTED}")
_IN_APOSTROPHES = re.compile(rf"(^|[{_DELIMITERS}])'.*'([{_DELIMITERS}]|$)")

# What a pass over large files has found, so that the next statement need not make it again.
_ANSWERS: dict[tuple[str, object], list[tuple[Any, ...]]] = {}
_MOST_ANSWERS = 100
_LARGE = 2**22  # bytes; a smaller file could be rewritten within one tick of the clock


@dataclass(frozen=True)
class _Layout:
    skip: int
    header: bool
    dialect: str
    columns: tuple[str, ...]


def _version(names: list[str]) -> object:
    """What changes when large local files do; None for any others."""
    stats = [os.stat(name) for name in names if os.path.isfile(name)]
    if len(stats) < len(names) or sum(stat.st_size for stat in stats) < _LARGE:
        return None
    return tuple((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats)


def _first_line(name: str) -> bytes | None:
    """Of a local file that is not packed."""
    if not os.path.isfile(name) or name.lower().endswith((".gz", ".zst")):
        return None
    with open(name, "rb") as file:
        return file.readline(2**20)


class CsvTable:
    """The files of one name or glob."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection, path: str, span: Span) -> None:
        self._cursor = cursor
        self._path = path
        self._span = span
        self._files: dict[_Layout, list[str]] = defaultdict(list)
        self._guesses: dict[str, Guess] = {}
        self._is_ragged = False

    def reader(self, names: list[str], uses: Uses) -> str:
        name = self._path
        try:
            alike: dict[bytes | None, _Layout] = {}  # the files of a glob mostly share a header
            for name in names:
                line = _first_line(name) if names[1:] else None
                if layout := alike.get(line) or self._sniff(name):
                    self._files[layout].append(name)
                    is_known = all(guess.cells for guess in self._guesses.values())
                    if line and layout.header and not layout.skip and is_known:
                        alike[line] = layout
            if len({frozenset(layout.columns) for layout in self._files}) != 1:
                raise self._without_common_columns()
            if sum(map(len, self._files.values())) == len(names) and len(self._files) == 1:
                self._files[next(iter(self._files))] = [self._path]  # an export keeps the glob
            first = next(iter(self._files))
            own_call = f"read_csv({literal(self._path)}, skip = {first.skip}, comment = ''"
            rows = self._call(dict.fromkeys(self._guesses, "VARCHAR"), "")
            ask = partial(self._ask, rows, _version(names))
            typing = Typing(self._guesses, uses, ask, own_call, self._span)
            return self._call(*typing.settle(has_header=first.header))
        except duckdb.InvalidInputException as error:
            raise self._explained(str(error), name) from None

    def _ask(self, rows: str, version: object, select: str) -> list[tuple[Any, ...]]:
        select = f"WITH cells AS (FROM {rows}) {select}"
        if (select, version) in _ANSWERS:
            return _ANSWERS[select, version]
        answer = self._cursor.sql(select).fetchall()
        if len(_ANSWERS) > _MOST_ANSWERS:
            _ANSWERS.clear()
        if version:
            _ANSWERS[select, version] = answer
        return answer

    def _call(self, types: dict[str, str], formats: str) -> str:
        calls = [
            f"read_csv({text_list(names)}, auto_detect = false, skip = {layout.skip},"
            f" header = {layout.header}, {layout.dialect}, comment = ''{formats},"
            f" columns = {struct({column: types[column] for column in layout.columns})})"
            for layout, names in self._files.items()
        ]
        return f"(FROM {' UNION ALL BY NAME FROM '.join(calls)})" if calls[1:] else calls[0]

    def _sniff(self, name: str) -> _Layout | None:
        try:
            lines = Lines((name,)).opening(self._cursor, name, _OPENING)
        except duckdb.InvalidInputException:  # a quoted cell may break its lines in another way
            lines = Lines((name,), mixed_endings=True).opening(self._cursor, name, _OPENING)
            lines = list(filter(None, lines))
        # A title has one cell, though a spreadsheet pads it with empty ones.
        text = "\n".join(line[:100_000] for line in lines)
        records = _QUOTED_CELL.sub("x", text).split("\n")
        bare = [record.rstrip(_DELIMITERS + " ") for record in records]
        stated = re.fullmatch(r'"?sep=(.)"?', lines[0]) if lines else None  # Excel's own hint
        filled = [at for at in range(bool(stated), len(bare)) if bare[at]]
        if not filled:
            return None
        wide = [at for at in filled if set(bare[at]) & set(_DELIMITERS)]
        below = [records[at] for at in filled if wide and at >= wide[0]]
        top = wide[0] if 2 * len(wide) >= len(below) > 1 else filled[0]
        sniffed = self._proposal(name, top, stated[1] if stated else None)
        if len(sniffed["Columns"]) == 1 and top in wide:  # no delimiter fits every line
            sniffed = self._proposal(name, top, max(_DELIMITERS, key=bare[top].count))
        delimiter = sniffed["Delimiter"]
        # Only words above numbers or dates prove a header, and so that no row stands above it.
        is_typed = any(column["type"] != "VARCHAR" for column in sniffed["Columns"])
        if top != filled[0] and not (sniffed["HasHeader"] and is_typed):
            if all(delimiter in record for record in below):
                raise self._refusal(
                    f"Line {filled[0] + 1} of '{name}' has one cell, and line {top + 1} has more.",
                    f"If it is a title, write read_csv({literal(self._path)}, skip = {top},"
                    " comment = '').",
                )
            top, delimiter = filled[0], ","  # one column, in which some values have a semicolon
            sniffed = self._proposal(name, top, delimiter)
        header = sniffed["HasHeader"]
        types = {column["name"]: column["type"] for column in sniffed["Columns"]}
        rows = list(islice(csv.reader(io.StringIO(text[:130_000]), delimiter=delimiter), top, None))
        widths = Counter(len(row) for row in rows if "".join(row).strip())
        misfits = widths.total() - max(widths.values(), default=0)
        self._is_ragged = misfits > max(1, widths.total() // 4)
        cuts = [bare[at].split(delimiter)[1:] for at in wide if delimiter in bare[at]]
        if cuts[1:] and all(cell.startswith(" ") for cells in cuts for cell in cells):
            delimiter += " "
        quote = "'" if sniffed["Quote"] == "'" and any(map(_IN_APOSTROPHES.search, lines)) else '"'
        escape = "\\" if sniffed["Escape"] == "\\" else quote
        dialect = (
            f"delim = {literal(delimiter)}, quote = {literal(quote)}, escape = {literal(escape)}"
        )
        for at, (column, kind) in enumerate(types.items()):
            form = sniffed["DateFormat" if kind == "DATE" else "TimestampFormat"]
            cells = [cell.strip() for row in rows[header:] for cell in row[at : at + 1]]
            if column not in self._guesses or not self._guesses[column].cells:
                self._guesses[column] = Guess(kind, form, list(filter(None, cells)))
        return _Layout(top, header, dialect, tuple(types))

    def _proposal(self, name: str, skip: int, delimiter: str | None) -> dict[str, Any]:
        options = f"skip = {skip}, comment = ''"
        if delimiter:  # the lines that do not fit are found later, with their numbers
            options += f", delim = {literal(delimiter)}, ignore_errors = true"
        sniffed = self._cursor.sql(f"FROM sniff_csv({literal(name)}, {options})")
        return dict(zip(sniffed.columns, sniffed.fetchall()[0], strict=True))

    def _without_common_columns(self) -> MineRuleError:
        if not self._files:
            return MineRuleError(f"'{self._path}' is empty.", self._span)
        kinds = {frozenset(one.columns): names[0] for one, names in self._files.items()}
        one, other, *_ = kinds.values()
        return self._refusal(
            f"'{one}' and '{other}' do not have the same columns.",
            f"To match them by name, write read_csv({literal(self._path)}, comment = '',"
            " union_by_name = true).",
        )

    def _refusal(self, reason: str, hint: str) -> MineRuleError:
        return MineRuleError(reason, self._span, READ_BASKETS if self._is_ragged else hint)

    def _explained(self, message: str, name: str) -> MineRuleError:
        """DuckDB's own advice is to ignore the line, which would lose it."""
        file = re.search(r"^\s*file = (.*)$", message, re.MULTILINE)
        line = re.search(r"CSV Error on Line: (\d+)(?:\nOriginal Line: (.*))?", message)
        place = f"'{file[1] if file else name}'"
        place = f"Line {line[1]} of {place}" if line else place
        call = f"read_csv({literal(self._path)}, comment = ''"
        shown = f": {line[2].strip(chr(13))[:60]!r}." if line and line[2] else "."
        if "Invalid unicode" in message:
            hint = (
                "Save it as UTF-8, or convert it with iconv -f cp1252 -t utf-8. Excel on Windows"
                " writes cp1252 in Western Europe and the Americas, and utf-16 for Unicode text."
            )
            return MineRuleError(f"{place} is not UTF-8 text.", self._span, hint)
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
            more = "more" if int(counts[2]) > int(counts[1]) else "fewer"
            return self._refusal(
                f"{place} has {more} cells than the {counts[1]} of the first row{shown}",
                "Remove a line that is not data, such as a title or a total. Put quotes around a"
                " cell that holds the delimiter, and give every row all its cells.",
            )
        if "unterminated quote" in message:
            hint = f"Close it. If quotes are part of the values, write {call}, quote = '')."
            return self._refusal(f"{place} has a quote that does not end its cell{shown}", hint)
        cause = message.split("\n")[0].removeprefix("Invalid Input Error: ")
        hint = "Check that its quotes are closed, and that all its lines end alike, in LF or CRLF."
        return self._refusal(f"{place} cannot be read as a table: {cause}", hint)
