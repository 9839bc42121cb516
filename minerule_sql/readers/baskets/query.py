"""The SELECT that stands for a call of `read_baskets`."""

import codecs
import re
from contextlib import nullcontext
from dataclasses import dataclass, replace

import duckdb

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import literal, text_list
from minerule_sql.readers.baskets import doubts, spmf
from minerule_sql.readers.baskets.access import (
    Watch,
    aside,
    can_be_read_only_once,
    decoded,
    is_workbook,
    whole_files,
)
from minerule_sql.readers.baskets.lines import Lines, cells, has_unclosed_quote
from minerule_sql.readers.baskets.survey import choose_separator, survey

_READ_BY_DUCKDB = {
    "utf-8": "utf-8",
    "utf-8-sig": "utf-8",
    "utf-16": "utf-16",
    "iso8859-1": "latin-1",
}
_OPENING = 500  # the lines of each file that say what kind it is


@dataclass(frozen=True)
class _Options:
    """None where the call is silent, and a file may therefore raise a doubt."""

    sep: str | None
    skip: int | None
    quoted: bool
    key: bool | None
    nulls: list[str] | None


def baskets_query(
    con: duckdb.DuckDBPyConnection,
    path: str | list[str],
    span: Span,
    sep: str | None = None,
    skip: int | None = None,
    quote: str = '"',
    encoding: str = "utf-8",
    key: bool | None = None,
    nullstr: str | list[str] | None = None,
    *,
    watched: Watch = nullcontext,
) -> str:
    """Plain SQL for the columns `basket` and `item`. `watched` can stop the look at the files."""
    paths = path if isinstance(path, list) else [path]
    nulls = nullstr if nullstr is None or isinstance(nullstr, list) else [nullstr]
    sep = "\t" if sep == r"\t" else sep  # as in DuckDB's read_csv
    options = _Options(sep, skip, bool(quote), key, nulls)
    _check_options(paths, options, quote, encoding, span)
    native = _READ_BY_DUCKDB.get(codecs.lookup(encoding).name)
    lines = Lines(tuple(paths), native or "utf-8", skip or 0)
    if any(map(can_be_read_only_once, paths)):
        if sep is None or not native:
            raise MineRuleError(
                "A pipe can be read only once, so it cannot be looked at or decoded first.",
                span,
                "Send UTF-8, and name the separator, as in sep := ','.",
            )
        return _select(lines, sep, options)
    try:
        with aside(con) as cursor:
            names = whole_files(cursor, paths, span, watched)
            with watched(cursor):
                has_sheets = any(map(is_workbook, names))
                if (native and not has_sheets) or not names:
                    try:
                        return _inspected(cursor, lines, names, options, span)
                    except duckdb.InvalidInputException as error:
                        # With quoting off, this is how DuckDB says that a file has LF and CRLF.
                        if "state machine reached an invalid state" not in str(error):
                            raise
                if has_sheets:
                    texts = _sheets(cursor, names, options, span)
                else:
                    texts = {name: decoded(cursor, name, encoding, span) for name in names}
                lines = replace(lines, paths=tuple(texts), texts=texts)
                select = _inspected(cursor, lines, list(texts), options, span)
                return f"{select} AND {_unchanged(cursor, paths)}"
    except duckdb.Error as error:
        raise _explained(str(error), span) from None


def _sheets(
    cursor: duckdb.DuckDBPyConnection, names: list[str], options: _Options, span: Span
) -> dict[str, str]:
    """Each workbook's first sheet, as the text of a CSV file."""
    from minerule_sql.readers.workbooks.sheets import Sheet, without_lock_files

    if options.sep not in (None, ",") or not options.quoted:
        reason = "In a workbook each cell is an item, so sep and quote do not apply."
        raise MineRuleError(reason, span, "Leave them out.")
    return {name: Sheet(cursor, name, span).as_csv() for name in without_lock_files(names)}


def _select(lines: Lines, sep: str, options: _Options) -> str:
    cut, rows, key = cells(sep, options.quoted), f"({lines.numbered()})", ""
    if options.key:
        if sep == " ":  # a line may be indented
            cut = f"[cell FOR cell IN {cut} IF cell <> '']"
        rows = f"(SELECT basket, {cut} AS cells FROM {rows})"
        rows = f"(SELECT *, nullif(cells[1], '') AS key FROM {rows})"
        cut, key = "cells[2:]", ", key"
    nulls = "".join(f" AND item <> {literal(null)}" for null in options.nulls or ())
    return f"""SELECT basket, item{key}
FROM (
    SELECT basket, unnest({cut}) AS item{key}
    FROM {rows}
)
WHERE item <> ''{nulls}"""


def _unchanged(cursor: duckdb.DuckDBPyConnection, paths: list[str]) -> str:
    """A condition that stops a view or an exported script whose decoded text is out of date."""
    digest = f"SELECT sum(md5_number_lower(content)) FROM read_blob({text_list(paths)})"
    [(now,)] = cursor.sql(digest).fetchall()
    changed = "read_baskets: the file has changed since it was decoded. Run read_baskets again."
    return f"CASE WHEN ({digest}) = {now} THEN true ELSE error('{changed}') END"


