"""Finds the frame that a statement mines, and refuses what one piece cannot evaluate alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from duckdb import DuckDBPyConnection

from minerule_sql.binder.query import BoundSource
from minerule_sql.binder.scope import Catalog
from minerule_sql.binder.types import survives_arrow
from minerule_sql.errors import MineRuleError, Span
from minerule_sql.options import Options
from minerule_sql.spark.frames import Frame
from minerule_sql.syntax import tree
from minerule_sql.syntax.expressions import Expression

_QUERY_WORDS = {"FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "SUMMARIZE", "DESCRIBE"}
_CLOCK_WORDS = {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"}
_IN_SPARK = "Compute it as a column in Spark first."
_AS_PARAMETER = "Compute it in Spark first, or pass its value as a $parameter."
_UNSTABLE = """
SELECT function_name, len(parameters) FROM duckdb_functions()
WHERE function_name <> 'error' AND (stability <> 'CONSISTENT' OR function_name = 'ago')"""
_MACROS = """
SELECT function_name FROM duckdb_functions() WHERE function_type = 'macro' AND NOT internal"""


@dataclass(frozen=True)
class FrameSource:
    frame: Frame
    name: str
    columns: list[str]  # those that the statement may read


def _expression(sql: str) -> Expression:
    return Expression(sql, Span(sql, 0, len(sql)))


def _refusal(what: str, span: Span, hint: str) -> MineRuleError:
    return MineRuleError(f"A Spark DataFrame cannot be mined with {what}.", span, hint)


def sole_table(source: tree.Source, catalog: Catalog) -> str | None:
    """The name that is the whole FROM clause. Read in any other way, a frame's stand-in objects."""
    tables = Expression.of(source.from_clause)
    name, *alias = (token.name for token in tables.tokens)
    if tables.keyword(1) == "AS":
        alias = alias[1:]
    if len(alias) > 1 or not all(alias) or _is_cte(name, catalog):
        return None
    return name


def _is_cte(name: str, catalog: Catalog) -> bool:
    ctes = _expression(catalog.complete(""))
    return any(
        ctes.name(at).lower() == name.lower()
        and ctes.keyword(at - 1) in ("WITH", "RECURSIVE", ",")
        and ctes.keyword(at + 1) in ("AS", "(")
        for at in range(len(ctes.tokens))
    )


def refuse_other_uses(
    statement: tree.Mine | tree.Apply, options: Options, *, exported: bool
) -> None:
    span = statement.source.from_clause.span
    if isinstance(statement, tree.Apply):
        hint = "Write the baskets to Parquet, and apply the rules to those files."
        raise MineRuleError("APPLY RULES cannot read a Spark DataFrame.", span, hint)
    if exported:
        reason = "This statement cannot be exported: it reads a Spark DataFrame."
        raise MineRuleError(reason, span, "Write the data to Parquet, and mine those files.")
    if options.counting == "sql":
        raise _refusal('counting="sql"', span, "Leave the option out: shards count in the kernel.")


def bind_source(
    frame: Frame,
    statement: tree.Mine,
    source: BoundSource,
    catalog: Catalog,
    con: DuckDBPyConnection,
) -> tuple[FrameSource, BoundSource]:
    """The frame, and the bound source without the CTEs around them, which no shard has."""
    before, _, after = catalog.complete("\0").partition("\0")
    source = replace(source, select=source.select.removeprefix(before).removesuffix(after))
    unstable = set(con.sql(_UNSTABLE).fetchall())
    macros = {name.lower() for (name,) in con.sql(_MACROS).fetchall()}
    for sql in _shard_sql(source):
        for what, word, hint in _obstacles(_expression(sql), unstable, macros):
            raise _refusal(what, _place_of(word, statement), hint)
    _check_values(statement, source, con)
    tables = Expression.of(statement.source.from_clause)
    columns = _columns_read(_expression(source.select), tables, frame.schema.names)
    for name in sorted(frame.collated.intersection(columns)):
        hint = (
            f"Give equal values one spelling in Spark, and drop the collation, as in "
            f"withColumn({name!r}, lower({name!r}).cast('string'))."
        )
        raise _refusal(f"the collation of {name}", statement.source.from_clause.span, hint)
    return FrameSource(frame, tables.name(0), columns), source


