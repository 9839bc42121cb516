import csv
import gzip
import io
import os
import re
from random import Random

import duckdb
import pytest

import minerule_sql
from minerule_sql import MineRuleError
from minerule_sql.readers.baskets import baskets_query
from tests.fuzz.baskets import SPAN, check_file, read

MILK_AND_TEA = [(1, "tea"), (1, "whole milk"), (2, "jam")]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="baskets.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        "whole milk,tea\njam",
        "whole milk ; tea\r\n\u00a0jam\r\n",
        "\ufeffwhole milk\ttea\t\njam\t\t\n",
        "whole milk|tea\rjam\r",
        '"whole milk"  tea \njam\n',
        '"whole milk", " tea"\n"jam",""\n',
        "whole milk,\ttea\t\njam,\n,\n,\n,\n,\n,\n,\n",
        "whole milk,tea\r\njam\n",
    ],
)
def test_forms_need_no_option(con, saved, content):
    assert read(con, saved(content)) == MILK_AND_TEA


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("\na,b\n\n ,\nc\n", {}, [(2, "a"), (2, "b"), (5, "c")]),
        ("", {}, []),
        ("007 7 \n", {}, [(1, "007"), (1, "7")]),
        ('"nuts, salted";"a ""b"""\n', {}, [(1, 'a "b"'), (1, "nuts, salted")]),
        ('12" pizza,"Best" jam\n', {}, [(1, '"Best" jam'), (1, '12" pizza')]),
        ("it's,=1+1,<b>&,牛奶", {}, [(1, "<b>&"), (1, "=1+1"), (1, "it's"), (1, "牛奶")]),
        ("sep=;\n1,5;b\n", {"sep": ";"}, [(2, "1,5"), (2, "b")]),
        ("sep=;\na;b\n", {}, [(2, "a"), (2, "b")]),
        ("a\r\nb\nc\rd\r\n", {}, [(1, "a"), (2, "b"), (3, "c"), (4, "d")]),
        ('a.*"b.*c"\n', {"sep": ".*"}, [(1, "a"), (1, "b.*c")]),
        ("title\r\n\r\nhead\r\na\nb\n", {"skip": 3}, [(4, "a"), (5, "b")]),
        ("a,b\tc\n", {"sep": r"\t"}, [(1, "a,b"), (1, "c")]),
        ("whole milk\n", {"sep": ","}, [(1, "whole milk")]),
        ('"a,b\n', {"quote": ""}, [(1, '"a'), (1, "b")]),
        ("Sales; May\na,b\n", {"skip": 1}, [(2, "a"), (2, "b")]),
        (b"caf\xe9,b\n", {"encoding": "latin-1"}, [(1, "b"), (1, "café")]),
        ("é\tb\n".encode("utf-16"), {"encoding": "utf-16"}, [(1, "b"), (1, "é")]),
    ],
)
def test_cells(con, saved, content, options, rows):
    assert read(con, saved(content), **options) == rows


def test_a_rare_comma_belongs_to_its_item(con, saved):
    assert (9, "nuts, salted") in read(con, saved("a;b\n" * 8 + "nuts, salted;b\n"))


def test_words_in_a_dat_file_are_items(con, saved):
    assert read(con, saved("tea milk\n", "b.dat")) == [(1, "milk"), (1, "tea")]


def test_lines_are_counted_on_through_a_glob(con, saved, tmp_path):
    saved("head\na,b\n\n", "it's 1.csv")
    saved("head\r\nc\r\n", "it's 2.csv")
    assert read(con, tmp_path / "it's*.csv", skip=1) == [(2, "a"), (2, "b"), (5, "c")]


