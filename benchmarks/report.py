"""The figures as text, Markdown, JSON and a chart."""

import json
import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from benchmarks.measure import Figures
from benchmarks.sweep import KINDS
from benchmarks.targets import NOTICEABLE_SECONDS, Outcome, Quantity, Verdict

_HEADER = ("Case", "Ours", "Against", "Result", "Target", "Status")
_PACKAGES = "duckdb numba pyarrow pyfim rusket mlxtend efficient-apriori fastapriori"
_SWEEPS = ("sweep", "held-out")


def describe(figures: Figures | None) -> str:
    if figures is None:
        return ""
    if figures.seconds is None:
        return "failed"
    memory = f", {figures.peak_bytes / 1e6:,.0f} MB" if figures.peak_bytes else ""
    return f"{'over ' * figures.capped}{_number(figures.seconds)} s{memory}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cells(verdict: Verdict) -> tuple[str, ...]:
    result = target = ""
    if verdict.value is not None:
        result = (
            f"{_number(verdict.value)}{verdict.quantity.value}{' or better' * verdict.is_bound}"
        )
    if verdict.limit is not None:
        bound = "at least" if verdict.quantity is Quantity.SPEED else "at most"
        target = f"{bound} {_number(verdict.limit)}"
    rival = f"{verdict.rival.name}: {describe(verdict.rival)}" if verdict.rival else ""
    return verdict.name, describe(verdict.ours), rival, result, target, verdict.status


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that the same Markdown reads well on a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _by_data_set(outcomes: Sequence[Outcome]) -> str:
    def cell(speeds: list[Verdict]) -> str:
        if any(speed.is_faulty for speed in speeds):
            return "FAULT"
        values = [speed.value for speed in speeds if speed.value]
        spread = f" ({_short(min(values))} to {_short(max(values))})" if len(values) > 1 else ""
        return f"{_short(geometric_mean(values))}x{spread}" if values else ""

    rows = []
    for data in dict.fromkeys(each.case.series.data for each in outcomes if each.case.series):
        own = [each for each in outcomes if each.case.series and each.case.series.data == data]
        seconds = [each.fastest.seconds or 0 for each in own if each.fastest] or [0]
        cells = [cell(_speeds(own, kind)) for kind in KINDS]
        rows.append([data, f"{_short(min(seconds))} to {_short(max(seconds))}", *cells])
    return (
        "Times as fast as the fastest peer: the geometric mean over the supports, and the range."
        f"\n\n{_table(['Data', 'Seconds of the peer', *map(str.capitalize, KINDS)], rows)}"
    )


def _growth(outcomes: Sequence[Outcome]) -> str:
    def row(outcome: Outcome) -> list[str]:
        sides, verdicts = (outcome.rivals[0], outcome.ours), outcome.verdicts()
        factors = [*(verdict.value for verdict in verdicts), outcome.answer_growth]
        statuses = {verdict.status for verdict in verdicts}
        return [
            outcome.case.name.partition(", ")[2],
            *(f"{describe(side)}, {side.rows or 0:,} rows" for side in sides),
            *(f"{_short(factor)}x" if factor else "" for factor in factors),
            ", ".join(sorted(statuses - {"met"})) or "met",
        ]

    header = ("Clause", "Usual size", "Ten times the rows", "Time", "Memory", "Answer", "Status")
    return _table(header, list(map(row, outcomes)))


def _speeds(outcomes: Sequence[Outcome], kind: str) -> list[Verdict]:
    own = [each for each in outcomes if each.case.series and each.case.series.kind == kind]
    return [verdict for each in own for verdict in each.verdicts()]


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _machine() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES.split())
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    return f"{system}; Python {platform.python_version()}, {packages}"


