"""Syntax errors as users see them. Each case in the file is a script, `----` and the message."""

from pathlib import Path

import pytest

from minerule_sql.errors import MineRuleError
from minerule_sql.syntax.script import parse_script

CASES = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").strip().split("\n\n")


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_message(case):
    script, message = case.split("\n----\n")
    with pytest.raises(MineRuleError) as raised:
        parse_script(script)
    assert str(raised.value) == message