def test_a_late_wide_line_is_read_whole(con, saved):
    wide = [f"item {i}" for i in range(500)]
    path = saved("a\n" * 150_000 + ";".join(wide))
    rows = con.sql(baskets_query(con, str(path), SPAN)).filter("basket = 150001").fetchall()
    assert [item for _, item in rows] == wide


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("a,b;c\n", {}, ["commas on 1", "sep := ';'"]),
        ("whole milk\nrye bread\n", {}, ["'rye bread'", "sep := ' '"]),
        (b"a,b\n" * 9000 + b"caf\xe9\n", {}, ["line 9001", "UTF-8", "encoding :="]),
        ('a,b\nc,"d\ne"\n', {}, ["line 2", "quote := ''"]),
        ("a," * 1_100_000, {}, ["2 MB"]),
        ("a", {"sep": ""}, ["sep must"]),
        ("a", {"skip": "1"}, ["skip must"]),
        ("a", {"quote": "'"}, ["quote must"]),
        ("\ufeffa,b\n".encode("utf-16-be"), {"encoding": "utf-16"}, ["'utf-16-be'"]),
        ("visit,code\n1,250.1\n1,401.9\n2,401.9\n", {}, ["header", 'GROUP BY "visit"']),
        ("a", {"key": 1}, ["key must"]),
        ("a", {"nullstr": 0}, ["nullstr must"]),
        ("a", {"encoding": "rot13"}, ["encoding must"]),
        (b"a\x81", {"encoding": "cp1252"}, ["not cp1252"]),
        ("% shop\n@relation shop\n@attribute tea {t}\n@data\nt\n", {}, ["ARFF"]),
        ("1 2:9:4 5\n", {}, ["SPMF's utility"]),
        ("<0> 1 -1 <1> 2 -1 -2\n", {}, ["SPMF", "times"]),
        (None, {}, ["No files found"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_the_way_out_and_keeps_the_transaction(con, saved, content, options, words):
    con.execute("BEGIN; CREATE TABLE mine AS SELECT 1")
    with pytest.raises(MineRuleError) as refusal:
        read(con, saved(content) if content else "absent.csv", **options)
    assert [word for word in words if word not in str(refusal.value)] == []
    assert con.sql("FROM mine").fetchall() == [(1,)]


def test_files_with_different_separators_are_refused(con, saved, tmp_path):
    saved("a,b\n", "1.csv")
    saved("a;b\n", "2.csv")
    with pytest.raises(MineRuleError, match=r"1.csv' has commas but .*2.csv' has semicolons"):
        read(con, tmp_path / "*.csv")


def test_a_pipe_is_not_used_up_by_a_first_look(con):
    outlet, inlet = os.pipe()
    os.write(inlet, b"whole milk,tea\njam\n")
    with pytest.raises(MineRuleError, match="only once"):
        read(con, f"/dev/fd/{outlet}")
    query = baskets_query(con, f"/dev/fd/{outlet}", SPAN, sep=",")
    os.close(inlet)
    assert sorted(con.sql(query).fetchall()) == MILK_AND_TEA
    os.close(outlet)


SHOP = "tea,jam,bun\ntea,jam\ntea,bun\njam,tea\noat\n"
THREE_RULES = [("bun", "tea"), ("jam", "tea"), ("tea", "jam")]


def shop_rules(con, source):
    text = f"""MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD FROM {source} GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: 0.4, CONFIDENCE: 0.6"""
    return sorted((*r["body"], *r["head"]) for r in minerule_sql.mine(text, con).to_pylist())


def hint_for(con, path):
    with pytest.raises(MineRuleError) as refusal:
        read(con, path)
    return refusal.value.hint


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Item 1,Item 2,Item 3\n" + SHOP, "skip := 1"),
        ("V1,V2,V3\n" + SHOP, "skip := 1"),
        ("0,1,2\n" + SHOP, "skip := 1"),
        ("Products\n" + SHOP, "skip := 1"),
        ("Corner shop\n\n" + SHOP, "skip := 1"),
        ("# May\nitems\n" + SHOP, "skip := 2"),
        (
            "Transaction,Item 1,Item 2,Item 3\n3,tea,jam,bun\n2,tea,jam,\n2,tea,bun,\n2,jam,tea,\n"
            "1,oat,,\n",
            "skip := 1, key := true",
        ),
        ("".join(f"T{n},{line}\n" for n, line in enumerate(SHOP.split())), "key := true"),
        ("tea,jam,bun\ntea,jam,NA\ntea,bun,NA\njam,tea,NA\noat,NA,NA\n", "nullstr := 'NA'"),
        ((SHOP + "\n").replace("oat", "Bo\u2019s").encode("cp1252"), "encoding := 'cp1252'"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_doubt_is_settled_by_the_option_in_its_hint(con, saved, content, options):
    path = saved(content)
    assert options in hint_for(con, path)
    assert shop_rules(con, f"read_baskets('{path}', {options})") == THREE_RULES


@pytest.mark.parametrize(
    ("content", "offer", "option", "kept"),
    [
        ("Products\n" + SHOP, "skip := 0", {"skip": 0}, (1, "Products")),
        ("1,a\n2,b\n3,a\n", "key := false", {"key": False}, (2, "2")),
        ("EU,NA\nEU,SA\n", "nullstr := ''", {"nullstr": ""}, (1, "NA")),
        ('"nuts, salted"\n"a, b"\n', "sep := ','", {"sep": ","}, (1, "nuts, salted")),
    ],
)
def test_the_other_meaning_can_be_stated(con, saved, content, offer, option, kept):
    assert offer in hint_for(con, saved(content))
    assert kept in read(con, saved(content), **option)


@pytest.mark.parametrize(
    "first", ["caviar", "item,b", "item_7,item_52", "7up,tea", "NA,tea", "data cable,tea,jam"]
)
def test_an_unusual_first_basket_raises_no_doubt(con, saved, first):
    assert (1, first.split(",")[0]) in read(con, saved(f"{first}\n{SHOP}"))


@pytest.mark.parametrize(
    "content",
    [
        *(
            f"{first}\n{SHOP}"
            for first in (
                "Rust,Big Data",
                "mobile data",
                "sales,marketing",
                "Alien: II,Up",
                "dates",
            )
        ),
        "CS1,MATH2\nCS1,PHY1\nCS2,PHY1\n",
        "85123A,71053B\n22633,22632\n84879,22745\n22960,22913\n",
        "POST\n22633,22632\n84879,22745\n22960,22913\n",
        "age 20-29,male,tea\nage 30-39,female,tea\n" * 150,
        '"nuts, salted"\ntea\njam\n',
        "[new],tea,[sale]\n[new],[sale]\n",
    ],
    ids=lambda content: content[:16],
)
def test_ordinary_baskets_are_read_as_they_stand(con, saved, content):
    rows = enumerate(csv.reader(content.splitlines()), 1)
    assert read(con, saved(content)) == sorted((n, item) for n, row in rows for item in row)


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("True", "False"), ("x", "")])
def test_a_one_hot_file_is_mined_as_the_hint_shows(con, saved, yes, no):
    names = ["tea", "jam", "bun", "oat"]
    rows = [[yes if name in line else no for name in names] for line in SHOP.split()]
    hint = hint_for(con, saved(written([names, *rows])))
    element, source = re.search(r"Mine (.*) (FROM '.*'),", hint).groups()
    text = f"""MINE RULE SELECT DISTINCT {element} AS BODY, {element} AS HEAD {source}
        EXTRACTING RULES WITH SUPPORT: 0.4, CONFIDENCE: 0.6"""
    rules = minerule_sql.mine(text, con).to_pylist()
    assert sorted((*rule["body"], *rule["head"]) for rule in rules) == THREE_RULES


@pytest.mark.parametrize("form", ['"{}"', "[{}]", "{{{}}}"])
def test_a_basket_in_one_cell_is_split_as_the_hint_shows(con, saved, form):
    path = saved("\n".join(map(form.format, SHOP.split())))
    source = re.search(r"FROM (\(.*\))\.", hint_for(con, path))[1]
    assert shop_rules(con, source.replace("...", f"'{path}'")) == THREE_RULES


def test_the_key_is_a_column(con, saved):
    rows = read(con, saved("k1,a,-\nk2,b,?\n"), key=True, nullstr=["-", "?"])
    assert rows == [(1, "a", "k1"), (2, "b", "k2")]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (
            "@CONVERTED_FROM_TEXT\n@ITEM=1=green tea\n1 2\n@ITEM=2=a=b\n1 3\n",
            [(3, "a=b"), (3, "green tea"), (5, "3"), (5, "green tea")],
        ),
        (
            "# two\n1 3 -1 2 -1 -2\n2 -1 -2\n",
            [(2, "1", 1), (2, "2", 2), (2, "3", 1), (3, "2", 1)],
        ),
        ("@ITEM=1=tea\n@ITEM=-1=|\n1 -1 1 -1 -2\n", [(3, "tea", 1), (3, "tea", 2)]),
    ],
)
def test_spmf_files(con, saved, content, rows):
    assert read(con, saved(content, "b.txt")) == rows


