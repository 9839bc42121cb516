"""The call of `read_csv` that stands for a bare file name in a mining statement.

Left to itself, DuckDB takes rows for comments or titles. Here it only proposes a delimiter and a
header. The file is then read strictly, so a line that does not fit is an error with its number.
"""

import csv
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import duckdb

from minerule_sql.binder.files import READ_BASKETS
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import literal
from minerule_sql.readers.baskets.access import listed
from minerule_sql.readers.baskets.lines import Lines
from minerule_sql.readers.column_uses import Uses
from minerule_sql.readers.csv_types import Guess, Typing, struct

_DELIMITERS = ",;\t|"
_OPENING = 50  # lines

# What a pass over large files has found, so that the next statement need not make it again.
_ANSWERS: dict[tuple[str, object], tuple[Any, ...]] = {}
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
            for name in names:
                self._sniff(name)
            if len({frozenset(layout.columns) for layout in self._files}) != 1:
                raise self._without_common_columns()
            if sum(map(len, self._files.values())) == len(names) and len(self._files) == 1:
                self._files[next(iter(self._files))] = [self._path]  # an export keeps the glob
            first = next(iter(self._files))
            own_call = f"read_csv({literal(self._path)}, skip = {first.skip}, comment = ''"
            typing = Typing(self._guesses, uses, own_call, self._span)
            rows = self._call(dict.fromkeys(self._guesses, "VARCHAR"), "")
            ask = partial(self._ask, rows, _version(names))
            return self._call(*typing.settle(ask, has_header=first.header))
        except duckdb.InvalidInputException as error:
            raise self._explained(str(error), name) from None

    def _ask(self, rows: str, version: object, *aggregates: str) -> tuple[Any, ...]:
        select = f"SELECT {', '.join(aggregates)} FROM {rows}"
        answer = _ANSWERS.get((select, version)) or self._cursor.sql(select).fetchall()[0]
        if len(_ANSWERS) > _MOST_ANSWERS:
            _ANSWERS.clear()
        if version:
            _ANSWERS[select, version] = answer
        return answer

    def _call(self, types: dict[str, str], formats: str) -> str:
        calls = [
            f"read_csv({listed(names)}, auto_detect = false, skip = {layout.skip},"
            f" header = {layout.header}, {layout.dialect}, comment = ''{formats},"
            f" columns = {struct({column: types[column] for column in layout.columns})})"
            for layout, names in self._files.items()
        ]
        return f"(FROM {' UNION ALL BY NAME FROM '.join(calls)})" if calls[1:] else calls[0]

    def _sniff(self, name: str) -> None:
        try:
            lines = Lines((name,)).opening(self._cursor, name, _OPENING)
        except duckdb.InvalidInputException:  # a quoted cell may break its lines in another way
            lines = Lines((name,), mixed_endings=True).opening(self._cursor, name, _OPENING)
            lines = list(filter(None, lines))
        # A title has one cell, though a spreadsheet pads it with empty ones.
        bare = [re.sub(r'"[^"]*"', "x", line).rstrip(_DELIMITERS + " ") for line in lines]
        stated = re.fullmatch(r'"?sep=(.)"?', lines[0]) if lines else None  # Excel's own hint
        filled = [at for at in range(bool(stated), len(lines)) if bare[at]]
        if not filled:
            return
        wide = [at for at in filled if set(bare[at]) & set(_DELIMITERS)]
        is_wide = wide and 2 * len(wide) >= sum(at >= wide[0] for at in filled) > 1
        top = wide[0] if is_wide else filled[0]
        sniffed = self._proposal(name, top, stated[1] if stated else None)
        if len(sniffed["Columns"]) == 1 and top in wide:  # no delimiter fits every line
            sniffed = self._proposal(name, top, max(_DELIMITERS, key=bare[top].count))
        delimiter, header = sniffed["Delimiter"], sniffed["HasHeader"]
        types = {column["name"]: column["type"] for column in sniffed["Columns"]}
        rows = list(csv.reader((line[:100_000] for line in lines[top:]), delimiter=delimiter))
        widths = Counter(len(row) for row in rows if "".join(row).strip())
        self._is_ragged = widths.total() - max(widths.values()) > max(1, widths.total() // 4)
        # Only words above numbers or dates prove a header, and so that no row stands above it.
        if top != filled[0] and not (header and set(types.values()) != {"VARCHAR"}):
            raise self._refusal(
                f"Line {filled[0] + 1} of '{name}' has one cell, and line {top + 1} has more.",
                f"If it is a title, write read_csv({literal(self._path)}, skip = {top},"
                " comment = '').",
            )
        if (
            all(bare[at].count(delimiter) == bare[at].count(f"{delimiter} ") for at in wide)
            and wide[1:]
        ):
            delimiter += " "
        quote = "'" if sniffed["Quote"] == "'" and lines[top].count("'") > 1 else '"'
        escape = "\\" if sniffed["Escape"] == "\\" else quote
        dialect = (
            f"delim = {literal(delimiter)}, quote = {literal(quote)}, escape = {literal(escape)}"
        )
        self._files[_Layout(top, header, dialect, tuple(types))].append(name)
        for at, (column, kind) in enumerate(types.items()):
            form = sniffed["DateFormat" if kind == "DATE" else "TimestampFormat"]
            cells = [cell.strip() for row in rows[header:] for cell in row[at : at + 1]]
            if column not in self._guesses or not self._guesses[column].cells:
                self._guesses[column] = Guess(kind, form, list(filter(None, cells)))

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
                f"Save it as UTF-8. DuckDB also reads {call}, encoding = 'utf-16') and 'latin-1'."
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
