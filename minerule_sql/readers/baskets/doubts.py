"""Cells at the top of a basket file that may not be items. An option settles each doubt."""

import re
from collections import Counter
from itertools import pairwise

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.quoting import identifier, literal

Rows = list[list[str]]  # the cells of each line, empty ones too

_COLUMN_NAME = re.compile(
    r"(item|product|article|sku|col|column|field|transaction|trans|basket|order|invoice|receipt"
    r"|customer|user|member|t?id)(\(s\)|s|[ _.]?(id|no|number|name|code|description|list))?|date",
    re.IGNORECASE,
)
# A remark, or a cell that ends in a colon or tells of an export. Other words could be an item's.
_TITLE = re.compile(
    r"(#|%|//) |sep=|[^,]*:$|(export|generat)ed\b|[^,]* (export|report|transactions)$", re.I
)
_FLAGS = {"", "?", "0", "1", "0.0", "1.0", "true", "false", "t", "f", "yes", "no", "y", "n", "x"}
_MISSING = (
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NULL",
    "null",
    "None",
    r"\N",
    "?",
    "-",
)
_LONGEST_HEADING = 10
_MOST_CLASSES = 20  # of one attribute, such as bands of age


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def refuse_heading(name: str, rows: Rows, skipped: int, keyed: bool | None, span: Span) -> None:
    if rows and "".join(rows[0]).startswith("```"):
        reason = f"'{name}' is wrapped in a Markdown code fence."
        raise MineRuleError(reason, span, "Remove the lines that start with ```.")
    _refuse_one_hot(name, [row for row in rows if any(row)], span)
    heading = 0
    for at, row in enumerate(rows[:_LONGEST_HEADING]):
        if any(row):
            if not _is_heading(row, rows[at + 1 :]):
                break
            heading = at + 1
    if heading:
        first, row = next((at, row) for at, row in enumerate(rows) if any(row))
        key = ", key := true" if keyed is None and _has_keys(rows[heading:]) else ""
        hint = f"To leave it out, add skip := {skipped + heading}{key}. To keep it, add skip := 0."
        below = [other for other in rows[heading:] if any(other)]
        is_full = all(len(other) == len(row) and all(other) for other in below)
        if is_full and len(row) > 1 and len({other[0] for other in below}) < len(below):
            table = f"FROM {literal(name)} GROUP BY {identifier(row[0])}"
            hint = f"If each line is one item of a basket, write {table}. Otherwise: {hint}"
        raise MineRuleError(
            f"Line {skipped + first + 1} of '{name}' looks like a header or a title, not a basket:"
            f" {', '.join(filter(None, row))[:60]!r}.",
            span,
            hint,
        )


def _refuse_one_hot(name: str, rows: Rows, span: Span) -> None:
    """Names above columns of flags, of which the first may be a key."""
    if len(rows) < 3 or len(set(map(len, rows))) > 1 or not rows[0][1:]:
        return
    names = {cell.lower() for cell in rows[0][1:]}
    flags = {cell.lower() for row in rows[1:] for cell in row[1:]}
    if flags <= _FLAGS and any(flags) and not names & _FLAGS:
        raise MineRuleError(
            f"'{name}' looks like a one-hot table, with a column for each item.",
            span,
            f"Mine PRESENT COLUMNS(*) FROM {literal(name)}, without GROUP BY."
            " If each line is a basket, add skip := 0.",
        )


def _is_heading(row: list[str], below: Rows) -> bool:
    """Whether a line is unlike those below it."""
    cells = [cell for cell in row if cell]
    later = {cell for other in below for cell in other if cell}
    if not later:
        return False
    numbers = [int(found[1]) for cell in cells if (found := re.search(r"(\d{1,9})$", cell))]
    stems = {_shape(cell) for cell in cells if cell[-1].isdigit()}
    counts_up = len(stems) == 1 < len(numbers) and numbers[0] < 3 and _counts_up(numbers)
    shapes = set(map(_shape, later))
    if counts_up and _shape(cells[-1]) not in shapes:  # Item 1, Item 2
        return True
    if counts_up and numbers[0] == 0 and len(numbers) == len(row) > 2:  # pandas' 0, 1, 2
        filled = [other for other in below if any(other)]
        return all(len(other) == len(row) for other in filled) and not all(map(all, filled))
    if later.intersection(cells):
        # The header of files that were joined end to end comes again.
        return len(cells) > 1 and all(map(_COLUMN_NAME.fullmatch, cells))
    blank = [not any(other) for other in below]
    padded_alone = len(row) > 2 and all(other[-1] for other in below if any(other))
    set_apart = len(cells) == 1 and (padded_alone or (any(blank[:2]) and not any(blank[3:-1])))
    is_widest = len(cells) >= max(sum(map(bool, other)) for other in below)
    is_words = not re.search(r"\d", "".join(cells))
    return (
        2 * sum(bool(_COLUMN_NAME.fullmatch(cell)) for cell in cells) > len(cells)
        or set_apart
        or (_has_keys(below) and not re.search(r"\d", row[0]))
        or (len(below) > 2 and shapes <= {"0", "0.0"} and is_words and is_widest)
        or (_is_title(row) and not any(map(_is_title, below[3:-2])))
    )