def test_spmf_sequences_of_sign_language(con, data):
    lines = gzip.decompress((data / "sign.txt.gz").read_bytes()).splitlines()
    steps = [line.split().count(b"-1") for line in lines]
    found = con.sql(baskets_query(con, str(data / "sign.txt.gz"), SPAN))
    counts = "count(DISTINCT basket), count(DISTINCT (basket, step)), max(step)"
    assert found.aggregate(counts).fetchall() == [(730, sum(steps), max(steps))]


def test_the_items_of_a_utility_file_are_read_as_the_hint_shows(con, saved):
    path = saved("1 2:9:4 5\n2:5:5\n")
    source = re.search(r"FROM \(.*\)", hint_for(con, path))[0].replace("...", f"'{path}'")
    rows = minerule_sql.mine(f"{source} ORDER BY ALL", con).to_pylist()
    assert [tuple(row.values()) for row in rows] == [(1, "1"), (1, "2"), (2, "2")]


@pytest.mark.parametrize("encoding", ["cp1252", "shift_jis", "utf-16-be", "utf-32"])
def test_any_encoding_of_python(con, saved, tmp_path, encoding):
    saved("Bo\u2019s;it's\r\n\r\n".encode(encoding), "1.csv")
    saved(gzip.compress("a;b".encode(encoding)), "2.csv.gz")
    rows = [(1, "Bo\u2019s"), (1, "it's"), (3, "a"), (3, "b")]
    assert read(con, tmp_path / "*", encoding=encoding) == rows


