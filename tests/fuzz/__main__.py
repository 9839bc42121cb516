"""Fuzzes the parser, then the basket reader, and stops at the first fault or hang."""

import argparse
import faulthandler
import logging
import time
from collections import Counter
from random import Random

from tests.fuzz.baskets import check_file
from tests.fuzz.check import check, random_text

HANG_SECONDS = 10

parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
parser.add_argument("seconds", type=float)
parser.add_argument("seed", type=int, nargs="?", default=time.time_ns() % 10**9)
arguments = parser.parse_args()
print(f"seed {arguments.seed}", flush=True)

random = Random(arguments.seed)
outcomes = Counter()
deadline = time.monotonic() + arguments.seconds * 2 / 3
while time.monotonic() < deadline:
    text = random_text(random)
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    try:
        outcomes[check(text)] += 1
    except Exception as fault:
        fault.add_note(f"The script was {text!a}")
        raise
faulthandler.cancel_dump_traceback_later()
print(f"{outcomes[True]:,} scripts parsed, {outcomes[False]:,} refused, no fault")

logging.getLogger("minerule_sql").setLevel(logging.ERROR)
outcomes = Counter()
deadline = time.monotonic() + arguments.seconds / 3
while time.monotonic() < deadline:
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    outcomes[check_file(random)] += 1
faulthandler.cancel_dump_traceback_later()
print(f"{outcomes[True]:,} damaged basket files read, {outcomes[False]:,} refused, no fault")
