"""What the binder says of a FROM clause that reads a text file."""

import re
from collections.abc import Iterator

from minerule_sql.errors import MineRuleError
from minerule_sql.quoting import literal
from minerule_sql.syntax.expressions import Expression

_TEXT_FILE = re.compile(r"\.(csv|tsv|dat|txt)\b|read_csv", re.IGNORECASE)
READ_BASKETS = (
    "For a file with one basket on each line, write "
    "item AS BODY, item AS HEAD FROM read_baskets('file') GROUP BY basket."
)
# Marks the reader of a bare file in which numbers stay text, to keep their spelling.
SPELLED_NUMBERS = " /* with numbers as they are spelled */"
_CSV_CALL = re.compile(r"\bread_csv", re.IGNORECASE)
_STATED_TYPES = re.compile(r"\b(\w*types|columns|auto_type_candidates)\s*:?=", re.IGNORECASE)


def refuse_basket_file(tables: Expression, schema: list[tuple[str, str]]) -> None:
    [(name, _), *others] = schema
    if not others and _TEXT_FILE.search(tables.text) and re.search(r"[,;\t]|\d \d", name):
        reason = f"DuckDB reads this file as one column, named {name[:60]!r}."
        hint = (
            "If it is a table, some line does not fit: FROM 'file.csv', without read_csv, says"
            f" which. {READ_BASKETS}"
        )
        is_call = _CSV_CALL.search(tables.span.text)
        raise MineRuleError(reason, tables.span, hint if is_call else READ_BASKETS)


def missing_column_hint(tables: Expression, schema: list[tuple[str, str]]) -> str | None:
    """Where the first line has no word for a basket or an item, it may be a basket itself."""
    is_table = any(re.search("basket|item", name, re.IGNORECASE) for name, _ in schema)
    return READ_BASKETS if _TEXT_FILE.search(tables.text) and not is_table else None


def guessed_booleans(tables: Expression, names: list[str]) -> Iterator[str]:
    if not _CSV_CALL.search(tables.text) or _STATED_TYPES.search(tables.text):
        return
    if names:
        yield (
            f"DuckDB reads {', '.join(names[:5])}{', ...' if names[5:] else ''} as BOOLEAN, so the "
            f"items are {names[0]}=true and {names[0]}=false even if the file has yes and no. To "
            f"keep its spelling, use read_csv(..., types = {{{literal(names[0])}: 'VARCHAR'}})."
        )