def _shard_sql(source: BoundSource) -> Iterator[str]:
    yield source.select
    if source.group_condition:
        yield source.group_condition.sql
    if source.link:
        yield source.link.window.condition
    if clusters := source.clusters:
        yield from (clusters.window.condition, *clusters.filters.values())
        yield from (aggregate.sql for aggregate in clusters.aggregates)


def _obstacles(
    sql: Expression, unstable: set[tuple[str, int]], macros: set[str]
) -> Iterator[tuple[str, str, str]]:
    """What a piece would answer differently from the whole: its name, first word and a hint."""
    for at in range(len(sql.tokens)):
        word, following = sql.keyword(at), sql.keyword(at + 1)
        if word == "(" and (following == "SELECT" or following in _QUERY_WORDS):
            if sql.name(sql.closers.get(at, at) + 2) != "source_row":  # which is our own
                hint = "Join in Spark first, or pass the values as a $parameter."
                yield "a subquery on its rows, groups or clusters", following, hint
        elif word == ")" and following == "OVER":
            yield "a window function", following, _IN_SPARK
        elif word == "USING" and following == "SAMPLE":
            yield "USING SAMPLE", following, "Sample it in Spark first."
        elif word == "COLLATE":
            yield "COLLATE", word, "Compare lower(...) or strip_accents(...) instead."
        elif following == "(" and sql.name(at).lower() in macros:
            yield f"the macro {sql.name(at)}, which workers lack", word, "Write its body instead."
        elif word in _CLOCK_WORDS or _call_at(sql, at) in unstable:
            yield f"{word.lower()}, which may differ from task to task", word, _AS_PARAMETER


def _call_at(sql: Expression, at: int) -> tuple[str, int] | None:
    """The name of a function that is called here, and its number of arguments."""
    closer = sql.closers.get(at + 1)
    if sql.keyword(at + 1) != "(" or closer is None:
        return None
    given = len(sql.part(at + 1, closer + 1).listed()) if closer > at + 2 else 0
    return sql.name(at).lower(), given + (sql.keyword(at - 1) == ".")


def _place_of(word: str, statement: tree.Mine) -> Span:
    text = Expression(statement.span.text, statement.span)
    for at in range(len(text.tokens)):
        opens_query = word == "SELECT" or word in _QUERY_WORDS
        if text.keyword(at) == word and (not opens_query or text.keyword(at - 1) == "("):
            return text.part(at, at + 1).span
    return statement.span


def _check_values(statement: tree.Mine, source: BoundSource, con: DuckDBPyConnection) -> None:
    """Items and partitions travel to the driver and back, and must then still be equal."""
    [(collation,)] = con.sql("SELECT current_setting('default_collation')").fetchall()
    if collation:
        raise _refusal(
            "a default_collation", statement.span, "RESET it, and apply lower(...) in FROM."
        )
    types = [element.type for element in source.distinct_elements]
    for kind in (*types, *(key.type for key in source.partition_keys)):
        if not survives_arrow(kind):
            what = f"items or partitions of type {kind}"
            raise _refusal(what, statement.span, "Cast them to BIGINT or VARCHAR.")


def _columns_read(select: Expression, tables: Expression, columns: list[str]) -> list[str]:
    """Leaves out those that are never named, so that Spark need not read them."""
    names = [select.name(at).lower() for at in range(len(select.tokens))]
    table_names = {tables.name(0).lower(), tables.name(len(tables.tokens) - 1).lower()}
    # Outside the FROM clause, a table's name before no column stands for its whole row.
    whole_rows = sum(
        name in table_names and not (select.keyword(at + 1) == "." and select.name(at + 2))
        for at, name in enumerate(names)
    ) > sum(token.name.lower() in table_names for token in tables.tokens)
    has_star = any(
        token.keyword in ("COLUMNS", "#")
        or (token.keyword == "*" and select.keyword(at - 1) in ("(", ","))
        for at, token in enumerate(select.tokens)
    )
    renames = len({column.lower() for column in columns}) < len(columns)
    if whole_rows or has_star or renames:
        return columns
    return [column for column in columns if column.lower() in names] or columns[:1]
