"""Runs the routes of a case in turn, and decides how long each may take."""

import sys
from dataclasses import dataclass, field
from math import sqrt
from typing import Any

from benchmarks.inputs import Input
from benchmarks.measure import MOST_RUNS, NO_CAP, Figures, Job, Route, measure
from benchmarks.peers import Arules
from benchmarks.report import describe
from benchmarks.targets import Case, Outcome, Series

SLOW_PEER_CAP = 5.0
SWEEP_CAP = 60.0
BEHIND_FACTOR, BEHIND_SECONDS = 1.5, 0.3  # a peer this far behind another is stopped
QUICK_SHRINK = 20
QUICK_CAP = 20.0


@dataclass
class Runner:
    quick: bool
    with_arules: bool
    saved: dict[str, list[Figures]] = field(default_factory=dict)
    """Figures that stand in for the rivals of these cases."""
    _stopped: dict[tuple[Series, Route], float] = field(default_factory=dict)
    """The support at which a slow peer was stopped. It is not tried at lower ones."""

    def run(self, case: Case) -> Outcome:
        print(case.name, file=sys.stderr)
        slow = [route for route in case.also if self.with_arules or not isinstance(route, Arules)]
        if case.series:
            return self._sweep(case, case.series, slow)
        ours = self._measure(case, case.ours, case.input)
        theirs = case.rival_input or case.input
        rivals = [self._measure(case, route, theirs) for route in case.rivals]
        rivals += [self._measure(case, route, theirs, SLOW_PEER_CAP) for route in slow]
        return Outcome(case, ours, rivals)

    def _sweep(self, case: Case, series: Series, slow: list[Route]) -> Outcome:
        """We go last, so as to have no more runs than the fastest peer had."""
        rivals = self.saved.get(case.name) or self._race(case, series, slow)
        finished = [rival for rival in rivals if rival.runs]
        runs = min(finished, key=lambda rival: rival.seconds or 0).runs if finished else MOST_RUNS
        ours = self._measure(case, case.ours, case.input, SWEEP_CAP, most_runs=runs)
        return Outcome(case, ours, rivals)

    def _race(self, case: Case, series: Series, slow: list[Route]) -> list[Figures]:
        cap, rivals = SWEEP_CAP, []
        for route in case.rivals:
            rivals.append(figures := self._measure(case, route, case.input, cap))
            cap = min(cap, BEHIND_FACTOR * (figures.seconds or cap) + BEHIND_SECONDS)
        for route in slow:
            if case.support > self._stopped.get((series, route), 0):
                rivals.append(figures := self._measure(case, route, case.input, cap))
                if figures.capped:
                    self._stopped[series, route] = case.support
        return rivals

    def _measure(
        self, case: Case, route: Route, source: Input, cap: float = NO_CAP, **more: Any
    ) -> Figures:
        support, easiest = case.support, case.series.easiest if case.series else 0
        if self.quick:
            cap = min(cap, QUICK_CAP)
            support = easiest or (support if support >= 1 else min(5 * support, sqrt(support)))
        database = source.build(QUICK_SHRINK if self.quick else 1)
        more.setdefault("most_runs", case.most_runs)
        job = Job(route, database, source.frame, support, cap, self.quick, warm_up=easiest, **more)
        figures = measure(job)
        rows = "" if figures.rows is None else f", {figures.rows:,} rows"
        print(f"  {figures.name}: {describe(figures)}{rows}", file=sys.stderr)
        return figures
