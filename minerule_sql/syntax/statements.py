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
    rf"({_MINE}(CHARACTERISTICS|COMPARISON|CLASSIFICATION|PREDICTION|CLUSTERS)"
    r"|FIND (CHARACTERISTIC|DISCRIMINANT|CLASSIFICATION) RULES|GENERALIZE DATA) "
)
_DMQL = re.compile(rf"{_MINE}ASSOCIATIONS? |FIND ")
_USE = re.compile(r"USE (DATABASE|HIERARCHY) (?!$|\. )")  # `USE database` alone is DuckDB's
# Inside SQL, `mine rule` could also be a column and its alias or type, or a table and its alias.
_OPENING = re.compile(
    rf"({_MINE}(RULES?|ITEMSETS?|ASSOCIATIONS?) |APPLY RULES |FIND (OR REPLACE )?ASSOCIATION RULES "
    rf"|{_OTHER_TASK.pattern}|{_USE.pattern})(?!$|[,)] |JOIN )"
)


def opens_mining(passage: TokenRange, position: int) -> bool:
    """Whether a mining statement begins here, in the midst of SQL."""
    word = passage.word(position)
    return (word in FIRST_WORDS or word == "USE") and bool(
        _OPENING.match(passage.phrase(position, 6))
    )


def split_use(passage: TokenRange) -> tuple[TokenRange, TokenRange] | None:
    """A leading USE DATABASE or USE HIERARCHY, and what follows it."""
    if not _USE.match(passage.phrase(passage.start, 3)):
        return None
    for position in passage.cut(passage.after(passage.start + 2)).outermost():
        if opens_mining(passage, position) or re.match(
            r"DEFINE HIERARCHY |EXPLAIN (MINE|FIND|USE|ANALY[SZ]E) ", passage.phrase(position, 2)
        ):
            return passage.cut(passage.start, position), passage.cut(position)
    return passage, passage.cut(passage.stop)


def parse_use(use: TokenRange, embed: Embed) -> tree.Ordinary | tree.HierarchyUse:
    if use.word(use.start + 1) == "DATABASE":
        database = use.cut(use.start + 2).span.text
        return tree.Ordinary(tree.Sql(f"USE {database}", use.span))
    from minerule_sql.syntax import dmql

    return dmql.USE_HIERARCHY.parse(use, embed)


def parse_definition(passage: TokenRange, embed: Embed) -> tree.DefineHierarchy:
    from minerule_sql.syntax import dmql

    return dmql.DEFINE_HIERARCHY.parse(passage, embed)


def parse_mining(
    passage: TokenRange, embed: Embed, hierarchies: list[tree.HierarchyUse]
) -> tree.Mine | tree.Apply:
    """A DMQL statement takes the `hierarchies` that were waiting for one, and empties the list."""
    while (parts := split_use(passage)) and parts[1]:
        use = parse_use(parts[0], embed)
        if isinstance(use, tree.Ordinary):
            reason = "USE DATABASE cannot stand inside another statement."
            raise MineRuleError(reason, use.span, "Put it first, followed by a semicolon.")
        hierarchies.append(use)
        passage = parts[1]
    opening = passage.phrase(passage.start, 4)
    if task := _OTHER_TASK.match(opening):
        raise MineRuleError(
            f"{task[1]} is not supported: of DMQL's tasks, only association rules are.",
            passage.cut(passage.start, passage.start + task[0].count(" ")).span,
            "For rules that predict one attribute, make it the head: MINE ASSOCIATIONS "
            "MATCHING P+(X, Y) => outcome(X, Z) IN RELEVANCE TO ...",
        )
    statement: tree.Mine | tree.Apply
    if _DMQL.match(opening):
        statement = _associations(passage, embed, hierarchies)
    else:
        from minerule_sql.syntax import mine_rule

        statement = mine_rule.GRAMMAR.parse(passage, embed)
    if isinstance(statement, tree.Mine) and statement.replace and not statement.name:
        raise MineRuleError(
            "OR REPLACE needs the name of a table to replace.",
            passage.cut(passage.start + 1, passage.start + 3).span,
            "Name the result, as in MINE OR REPLACE RULE name AS ..., or leave out OR REPLACE.",
        )
    return statement


def _associations(passage: TokenRange, embed: Embed, waiting: list[tree.HierarchyUse]) -> tree.Mine:
    from minerule_sql.syntax import dmql

    uses = tuple(waiting)
    waiting.clear()
    statement = dmql.ASSOCIATIONS.parse(passage, embed)
    if not uses:
        return statement
    span = Span(passage.script, uses[0].table.span.start, uses[-1].table.span.end)
    source = replace(statement.source, hierarchies=tree.Hierarchies(uses, span))
    return replace(statement, source=source)