def _check_options(
    paths: list[str], options: _Options, quote: object, encoding: object, span: Span
) -> None:
    sep, skip = options.sep, options.skip
    if not paths or not all(isinstance(path, str) and path and "\0" not in path for path in paths):
        reason, example = "The path must be a file name, a glob or a list of them", "'2026/*.csv'"
    elif sep is not None and (not isinstance(sep, str) or not sep or set(sep) & set('"\r\n')):
        reason = "sep must be one or more characters, with no quote or line break among them"
        example = "'baskets.csv', sep := ';'"
    elif skip is not None and (type(skip) is not int or not 0 <= skip < 2**31):
        reason, example = "skip must be a number of lines", "'baskets.csv', skip := 1"
    elif quote not in ('"', ""):
        reason, example = """quote must be '"', or '' for none""", "'baskets.csv', quote := ''"
    elif not _is_encoding(encoding):
        reason, example = "encoding must be one that Python knows", "'b.csv', encoding := 'cp1252'"
    elif not isinstance(options.key, bool | None):
        reason, example = "key must be true or false", "'baskets.csv', key := true"
    elif not all(isinstance(null, str) for null in options.nulls or ()):
        reason, example = "nullstr must be text or a list of texts", "'b.csv', nullstr := 'NA'"
    else:
        return
    raise MineRuleError(f"{reason}.", span, f"For example: read_baskets({example})")


def _is_encoding(name: object) -> bool:
    try:
        return isinstance(name, str) and bool("a".encode(name))
    except (LookupError, ValueError):
        return False


def _inspected(
    cursor: duckdb.DuckDBPyConnection, lines: Lines, names: list[str], options: _Options, span: Span
) -> str:
    """The SELECT for files that have been read through, and that leave no doubt."""
    files = survey(cursor, lines, options.quoted)
    openings = {name: top for name in names if any(top := lines.opening(cursor, name, _OPENING))}
    if any(top[0].startswith("\ufffe") for top in openings.values()):
        raise MineRuleError("The file is big-endian.", span, "Write encoding := 'utf-16-be'.")
    formats = {spmf.recognize(name, top, options.sep, span) for name, top in openings.items()}
    if any(formats):
        if len(formats) > 1 or options.key or options.nulls:
            reason = "A file in SPMF's format goes with no other kind, and without key and nullstr."
            raise MineRuleError(reason, span, "Read it with a read_baskets of its own.")
        return next(filter(None, formats)).rows(lines.numbered(), cells(" ", quoted=False))
    sep, firsts = options.sep, {top[0] for top in openings.values()}
    if len(firsts) == 1 and re.fullmatch(r'sep=[^"]', first := firsts.pop()):  # Excel's own hint
        sep, lines = sep or first[-1], replace(lines, skip=lines.skip + 1)
        openings = {name: top[1:] for name, top in openings.items()}
    sep = sep or choose_separator(files, span)
    if options.quoted and any(file.has_quotes for file in files):
        _refuse_unclosed_quote(cursor, lines, sep, span)
    for name, top in openings.items():
        rows = _cut(cursor, top, sep, options.quoted)
        if options.skip is None:
            doubts.refuse_heading(name, rows, lines.skip, options.key, span)
        if options.key is None:
            doubts.refuse_keys(name, rows, span)
        if options.nulls is None:
            doubts.refuse_padding(name, rows, span)
        if options.sep is None:
            doubts.refuse_lists(name, rows, bool(options.key), sep, span)
    return _select(lines, sep, options)


def _cut(cursor: duckdb.DuckDBPyConnection, top: list[str], sep: str, quoted: bool) -> doubts.Rows:
    text = literal("\n".join(top))
    quoted = quoted and '"' in text  # the expression for quotes is slow to bind
    select = f"SELECT [{cells(sep, quoted)} FOR line IN string_split({text}, chr(10))]"
    [(rows,)] = cursor.sql(select).fetchall()
    return [[cell for cell in row if cell or sep != " "] for row in rows]


def _refuse_unclosed_quote(
    cursor: duckdb.DuckDBPyConnection, lines: Lines, sep: str, span: Span
) -> None:
    first = f"FROM ({lines.numbered()}) WHERE {has_unclosed_quote(sep)} ORDER BY basket LIMIT 1"
    for number, line, _ in cursor.sql(first).fetchall():
        raise MineRuleError(
            f"A quote is never closed on line {number} of the baskets: {line[:80]!r}.",
            span,
            "A cell cannot span lines. If quotes are part of the items, add quote := ''.",
        )


def _explained(message: str, span: Span) -> MineRuleError:
    """DuckDB's advice names options that `read_baskets` does not have, so ours replaces it."""
    file = re.search(r"^\s*file = (.*)$", message, re.MULTILINE)
    line = re.search(r"CSV Error on Line: (\d+)", message)
    place = f"'{file[1]}'" if file else "The file"
    place += f", at line {line[1]}," if line else ""
    if "Invalid unicode" in message:
        return MineRuleError(
            f"{place} is not UTF-8 text.",
            span,
            "Name its encoding. Excel on Windows writes encoding := 'cp1252' in Western Europe and"
            " the Americas, and encoding := 'utf-16' for Unicode text.",
        )
    if "aximum line size" in message:
        return MineRuleError(
            f"{place} has a line of more than 2 MB.", span, "Put each basket on a line of its own."
        )
    reason = re.sub(r"^[\w ]+ Error: ", "", message.split("\n")[0])
    hint = None
    if "No files found" in reason:
        hint = "A relative path starts from the current folder."
    elif "encod" in reason:
        hint = "Name the encoding that it was saved in, such as encoding := 'cp1252'."
    return MineRuleError(f"read_baskets cannot read this: {reason}", span, hint)
