"""Recognises our statements by their first words, and loads the grammar that each needs.

The grammars are imported late: ordinary SQL should not pay for Lark.
"""

import re

from minerule_sql.errors import MineRuleError
from minerule_sql.syntax import tree
from minerule_sql.syntax.lexer import Embed
from minerule_sql.syntax.passage import Passage

FIRST_WORDS = frozenset(("MINE", "APPLY", "FIND"))

# Inside SQL, `mine rule` could also be a column and its alias or type, or a table and its alias.
_OPENING = re.compile(
    r"(MINE (OR REPLACE )?(RULES?|ITEMSETS?|ASSOCIATIONS|CHARACTERISTICS|COMPARISON|CLASSIFICATION)"
    r"|APPLY RULES|FIND \w+ RULES) (?!$|[,)] |(JOIN|FROM) )"
)


def opens_mining(passage: Passage, position: int) -> bool:
    """Whether a mining statement begins here, in the midst of SQL."""
    return passage.word(position) in FIRST_WORDS and bool(
        _OPENING.match(passage.phrase(position, 6))
    )


def parse_mining(passage: Passage, embed: Embed) -> tree.Mine | tree.Apply:
    passage.check_limits()
    from minerule_sql.syntax import mine_rule

    statement = mine_rule.GRAMMAR.parse(passage, embed)
    if isinstance(statement, tree.Mine) and statement.replace and not statement.name:
        raise MineRuleError(
            "OR REPLACE needs the name of a table to replace.",
            passage.cut(passage.start + 1, passage.start + 3).span,
            "Write MINE OR REPLACE RULE name AS SELECT ..., or leave out OR REPLACE.",
        )
    return statement
