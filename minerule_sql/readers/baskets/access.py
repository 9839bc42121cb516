"""A first look at files: outside the user's transaction, and under the connection's settings."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import duckdb

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import literal, text_list

Watch = Callable[[duckdb.DuckDBPyConnection], AbstractContextManager[object]]


def is_workbook(path: str) -> bool:
    return bool(re.fullmatch(r".*\.xls[xmb]?(\?.*)?", path, re.IGNORECASE))


def can_be_read_only_once(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


@contextmanager
def aside(con: duckdb.DuckDBPyConnection) -> Iterator[duckdb.DuckDBPyConnection]:
    """A cursor: it has its own transaction, so a bad file does not abort the user's."""
    [(folders,)] = con.sql("SELECT current_setting('file_search_path')").fetchall()
    with con.cursor() as cursor:
        if folders:
            cursor.execute(f"SET file_search_path = {literal(folders)}")
        yield cursor


def whole_files(
    cursor: duckdb.DuckDBPyConnection, paths: Sequence[str], span: Span, watched: Watch
) -> list[str]:
    """The files that the paths name. DuckDB's glob says which of them may be opened."""
    names = [name for (name,) in cursor.sql(f"FROM glob({text_list(paths)})").fetchall()]
    for name in names:
        # DuckDB's reader takes a file that is cut short for whole, and hangs on some other damage.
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
    return names


def decoded(cursor: duckdb.DuckDBPyConnection, name: str, encoding: str, span: Span) -> str:
    """A file's text, with line feeds for its line endings. DuckDB fetches the bytes."""
    [(content,)] = cursor.sql(f"SELECT content FROM read_blob({literal(name)})").fetchall()
    if name.lower().endswith(".gz"):
        content = gzip.decompress(content)
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except UnicodeError as error:
        hint = "Name the encoding that it was saved in, or save it as UTF-8."
        raise MineRuleError(f"'{name}' is not {encoding} text: {error}.", span, hint) from None
