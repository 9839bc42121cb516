"""SQL that reads a file line by line, and cuts a line into cells.

DuckDB's reader wants the same number of cells on every line, and when told to be lenient it drops
the extra ones. So it only delivers whole lines, and the cutting is done here.
"""

from dataclasses import dataclass

from minerule_sql.quoting import literal

QUOTED = '"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Lines:
    paths: tuple[str, ...]
    encoding: str
    skip: int
    mixed_endings: bool = False

    def scan(self) -> str:
        """A table function with the column `line`, which is NULL where a line is empty."""
        # With a line feed as the delimiter, no character inside a line is special.
        return (
            f"read_csv([{', '.join(map(literal, self.paths))}], columns = {{'line': 'VARCHAR'}},"
            " auto_detect = false, header = false, hive_partitioning = false, delim = chr(10),"
            f" quote = '', escape = '', encoding = {literal(self.encoding)}, skip = {self.skip}"
            + (r", new_line = '\n', strict_mode = false)" if self.mixed_endings else ")")
        )

    def numbered(self) -> str:
        """A SELECT of `basket` and `line`."""
        if self.mixed_endings:
            # Each CRLF now yields an empty line that is not in the file, so none is counted.
            return f"SELECT row_number() OVER () AS basket, line FROM {self.scan()} WHERE line > ''"
        skipped = f" + {self.skip} * (file_index::BIGINT + 1)" if self.skip else ""
        return f"SELECT ordinality{skipped} AS basket, line FROM {self.scan()} WITH ORDINALITY"


def cells(sep: str, quoted: bool) -> str:
    """An expression for the list of cells in `line`, which may still be padded with spaces."""
    line = "replace(line, chr(9), ' ')" if sep == " " else "line"
    padded = rf"^{_padding(sep)}|{_padding(sep)}$"
    plain = f"string_split({line}, {_constant(sep)})"
    # Few lines hold a quote or a stray tab, and only those pay for a regular expression.
    branches = []
    if quoted:
        cell = f"({_padding(sep)}{QUOTED}{_padding(sep)}|.*?){_end(sep)}"
        whole = rf"\s*{QUOTED}\s*"
        branches += [
            f"WHEN {has_unclosed_quote(sep)} THEN"
            " error('read_baskets: a quote is never closed on line ' || basket)",
            f"""WHEN contains(line, '"') THEN [
            trim(CASE WHEN regexp_full_match(cell, {literal(whole)})
                THEN replace(trim(cell, ' ' || chr(9))[2:-2], '""', '"')
                ELSE cell END, ' ' || chr(9))
            FOR cell IN regexp_extract_all({line}, {literal(cell)}, 1)]""",
        ]
    if sep not in (" ", "\t"):
        branches.append(
            "WHEN contains(line, chr(9)) THEN"
            f" [regexp_replace(cell, {literal(padded)}, '', 'g') FOR cell IN {plain}]"
        )
    if not branches:
        return plain
    return "\n        ".join(["CASE", *branches, f"ELSE {plain} END"])


def has_unclosed_quote(sep: str) -> str:
    """A condition: a cell of `line` opens a quote and the line ends inside it."""
    pad, end = _padding(sep), _end(sep)
    cell = f"({pad}{QUOTED}{pad}|.*?){end}"
    line = "replace(line, chr(9), ' ')" if sep == " " else "line"
    opened = r'\s*"(?:[^"]|"")*'
    return (
        f"""CASE WHEN contains(line, '"') THEN list_bool_or("""
        f"[regexp_full_match(cell, {literal(opened)})"
        f" FOR cell IN regexp_extract_all({line}, {literal(cell)}, 1)]) END"
    )


def _padding(sep: str) -> str:
    if sep == " ":
        return ""
    return " *" if "\t" in sep else r"[ \t]*"


def _end(sep: str) -> str:
    escaped = "".join(char if char in ",; " else rf"\x{{{ord(char):x}}}" for char in sep)
    return f"(?:{escaped}|$)"


def _constant(sep: str) -> str:
    # An editor may turn a raw tab in an exported script into spaces.
    return "chr(9)" if sep == "\t" else literal(sep)
