"""A bare file name in a mining statement: every row is read, and every code as it is spelled."""

import gzip
import re
from datetime import date
from pathlib import Path

import duckdb
import pytest

import minerule_sql
from minerule_sql import MineRuleError

HASH_KEYS = "basket,item\n#1001,tea\n#1001,jam\n#1002,tea\n#1002,jam\n1003,tea\n1003,bun\n"
CODES = (
    "visit,code,price\n1,250.1,9.50\n1,401.9,10\n2,250.10,9.5\n2,401.9,10\n3,250.10,2\n3,401.9,10\n"
)
CODE_COUNTS = {"250.1": 1, "250.10": 2, "401.9": 3}
SALES = "basket,item\n1,tea\n1,jam\n2,tea\n"
PRICES = """basket,item,price,list,gift
1,tea,9.50,9.5,Yes
1,jam,12.00,9.5,No
2,bun,100.00,20.25,No
2,oat,3.00,3,Yes
"""
DAYS = "id,item,day\n1,a,01/02/2024\n1,b,02/01/2024\n"
LATER = """MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD FROM {} GROUP BY id
    CLUSTER BY day HAVING BODY.day < HEAD.day EXTRACTING RULES WITH SUPPORT: 1 GROUPS"""


@pytest.fixture(scope="module")
def con():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(content, name="f.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def items(element, source):
    return f"""MINE ITEMSETS SELECT DISTINCT 1..1 {element} AS ITEMSET, COUNT
        FROM {source} EXTRACTING ITEMSETS WITH SUPPORT: 1 GROUPS"""


def counts(con, text):
    return {row["itemset"][0]: row["count"] for row in minerule_sql.mine(text, con).to_pylist()}


def pairs(con, text):
    rules = minerule_sql.mine(text, con).to_pylist()
    return sorted((*rule["body"], *rule["head"]) for rule in rules)


def refusal(con, text):
    with pytest.raises(MineRuleError) as raised:
        minerule_sql.mine(text, con)
    return raised.value


def offered(error):
    return re.findall(r"read_csv\(.*?\)", error.hint)


def test_rows_that_start_with_a_hash_are_rows(con):
    save(HASH_KEYS)
    text = """MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD, SUPPORT FROM 'f.csv'
        GROUP BY basket EXTRACTING RULES WITH SUPPORT: 0.4, CONFIDENCE: 0.6"""
    expected = [(["jam"], ["tea"], 2 / 3), (["tea"], ["jam"], 2 / 3)]
    assert [tuple(row.values()) for row in minerule_sql.mine(text, con).to_pylist()] == expected
    with duckdb.connect() as stock:
        assert stock.sql(minerule_sql.to_sql(text, con)).fetchall() == expected


@pytest.mark.parametrize(
    "text",
    [
        items("f.code", "'f.csv' GROUP BY f.visit"),
        items("code", "f.csv WHERE price > 1 GROUP BY visit"),
        items("c", '"f.csv" AS t(v, c, p) WHERE p > 1 GROUP BY v'),
        items("g.code", "range(4) r JOIN 'g.tsv.gz' ON r.range = visit GROUP BY visit"),
        items("code", "range(1), '*.csv' t GROUP BY visit"),
        items("icd", "(SELECT visit, code AS icd FROM 'f.csv') GROUP BY visit"),
        f"WITH s(v, c) AS (FROM 'f.csv') FROM ({items('c', 's GROUP BY v')})",
    ],
)
def test_codes_keep_their_spelling_wherever_the_file_is_named(con, text):
    save(CODES)
    save(gzip.compress(CODES.replace(",", "\t").encode()), "g.tsv.gz")
    assert counts(con, text) == CODE_COUNTS


@pytest.mark.parametrize(
    "codes",
    [
        ["007", "7"],
        ["1e5", "100000"],
        ["0x1F", "31"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["yes", "no"],
        ["T", "F"],
        ["01/02/03", "1/2/03"],
    ],
    ids=str,
)
def test_no_guessed_type_changes_an_item(con, codes):
    save("id,code\n" + "".join(f"1,{code}\n" for code in codes))
    assert sorted(map(str, counts(con, items("code", "'f.csv' GROUP BY id")))) == sorted(codes)


def test_a_key_after_the_sample_keeps_its_spelling_and_clean_ids_are_integers(con):
    save("id,sku\n" + "7,5\n" * 25_000 + "007,5\n")
    assert counts(con, items("sku", "'f.csv' GROUP BY id")) == {5: 2}


def test_prices_are_numbers(con):
    save(CODES)
    text = """MINE RULE SELECT DISTINCT code AS BODY, code AS HEAD WHERE BODY.p < HEAD.p
        FROM (SELECT visit, code, price AS p FROM 'f.csv') GROUP BY visit
        EXTRACTING RULES WITH SUPPORT: 1 GROUPS"""
    assert pairs(con, text) == [("250.1", "401.9"), ("250.10", "401.9")]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("'f.csv' WHERE price = list", "tea oat"),
        ("'f.csv' WHERE price <> list", "jam bun"),
        ("'f.csv' WHERE price = '9.5'", "tea"),
        ("'f.csv' WHERE coalesce(price, list) > '50'", "bun"),
        ("'f.csv' WHERE coalesce(price, 0) > 10 AND (price) > nullif(list, 0)", "jam bun"),
        ("'f.csv' WHERE CASE WHEN gift THEN price ELSE 0 END > 9", "tea"),
        ("'f.csv' WHERE price IN (SELECT 9.5)", "tea"),
        ("'f.csv' WHERE COLUMNS('pri') > 10", "jam bun"),
        ("'f.csv' WHERE gift = 'yes'", "tea oat"),
        pytest.param(f"'f.csv' WHERE price{' + 0' * 300} > 10", "jam bun", id="deep"),
        ("'f.csv' GROUP BY basket HAVING sum(coalesce(price, 0)) > 50", "bun oat"),
        ("(SELECT price, item FROM 'f.csv' ORDER BY 1 DESC LIMIT 1)", "bun"),
        ("(SELECT price, item FROM 'f.csv' ORDER BY ALL LIMIT 1)", "oat"),
    ],
)
def test_a_column_has_its_value_wherever_that_is_needed(con, source, expected):
    """That holds whether or not the column is also an item."""
    save(PRICES)
    names = {f"item={name}" for name in expected.split()}
    for columns in ("item", "*"):
        found = counts(con, items(f"COLUMNS({columns})", source))
        assert {label for label in found if label.startswith("item=")} == names


