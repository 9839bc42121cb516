"""How the command shows sequences."""

import pytest

from minerule_sql.command import tables

RULE = "SELECT [['a'], ['b', 'c']] AS body, ['d'] AS head, 2 AS count"


@pytest.mark.parametrize("write", [tables.write_table, tables.write_rules])
@pytest.mark.parametrize(
    ("select", "text"),
    [(RULE, "a > b, c => d "), ("SELECT [[1, 2], [3]] AS sequence, 2 AS count", "1, 2 > 3 ")],
)
def test_steps_are_joined_by_arrows(con, capfd, write, select, text):
    write(con.sql(select), 40)
    assert text in capfd.readouterr().out
