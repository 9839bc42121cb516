"""Runs tests/language/statements/*.test with each search that can mine them.

A file is a series of blocks with a blank line between them, each under a `# title`. A block without
`----` is plain SQL that runs before every case of the file. After `----` come the expected lines:

- a header and rows, as DuckDB casts values to text, with floats rounded to three places. Their
  order matters only if the statement has an ORDER BY, since the order of ties is not specified;
- `error: pattern`, a regular expression to find in the error's reason or hint, ignoring case;
- `note: pattern`, the same for the notes.
"""

import re
from pathlib import Path

import pytest

import minerule_sql
from tests.searches import searches_for
from tests.text_tables import as_lines


def read_cases():
    for path in sorted((Path(__file__).parent / "statements").glob("*.test")):
        blocks = [block.partition("\n----\n") for block in path.read_text("utf-8").split("\n\n")]
        setup = [text.partition("\n")[2] for text, divider, _ in blocks if not divider]
        for text, divider, expected in blocks:
            if divider:
                title, _, statement = text.partition("\n")
                name = f"{path.stem}: {title.removeprefix('# ')}"
                for way, search in searches_for(statement).items():
                    case = setup, statement, expected.splitlines(), search
                    yield pytest.param(*case, id=f"{name}, {way}")


def assert_mentions(text, expected, prefix):
    for line in expected:
        if line.startswith(prefix):
            assert re.search(line.removeprefix(prefix), text, re.IGNORECASE), f"{line}\nin: {text}"


@pytest.mark.parametrize(("setup", "statement", "expected", "search"), list(read_cases()))
def test_statement(con, caplog, setup, statement, expected, search):
    for sql in setup:
        con.execute(sql)
    if expected[0].startswith("error: "):
        with pytest.raises(minerule_sql.MineRuleError) as raised:
            minerule_sql.mine(statement, con, **search)
        # Not the whole message: it quotes the statement, which would match most patterns.
        assert_mentions(f"{raised.value.reason}\n{raised.value.hint or ''}", expected, "error: ")
        return
    header, *rows = as_lines(minerule_sql.mine(statement, con, **search))
    expected_header, *expected_rows = (line for line in expected if not line.startswith("note: "))
    arrange = list if "ORDER BY" in statement else sorted
    assert header == expected_header
    assert arrange(rows) == arrange(expected_rows)
    assert_mentions("\n".join(caplog.messages), expected, "note: ")
