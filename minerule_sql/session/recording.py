"""Writes the record of how a result was mined.

Every text is taken from a node's span, which is the statement as it was typed. A node's own text
has parameters' values and basket files' paths filled in, so it must never be used here.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from minerule_sql.binder.quantities import ratio
from minerule_sql.binder.query import FIRST, OTHER, BoundSource
from minerule_sql.errors import Span
from minerule_sql.planner.plan import Encoding
from minerule_sql.record import Record, partition_digest
from minerule_sql.runtime.run import Run
from minerule_sql.sql_text import lines, listed
from minerule_sql.steps import Answer, Fetch, Steps
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression
from minerule_sql.syntax.table_names import TableName, opens_query, table_names

_MOST_SOURCES = 10
_MOST_PARTITIONS = 1_000
_MOST_CHARACTERS = 2_000  # of one expression
# A path or a URL without such an ending may be a folder, or may end in a key.
_FILE_NAME = re.compile(
    r"[\w .,()+*-]+\.([ct]sv|txt|dat|parquet|(nd)?jsonl?|xls[xmb]?|arrow|duckdb)(\.gz|\.zst)?",
    re.IGNORECASE,
)
# Slashes, their escapes, a URL's scheme or query, or a connection string.
_MAY_LOCATE = re.compile(r"[/\\]|%2f|\?\w+=|\b(password|pwd|secret|token|key|sig)=", re.IGNORECASE)

# Yet an item such as rolls/buns has a slash, and so may a date and its format.
_WORDS = re.compile(r"'[\w &+,()'-]+(/[\w &+,()'-]+)+'")
_DATE_FORMAT = re.compile(r"'(%-?[a-zA-Z]|[ /:.,T-])+'")
_COMPARISONS = ("=", "==", "<>", "!=", "<", "<=", ">", ">=")


def describe(statement: tree.Mine | tree.Apply, source: BoundSource) -> Record:
    """All of the record but its counts."""
    written = statement.source
    clauses = _clauses(statement)
    record = Record(
        kind=f"{source.pattern}s",
        sources=source_names(written.from_clause.span),
        elements=_elements(statement),
        clauses={name: text for name, text in clauses.items() if text},
        measures={m.alias.text: m.name.text.lower() for m in statement.measures if m.alias},
        thresholds=_thresholds(statement.thresholds) if isinstance(statement, tree.Mine) else {},
        group_keys=list(map(_key_name, written.group_by)),
        partition_keys=list(map(_key_name, written.partition_by)),
        compared=[_shown(condition.span) for condition in written.compare],
        unit=source.unit,
    )
    if not (source.relates_sides or source.timeline):
        return record
    from minerule_sql.session.timing import timing_of

    conditions = [written.cluster_condition, statement.mining_condition]
    timing = timing_of(source, _gaps(written), [_shown(one.span) for one in conditions if one])
    return replace(record, relation=timing.relation, gaps=dict(timing.gaps), gap_unit=timing.unit)


def recorded(steps: Callable[[Run], Steps[Answer]], record: Record, run: Run) -> Steps[Answer]:
    """The statement's steps, and then the record's counts, while its work tables last."""
    answer = yield from steps(run)
    if run.group_count is not None and not record.compared:
        return replace(answer, record=replace(record, count=run.group_count))
    rows = yield Fetch("count for the record", _counts(run.encoding))
    count, *other = rows[0][0] if rows else [0]
    counted = replace(
        record,
        count=count,
        other_count=other[0] if other else None,
        partition_counts={partition_digest(keys): counts for _, counts, *keys in rows if keys},
    )
    return replace(answer, record=counted)


def _counts(encoding: Encoding) -> str:
    """Each set's count: in all, and in each partition. Of many, only the largest are remembered."""
    source = encoding.source
    column = "event_count" if source.unit == "events" else "group_count"
    sets = [f"{source.compared.name} = {one}" for one in (FIRST, OTHER)] if source.compared else []
    tests = sets or ["true"]
    counts = [f"coalesce(sum({column}) FILTER ({test}), 0)" for test in tests]
    totals = listed(f"sum({count}) OVER ()" for count in counts)
    keys = [key.name for key in source.shown_keys]
    return lines(
        f"SELECT [{totals}], [{listed(counts)}]" + "".join(f", {key}::VARCHAR" for key in keys),
        f"FROM {encoding.table('partitions')} GROUP BY ({listed(keys)})",
        f"ORDER BY sum({column}) DESC, min(part) ASC LIMIT {_MOST_PARTITIONS}",
    )


def _shown(span: Span) -> str:
    """The typed text without its comments, its subqueries, or what may be a path or a URL."""
    sql = Expression(span.text, span)
    pieces, at = [], 0
    while at < len(sql.tokens):
        token, stop = sql.tokens[at], at + 1
        text = token.text
        if token.keyword == "(" and opens_query(sql, at + 1):
            text, stop = "(…)", sql.after(at)
        elif token.kind == "string" and _MAY_LOCATE.search(text) and not _is_value(sql, at):
            text = "'…'"
        elif token.kind == "quoted" and sql.keyword(stop) == "." and _MAY_LOCATE.search(text):
            text = '"…"'  # a file, as the name of a table
        pieces.append(" " * (at > 0 and token.start > sql.tokens[at - 1].end) + text)
        at = stop
    shown = "".join(pieces)
    return shown if len(shown) <= _MOST_CHARACTERS else f"{shown[:_MOST_CHARACTERS]}…"