@pytest.mark.parametrize(
    ("element", "source", "expected"),
    [
        ("format('dx {}', code)", "'f.csv'", {f"dx {code}" for code in CODE_COUNTS}),
        (
            "[code, coalesce(price, 'none')]",
            "'f.csv' WHERE visit = 3",
            {"250.10", "401.9", "2", "10"},
        ),
        ("c", "(SELECT 'x' AS c UNION ALL SELECT code FROM 'f.csv')", {"x", *CODE_COUNTS}),
        ("code", "'f.csv' WHERE code LIKE '250%'", {"250.1", "250.10"}),
        ("printf('%.1f', price::DOUBLE // 4)", "'f.csv' WHERE visit = 3", {"0.5", "2.5"}),
        ("round(price)", "'f.csv'", {2, 10}),
    ],
)
def test_an_item_made_from_a_column(con, element, source, expected):
    save(CODES)
    assert set(counts(con, items(element, source))) == expected


def test_a_join_does_not_merge_codes(con):
    save(CODES)
    save("code,kind\n250.1,x\n401.9,z\n", "h.csv")
    text = items("kind", "'f.csv' JOIN 'h.csv' USING (code)")
    assert "both 250.1 and 250.10" in refusal(con, text).reason


def test_ranges_apply_to_numbers_that_keep_their_spelling(con):
    save(PRICES)
    text = """APPLY RULES (SELECT [unnest(['price=[9,50)', 'price=[9,10)', 'price=100.00'])] body,
        ['item=tea'] AS head) TO COLUMNS(*) FROM 'f.csv' RETURNING MEASURES (BODY_COUNT)"""
    assert sorted(minerule_sql.mine(text, con)["body_count"].to_pylist()) == [1, 1, 2]


