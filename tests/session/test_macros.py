"""A user's macro never changes what the mining SQL means."""

import ast
import re
from pathlib import Path

import pytest

import minerule_sql
from minerule_sql import MineRuleError, mine
from minerule_sql.executor import macros
from tests.searches import every_search
from tests.small_shop import CREATE_SALES, GIN_TONIC, strong_rules

RULES = strong_rules()


@pytest.mark.parametrize(
    ("name", "macro"),
    [
        ("floor", "MACRO FLOOR(x) AS 0"),
        ("list_sort", "TEMP MACRO list_sort(x, y) AS x"),
        ("+", 'MACRO "+"(x, y) AS x'),
        ("contains", "MACRO contains(x, y) AS true"),
        ("list_value", "MACRO list_value(x) AS NULL"),
        ("lower", "MACRO lower(x) AS ''"),
        ("duckdb_functions", "MACRO duckdb_functions() AS TABLE SELECT 1"),
    ],
)
def test_a_macro_that_hides_a_needed_function_is_named(con, name, macro):
    con.execute(f"{CREATE_SALES}; CREATE {macro}")
    for run, text in [(minerule_sql.to_sql, RULES), (mine, f"FROM ({RULES})"), (mine, RULES)]:
        with pytest.raises(MineRuleError, match=f"(?i)The macro {re.escape(name)} hides") as caught:
            run(text, con)
    assert len(mine("SELECT 1", con)) == 1
    con.execute(caught.value.hint.partition("with ")[2])
    assert mine(RULES, con).to_pylist() == GIN_TONIC


def test_other_macros_are_the_users_own(con):
    con.execute(f"""{CREATE_SALES}; CREATE MACRO add(x, y) AS x - y;
        CREATE MACRO floor() AS TABLE SELECT 1;
        CREATE SCHEMA other; CREATE MACRO other.floor(x) AS 0""")
    assert mine(strong_rules("sales WHERE add(basket, 9) < 0"), con).to_pylist() == GIN_TONIC
    with pytest.raises(MineRuleError, match="The macro floor"):
        mine(f"SET search_path = 'main,other'; {RULES}", con)


@every_search
def test_macros_are_listed_again_only_after_a_change(con, monkeypatch, search):
    con.execute(CREATE_SALES)
    mine(RULES, con, **search)
    with monkeypatch.context() as patch:
        patch.setattr(macros, "_CLASHES", "SELECT error('listed again')")
        assert mine(RULES, con, **search).to_pylist() == GIN_TONIC
    con.cursor().execute("CREATE MACRO floor(x) AS 0").fetchall()
    with pytest.raises(MineRuleError, match="The macro floor"):
        mine(RULES, con)


def test_every_function_in_our_sql_is_known_to_be_needed(con):
    def called(text):
        return {name.lower() for name in re.findall(r'(\w+)"?\(', text)}

    built_in = dict(
        con.sql("SELECT function_name, macro_definition FROM duckdb_functions()").fetchall()
    )
    package, names = Path(minerule_sql.__file__).parent, set()
    for path in package.rglob("*.py"):
        if path.parent.name != "reporting":  # which has a connection of its own
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    names |= called(node.value) & built_in.keys()
    for name in (pending := list(names)):
        inner = called(built_in[name] or "") & built_in.keys() - names
        names |= inner
        pending += inner
    names -= {"age", "strptime", "upper"}  # only in hints, and in the completion of keywords
    assert not " ".join(name for name in names if not macros.NEEDED.fullmatch(name))
