"""Times minerule-sql beside its peers, and exits with 1 if a route fails or the answers differ."""

import argparse
import compileall
import signal
import sys
from fnmatch import fnmatch
from pathlib import Path

import minerule_sql
from benchmarks import inputs, report, sequences, sweep
from benchmarks.cases import CLASSIC, GROUPS, ON_REQUEST
from benchmarks.measure import Job, end_workers, measure
from benchmarks.peers import Question, has_arules
from benchmarks.queries import statement
from benchmarks.routes import Ours
from benchmarks.runner import Runner
from benchmarks.sweep import KINDS
from benchmarks.targets import Case, summarize

SUMMARIES = {**sweep.SUMMARIES, "sequences": sequences.SUMMARIES}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"a group ({', '.join(GROUPS)}) or the start of a case's name, where * is any text;"
        f" default: all but {' and '.join(ON_REQUEST)}",
    )
    parser.add_argument("--list", action="store_true", help="only name the cases")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="check the harness: fewer rows, higher supports, one run; the times mean nothing",
    )
    parser.add_argument(
        "--peers",
        type=Path,
        metavar="JSON",
        help="for tuning: time only our side of the sweep, against an earlier run's peers",
    )
    parser.add_argument(
        "--save",
        type=Path,
        metavar="STEM",
        help="write STEM.json, STEM.md and STEM.png (build/bench, or build/bench-draft with"
        " --quick or --peers)",
    )
    return parser.parse_args()


def choose(names: list[str]) -> dict[str, list[Case]]:
    def matches(name: str, group: str, case: Case) -> bool:
        if name in GROUPS or group == "held-out":
            return name == group
        return fnmatch(case.name.lower(), f"{name.lower()}*")

    every = [(group, case) for group, cases in GROUPS.items() for case in cases]
    for name in names:
        if not any(matches(name, *each) for each in every):
            sys.exit(f"No group or case is called {name!r}; see --list.")
    names = names or [group for group in GROUPS if group not in ON_REQUEST]
    chosen: dict[str, list[Case]] = {}
    for group, case in every:
        if any(matches(name, group, case) for name in names):
            chosen.setdefault(group, []).append(case)
    return chosen


def compile_kernel() -> None:
    """So that no case pays for the compiler, in time or in memory."""
    compileall.compile_dir(Path(minerule_sql.__file__).parent, quiet=1)  # as pip would have
    plain = [(statement(Question(kind=kind)), inputs.GROCERIES) for kind in KINDS]
    for text, source in [*plain, (CLASSIC, inputs.CLASSIC)]:
        route = Ours(text, options=(("counting", "kernel"),))
        measure(Job(route, source.build(1), "", 0.01, quick=True, warm_up=100))
    end_workers()


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the workers are ended too
    arguments = parse_arguments()
    chosen = choose(arguments.names)
    if arguments.list:
        for group, cases in chosen.items():
            print(group, *(case.name for case in cases), sep="\n  ")
        return 0
    every = [case for cases in chosen.values() for case in cases]
    if not inputs.DATA.is_dir() and any(not case.input.rows for case in every):
        sys.exit(f"No public data at {inputs.DATA}. Set MINERULE_DATA, or name generated cases.")
    runner = Runner(arguments.quick, has_arules())
    if not runner.with_arules:
        print("arules is left out: no Rscript on PATH has it.", file=sys.stderr)
    caveat = "Only a check of the harness: the times mean nothing." if arguments.quick else ""
    if arguments.peers:
        saved = report.saved_rivals(arguments.peers)
        swept = [case for group in ("sweep", "held-out") for case in chosen.get(group, ())]
        if missing := [case.name for case in swept if case.name not in saved]:
            sys.exit(f"{arguments.peers} has no figures for {missing[0]!r}.")
        runner.saved = {case.name: saved[case.name] for case in swept}
        caveat = f"Not side by side: the peers' figures are from {arguments.peers.name}."
    if inputs.DATA.is_dir() and not arguments.quick:
        compile_kernel()

    outcomes = {group: [runner.run(case) for case in cases] for group, cases in chosen.items()}
    summary = {
        group: [verdict for each in SUMMARIES.get(group, ()) if (verdict := summarize(each, done))]
        for group, done in outcomes.items()
    }
    result = report.Report(outcomes, summary, caveat)
    print("\n" + result.markdown())
    result.save(arguments.save or Path("build/bench-draft" if caveat else "build/bench"))
    return int(any(each.faults() for done in outcomes.values() for each in done))


try:
    sys.exit(main())
finally:
    end_workers()