def test_a_view_of_decoded_text_does_not_go_stale(con, saved):
    query = baskets_query(con, str(saved("a,b\n")), SPAN, encoding="cp1252")
    con.execute(f"CREATE VIEW baskets AS {query}")
    saved("c,d\n")
    with pytest.raises(duckdb.Error, match="has changed"):
        con.sql("FROM baskets").fetchall()


def test_the_connections_settings_hold(con, saved, tmp_path):
    path = saved("whole milk,tea\njam\n")
    con.execute(f"SET file_search_path = '{tmp_path}'")
    assert read(con, path.name) == MILK_AND_TEA
    con.execute("SET enable_external_access = false")
    for encoding in ("utf-8", "cp1252"):
        with pytest.raises(MineRuleError, match="disabled"):
            read(con, path, encoding=encoding)


def test_the_query_stands_alone(con, saved):
    query = baskets_query(con, str(saved("whole milk,tea\njam\n")), SPAN)
    assert con.sql("SHOW ALL TABLES").fetchall() == []
    with duckdb.connect() as other:
        other.execute(f"CREATE VIEW baskets AS {query}")
        assert other.sql("FROM baskets").types == ["BIGINT", "VARCHAR"]
        assert sorted(other.sql("FROM baskets").fetchall()) == MILK_AND_TEA


def test_fuzzed_files():
    random = Random(1)
    assert {check_file(random) for _ in range(40)} == {True, False}


@pytest.mark.parametrize(
    ("name", "baskets"),
    [
        ("retail.dat.gz", 88_162),
        ("T10I4D100K.dat.gz", 100_000),
        ("chess.dat.gz", 3_196),
        ("mushroom.dat.gz", 8_124),
        ("Market_Basket_Optimisation.csv", 7_501),
    ],
)
def test_public_files(con, data, name, baskets):
    content = (data / name).read_bytes()
    words = gzip.decompress(content).split() if ".dat" in name else content.replace(b"\n", b",")
    items = words if ".dat" in name else [word.strip() for word in words.split(b",") if word]
    counts = "count(DISTINCT basket), count(*), count(DISTINCT item)"
    found = con.sql(baskets_query(con, str(data / name), SPAN)).aggregate(counts).fetchall()
    assert found == [(baskets, len(items), len(set(items)))]


def written(baskets, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(baskets)
    return text.getvalue().encode()


GROCERIES_FORMS = {
    "comma": lambda rows: {"g.csv": written(rows)},
    "semicolon": lambda rows: {"g.csv": written(rows, delimiter=";")},
    "tab": lambda rows: {"g.tsv": written(rows, delimiter="\t")},
    "space": lambda rows: {"g.txt": written(rows, delimiter=" ")},
    "underscores": lambda rows: {"g.txt": written(rows).replace(b" ", b"_").replace(b",", b" ")},
    "quoted": lambda rows: {"g.csv": written(rows, quoting=csv.QUOTE_ALL)},
    "crlf": lambda rows: {"g.csv": written(rows, lineterminator="\r\n")},
    "bom": lambda rows: {"g.csv": b"\xef\xbb\xbf" + written(rows)},
    "padded": lambda rows: {"g.csv": written(row + [""] * (32 - len(row)) for row in rows)},
    "gzip": lambda rows: {"g.csv.gz": gzip.compress(written(rows), 1)},
    "glob": lambda rows: {"g1.csv": written(rows[:5000]), "g2.csv": written(rows[5000:])},
}


@pytest.mark.parametrize("form", GROCERIES_FORMS)
def test_groceries_in_every_form(con, data, saved, tmp_path, form):
    rows = [line.split(",") for line in (data / "groceries_baskets.csv").read_text().splitlines()]
    for name, content in GROCERIES_FORMS[form](rows).items():
        saved(content, name)
    statement = f"""
        MINE RULE SELECT DISTINCT item AS BODY, item AS HEAD
        FROM read_baskets('{tmp_path}/g*') GROUP BY basket
        EXTRACTING RULES WITH SUPPORT: 0.1%, CONFIDENCE: 50%"""
    assert minerule_sql.mine(statement, con).num_rows == 5668


def test_a_damaged_gzip_file_is_refused(con, tmp_path):
    """DuckDB's own reader never returns from this one."""
    path = tmp_path / "baskets.csv.gz"
    path.write_bytes(bytes.fromhex("1f8b08000cd92202ffc3e50200ac85a214022000"))
    with pytest.raises(minerule_sql.MineRuleError, match="not a whole gzip file"):
        minerule_sql.mine("FROM read_baskets($path)", con, {"path": str(path)})
