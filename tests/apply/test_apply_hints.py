"""Following the hint of an APPLY RULES, a name or an export that is refused gives the answer."""

import duckdb
import pytest

from minerule_sql import MineRuleError, mine, to_sql
from tests.small_shop import CREATE_SALES, GIN_TONIC, strong_rules

GIVEN = "(SELECT ['gin'] AS body, ['tonic'] AS head)"
DATA = "TO item FROM sales GROUP BY basket"
COUNT = "RETURNING MEASURES (COUNT)"
TWO = {"count": [2]}
# What is refused, words of its hint, the change that they ask for, and columns of the answer.
CASES = {
    "one item": (
        f"(SELECT 'gin' AS body, ['tonic'] AS head) {DATA} {COUNT}",
        "[body]",
        ("'gin'", "['gin']"),
        TWO,
    ),
    "saved as text": (
        f"(SELECT b AS body, ['tonic'] AS head FROM (SELECT '[gin]' AS b)) {DATA} {COUNT}",
        "body::VARCHAR[]",
        ("SELECT b ", "SELECT b::VARCHAR[] "),
        TWO,
    ),
    "every partition": (
        f"{GIVEN} TO item FROM shops PARTITION BY shop GROUP BY basket {COUNT}",
        '(SELECT DISTINCT "shop" FROM shops)',
        (GIVEN, f'(FROM {GIVEN}, (SELECT DISTINCT "shop" FROM shops) ORDER BY shop)'),
        {"shop": [0, 1], "count": [1, 1]},
    ),
    "no confidence": (
        "(SELECT ['tonic'] AS body, ['gin'] AS head, 1 AS w) "
        + DATA
        + " RETURNING RECOMMENDATIONS",
        "RECOMMENDATIONS BY column",
        ("RECOMMENDATIONS", "RECOMMENDATIONS BY w"),
        {"basket": [3], "item": ["gin"]},
    ),
    "two of one name": (
        f"{GIVEN} TO item FROM (SELECT basket AS body, item FROM sales) GROUP BY body "
        "RETURNING MATCHES",
        'GROUP BY "body" AS basket',
        ("GROUP BY body", 'GROUP BY "body" AS basket'),
        {"basket": [1, 2]},
    ),
    "clusters": (
        f"{GIVEN} TO item FROM shops GROUP BY basket CLUSTER BY shop RETURNING MATCHES",
        "add its key to GROUP BY",
        (" CLUSTER BY", ","),
        {"basket": [1, 2], "shop": [1, 0]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_hint_of_apply(con, case):
    text, words, change, expected = CASES[case]
    con.execute(f"{CREATE_SALES}; CREATE VIEW shops AS SELECT *, basket % 2 AS shop FROM sales")
    with pytest.raises(MineRuleError) as caught:
        mine(f"APPLY RULES {text}", con)
    assert words in caught.value.hint
    found = mine(f"APPLY RULES {text.replace(*change)}", con)
    assert found.select(list(expected)).to_pydict() == expected


def test_the_hints_about_a_name(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as con:
        con.execute(f"{CREATE_SALES}; CREATE TABLE r AS SELECT 1")
        with pytest.raises(MineRuleError, match="Write MINE OR REPLACE"):
            mine(strong_rules(name="r"), con)
        text = strong_rules(name="r").replace("MINE", "MINE OR REPLACE")
        assert mine(f"{text}; FROM r", con).to_pylist() == GIN_TONIC
    with duckdb.connect(tmp_path / "shop.duckdb", read_only=True) as con:
        with pytest.raises(MineRuleError, match=r"write temp\.s "):
            mine(strong_rules(name="s"), con)
        assert mine(f"{strong_rules(name='temp.s')}; FROM s", con).to_pylist() == GIN_TONIC


def test_the_hint_about_exporting_top(con):
    con.execute(CREATE_SALES)
    text = """MINE ITEMSETS SELECT DISTINCT item AS ITEMSET, COUNT FROM sales GROUP BY basket
        EXTRACTING TOP 1 ITEMSETS"""
    with pytest.raises(MineRuleError, match="Add WITH SUPPORT"):
        to_sql(text, con)
    script = to_sql(f"{text} WITH SUPPORT: 1 GROUPS", con)
    assert con.execute(script).fetchall() == [(["tonic"], 3)]
