"""Recognises our statements by their first words, and loads the grammar that each needs.

The grammars are imported late: ordinary SQL should not pay for Lark.
"""

import re
from dataclasses import replace

from minerule_sql.errors import MineRuleError, Span
from minerule_sql.syntax import tree
from minerule_sql.syntax.lexer import Embed
from minerule_sql.syntax.token_range import TokenRange

# No statement of DuckDB's begins with one of these.
FIRST_WORDS = frozenset(("MINE", "APPLY", "FIND", "DEFINE", "GENERALIZE"))

_MINE = r"MINE (?:OR REPLACE )?"
_OTHER_TASK = re.compile(
    rf"({_MINE}(CHARACTERISTICS|COMPARISON|CLASSIFICATION)"
    r"|FIND (OR REPLACE )?(CHARACTERISTIC|DISCRIMINANT|CLASSIFICATION) RULES) "
)
_NO_PATTERNS = re.compile(rf"({_MINE}(PREDICTION|CLUSTERS)|GENERALIZE DATA) ")
_DMQL = re.compile(rf"{_MINE}ASSOCIATIONS? |FIND ")
_USE = r"USE (DATABASE|HIERARCHY) (?!$|\. )"  # `USE database` alone is DuckDB's
# Inside SQL, `mine rule` could also be a column and its alias or type, or a table and its alias.
_OPENING = (
    rf"({_MINE}(RULES?|ITEMSETS?|SEQUENCES?|ASSOCIATIONS?) |APPLY RULES "
    r"|FIND (OR REPLACE )?ASSOCIATION RULES "
    rf"|{_OTHER_TASK.pattern}|{_NO_PATTERNS.pattern}|{_USE})(?!$|[,)] |JOIN )"
)
_OTHER_OPENING = r"DEFINE HIERARCHY |EXPLAIN (MINE|FIND|USE|ANALY[SZ]E) "


def opens_mining(sql: TokenRange, position: int) -> bool:
    """Whether a mining statement begins here, in the midst of SQL."""
    word = sql.keyword(position)
    return (word in FIRST_WORDS or word == "USE") and bool(
        re.match(_OPENING, sql.phrase(position, 6))
    )


def split_uses(sql: TokenRange) -> tuple[list[TokenRange], TokenRange]:
    """The leading USE [DATABASE] and USE HIERARCHY lines, which need no semicolon, and the rest."""
    uses, start = [], 0
    while sql.keyword(start) == "USE":
        if re.match(_USE, sql.phrase(start, 3)):
            stop = sql.after(start + 2)
        elif not opens_mining(sql, stop := start + 2):
            break
        while stop < len(sql.tokens) and not (
            opens_mining(sql, stop) or re.match(_OTHER_OPENING, sql.phrase(stop, 2))
        ):
            stop = sql.after(stop)
        uses.append(sql.part(start, stop))
        start = stop
    return uses, sql.part(start) if uses else sql


def parse_use(use: TokenRange, embed: Embed) -> tree.Ordinary | tree.HierarchyUse:
    if use.keyword(1) != "HIERARCHY":
        database = use.part(1 + (use.keyword(1) == "DATABASE")).span.text
        return tree.Ordinary(tree.Sql(f"USE {database}", use.span))
    from minerule_sql.syntax import dmql

    return dmql.USE_HIERARCHY.parse(use, embed)


def parse_definition(sql: TokenRange, embed: Embed) -> tree.DefineHierarchy:
    from minerule_sql.syntax import dmql

    return dmql.DEFINE_HIERARCHY.parse(sql, embed)


def parse_mining(
    sql: TokenRange, embed: Embed, hierarchies: list[tree.HierarchyUse]
) -> tree.Mine | tree.Apply:
    """A DMQL statement takes the `hierarchies` that were waiting for one, and empties the list."""
    lines, sql = split_uses(sql)
    if not sql.tokens:  # the parser will say that a statement is missing
        sql = lines.pop()
    for line in lines:
        use = parse_use(line, embed)
        if isinstance(use, tree.Ordinary):
            reason = "USE DATABASE cannot stand inside another statement."
            raise MineRuleError(reason, use.span, "Put it first, followed by a semicolon.")
        hierarchies.append(use)
    opening = sql.phrase(0, 5)
    if task := _NO_PATTERNS.match(opening):
        raise MineRuleError(
            f"{task[1]} is not supported: it asks for no rules or itemsets.",
            sql.part(0, task[0].count(" ")).span,
            "To predict an attribute, write MINE CLASSIFICATION and APPLY RULES ... RETURNING "
            "PREDICTIONS. To describe a set of rows, write MINE CHARACTERISTICS.",
        )
    statement: tree.Mine | tree.Apply
    if _DMQL.match(opening) or _OTHER_TASK.match(opening):
        statement = _dmql_task(sql, embed, hierarchies)
    else:
        from minerule_sql.syntax import mine_rule

        statement = mine_rule.GRAMMAR.parse(sql, embed)
    if isinstance(statement, tree.Mine) and statement.replace and not statement.name:
        raise MineRuleError(
            "OR REPLACE needs the name of a table to replace.",
            sql.part(1, 3).span,
            "Name the result, as in MINE OR REPLACE RULE name AS ..., or leave out OR REPLACE.",
        )
    return statement


def _dmql_task(sql: TokenRange, embed: Embed, waiting: list[tree.HierarchyUse]) -> tree.Mine:
    from minerule_sql.syntax import dmql

    uses = tuple(waiting)
    waiting.clear()
    grammar = dmql.OTHER_TASKS if _OTHER_TASK.match(sql.phrase(0, 5)) else dmql.ASSOCIATIONS
    statement = grammar.parse(sql, embed)
    if not uses:
        return statement
    span = Span(sql.span.script, uses[0].table.span.start, uses[-1].table.span.end)
    source = replace(statement.source, hierarchies=tree.Hierarchies(uses, span))
    return replace(statement, source=source)