def _is_title(row: list[str]) -> bool:
    return bool(_TITLE.match(", ".join(filter(None, row)).replace("#,", "#")))


def _counts_up(numbers: list[int]) -> bool:
    return all(after == before + 1 for before, after in pairwise(numbers))


def _has_keys(rows: Rows) -> bool:
    """Whether the first cells are numbers or codes of a kind that the other cells are not."""
    firsts = [row[0] for row in rows if any(row)]
    shapes = set(map(_shape, firsts))
    if len(firsts) < 3 or len(set(firsts)) < 2 or len(shapes) > 1:
        return False
    [shape] = shapes
    others = Counter(cell for row in rows for cell in row[1:] if cell)
    alike = sum(count for cell, count in others.items() if _shape(cell) == shape)
    is_number = re.fullmatch(r"0|0[-/.]0[-/.]0.*", shape)  # or a date
    is_varied = len(set(firsts)) > min(max(3, len(firsts) / 2), len(firsts) - 1, _MOST_CLASSES)
    if (is_number or is_varied) and "=" not in shape and 10 * alike < others.total():
        return True
    is_numbered = shape == "0" and len(firsts) > 9 and bool(others)
    return is_numbered and _counts_up([int(cell[-18:]) for cell in firsts])


def refuse_keys(name: str, rows: Rows, span: Span) -> None:
    if _has_keys(rows):
        shown = ", ".join([row[0] for row in rows if any(row)][:3])
        raise MineRuleError(
            f"The first cell on each line of '{name}' looks like a key or a count: {shown}, ...",
            span,
            "If it is no item, add key := true. If it is one, add key := false.",
        )


def refuse_padding(name: str, rows: Rows, span: Span) -> None:
    rows = [row for row in rows if any(row)]
    is_table = len(rows) > 1 and len(set(map(len, rows))) == 1
    for mark in _MISSING:
        if any(row.count(mark) > 1 or (is_table and row[-1] == mark) for row in rows):
            raise MineRuleError(
                f"The lines of '{name}' seem to be padded with {mark}.",
                span,
                f"If it stands for an empty cell, add nullstr := {literal(mark)}."
                " If it is an item, add nullstr := ''.",
            )


def refuse_lists(name: str, rows: Rows, keyed: bool, sep: str, span: Span) -> None:
    """Each basket is one quoted cell, or is printed as a list."""
    baskets = [cells for row in rows if (cells := [cell for cell in row[keyed:] if cell])]
    call = f"read_baskets(..., sep := {sep!r})"
    marks = [re.findall(r"[,;|\t]", cells[0]) for cells in baskets]
    are_enclosed = all(re.fullmatch(r"[\[{][^\[\]{}]*[\]}]", "".join(cells)) for cells in baskets)
    if baskets and are_enclosed:
        cause, items = "a list in brackets", "unnest(string_split(item, ','))"
        items = f"""nullif(trim({items}, '[]{{}}''" '), '')"""
    elif all(len(cells) == 1 for cells in baskets) and sum(map(bool, marks)) > max(
        1, len(baskets) // 4
    ):
        [(mark, _)] = Counter(mark for found in marks for mark in found).most_common(1)
        cause, items = "one quoted cell", f"trim(unnest(string_split(item, {literal(mark)})))"
    else:
        return
    raise MineRuleError(
        f"Each basket of '{name}' is {cause}.",
        span,
        f"To split it, write FROM (SELECT basket, {items} AS item FROM {call})."
        f" If its cells are the items as they stand, add sep := {sep!r}.",
    )
