"""Fuzzes the parser for a number of seconds, and stops at the first fault or hang."""

import argparse
import faulthandler
import time
from collections import Counter
from random import Random

from tests.fuzz.check import check, random_text

HANG_SECONDS = 10

parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
parser.add_argument("seconds", type=float)
parser.add_argument("seed", type=int, nargs="?", default=time.time_ns() % 10**9)
arguments = parser.parse_args()
print(f"seed {arguments.seed}", flush=True)

random = Random(arguments.seed)
outcomes = Counter()
deadline = time.monotonic() + arguments.seconds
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
