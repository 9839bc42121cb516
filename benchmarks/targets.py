"""What a case is, and how its figures are judged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from math import inf
from statistics import geometric_mean

from benchmarks.inputs import Input
from benchmarks.measure import MOST_RUNS, Figures, Route

NOTICEABLE_SECONDS = 0.1


class Quantity(Enum):
    """The value is the unit that it is printed with. Only SPEED is better when higher."""

    SPEED = "x as fast"
    COST = "x the time"
    COST_BEYOND = "x the time, mining aside"  # the second rival is the mining alone
    SECONDS = " s"
    EXTRA_SECONDS = " s more"
    MEMORY = " GB"
    MEMORY_SHARE = "x the memory"


@dataclass(frozen=True)
class Target:
    quantity: Quantity
    limit: float | None = None
    from_seconds: float = 0
    """The limit applies where the fastest rival needs this long."""
    follows_answer: bool = False
    """For ten times the rival's input. The limit rises if the answer grows by more than that."""


@dataclass(frozen=True)
class Series:
    """One question about one data set, which the sweep asks at several supports."""

    data: str
    kind: str
    easiest: int


@dataclass(frozen=True)
class Case:
    name: str
    input: Input
    support: float
    ours: Route
    rivals: Sequence[Route] = ()
    targets: Sequence[Target] = (Target(Quantity.SPEED),)
    also: Sequence[Route] = ()
    """Rivals that are seldom the fastest, and so are stopped early."""
    rival_input: Input | None = None
    same_answer: bool = True
    series: Series | None = None
    most_runs: int = MOST_RUNS


@dataclass(frozen=True)
class Summary:
    """A target for the speeds of those cases whose fastest rival's seconds lie in a range."""

    name: str
    cases: Sequence[Case]
    limit: float
    seconds: tuple[float, float] = (0, inf)
    combine: Callable[[list[float]], float] = geometric_mean


@dataclass(frozen=True)
class Verdict:
    name: str
    quantity: Quantity
    value: float | None
    limit: float | None
    is_bound: bool = False
    """The rival was stopped, so we did better than `value`."""
    ours: Figures | None = None
    rival: Figures | None = None
    is_faulty: bool = False

    @property
    def status(self) -> str:
        if self.is_faulty:
            return "FAULT"
        if self.value is None:
            return "not measured"
        if self.limit is None:
            return ""
        higher_is_better = self.quantity is Quantity.SPEED
        is_met = self.value >= self.limit if higher_is_better else self.value <= self.limit
        return "met" if is_met else "MISSED"

    @property
    def rank(self) -> tuple[int, float]:
        """Like with like, and the worst first."""
        sign = 1 if self.quantity is Quantity.SPEED else -1
        return list(Quantity).index(self.quantity), sign * (self.value or 0)


@dataclass(frozen=True)
class Outcome:
    case: Case
    ours: Figures
    rivals: Sequence[Figures]

    @property
    def outvoted(self) -> list[Figures]:
        """The sweep's peers whose answer differs from the one that most others share with us."""
        if self.case.series is None:
            return []
        answered = [rival for rival in self.rivals if rival.digest is not None]
        others = [rival for rival in answered if rival.digest != self.ours.digest]
        is_ours_ahead = len(others) <= len(answered) - len(others)
        return others if is_ours_ahead else []

    @property
    def fastest(self) -> Figures | None:
        timed = [each for each in self.rivals if each.seconds and each not in self.outvoted]
        return min(timed, key=lambda rival: rival.seconds or 0, default=None)

    @property
    def answer_growth(self) -> float:
        return (self.ours.rows or 0) / (self.rivals[0].rows or 1)

    def faults(self) -> list[str]:
        ours = self.ours
        faults = [
            f"{side.name} failed, {side.error}" for side in (ours, *self.rivals) if side.error
        ]
        if ours.capped:
            faults.append(f"{ours.name} was stopped after {ours.seconds:g} s")
        if self.case.same_answer and ours.digest is not None:
            faults += [
                f"answers differ: {ours.name} has {ours.rows:,} rows, {rival.name} {rival.rows:,}"
                for rival in self.rivals
                if rival.digest not in (None, ours.digest) and rival not in self.outvoted
            ]
        return faults

    def notes(self) -> list[str]:
        quirks = [f"{rival.name} {note}" for rival in self.rivals for note in rival.notes]
        quirks += [
            f"{rival.name} is left out: its {rival.rows:,} rows differ from the {self.ours.rows:,}"
            " on which the others agree"
            for rival in self.outvoted
        ]
        return self.faults() + quirks + ["the answer is empty"] * (self.ours.rows == 0)

    def verdicts(self) -> list[Verdict]:
        return [self.judge(target) for target in self.case.targets]

    def judge(self, target: Target) -> Verdict:
        quantity, rival = target.quantity, self.fastest
        if quantity in (Quantity.SECONDS, Quantity.MEMORY):
            rival = None
        elif quantity is Quantity.COST_BEYOND:
            rival = self.rivals[0]
        is_exempt = rival is not None and (rival.seconds or 0) < target.from_seconds
        limit = target.limit
        if limit and target.follows_answer:
            limit *= max(1, self.answer_growth / 10)
        return Verdict(
            self.case.name,
            quantity,
            self._value(quantity, rival),
            None if is_exempt else limit,
            is_bound=rival is not None and rival.capped,
            ours=self.ours,
            rival=rival,
            is_faulty=bool(self.faults()),
        )

    def _value(self, quantity: Quantity, rival: Figures | None) -> float | None:
        seconds, peak = self.ours.seconds, self.ours.peak_bytes
        if quantity is Quantity.SECONDS:
            return seconds
        if quantity is Quantity.MEMORY:
            return peak and peak / 1e9
        if seconds is None or rival is None or rival.seconds is None:
            return None
        if quantity is Quantity.MEMORY_SHARE:
            return peak and rival.peak_bytes and peak / rival.peak_bytes
        if quantity is Quantity.COST_BEYOND:
            mining = self.rivals[1].seconds
            return mining and max(0, seconds - mining) / rival.seconds
        return {
            Quantity.SPEED: rival.seconds / seconds,
            Quantity.COST: seconds / rival.seconds,
            Quantity.EXTRA_SECONDS: seconds - rival.seconds,
        }[quantity]


def summarize(summary: Summary, outcomes: Sequence[Outcome]) -> Verdict | None:
    """The target is judged only if all of its cases ran."""
    names = {case.name for case in summary.cases}
    ran = [each.judge(Target(Quantity.SPEED)) for each in outcomes if each.case.name in names]
    least, most = summary.seconds
    speeds = [each for each in ran if not each.rival or least <= (each.rival.seconds or 0) < most]
    if not speeds:
        return None
    values = [speed.value for speed in speeds if speed.value]
    is_whole = len(ran) == len(names)
    return Verdict(
        f"{summary.name} ({len(values)} cases{'' if is_whole else '; not all were run'})",
        Quantity.SPEED,
        summary.combine(values) if values else None,
        summary.limit if is_whole else None,
        is_faulty=any(speed.is_faulty for speed in speeds),
    )
