"""The names that the page gives to a comparison's sets and to a head."""

import pytest

from minerule_sql.record import Record
from minerule_sql.reporting.wording import Wording


@pytest.mark.parametrize(
    ("compared", "sets"),
    [
        (["country = 'DE'"], ["DE", "the rest"]),
        (["member = 'Yes'"], ["the set where member = 'Yes'", "the rest"]),
        (["file = '…'", "file = '…'"], ["the first set", "the other set"]),
        (["shop = $a", "shop = 2"], ["the first set", "the other set"]),
    ],
)
def test_the_sets_can_be_told_apart(compared, sets):
    assert Wording(Record(compared=compared)).sets == sets


@pytest.mark.parametrize(
    ("head", "name"),
    [("item", ""), ("COLUMNS(a)", ""), ('C."has-car"', "has-car"), ("age > 40", "(age > 40)")],
)
def test_a_head_of_its_own_is_named(head, name):
    assert Wording(Record(elements={"body": "1..n item", "head": f"1..1 {head}"})).head_name == name


def test_a_lists_default_is_not_said_to_meet_the_thresholds():
    record = Record(clauses={"choice": "COVERING"}, thresholds={"confidence": 0.9})
    assert Wording(record).explanations()[-1].startswith("Each rule but the last holds")
