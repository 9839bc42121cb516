from collections import Counter
from random import Random

from tests.fuzz.check import check, random_text


def test_any_text_parses_or_is_refused():
    random = Random(0)
    outcomes = Counter(check(random_text(random)) for _ in range(600))
    assert min(outcomes[True], outcomes[False]) > 60  # the generator reaches both ends
