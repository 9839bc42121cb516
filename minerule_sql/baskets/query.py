"""The SELECT that stands for a call of `read_baskets`."""

import gzip
import logging
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

import duckdb

from minerule_sql.baskets.lines import Lines, cells, has_unclosed_quote
from minerule_sql.baskets.survey import choose_separator, survey
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import literal

Watch = Callable[[duckdb.DuckDBPyConnection], AbstractContextManager[object]]
_log = logging.getLogger("minerule_sql")

_HEADING = re.compile(r"(item|product|article|col|column|field)[ _]?(\(s\)|s|\d+)?", re.IGNORECASE)


def baskets_query(
    con: duckdb.DuckDBPyConnection,
    path: str | list[str],
    span: Span,
    sep: str | None = None,
    skip: int = 0,
    quote: str = '"',
    encoding: str = "utf-8",
    *,
    watched: Watch = nullcontext,
) -> str:
    """Plain SQL for the columns `basket` and `item`. `watched` can stop the look at the files."""
    paths = path if isinstance(path, list) else [path]
    _check_options(paths, sep, skip, quote, encoding, span)
    lines = Lines(tuple(paths), encoding, skip)
    sep = "\t" if sep == r"\t" else sep  # as in DuckDB's read_csv
    if any(map(_can_be_read_only_once, paths)):
        if sep is None:
            raise MineRuleError(
                "A pipe can be read only once, so its separator cannot be worked out first.",
                span,
                "Name it, as in sep := ','.",
            )
    else:
        with _aside(con, span) as cursor:
            _refuse_damaged_gzip(cursor, paths, span, watched)
            with watched(cursor):
                lines, sep = _inspect(cursor, lines, sep, bool(quote), span)
    return f"""SELECT basket, item
FROM (
    SELECT basket, unnest({cells(sep, bool(quote))}) AS item
    FROM ({lines.numbered()})
)
WHERE item <> ''"""


def _check_options(
    paths: list[str], sep: object, skip: object, quote: object, encoding: object, span: Span
) -> None:
    if not paths or not all(isinstance(path, str) and path and "\0" not in path for path in paths):
        reason, example = "The path must be a file name, a glob or a list of them", "'2026/*.csv'"
    elif sep is not None and (not isinstance(sep, str) or not sep or set(sep) & set('"\r\n')):
        reason = "sep must be one or more characters, with no quote or line break among them"
        example = "'baskets.csv', sep := ';'"
    elif type(skip) is not int or not 0 <= skip < 2**31:
        reason, example = "skip must be a number of lines", "'baskets.csv', skip := 1"
    elif quote not in ('"', ""):
        reason, example = """quote must be '"', or '' for none""", "'baskets.csv', quote := ''"
    elif not isinstance(encoding, str):
        reason, example = "encoding must be a name", "'baskets.csv', encoding := 'latin-1'"
    else:
        return
    raise MineRuleError(f"{reason}.", span, f"For example: read_baskets({example})")


def _can_be_read_only_once(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


@contextmanager
def _aside(con: duckdb.DuckDBPyConnection, span: Span) -> Iterator[duckdb.DuckDBPyConnection]:
    """A cursor: it has its own transaction, so a bad file does not abort the user's."""
    try:
        [(folders,)] = con.sql("SELECT current_setting('file_search_path')").fetchall()
        with con.cursor() as cursor:
            if folders:
                cursor.execute(f"SET file_search_path = {literal(folders)}")
            yield cursor
    except duckdb.Error as error:
        raise _explained(str(error), span) from None


def _refuse_damaged_gzip(
    cursor: duckdb.DuckDBPyConnection, paths: list[str], span: Span, watched: Watch
) -> None:
    """On some damaged files DuckDB's reader never returns. Its glob says which may be opened."""
    for (name,) in cursor.sql(f"FROM glob([{', '.join(map(literal, paths))}])").fetchall():
        if not name.lower().endswith(".gz") or not os.path.isfile(name):
            continue
        try:
            with gzip.open(name) as file:
                while True:
                    with watched(cursor):
                        if not file.read(2**22):
                            break
        except (OSError, EOFError, zlib.error) as error:
            reason = f"'{name}' is not a whole gzip file: {error}."
            raise MineRuleError(reason, span, "Download or compress it again.") from None


def _inspect(
    cursor: duckdb.DuckDBPyConnection, lines: Lines, sep: str | None, quoted: bool, span: Span
) -> tuple[Lines, str]:
    try:
        files = survey(cursor, lines, quoted)
    except duckdb.InvalidInputException as error:
        if "state machine reached an invalid state" not in str(error):
            raise
        # With quoting off, this is how DuckDB says that a file has both LF and CRLF.
        lines = replace(lines, mixed_endings=True)
        files = survey(cursor, lines, quoted)
    opening = [line or "" for (line,) in cursor.sql(f"FROM {lines.scan()} LIMIT 4").fetchall()]
    if opening and len(files) == 1 and re.fullmatch(r'sep=[^"]', opening[0]):  # Excel's own hint
        sep = sep or opening[0][-1]
        lines, opening = replace(lines, skip=lines.skip + 1), opening[1:]
    sep = sep or choose_separator(files, span)
    if quoted and any(file.has_quotes for file in files):
        _refuse_unclosed_quote(cursor, lines, sep, span)
    _note_heading(opening, lines, sep)
    return lines, sep


def _refuse_unclosed_quote(
    cursor: duckdb.DuckDBPyConnection, lines: Lines, sep: str, span: Span
) -> None:
    first = f"FROM ({lines.numbered()}) WHERE {has_unclosed_quote(sep)} ORDER BY basket LIMIT 1"
    for number, line in cursor.sql(first).fetchall():
        raise MineRuleError(
            f"A quote is never closed on line {number} of the baskets: {line[:80]!r}.",
            span,
            "A cell cannot span lines. If quotes are part of the items, add quote := ''.",
        )


def _note_heading(opening: list[str], lines: Lines, sep: str) -> None:
    """A header or a title could be a basket too, so it is pointed out and not dropped."""
    rows = [[cell.strip(' "') for cell in line.split(sep) if cell.strip()] for line in opening]
    if len(rows) < 2 or not rows[0]:
        return
    first = rows[0]
    named = len(first) > 1 and all(map(_HEADING.fullmatch, first))
    numbered = sep != " " and len(first) > 2 and first == [str(i) for i in range(len(first))]
    set_apart = len(first) == 1 and [] in rows[1:3] and any(rows[2:]) and not lines.mixed_endings
    if named or numbered or set_apart or re.match(r"# |sep=", first[0]):
        _log.warning(
            "The first line of the baskets looks like a heading, but is read as a basket: %r."
            " skip := n leaves out the first n lines of each file.",
            opening[0][:60],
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
            "Save it as UTF-8, or add encoding := 'latin-1' or encoding := 'utf-16'.",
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
        hint = "DuckDB reads encoding := 'utf-8', 'utf-16' and 'latin-1' without an extension."
    return MineRuleError(f"read_baskets cannot read this: {reason}", span, hint)
