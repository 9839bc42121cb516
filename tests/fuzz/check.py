"""What must hold for any text at all."""

import dataclasses
import re

from minerule_sql.errors import MineRuleError
from minerule_sql.syntax import tree
from minerule_sql.syntax.script import parse_script
from tests.fuzz import scripts


def random_text(random):
    text = scripts.script(random)
    return scripts.mutate(random, text) if random.random() < 0.7 else text


def check(text):
    """Whether the text parses. If so its holes are in place; if not, the error is fit to show."""
    try:
        waiting = parse_script(text)
    except MineRuleError as error:
        assert error.hint
        assert 0 <= error.span.start <= error.span.end <= len(text)
        assert "^" in error.span.excerpt()
        assert not re.search(r"__ANON|\$END|[LR]PAR|FROM_CLAUSE|EXPRESSION", str(error))
        return False
    seen = set()  # subqueries share their CTEs
    while waiting:
        node = waiting.pop()
        if isinstance(node, tuple):
            waiting.extend(node)
        elif dataclasses.is_dataclass(node) and id(node) not in seen:
            seen.add(id(node))
            waiting.extend(vars(node).values())
            if isinstance(node, tree.Sql):
                check_holes(node)
    return True


def check_holes(sql):
    assert sql.text
    previous_end = 0
    for hole in sql.placeholders:
        assert previous_end <= hole.start < hole.end
        assert sql.text[hole.start : hole.end] == hole.content.span.text
        previous_end = hole.end
