"""Rewrites DuckDB's errors so that they point into the user's script, not into our SQL."""

import re

import duckdb

from minerule_sql.errors import MineRuleError, Span

_POSITION = re.compile(r"\s*\nLINE (\d+): (.*)\n( *)(\^+)\s*$")
_SUGGESTION = re.compile(r"\s*\n\s*(Candidate bindings:.*|Did you mean.*)", re.DOTALL)
_OVERLOADS = re.compile(r"\s*Candidate functions:.*", re.DOTALL)
_ABOUT_TYPES = re.compile(
    r"No function matches|Could not choose|Cannot (compare|mix)|UNNEST\(\) can"
)
_CULPRIT = re.compile(r'named "(.+?)"|with name "?(.+?)"? does not|"(.+?)"')
_OUT_OF_MEMORY = (
    "Raise the support, or give DuckDB more room with SET memory_limit and SET temp_directory."
)
LOAD_SHEET = (
    "save the sheet as CSV, or load it in Python, and write FROM sheet: "
    "sheet = fastexcel.read_excel(path).load_sheet(name, schema_sample_rows=None).to_arrow()"
)


def is_about_types(error: duckdb.Error) -> bool:
    return bool(_ABOUT_TYPES.search(str(error)))


def from_duckdb(
    error: duckdb.Error,
    span: Span,
    clause: str | None = None,
    hint: str | None = None,
    *,
    suggest_columns: bool = True,
) -> MineRuleError:
    message = str(error)
    position = _POSITION.search(message)
    if position:
        message = message[: position.start()]
    if clause and is_about_types(error):  # an operator has dozens of overloads
        message = _OVERLOADS.sub("", message).split("\n")[-1]
    message = message.replace("\n\t", "\n  ")
    if suggestion := _SUGGESTION.search(message):
        message = message[: suggestion.start()]
        advice = suggestion[1].strip()
        if advice.startswith("Candidate") and not suggest_columns:
            advice = ""
        elif not advice.endswith((".", "?")):
            advice += "."
        hint = " ".join(filter(None, (advice, hint))) or None
    if isinstance(error, duckdb.OutOfMemoryException):
        message, hint = message.split("\n")[0], _OUT_OF_MEMORY
    if "connection has an open result" in message:
        hint = "Read that result or Arrow reader to its end, close it, or make it on a cursor."
    if "Data type" in message and "not recognized" in message:
        hint = "Convert that pandas column: .sparse.to_dense() if sparse, or else .astype(str)."
    if "required extension 'excel" in message:
        hint = (
            "Without that extension, only a mining statement reads a workbook, by its name alone. "
            f"For other SQL or another sheet, {LOAD_SHEET}"
        )
    reason = f"In {clause}: {message}" if clause else message
    return MineRuleError(reason, _pointed_at(position, span) or _named(message, span) or span, hint)


def _pointed_at(position: re.Match[str] | None, span: Span) -> Span | None:
    """DuckDB's own caret, where the line that it quotes is the user's."""
    if not position:
        return None
    shown = position[2].removesuffix("...")
    column = len(position[3]) - len(f"LINE {position[1]}: ")
    if shown.startswith("..."):
        shown, column = shown[3:], column - 3
    found = span.text.find(shown)
    if found < 0 or not 0 <= column <= len(shown):
        return None
    start = span.start + found + column
    return Span(span.script, start, start + len(position[4]))


def _named(message: str, span: Span) -> Span | None:
    """The first mention of the name that the message complains of."""
    for culprit in sorted(_CULPRIT.finditer(message), key=lambda match: match.lastindex or 0):
        name = re.escape(culprit[culprit.lastindex or 0])
        if found := re.search(rf"(?<!\w){name}(?!\w)", span.text, re.IGNORECASE):
            return Span(span.script, span.start + found.start(), span.start + found.end())
    return None