@dataclass(frozen=True)
class Report:
    outcomes: Mapping[str, Sequence[Outcome]]
    """By group."""
    summary: Mapping[str, Sequence[Verdict]]
    caveat: str
    """Why the figures are not to be published, if they are not."""

    @property
    def _every(self) -> list[Outcome]:
        return [each for done in self.outcomes.values() for each in done]

    @property
    def _verdicts(self) -> dict[str, Sequence[Verdict]]:
        verdicts = {f"summary of {group}": rows for group, rows in self.summary.items() if rows}
        for group, done in self.outcomes.items():
            judged = [verdict for outcome in done for verdict in outcome.verdicts()]
            verdicts[group] = sorted(judged, key=lambda verdict: verdict.rank)
        return verdicts

    def markdown(self) -> str:
        parts = [f"**{self.caveat}**" if self.caveat else ""]
        parts += [
            f"### {group}, by data set\n\n{_by_data_set(self.outcomes[group])}"
            for group in _SWEEPS
            if group in self.outcomes
        ]
        parts += [
            f"### {group}\n\n{_table(_HEADER, [_cells(each) for each in rows])}"
            for group, rows in self._verdicts.items()
            if group != "growth"
        ]
        if "growth" in self.outcomes:
            parts.append(f"### growth\n\n{_growth(self.outcomes['growth'])}")
        cases: dict[str, list[str]] = {}
        for each in self._every:
            for note in each.notes():
                cases.setdefault(note, []).append(each.case.name)
        notes = [f"- {'; '.join(names)}: {note}" for note, names in cases.items()]
        statuses = [verdict.status for rows in self._verdicts.values() for verdict in rows]
        tally = ", ".join(f"{statuses.count(each)} {each}" for each in sorted(set(statuses) - {""}))
        return "\n\n".join(filter(None, [*parts, "\n".join(notes), tally, _machine()])) + "\n"

    def save(self, stem: Path) -> None:
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".md").write_text(self.markdown())
        figures = {
            "machine": _machine(),
            "caveat": self.caveat,
            "targets": [
                {
                    "group": group,
                    "case": each.name,
                    "quantity": each.quantity.name.lower(),
                    "value": each.value,
                    "is_bound": each.is_bound,
                    "limit": each.limit,
                    "status": each.status,
                }
                for group, rows in self._verdicts.items()
                for each in rows
            ],
            "runs": {
                each.case.name: [asdict(side) for side in (each.ours, *each.rivals)]
                for each in self._every
            },
        }
        stem.with_suffix(".json").write_text(json.dumps(figures, indent=1) + "\n")
        stem.with_suffix(".png").unlink(missing_ok=True)
        if any(group in self.outcomes for group in _SWEEPS):
            self._chart(stem.with_suffix(".png"))

    def _chart(self, path: Path) -> None:
        """A panel for each kind of answer, and a point for each case of the sweep."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import LogLocator

        figure = Figure(figsize=(10, 3.8), layout="constrained")
        panels = figure.subplots(1, len(KINDS), sharex=True, sharey=True)
        styles = {"sweep": ("o", "#2b7bba"), "held-out": ("D", "#d9822b")}
        for kind, axes in zip(KINDS, panels, strict=True):
            for group, (marker, colour) in styles.items():
                speeds = _speeds(self.outcomes.get(group, ()), kind)
                points = [
                    (each.rival.seconds, each.value)
                    for each in speeds
                    if each.rival and each.value and not each.is_faulty
                ]
                if points:
                    x, y = zip(*points, strict=True)
                    axes.plot(x, y, marker, color=colour, markersize=4, alpha=0.8, label=group)
            faults = sum(
                each.is_faulty
                for group in styles
                for each in _speeds(self.outcomes.get(group, ()), kind)
            )
            title = kind.capitalize() + (f" ({faults} failed)" if faults else "")
            axes.set(title=title, xscale="log", yscale="log")
            axes.axhline(1, color="black", linewidth=0.8)
            axes.axvline(NOTICEABLE_SECONDS, color="grey", linewidth=0.8, linestyle=":")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_major_formatter("{x:g}x")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.minorticks_off()
            axes.grid(axis="y", alpha=0.3)
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].set_ylabel("Times as fast as the fastest peer")
        if len(panels[0].get_legend_handles_labels()[0]) > 1:
            panels[0].legend(frameon=False)
        figure.supxlabel("Seconds that the fastest peer needs", fontsize="medium")
        if self.caveat:
            figure.suptitle(self.caveat, color="firebrick", fontsize="medium")
        figure.savefig(path, dpi=110)


def saved_rivals(path: Path) -> dict[str, list[Figures]]:
    runs = json.loads(path.read_text())["runs"]
    return {case: [Figures(**side) for side in sides[1:]] for case, sides in runs.items()}
