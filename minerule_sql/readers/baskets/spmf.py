"""The formats of SPMF, a library of miners, and Weka's ARFF, told by their opening lines."""

import re
from dataclasses import dataclass

from minerule_sql.errors import MineRuleError, Span

_REMARKS = ("@", "#", "%")
_SEQUENCE = re.compile(r"(?:\S+ +)+-1(?: +-2)?|(?:\S+ +)+-1 +(?:\S+ +)+-2")
_UTILITIES = re.compile(r"\d+(?: \d+)*:-?[\d.]+:-?[\d.]+(?: -?[\d.]+)*")
_ANNOTATED = re.compile(r"(?:<\d+> |\d+\[\d+\] ).* -1 .*")


@dataclass(frozen=True)
class Spmf:
    named: bool  # lines such as @ITEM=1=tea name the items
    sequences: bool  # -1 ends a step, and -2 a line

    def rows(self, numbered: str, cells: str) -> str:
        """`numbered` selects `basket`, `line` and `filename`; `cells` cuts `line` at spaces."""
        lines = f"(FROM ({numbered}) WHERE left(line, 1) NOT IN {_REMARKS})"
        step = ", step" if self.sequences else ""
        if self.sequences:
            steps = r"regexp_split_to_array(line, '\s-1(\s+|$)')"
            lines = (
                "(SELECT basket, filename, unnest(steps) AS line,"
                " generate_subscripts(steps, 1) AS step"
                f" FROM (SELECT *, {steps} AS steps FROM {lines}))"
            )
        rows = f"(SELECT basket, filename, unnest({cells}) AS code{step} FROM {lines})"
        item = "code"
        if self.named:
            item = "coalesce(name, code)"
            rows += (
                " LEFT JOIN (SELECT DISTINCT filename, split_part(line, '=', 2) AS code,"
                " trim(regexp_replace(line, '^@ITEM=[^=]*=', '')) AS name"
                f" FROM ({numbered}) WHERE starts_with(line, '@ITEM=')) USING (filename, code)"
            )
        no_items = "('', '-2')" if self.sequences else "('')"
        return f"SELECT basket, {item} AS item{step}\nFROM {rows}\nWHERE code NOT IN {no_items}"


def recognize(name: str, opening: list[str], sep: str | None, span: Span) -> Spmf | None:
    """None for a file of plain baskets."""
    if any(re.match(r"@relation\s", line, re.IGNORECASE) for line in opening):
        raise MineRuleError(
            f"'{name}' is in Weka's ARFF format, which holds a table, not a basket on each line.",
            span,
            "Save it as CSV, and mine that with COLUMNS(*) or PRESENT COLUMNS(*).",
        )
    if sep not in (None, " "):
        return None
    lines = [line.strip() for line in opening if line.strip() and not line.startswith(_REMARKS)]
    if all(map(_UTILITIES.fullmatch, lines)) and any(" " in line for line in lines):
        raise MineRuleError(
            f"'{name}' is in SPMF's utility format, with amounts after the items.",
            span,
            "For the items alone, write FROM (SELECT basket, unnest(string_split(split_part("
            "item, ':', 1), ' ')) AS item FROM read_baskets(..., sep := ',', skip := 0)"
            " WHERE item GLOB '[0-9]*').",
        )
    if lines and all(map(_ANNOTATED.fullmatch, lines)):
        reason = f"'{name}' is in SPMF's format for sequences with times or utilities."
        raise MineRuleError(reason, span, "Save it as a table, with a row for each item.")
    ended = sum(bool(_SEQUENCE.fullmatch(line)) for line in lines)
    sequences = 2 * ended > len(lines) and any(re.search(r" -2$| -1 .*\d -1$", x) for x in lines)
    named = any(line.startswith(("@CONVERTED_FROM_", "@ITEM=")) for line in opening)
    return Spmf(named, sequences) if named or sequences else None
