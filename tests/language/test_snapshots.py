"""The generated SQL and the binder's errors, as text to review whenever they change.

These say that the text is unchanged, not that it is right. After a deliberate change, rewrite them
with `MINERULE_REWRITE=1 pytest tests/language/test_snapshots.py`, and read the difference.
"""

import os
from pathlib import Path

import pytest

import minerule_sql
from tests.searches import IN_SQL

FOLDER = Path(__file__).parent / "snapshots"
DIVIDER = "\n----\n"


@pytest.fixture(autouse=True)
def tables(con):
    con.execute(
        "CREATE TABLE sales (basket INTEGER, day DATE, item VARCHAR, price INTEGER);"
        "CREATE TABLE products (item VARCHAR, category VARCHAR)"
    )


def assert_snapshot(path, output_of):
    """A file is cases with a blank line between them: a statement, `----` and its output."""
    stored = path.read_text("utf-8")
    statements = [case.partition(DIVIDER)[0] for case in stored.strip().split("\n\n")]
    actual = "\n\n".join(one + DIVIDER + output_of(one) for one in statements) + "\n"
    if os.environ.get("MINERULE_REWRITE"):
        path.write_text(actual, "utf-8")
    else:
        assert actual == stored


@pytest.mark.parametrize("path", sorted(FOLDER.glob("sql_*.txt")), ids=lambda path: path.stem)
def test_generated_sql(con, path):
    def steps(statement):
        listed = minerule_sql.mine(f"EXPLAIN {statement}", con, **IN_SQL).to_pylist()
        text = "\n".join(f"## {step['step']}\n{step['sql']}" for step in listed)
        return "\n".join(line.rstrip() for line in text.splitlines() if line.strip())

    assert_snapshot(path, steps)


def test_binder_errors(con):
    def message(statement):
        with pytest.raises(minerule_sql.MineRuleError) as raised:
            minerule_sql.mine(statement, con)
        return str(raised.value)

    assert_snapshot(FOLDER / "binder_errors.txt", message)