def test_a_fraction_after_the_sample_is_not_rounded(con):
    save("tea,jam\n" + "0,1\n" * 25_000 + "0.4,1\n")
    assert counts(con, items("PRESENT COLUMNS(*)", "'f.csv'"))["tea"] == 1
    assert counts(con, items("jam", "'f.csv' WHERE tea > 0")) == {1: 1}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('"Order\nID",item\n1,tea\n1,jam\n2,tea\n', {"tea": 2, "jam": 1}),
        ('Sales\n"Order\nID",item\n1,tea\n', {"tea": 1}),
        ("item\nsalt; coarse\nsalt; fine\ntea\n", {"salt; coarse": 1, "salt; fine": 1, "tea": 1}),
        ("basket,item\n1,'tea'\n1,'jam, x'\n", {"tea": 1, "jam, x": 1}),
        ("item,B,C\nitem,B,item\nB,item,C\nC,C,B\n", {"item": 1, "B": 1, "C": 1}),
    ],
)
def test_unusual_clean_files(con, content, expected):
    save(content)
    assert counts(con, items("item", "'f.csv'")) == expected


def test_the_encoding_in_the_hint_reads_excels_file(con):
    save("item\nBo\u2019s\n".encode("cp1252"))
    encoding = re.search(r"iconv -f (\S+)", refusal(con, items("item", "'f.csv'")).hint)[1]
    save(Path("f.csv").read_text(encoding))
    assert counts(con, items("item", "'f.csv'")) == {"Bo\u2019s": 1}


def test_a_hierarchy_and_apply_read_codes_alike(con):
    save(CODES)
    save("code,kind\n250.1,x\n250.10,y\n401.9,z\n", "h.csv")
    by_kind = "'f.csv' GROUP BY visit USING HIERARCHY {} AT LEVEL kind"
    expected = {"kind=x": 1, "kind=y": 2, "kind=z": 3}
    assert counts(con, items("code", by_kind.format("'h.csv'(code, kind)"))) == expected
    defined = "DEFINE HIERARCHY h ON 'h.csv' AS [code, kind];"
    assert counts(con, defined + items("code", by_kind.format("h"))) == expected
    applied = """APPLY RULES (SELECT ['250.10'] AS body, ['401.9'] AS head) TO code
        FROM 'f.csv' GROUP BY visit RETURNING MATCHES"""
    assert sorted(minerule_sql.mine(applied, con)["visit"].to_pylist()) == [2, 3]


def test_a_code_that_is_also_a_number_is_ambiguous(con):
    save(CODES)
    text = items("code", "{} WHERE code::DOUBLE < 300 AND code <> 0 GROUP BY visit")
    as_codes, as_number = offered(refusal(con, text.format("'f.csv'")))
    assert counts(con, text.format(as_codes)) == {"250.1": 1, "250.10": 2}
    assert counts(con, text.format(as_number)) == {250.1: 3}


@pytest.mark.parametrize("top", ["Sales for May\n\n", "Sales,\n,\n", "sep=,\n", "# exported\n"])
def test_lines_above_a_header_are_left_out(con, top):
    save(top + SALES)
    assert counts(con, items("item", "'f.csv' GROUP BY basket")) == {"tea": 2, "jam": 1}


def test_a_title_above_text_could_be_a_row(con):
    save("Sales\nbasket,item\nA,tea\nB,tea\n")
    text = items("item", "{} GROUP BY basket")
    error = refusal(con, text.format("'f.csv'"))
    assert "Line 1 " in error.reason
    assert counts(con, text.format(*offered(error))) == {"tea": 2}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("basket,item\n1,tea\n   \n1,jam\n2,tea\n2,jam\n", "Line 3 "),
        (SALES + "2,nuts, salted\n", "Line 5 "),
        (SALES + '2,"jam\n3,tea\n', "Line 5 "),
        (SALES + SALES, "header"),
        (SALES.encode() + b"2,caf\xe9\n", "UTF-8"),
    ],
)
def test_a_line_that_does_not_fit_is_named(con, content, words):
    save(content)
    con.begin()
    error = refusal(con, items("item", "'f.csv' GROUP BY basket"))
    assert con.sql("SELECT 1").fetchall() == [(1,)]
    con.rollback()
    assert words in error.reason
    assert "read_baskets" not in error.hint