def _is_value(sql: Expression, at: int) -> bool:
    """Whether a string is a date's format, or plain words that a column or a side is to hold."""
    text, start, after = sql.tokens[at].text, at, sql.phrase(at + 1, 3)
    if not _WORDS.fullmatch(text) or after.startswith("|| "):
        return bool(_DATE_FORMAT.fullmatch(text))
    while sql.keyword(start - 1) == "," and sql.kind(start - 2) == "string":
        start -= 2
    is_listed = sql.keyword(start - 1) in ("(", "[") and sql.keyword(start - 2) == "IN"
    is_compared = sql.keyword(at - 1) in _COMPARISONS
    column = start - 3 if is_listed else at - 2
    is_of_column = (is_listed or is_compared) and sql.kind(column) in ("word", "quoted")
    return is_of_column or bool(re.match(r"(NOT )?IN (BODY|HEAD|ITEMSET|SEQUENCE) ", after))


def source_names(from_clause: Span) -> list[str]:
    tables = table_names(Expression(from_clause.text, from_clause), in_from=True)
    return list(dict.fromkeys(filter(None, map(_source_name, tables))))[:_MOST_SOURCES]


def _source_name(name: TableName) -> str | None:
    file = re.split(r"[/\\]", re.sub(r"^\w+://[^/]*|[?#].*", "", name.text, flags=re.DOTALL))[-1]
    if _FILE_NAME.fullmatch(file):
        return file
    return None if name.is_string or re.search(r"[/\\:?=]", name.text) else name.parts[-1]


def _key_name(key: tree.Named) -> str:
    if key.alias:
        return key.alias.text
    span = key.expression.span
    return (Expression(span.text, span).column_path() or [_shown(span)])[-1]


def _elements(statement: tree.Mine | tree.Apply) -> dict[str, str]:
    def written(elements: tree.Elements) -> str:
        if isinstance(elements, tree.Columns):
            arguments = ", ".join(_shown(one.span) for one in elements.arguments)
            return f"{'PRESENT ' * elements.present}COLUMNS({arguments})"
        members = ", ".join(_shown(one.span) for one in elements)
        return f"({members})" if len(elements) > 1 else members

    if isinstance(statement, tree.Apply):
        head = statement.head_elements or statement.elements
        return {"body": written(statement.elements), "head": written(head)}
    sides = {"body": statement.body, "head": statement.head}
    return {
        role: f"{side.least}..{side.most or 'n'} {written(side.elements)}"
        for role, side in sides.items()
        if side
    }


def _clause(opening: str, sql: tree.Sql | None) -> str:
    return f"{opening} {_shown(sql.span)}" if sql else ""


def _keyed(opening: str, keys: Iterable[tree.Named], condition: tree.Sql | None = None) -> str:
    members = ", ".join(
        _shown(key.expression.span) + (f" AS {key.alias.span.text}" if key.alias else "")
        for key in keys
    )
    return members and f"{opening} {members} {_clause('HAVING', condition)}".rstrip()


def _gaps(source: tree.Source) -> dict[str, str]:
    by = source.sequence_by
    gaps = {"after": by.after, "within": by.within, "span": by.length} if by else {}
    return {name: _shown(gap.span) for name, gap in gaps.items() if gap}


def _clauses(statement: tree.Mine | tree.Apply) -> dict[str, str]:
    source = statement.source
    mine = statement if isinstance(statement, tree.Mine) else None
    clauses = {
        "mining": _clause("WHERE", statement.mining_condition),
        "rule": _clause("HAVING", mine.rule_condition if mine else None),
        "partition": _keyed("PARTITION BY", source.partition_by),
        "compare": " ".join(map(_clause, ("COMPARE", "VERSUS"), source.compare)),
        "group": _keyed("GROUP BY", source.group_by, source.group_condition),
        "cluster": _keyed("CLUSTER BY", source.cluster_by, source.cluster_condition),
    }
    if by := source.sequence_by:
        words = [f"{name.upper()} {gap}" for name, gap in _gaps(source).items()]
        words += [f"COUNTING {by.counting.upper()}"] if by.counting else []
        clauses["sequence"] = " ".join([_keyed("SEQUENCE BY", [by.time]), *words])
    if mine:
        words = [f"TOP {mine.top.count.span.text}"] if mine.top else []
        words += [f"BY {mine.top.by.span.text}"] if mine.top and mine.top.by else []
        words += [mine.condensed.upper()] if mine.condensed else ["COVERING"] * mine.covering
        clauses["choice"] = " ".join(words)
        clauses["limit"] = _clause("LIMIT", mine.limit)
    return clauses


def _thresholds(thresholds: Iterable[tree.Threshold]) -> dict[str, float]:
    """A support that is a number of groups or events is a minimum count."""
    minimums: dict[str, float] = {}
    for threshold in thresholds:
        name, least = threshold.measure.text.lower(), ratio(threshold.minimum)
        if name == "support" and threshold.minimum.unit in ("groups", "events"):
            name = "count"
        if threshold.level:
            name += f" at level {threshold.level.text}"
        minimums[name] = max(least, minimums.get(name, least))
    return minimums
