"""What a user is told when nothing is found, and that the advice works."""

import re

import pytest

import minerule_sql

RULES = "MINE RULE SELECT DISTINCT {} items AS BODY, items AS HEAD {} FROM t EXTRACTING RULES WITH "
PLAIN = RULES.format("", "")
ITEMSETS = "MINE ITEMSETS SELECT DISTINCT {} items AS ITEMSET FROM t EXTRACTING ITEMSETS WITH "


@pytest.fixture
def note_on(con, caplog):
    """Of nine groups, a is in six, b and c in three, ab in two and ac in one."""
    con.execute(
        "CREATE TABLE t AS SELECT string_split(unnest(string_split($1, ' ')), '') AS items",
        ["ab ab ac a a a b c c"],
    )

    def note_on(statement):
        assert len(minerule_sql.mine(statement, con)) == 0
        [note] = caplog.messages
        return note

    return note_on


@pytest.mark.parametrize(
    ("statement", "best"),
    [
        (PLAIN + "SUPPORT: {}", "support of a rule of two items is 0.222 (2/9 groups)"),
        (RULES.format("", "WHERE HEAD.items = 'c'") + "SUPPORT: {}", "is 0.111 (1/9 groups)"),
        (ITEMSETS.format("") + "SUPPORT: {}", "support of an item is 0.666 (6/9 groups)"),
        (ITEMSETS.format("2..n") + "SUPPORT: {}", "support of a pair of items is 0.222"),
        (
            PLAIN + "SUPPORT: 10%, CONFIDENCE: {}",
            "4 reach the support, but the best confidence is 0.666",
        ),
        (PLAIN + "SUPPORT: 10%, JACCARD: {}", "the best jaccard is 0.285"),  # 2 / 7
        (  # b => a is the most confident, and a => b covers the most groups
            PLAIN + "SUPPORT: 10%, BODY_SUPPORT: 0.5, CONFIDENCE: {}",
            "the best confidence is 0.333 among those that pass the other minimums",
        ),
    ],
    ids=["rules", "fixed head", "items", "pairs", "confidence", "jaccard", "two minimums"],
)
def test_the_best_figure_works_as_the_next_minimum(con, note_on, statement, best):
    note = note_on(statement.format(0.9))
    assert best in note
    figure = re.search(r" is ([\d.]*\d)", note)[1]
    assert len(minerule_sql.mine(statement.format(figure), con))


def test_minimums_that_fail_only_together(note_on):
    note = note_on(PLAIN + "SUPPORT: 10%, BODY_SUPPORT: 0.5, CONFIDENCE: 0.6")
    assert "the best confidence is 0.333 among" in note  # a => b
    assert "the best body_support is 0.333 among" in note  # b => a


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (PLAIN.replace("FROM t", "FROM t WHERE false"), "the source has no groups"),
        (RULES.format("2..n", ""), "the longest frequent itemset has 2 items"),
        (RULES.format("", "HAVING LIFT > 9"), "4 reach the support, but none passes"),
        (RULES.format("", "WHERE HEAD.items = 'z'"), "no group has two items that the conditions"),
        (PLAIN.replace("items", "items[1]"), "without GROUP BY each row is a group"),
    ],
    ids=["no groups", "too long", "rule condition", "mining condition", "no GROUP BY"],
)
def test_other_causes(note_on, statement, cause):
    assert cause in note_on(statement + "SUPPORT: 10%")


@pytest.mark.parametrize("elements", ["item", "COLUMNS(*)"])
def test_a_ragged_file_points_to_read_baskets(con, tmp_path, monkeypatch, elements):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ragged.csv").write_text("a,b,c\nb\nc,d\na,b,c,d,e\nb\n")
    form = "MINE ITEMSETS SELECT DISTINCT {} AS ITEMSET FROM {} EXTRACTING TOP 1 ITEMSETS"
    with pytest.raises(minerule_sql.MineRuleError, match="Line 2 ") as raised:
        minerule_sql.mine(form.format(elements, "'ragged.csv'"), con)
    advice = re.search(r"FROM (read_baskets.*)\.", raised.value.hint)[1]
    found = minerule_sql.mine(form.format("item", advice.replace("file", "ragged.csv")), con)
    assert found.to_pylist() == [{"itemset": ["b"], "support": 0.8}]
