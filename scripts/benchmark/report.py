"""Turns readings into Markdown tables, a row at a time, and judges the targets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from scripts.benchmark.jobs import Job, Reading
from scripts.benchmark.targets import Target, Verdict

Rows = Iterable[Sequence[str | Verdict]]


class Section(NamedTuple):
    title: str
    header: Sequence[str]  # from the column of the cases' names on
    cases: dict[str, Sequence[Job]]
    rows: Callable[..., Rows]  # from a case's readings, in the order of its jobs
    targets: Sequence[Target] = ()


class Report:
    def __init__(self, device: str) -> None:
        self.failed = False
        self._device = device
        self._verdicts: dict[Target, list[tuple[str, Verdict]]] = defaultdict(list)
        self._unmeasured: dict[Target, list[str]] = defaultdict(list)

    def section(self, section: Section, reading: Callable[[Job], Reading]) -> None:
        _begin_table(section.title, section.header)
        for target in section.targets:
            self._verdicts.setdefault(target, [])
        for case, jobs in section.cases.items():
            readings = list(map(reading, jobs))
            if failures := [one["failed"] for one in readings if "failed" in one]:
                self._fail(section, case, failures[0])
                continue
            try:
                rows = list(section.rows(*readings))
            except Exception as error:
                self._fail(section, case, str(error))
                continue
            for row in rows:
                _print_row([case, *(self._cell(case, cell) for cell in row)])

    def summary(self) -> None:
        if self._verdicts:
            _begin_table("Targets", ["Target", "Goal", "Worst", "Best", "Verdict"])
        for target, judged in self._verdicts.items():
            ranked = sorted(judged, key=lambda one: one[1].figure, reverse=target.at_most)
            ends = [f"{verdict}, {case}" for case, verdict in ranked[:1] + ranked[1:][-1:]]
            ends += [""] * (2 - len(ends))
            _print_row([target.name, target.goal(self._device), *ends, self._outcome(target)])

    def _outcome(self, target: Target) -> str:
        judged, left_out = self._verdicts[target], self._unmeasured[target]
        missed = sum(not verdict.met(self._device) for _, verdict in judged)
        parts = [f"**missed** in {missed} of {len(judged)}" if missed else "met"] if judged else []
        if left_out:
            parts.append(f"not measured: {'; '.join(left_out)}")
        return ", but ".join(parts)

    def _cell(self, case: str, cell: str | Verdict) -> str:
        if isinstance(cell, str):
            return cell
        self._verdicts[cell.target].append((case, cell))
        return f"{cell}" if cell.met(self._device) else f"{cell}, **missed**"

    def _fail(self, section: Section, case: str, why: str) -> None:
        self.failed = True
        for target in section.targets:
            self._unmeasured[target].append(case)
        _print_row([case, f"not measured: {why}", *[""] * (len(section.header) - 2)])


def figure(number: float) -> str:
    """To three significant digits, with no exponent."""
    return (
        f"{number:,.0f}" if number >= 100 else f"{float(f'{number:.3g}'):f}".rstrip("0").rstrip(".")
    )


def millions(number: float) -> str:
    return f"{figure(number / 1e6)}M"


def _begin_table(title: str, header: Sequence[str]) -> None:
    print(f"\n## {title}\n")
    _print_row(header)
    print("|" + "---|" * len(header), flush=True)


def _print_row(cells: Sequence[str]) -> None:
    print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|", flush=True)
