"""One pass over basket files, to find their faults early and to choose the separator."""

from dataclasses import dataclass

import duckdb

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import literal
from minerule_sql.readers.baskets.lines import QUOTED, Lines

_MARKS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_NAMES = {**_MARKS, " ": "spaces"}

# A separator must be on this many times more lines than a rival, which is then part of an item.
_CLEAR_LEAD = 4

# A space also joins the words of one name. It is taken for a separator only between codes (each a
# single character, or with a digit in it), beside a quoted cell, or on a line too long for a name.
_CODE = r'(?:\S|\S*\d\S*|"")'
_SPACED = rf' *{_CODE}(?: +{_CODE})+ *|(?:.*\S +"".*|.*"" +\S.*)| *\S+(?: +\S+){{15}}.*'


@dataclass(frozen=True)
class FileSurvey:
    name: str
    votes: dict[str, int]  # for each separator, the lines that it seems to cut
    has_quotes: bool
    spaced_line: str | None  # a line with a space inside it


def survey(con: duckdb.DuckDBPyConnection, lines: Lines, quoted: bool) -> list[FileSurvey]:
    """Reads every line, so that DuckDB raises now whatever it would raise later."""
    bare = "line"
    if quoted:
        opening_a_cell = literal(rf"(^|[,;| \t]){QUOTED}")  # not the inches of 12" pizza
        without_quoted = rf"""regexp_replace(line, {opening_a_cell}, '\1""', 'g')"""
        bare = f"""CASE WHEN contains(line, '"') THEN {without_quoted} ELSE line END"""
    marked = [f"contains(bare, {literal(mark)})" for mark in _MARKS]
    spaced = (
        f"CASE WHEN {' OR '.join(marked)} THEN false"
        " WHEN contains(filename, '.dat') AND regexp_matches(filename, '[.]dat([.]gz|[.]zst)?$')"
        f" THEN contains(bare, ' ') ELSE regexp_full_match(bare, {literal(_SPACED)}) END"
    )
    votes = ", ".join(f"count(*) FILTER ({test})" for test in [*marked, spaced])
    rows = con.sql(f"""
        SELECT filename, [{votes}], bool_or(contains(line, '"')),
               min(line) FILTER (contains(trim(bare), ' '))
        FROM (SELECT filename, line, {bare} AS bare FROM {lines.scan()})
        GROUP BY filename ORDER BY filename
    """).fetchall()
    return [
        FileSurvey(name, dict(zip(_NAMES, counts, strict=True)), bool(has_quotes), spaced_line)
        for name, counts, has_quotes, spaced_line in rows
    ]


def choose_separator(files: list[FileSurvey], span: Span) -> str:
    chosen = {sep: file.name for file in files if (sep := _separator_of(file, span))}
    if len(chosen) > 1:
        uses = " but ".join(f"'{name}' has {_NAMES[sep]}" for sep, name in list(chosen.items())[:2])
        raise MineRuleError(
            f"The files differ in what separates their items: {uses}.",
            span,
            "Read each kind with its own read_baskets, or choose one with sep := '...'.",
        )
    if chosen:
        return next(iter(chosen))
    for file in files:
        if file.spaced_line:
            raise MineRuleError(
                f"It is unclear whether spaces separate the items of '{file.name}':"
                f" {file.spaced_line.strip()[:60]!r} could be one item or several.",
                span,
                "Add sep := ' ' if each word is an item, or sep := ',' if each line is.",
            )
    return ","


def _separator_of(file: FileSurvey, span: Span) -> str | None:
    best, rival, *_ = sorted(file.votes, key=lambda sep: -file.votes[sep])
    if not file.votes[best]:
        return None
    if file.votes[best] < _CLEAR_LEAD * file.votes[rival]:
        counts = " and ".join(f"{_NAMES[sep]} on {file.votes[sep]:,}" for sep in (best, rival))
        options = " or ".join(f"sep := {sep!r}" for sep in (best, rival))
        raise MineRuleError(
            f"It is unclear what separates the items of '{file.name}':"
            f" it has {counts} of its lines.",
            span,
            f"Add {options}.",
        )
    return best
