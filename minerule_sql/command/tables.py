"""Results drawn for people to read: boxes, rules as arrows, and plans."""

import contextlib
import io
import shutil
import sys
from collections.abc import Iterator

import duckdb

from minerule_sql.command.streams import batches, is_numeric, joined
from minerule_sql.command.terminal import harmless, one_line, write
from minerule_sql.quoting import identifier

_NO_LIMIT = 1_000_000
_FLOATS = ("DOUBLE", "FLOAT")


def holds_rules(relation: duckdb.DuckDBPyRelation) -> bool:
    """Or sequences, which are written with arrows too."""
    return bool(_sides(relation))


def holds_patterns(relation: duckdb.DuckDBPyRelation) -> bool:
    return holds_rules(relation) or "itemset" in _list_columns(relation)


def _sides(relation: duckdb.DuckDBPyRelation) -> dict[str, str]:
    """Each side's text, as in `a > b, c`, by its column."""
    types = dict(zip(relation.columns, map(str, relation.types), strict=True))
    if {"body", "head"} <= _list_columns(relation):
        has_steps = types["body"].endswith("[][]") and not types["head"].endswith("[][]")
        return {"body": joined("body", has_steps=has_steps), "head": joined("head")}
    return (
        {"sequence": joined("sequence", has_steps=True)}
        if types.get("sequence", "").endswith("[][]")
        else {}
    )


def _pattern(sides: dict[str, str]) -> str:
    return " || ' => ' || ".join(f"coalesce({text}, 'NULL')" for text in sides.values())


def _with_arrows(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Lists of steps are hard to read, so a sequence or its rule is shown as one text."""
    sides = _sides(relation)
    first, title = next(iter(sides)), "rule" if "head" in sides else "sequence"
    columns = (
        f"{_pattern(sides)} AS {title}" if name == first else f"#{i} AS {identifier(name)}"
        for i, name in enumerate(relation.columns, 1)
        if name == first or name not in sides
    )
    return _rounded(relation).project(", ".join(columns))


def write_table(relation: duckdb.DuckDBPyRelation, max_rows: int) -> None:
    """The relation is read more than once, so its rows must be stored."""
    if relation.columns == ["explain_key", "explain_value"]:
        write("".join(f"{plan}\n" for _, plan in relation.fetchall()))
    elif relation.columns[:1] == ["step"] and "sql" in relation.columns:
        _write_steps(relation)
    elif any(" > " in text for text in _sides(relation).values()):
        (_write_wrapped if sys.stdout.isatty() else _write_box)(_with_arrows(relation), max_rows)
    elif not holds_patterns(relation):
        _write_box(relation, max_rows)
    elif sys.stdout.isatty():
        _write_wrapped(relation, max_rows)
    else:
        _write_box(_rounded(relation), max_rows)


def rule_lines(relation: duckdb.DuckDBPyRelation) -> Iterator[str]:
    """Batches of lines such as `a, b => c [0.02, 0.6]`, with every other column in brackets."""
    rounded = _rounded(relation)
    sides = _sides(relation)
    others = [f"#{i}::VARCHAR" for i, name in enumerate(relation.columns, 1) if name not in sides]
    for rows in batches(
        rounded, [f"coalesce({each}, 'NULL')" for each in [_pattern(sides), *others]]
    ):
        yield "".join(
            one_line(text + (f" [{', '.join(rest)}]" if rest else "")) + "\n"
            for text, *rest in rows
        )


def write_rules(relation: duckdb.DuckDBPyRelation, max_rows: int) -> None:
    """Only a terminal gets fewer than all."""
    total = len(relation)
    shown = min(total, max_rows) if sys.stdout.isatty() else total
    for lines in rule_lines(relation.limit(shown)):
        write(lines)
    if shown < total:
        write(
            f"{total:,} {'rules' if 'head' in _sides(relation) else 'sequences'} ({shown} shown)\n"
        )


def _list_columns(relation: duckdb.DuckDBPyRelation) -> set[str]:
    columns = zip(relation.columns, relation.types, strict=True)
    return {name for name, column_type in columns if str(column_type).endswith("[]")}


def _rounded(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Four significant digits, which keeps a tiny support or p-value; two decimals at least."""
    short = "CASE WHEN abs(#{0}) < 100 THEN printf('%.4g', #{0})::DOUBLE ELSE round(#{0}, 2) END"
    columns = enumerate(zip(relation.columns, relation.types, strict=True), 1)
    return relation.project(
        ", ".join(
            f"{short.format(i) if str(column_type) in _FLOATS else f'#{i}'} AS {identifier(name)}"
            for i, (name, column_type) in columns
        )
    )


def _write_box(relation: duckdb.DuckDBPyRelation, max_rows: int) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _NO_LIMIT
    with contextlib.redirect_stdout(io.StringIO()) as drawn:
        relation.show(max_rows=max_rows, max_width=width)
    write(harmless(drawn.getvalue()).rstrip() + "\n")


def _write_wrapped(relation: duckdb.DuckDBPyRelation, max_rows: int) -> None:
    """DuckDB's box fits a terminal by cutting values and hiding columns; a rule needs them all."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SQUARE)
    for name, column_type in zip(relation.columns, relation.types, strict=True):
        number = is_numeric(column_type)
        table.add_column(Text(one_line(name)), justify="right" if number else "left")
        table.columns[-1].overflow = "fold"

    def add_rows(count: int, offset: int) -> None:
        part = _rounded(relation.limit(count, offset))
        texts = (f"coalesce(#{i}::VARCHAR, 'NULL')" for i in range(1, len(part.columns) + 1))
        for rows in batches(part, texts):
            for row in rows:
                table.add_row(*(Text(one_line(cell)) for cell in row))

    total = len(relation)
    footer = f"{total:,} row{'' if total == 1 else 's'}"
    if total <= max_rows:
        add_rows(total, 0)
    else:
        last = max_rows // 2
        add_rows(max_rows - last, 0)
        for _ in range(3):
            table.add_row(*"·" * len(relation.columns))
        add_rows(last, total - last)
        footer += f" ({max_rows} shown)"
    Console().print(table)
    write(f"  {footer}\n")


def _write_steps(relation: duckdb.DuckDBPyRelation) -> None:
    """EXPLAIN's SQL runs over many lines, which no box can hold."""
    for row in _rounded(relation).fetchall():
        step = dict(zip(relation.columns, row, strict=True))
        label, sql = step.pop("step"), step.pop("sql")
        facts = ", ".join(f"{name} {value}" for name, value in step.items() if value is not None)
        heading = one_line(f"-- {label} ({facts})" if facts else f"-- {label}")
        write(f"{heading}\n{sql or ''}".rstrip() + "\n\n")
