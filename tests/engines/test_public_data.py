"""Public data sets, against the answers of arules, PyFIM, SPMF and plain SQL."""

import csv
import json

import pytest

import minerule_sql
from benchmarks.digest import digest
from tests.engines.public_cases import (
    CASES,
    DIGESTS,
    HIERARCHY,
    ONE_HEAD,
    rule_statement,
    source_of,
)
from tests.language.test_measures import ARULES_NAMES
from tests.searches import APRIORI, IN_KERNEL, every_search

EXPECTED = json.loads(DIGESTS.read_text())
MANY_ROWS = 300_000
# Apriori would need more candidates than max_patterns allows, or minutes.
BEYOND_APRIORI = ("mushroom, closed in 10", "mushroom, maximal in 10")


@pytest.fixture
def mine(con, data, monkeypatch):
    monkeypatch.chdir(data)
    con.execute("""CREATE TABLE tree AS SELECT trim(labels) labels, level2
        FROM read_csv('groceries_hierarchy.csv', header = true)""")
    return lambda statement, **options: minerule_sql.mine(statement, con, **options)


def runs():
    for name, case in CASES.items():
        is_deep = name.endswith(("in 1000", "in 2", "in 3")) or name in BEYOND_APRIORI
        is_large = is_deep or case.rows > MANY_ROWS
        yield pytest.param(name, {}, id=name, marks=[pytest.mark.thorough] * is_large)
        for way, search in APRIORI.items():
            is_small = name.startswith(("groceries", "market", "titanic"))
            if is_small or (
                search is IN_KERNEL and not is_large and "CLUSTER" not in case.statement
            ):
                marks = [pytest.mark.thorough] * (name != "groceries")
                yield pytest.param(name, search, id=f"{name}, {way}", marks=marks)


@pytest.mark.parametrize(("name", "options"), list(runs()))
def test_the_rows_are_the_peers(mine, name, options):
    found = mine(CASES[name].statement, **options)
    assert len(found) == CASES[name].rows
    assert f"{digest(found):016x}" == EXPECTED[name]


def test_groceries_measures(mine, data):
    with (data / "expected" / "groceries_measures.csv").open() as file:
        expected = {
            tuple(frozenset(row.pop(side).split("|")) for side in ("body", "head")): {
                ARULES_NAMES.get(name, name): float(value) for name, value in row.items()
            }
            for row in csv.DictReader(file)
        }
    select = ", ".join([ONE_HEAD, *next(iter(expected.values()))])
    found = mine(
        f"MINE RULE SELECT DISTINCT {select} FROM {source_of('groceries')}"
        " EXTRACTING RULES WITH SUPPORT: 1%, CONFIDENCE: 50%"
    ).to_pylist()
    assert len(found) == len(expected)
    for rule in found:
        sides = frozenset(rule.pop("body")), frozenset(rule.pop("head"))
        assert rule == pytest.approx(expected.pop(sides), rel=1e-9, abs=0)


@every_search
def test_interest_in_the_groceries_hierarchy(mine, search):
    """No peer has this measure. The figure is from brute force."""
    statement = rule_statement(ONE_HEAD, HIERARCHY, "1%", 0.5, more=", INTEREST: 1.1")
    assert len(mine(statement, **search)) == 1_178


@pytest.mark.parametrize(
    ("name", "groups"), [("chess", 2557), ("mushroom", 1625), ("retail", 441), ("T10I4D100K", 500)]
)
def test_closed_itemsets_match_spmf(mine, data, name, groups):
    with (data / "expected" / "fimi_closed_counts.csv").open() as file:
        expected = {(dataset, least): closed for dataset, least, closed in csv.reader(file)}
    found = mine(
        f"MINE ITEMSETS SELECT DISTINCT item AS ITEMSET FROM {source_of(name)}"
        f" EXTRACTING CLOSED ITEMSETS WITH SUPPORT: {groups} GROUPS"
    )
    assert len(found) == int(expected[name, str(groups)])
