"""Times minerule-sql beside its peers, and exits with 1 if a route fails or the answers differ."""

import argparse
import compileall
import signal
import sys
from math import sqrt
from pathlib import Path

import minerule_sql
from benchmarks import inputs, report
from benchmarks.cases import COUNTING, GROUPS, MEANS
from benchmarks.inputs import Input
from benchmarks.measure import NO_CAP, Figures, Job, Route, measure
from benchmarks.peers import Arules, has_arules
from benchmarks.targets import Case, Outcome, judge_mean

SLOW_PEER_CAP = 5.0
QUICK_SHRINK = 20
QUICK_CAP = 20.0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"a group ({', '.join(GROUPS)}) or the start of a case's name; default: all but scale",
    )
    parser.add_argument("--list", action="store_true", help="only name the cases")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="check the harness: fewer rows, higher supports, one run; the times mean nothing",
    )
    parser.add_argument(
        "--save",
        type=Path,
        default=Path("build/bench"),
        metavar="STEM",
        help="write STEM.json, STEM.md and STEM.png (build/bench)",
    )
    return parser.parse_args()


def choose(names: list[str]) -> dict[str, list[Case]]:
    def matches(name: str, group: str, case: Case) -> bool:
        return name == group if name in GROUPS else case.name.lower().startswith(name.lower())

    every = [(group, case) for group, cases in GROUPS.items() for case in cases]
    for name in names:
        if not any(matches(name, *each) for each in every):
            sys.exit(f"No group or case is called {name!r}; see --list.")
    chosen: dict[str, list[Case]] = {}
    for group, case in every:
        if any(matches(name, group, case) for name in names) or (not names and group != "scale"):
            chosen.setdefault(group, []).append(case)
    return chosen


def run_case(case: Case, *, quick: bool, with_arules: bool) -> Outcome:
    support = min(5 * case.support, sqrt(case.support)) if quick else case.support

    def run(route: Route, source: Input, cap: float = NO_CAP) -> Figures:
        database = source.build(QUICK_SHRINK if quick else 1)
        cap = min(cap, QUICK_CAP) if quick else cap
        figures = measure(Job(route, database, source.frame, support, cap, quick))
        rows = "" if figures.rows is None else f", {figures.rows:,} rows"
        print(f"  {figures.name}: {report.describe(figures)}{rows}", file=sys.stderr)
        return figures

    print(case.name, file=sys.stderr)
    ours = run(case.ours, case.input)
    theirs = case.rival_input or case.input
    rivals = [run(route, theirs) for route in case.rivals]
    slow = [route for route in case.also if with_arules or not isinstance(route, Arules)]
    return Outcome(case, ours, rivals + [run(route, theirs, SLOW_PEER_CAP) for route in slow])


def compile_kernel() -> None:
    """So that no case pays for the compiler, in time or in memory."""
    compileall.compile_dir(Path(minerule_sql.__file__).parent, quiet=1)  # as pip would have
    for case in COUNTING[:3]:
        measure(Job(case.rivals[0], case.input.build(1), "", case.support, quick=True))


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the worker is ended too
    arguments = parse_arguments()
    chosen = choose(arguments.names)
    if arguments.list:
        for group, cases in chosen.items():
            print(group, *(case.name for case in cases), sep="\n  ")
        return 0
    every = [case for cases in chosen.values() for case in cases]
    if not inputs.DATA.is_dir() and any(not case.input.rows for case in every):
        sys.exit(f"No public data at {inputs.DATA}. Set MINERULE_DATA, or run the group 'large'.")
    with_arules = has_arules()
    if not with_arules:
        print("arules is left out: no Rscript on PATH has it.", file=sys.stderr)
    if inputs.DATA.is_dir() and not arguments.quick:
        compile_kernel()

    outcomes, verdicts = [], {}
    for group, cases in chosen.items():
        done = [run_case(case, quick=arguments.quick, with_arules=with_arules) for case in cases]
        judged = [verdict for outcome in done for verdict in outcome.verdicts()]
        verdicts[group] = sorted(judged, key=lambda verdict: verdict.rank)
        outcomes += done
    if means := [verdict for mean in MEANS if (verdict := judge_mean(mean, outcomes))]:
        verdicts["geometric means"] = means
    print("\n" + report.markdown(verdicts, outcomes))
    report.save(arguments.save, verdicts, outcomes)
    return int(any(outcome.faults() for outcome in outcomes))


sys.exit(main())
