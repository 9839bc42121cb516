"""Every public data set, for every kind of answer, from an easy support down to a hard one.

Supports are numbers of groups, chosen from the peers' times and the answers' sizes alone. The last
is where the fastest peer needs about 10 s, or the answer nears 5,000,000 rows, or it is 2.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from benchmarks import inputs, queries
from benchmarks.inputs import Input
from benchmarks.measure import Route
from benchmarks.peers import Arules, PyFim, Question, Rusket
from benchmarks.routes import Ours
from benchmarks.targets import NOTICEABLE_SECONDS, Case, Quantity, Series, Summary, Target

KINDS = ("rules", "frequent", "closed", "maximal")
LEAST_SPEED = 1.5
TWO_THREADS_SPEED = 1.6


@dataclass(frozen=True)
class DataSet:
    name: str
    input: Input
    confidence: float
    supports: Sequence[tuple[Sequence[int], int]]
    """For each of KINDS: the supports, and one more that is held out."""
    columns: str = ""
    """For a table with a row for each group."""
    algorithms: Sequence[str] = ("fpgrowth", "eclat")
    """PyFIM's, the likely winner first, so that the other can be stopped early."""


_ECLAT_FIRST = ("eclat", "fpgrowth")
LARGE = [
    DataSet(
        "retail",
        inputs.RETAIL,
        0.5,
        [((441, 45, 12, 6), 8), ((441, 45, 9, 4), 6), ((441, 45, 9, 2), 4), ((441, 45, 9, 2), 5)],
        algorithms=_ECLAT_FIRST,
    ),
    DataSet(
        "T10I4D100K",
        inputs.T10,
        0.5,
        [((500, 100, 20, 5), 10), ((500, 50, 10, 4), 7), *[((500, 50, 10, 2), 5)] * 2],
        algorithms=_ECLAT_FIRST,
    ),
    DataSet(
        "Online Retail",
        inputs.INVOICES,
        0.5,
        [
            ((260, 130, 75, 50), 62),
            ((260, 110, 65, 44), 54),
            ((260, 110, 60, 40), 48),
            ((260, 110, 60, 38), 50),
        ],
    ),
    DataSet(
        "chess",
        inputs.CHESS,
        0.95,
        [
            ((2700, 2300, 2000, 1700), 1850),
            ((2500, 2000, 1650, 1350), 1500),
            ((2500, 1900, 1400, 1000), 1300),
            ((2000, 1400, 1000, 550), 750),
        ],
    ),
]
DATA_SETS = [
    *LARGE,
    DataSet(
        "mushroom",
        inputs.MUSHROOM,
        0.9,
        [
            ((3000, 1625, 1100, 750), 1300),
            ((2500, 1200, 700, 400), 550),
            *[((813, 160, 20, 2), 40)] * 2,
        ],
    ),
    DataSet("Groceries", inputs.GROCERIES, 0.5, [((100, 20, 5, 2), 3)] * 4),
    DataSet("Market Basket", inputs.MARKET, 0.2, [((75, 15, 5, 2), 3)] * 4),
    DataSet("Adult", inputs.ADULT, 0.6, [((2000, 200, 20, 2), 6)] * 4, queries.ADULT),
    DataSet("Titanic", inputs.TITANIC, 0.8, [((220, 50, 10, 2), 20)] * 4, queries.TITANIC),
]


def _ours(data: DataSet, kind: str) -> Ours:
    shape = (queries.columns(data.columns), "sales") if data.columns else ()
    return Ours(queries.statement(Question(data.confidence, kind), *shape))


def _case(data: DataSet, kind: str, support: int) -> Case:
    question = Question(data.confidence, kind)
    if data.columns:
        question = replace(question, baskets=queries.columns_as_baskets(data.columns))
    rivals: list[Route] = [PyFim(question, algorithm) for algorithm in data.algorithms]
    also: list[Route] = []
    if kind != "maximal":
        (rivals if kind == "frequent" else also).append(Rusket(question))
    if kind == "rules" and not data.columns:
        also.append(Arules(question))
    supports, _ = data.supports[KINDS.index(kind)]
    return Case(
        f"{data.name}, {kind}, {support} groups",
        data.input,
        support,
        _ours(data, kind),
        rivals,
        [Target(Quantity.SPEED, LEAST_SPEED, NOTICEABLE_SECONDS)],
        also,
        series=Series(data.name, kind, supports[0]),
    )


def on_threads(route: Ours, threads: int) -> Ours:
    name = "one thread" if threads == 1 else f"{threads} threads"
    return replace(route, name=name, setup=f"SET threads = {threads}")


def _two_threads_against_one(data: DataSet, kind: str, support: int) -> Case:
    case, ours = _case(data, kind, support), _ours(data, kind)
    return replace(
        case,
        name=f"two threads, {case.name}",
        ours=on_threads(ours, 2),
        rivals=[on_threads(ours, 1)],
        also=(),
        targets=[Target(Quantity.SPEED, TWO_THREADS_SPEED)],
    )


def _summaries(cases: Sequence[Case]) -> list[Summary]:
    def of(*kinds: str) -> list[Case]:
        return [case for case in cases if case.series and case.series.kind in kinds]

    long, short = (NOTICEABLE_SECONDS, inf), (0, NOTICEABLE_SECONDS)
    where = f"where the peer needs {NOTICEABLE_SECONDS} s or more"
    return [
        Summary(f"geometric mean, {where}", cases, 3, long),
        Summary("the same, rules alone", of("rules"), 2.5, long),
        Summary("the same, closed and maximal sets alone", of("closed", "maximal"), 3, long),
        Summary(f"the worst case, {where}", cases, LEAST_SPEED, long, min),
        Summary("geometric mean, where the peer needs less", cases, 1, short),
    ]


_EVERY = [
    (data, kind, *supports)
    for data in DATA_SETS
    for kind, supports in zip(KINDS, data.supports, strict=True)
]
OPEN = [_case(data, kind, each) for data, kind, supports, _ in _EVERY for each in supports]
HELD_OUT = [_case(data, kind, held_out) for data, kind, _, held_out in _EVERY]
THREADS = [
    _two_threads_against_one(data, kind, supports[-1])
    for data, kind, supports, _ in _EVERY
    if data in LARGE
]
SUMMARIES = {
    "sweep": _summaries(OPEN),
    "held-out": _summaries(HELD_OUT),
    "threads": [Summary("geometric mean, two threads against one", THREADS, TWO_THREADS_SPEED)],
}
