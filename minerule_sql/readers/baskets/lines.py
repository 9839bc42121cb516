"""SQL that reads a file line by line, and cuts a line into cells.

DuckDB's reader wants the same number of cells on every line, and when told to be lenient it drops
the extra ones. So it only delivers whole lines, and the cutting is done here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import duckdb

from minerule_sql.quoting import literal, text_list

QUOTED = '"(?:[^"]|"")*"'
_UNCLOSED = f"regexp_full_match(cell, {literal(QUOTED[:-1])})"
_UNQUOTED = f"""CASE
            WHEN regexp_full_match(cell, {literal(QUOTED)}) THEN replace(cell[2:-2], '""', '"')
            WHEN {_UNCLOSED} THEN error('read_baskets: a quote is never closed in ' || cell)
            ELSE cell END"""


@dataclass(frozen=True)
class Lines:
    paths: tuple[str, ...]
    encoding: str = "utf-8"
    skip: int = 0
    mixed_endings: bool = False  # each CRLF then yields an empty line that is not in the file
    # By file, text whose encoding or line endings DuckDB cannot read. It is written into the SQL.
    texts: Mapping[str, str] | None = None

    def scan(self) -> str:
        """What follows FROM, for `filename` and `line`, which is NULL where a line is empty."""
        if self.texts is not None:
            return self._decoded(self.texts)
        # With a line feed as the delimiter, no character inside a line is special.
        return (
            f"read_csv({text_list(self.paths)}, columns = {{'line': 'VARCHAR'}},"
            " auto_detect = false, header = false, hive_partitioning = false, delim = chr(10),"
            f" quote = '', escape = '', encoding = {literal(self.encoding)}, skip = {self.skip}"
            + (r", new_line = '\n', strict_mode = false)" if self.mixed_endings else ")")
        )

    def _decoded(self, texts: Mapping[str, str]) -> str:
        selects, before = [], 0
        for name in self.paths:
            text = texts[name].removesuffix("\n")
            selects.append(
                f"SELECT {literal(name)} AS filename, {before} + n AS basket, nullif(text, '') line"
                f" FROM unnest(string_split({literal(text)}, chr(10))) WITH ORDINALITY t(text, n)"
                f" WHERE n > {self.skip}"
            )
            before += text.count("\n") + 1
        return f"({' UNION ALL '.join(selects)})"

    def numbered(self) -> str:
        """A SELECT of `basket`, `line` and `filename`."""
        if self.texts is not None:
            basket, rest = "basket", ""
        else:
            skipped = f" + {self.skip} * (file_index::BIGINT + 1)" if self.skip else ""
            basket, rest = f"ordinality{skipped}", " WITH ORDINALITY"
        return f"SELECT {basket} AS basket, line, filename FROM {self.scan()}{rest}"

    def opening(self, con: duckdb.DuckDBPyConnection, name: str, count: int) -> list[str]:
        """The first lines of one of the files."""
        numbered = replace(self, paths=(name,)).numbered()
        rows = con.sql(f"SELECT line FROM ({numbered} LIMIT {count}) ORDER BY basket").fetchall()
        return [line or "" for (line,) in rows]


def cells(sep: str, quoted: bool) -> str:
    """An expression for the list of trimmed cells in `line`. Each line takes the cheapest way."""
    split = f"string_split({_line(sep)}, {_constant(sep)})"
    unquoted = f"""WHEN contains(line, '"') THEN [{_trimmed(_UNQUOTED)}
            FOR cell IN {_cut_outside_quotes(sep)}]"""
    ways = [unquoted] if quoted else []
    if sep == " ":  # only a space outside ASCII could be left to trim
        ways.append(f"WHEN strlen(line) = length(line) THEN {split}")
    else:
        if sep != "\t":
            ways.append(
                f"WHEN contains(line, chr(9)) THEN [{_trimmed('cell')} FOR cell IN {split}]"
            )
        ways.append(f"WHEN strlen(line) = length(line) AND NOT contains(line, ' ') THEN {split}")
    return "\n        ".join(["CASE", *ways, f"ELSE [trim(cell) FOR cell IN {split}] END"])


def _trimmed(text: str) -> str:
    """A plain trim takes every kind of space, but no tab."""
    return f"trim(trim({text}, ' ' || chr(9)))"


def has_unclosed_quote(sep: str) -> str:
    """A condition: a cell of `line` opens a quote and does not close it."""
    any_cell = f"list_bool_or([{_UNCLOSED} FOR cell IN {_cut_outside_quotes(sep)}])"
    return f"""CASE WHEN contains(line, '"') THEN {any_cell} END"""


def _cut_outside_quotes(sep: str) -> str:
    padding = "" if sep == " " else " *" if "\t" in sep else r"[ \t]*"
    escaped = "".join(char if char in ",; " else rf"\x{{{ord(char):x}}}" for char in sep)
    pattern = f"{padding}({QUOTED}|.*?){padding}(?:{escaped}|$)"
    return f"regexp_extract_all({_line(sep)}, {literal(pattern)}, 1)"


def _line(sep: str) -> str:
    return "replace(line, chr(9), ' ')" if sep == " " else "line"


def _constant(sep: str) -> str:
    # An editor may turn a raw tab in an exported script into spaces.
    return "chr(9)" if sep == "\t" else literal(sep)