def test_a_file_without_a_header_keeps_its_first_row(con):
    save("a,x\na,y\nb,x\n")
    text = items("COLUMNS(*)", "{}")
    without, with_header = offered(refusal(con, text.format("'f.csv'")))
    assert counts(con, text.format(without))["column0=a"] == 2
    assert counts(con, text.format(with_header))["a=a"] == 1


@pytest.mark.parametrize("stray", [",,\n", "Total,2,1\n"])
def test_a_row_that_may_not_be_a_basket(con, stray):
    save("id,tea,jam\n1,1,1\n2,1,0\n" + stray)
    text = items("PRESENT COLUMNS(tea, jam)", "{}").replace("COUNT", "GROUP_COUNT")
    error = refusal(con, text.format("'f.csv'"))
    [call], [condition] = offered(error), re.findall(r"add (WHERE .*) after", error.hint)
    for source, groups in [(call, 3), (f"{call} {condition}", 2)]:
        assert minerule_sql.mine(text.format(source), con)["group_count"][0].as_py() == groups


def test_a_space_after_every_comma_is_no_part_of_an_item(con):
    save(SALES.replace(",", ", "))
    assert counts(con, items("item", "'f.csv' GROUP BY basket")) == {"tea": 2, "jam": 1}


def test_a_large_file_is_checked_again_when_it_changes(con):
    for last, expected in [("17", {7: 1, 17: 1}), ("07", {"7": 1, "07": 1})]:
        save("id,sku,note\n" + f"1,7,{'x' * 150}\n" * 30_000 + f"1,{last},x\n")
        assert counts(con, items("sku", "'f.csv' GROUP BY id")) == expected


def test_dates_that_could_be_either_way_round(con):
    save(DAYS)
    day_first, month_first = offered(refusal(con, LATER.format("'f.csv'")))
    assert pairs(con, LATER.format(day_first)) == [("b", "a")]
    assert pairs(con, LATER.format(month_first)) == [("a", "b")]
    equal = items("item", "{} WHERE day = '2024-02-01'")
    calls = offered(refusal(con, equal.format("'f.csv'")))
    assert [counts(con, equal.format(call)) for call in calls] == [{"a": 1}, {"b": 1}]
    save(DAYS + "2,c,01/01/2024\n" * 25_000 + "2,c,01/13/2024\n")
    assert date(2024, 1, 2) in counts(con, items("day", "'f.csv' GROUP BY id"))


def test_numbers_are_not_compared_as_text(con):
    save("id;item;day\n1;a;9,5\n1;b;10,5\n")
    with_commas, as_text = offered(refusal(con, LATER.format("'f.csv'")))
    assert pairs(con, LATER.format(with_commas)) == [("a", "b")]
    assert pairs(con, LATER.format(as_text)) == [("b", "a")]


def test_the_files_of_a_glob_are_matched_by_column_name(con):
    save(SALES, "1.csv")
    save("item;basket\ntea;3\n", "2.csv")
    text = items("item", "{} GROUP BY basket")
    assert counts(con, text.format("'*.csv'")) == {"tea": 3, "jam": 1}
    save("basket,item\n01,oat\n", "11.csv")  # its header is known, but not its types
    assert counts(con, items("basket", "'1*.csv'")) == {"1": 2, "2": 1, "01": 1}
    save("basket,item,till\n4,tea,1\n", "3.csv")
    assert counts(con, text.format(*offered(refusal(con, text.format("'*.csv'")))))["tea"] == 4


def test_a_gzip_file_that_is_cut_short(con):
    save(gzip.compress(SALES.encode())[:-10], "f.csv.gz")
    assert "gzip" in refusal(con, items("item", "'f.csv.gz' GROUP BY basket")).reason


def test_a_call_a_value_and_a_table_are_left_alone(con):
    save(CODES)
    assert counts(con, items("code", "read_csv('f.csv') GROUP BY visit")) == {250.1: 3, 401.9: 3}
    assert counts(con, items("x", "(VALUES ('a'), ('f.csv')) t(x)")) == {"a": 1, "f.csv": 1}
    stored = """CREATE TEMP TABLE "t.csv" AS SELECT 'stored' AS code;"""
    save(CODES, "t.csv")
    assert counts(con, stored + items("code", "'t.csv'")) == {"stored": 1}
