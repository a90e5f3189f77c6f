"""The charts of a sweep's report."""

import csv
import io
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from neuroevo.errors import UserError
from neuroevo.store.history import History
from neuroevo.subjects.standings import FITNESS, Job
from neuroevo.sweeps.comparison import Setting, held_out, shown

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#7f6000")
OTHERS = "#9aa1ab"
CURVES = {"fitness_validation": "Champion, on validation", "fitness_mean": "Population mean"}
CURVE_POINTS = 300
LEGEND_WIDTH = 115  # in characters
LISTED_VALUES = 10  # more numbers than this go on a numeric axis
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "neuroevo",
}


def color(place: int) -> str:
    return COLORS[place] if place < len(COLORS) else OTHERS


@rc_context(STYLE)  # type: ignore[arg-type, unused-ignore]
def curves_chart(settings: Sequence[Setting]) -> bytes:
    """The leading settings' learning curves, as SVG."""
    name = (first := settings[0].jobs[0]).criterion.name
    own = {f"metric/{name}": f"Population's {name}"} if name != FITNESS else {}
    curves = CURVES | ({"rating": "Rating, within its run"} if first.tournament else own)
    figure = Figure(figsize=(9.5, 0.5 + 3 * len(curves)), layout="constrained")
    grid = figure.subplots(len(curves), 2, sharex="col", sharey="row")
    for place, setting in enumerate(settings[: len(COLORS)]):
        logs = [read_log(job, curves) for job in setting.jobs]
        for row, column in zip(grid, curves, strict=True):
            for axes, against in zip(row, ("generation", "steps"), strict=True):
                x, seeds = aligned(logs, against, column)
                style = {"color": color(place), "marker": "o" if len(x) == 1 else None}
                axes.plot(x, seeds.mean(0), label=setting.label, **style)
                axes.fill_between(x, seeds.min(0), seeds.max(0), fc=color(place), alpha=0.15)
                if column == "fitness_validation":  # the line ends where the first seed does
                    end = [np.mean([log[key][-1] for log in logs]) for key in (against, column)]
                    axes.scatter(*end, s=25, color=color(place), zorder=3)
    for row, title in zip(grid, curves.values(), strict=True):
        row[0].set_ylabel(title)
    grid[-1, 0].set_xlabel("Generation")
    grid[-1, 0].xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    grid[-1, 1].set_xlabel("Steps played")
    grid[-1, 1].xaxis.set_major_formatter(EngFormatter(sep=""))
    columns = max(1, LEGEND_WIDTH // (8 + max(len(setting.label) for setting in settings)))
    figure.legend(
        handles=grid[0, 0].lines, loc="outside lower center", ncols=columns, frameon=False
    )
    return _svg(figure)


@rc_context(STYLE)  # type: ignore[arg-type, unused-ignore]
def scores_chart(settings: Sequence[Setting], key: str) -> bytes:
    """Each setting's held-out score against its value of `key`, as SVG."""
    figure = Figure(figsize=(9.5, 3.4), layout="constrained")
    axes = figure.subplots()
    places = _lay_out(axes, [setting.values.get(key) for setting in settings])
    for place, (x, setting) in enumerate(zip(places, settings, strict=True)):
        seeds = [held_out(job) for job in setting.jobs]
        if setting.interval:
            axes.vlines(x, *setting.interval, color=color(place), linewidth=2)
        axes.plot([x] * len(seeds), seeds, "_", color=color(place), markersize=14, alpha=0.6)
        axes.plot(x, setting.mean, "o", color=color(place))
    axes.set(xlabel=key, ylabel=f"Held-out {settings[0].jobs[0].criterion.name}")
    return _svg(figure)


@rc_context(STYLE)  # type: ignore[arg-type, unused-ignore]
def ratings_chart(history: History, roles: Sequence[str | None]) -> bytes:
    """Each champion's rating as its run went on, as SVG."""
    figure = Figure(figsize=(9.5, 3.2), layout="constrained")
    axes = figure.subplots()
    lines = []
    for place, role in enumerate(roles):
        ratings = history[f"{role}/rating" if role else "rating"]
        lines += axes.step(history["generation"], ratings, where="post", color=color(place))
    axes.set(xlabel="Generation", ylabel="Champion's rating")
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    if any(roles):
        axes.legend(lines, list(map(str, roles)), frameon=False)
    return _svg(figure)


def read_log(job: Job, curves: Iterable[str] = CURVES) -> dict[str, np.ndarray]:
    """The champion's curve ends on the score that the tables give."""
    path = job.folder.metrics
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if any(row.values())]
    try:
        if not rows:
            raise ValueError("it has no rows")
        optional = dict.fromkeys(set(curves).difference(CURVES))  # a metric may be new
        rows = [row | _own_columns(row, job.role) for row in rows]
        log = {
            column: np.array([float((optional | row)[column] or "nan") for row in rows])
            for column in ("generation", "steps", *curves)
        }
    except (KeyError, ValueError) as error:
        raise UserError(f"{path} is not as the run left it ({error}). Restore it.") from error
    log["fitness_validation"][-1] = job.score["validation"]
    return log


def _own_columns(row: dict[str, str], role: str | None) -> dict[str, str]:
    """The role's, under the names of the plain ones."""
    return {
        key.removeprefix(f"{role}/"): row[key] for key in row if str(key).startswith(f"{role}/")
    }


def aligned(
    logs: Sequence[dict[str, np.ndarray]], against: str, column: str
) -> tuple[np.ndarray, np.ndarray]:
    """Shared points, as far as every seed got, and `[seeds, points]` values at them."""
    first, last = max(log[against][0] for log in logs), min(log[against][-1] for log in logs)
    count = min(CURVE_POINTS, *(len(log[against]) for log in logs))
    x = np.linspace(min(first, last), last, count)
    return x, np.stack([np.interp(x, log[against], log[column]) for log in logs])


def _lay_out(axes: Axes, values: list) -> list[float]:
    """Sets up the x axis. Settings that share a value stand side by side."""
    numeric = all(type(value) in (int, float) for value in values)
    names = list(dict.fromkeys(map(shown, sorted(values, key=None if numeric else shown))))
    if numeric and len(names) > LISTED_VALUES:
        if 0 < 10 * min(values) <= max(values):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        return values
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)
    slots = [names.index(shown(value)) for value in values]
    return [
        slot + 0.7 * ((slots[:n].count(slot) + 0.5) / slots.count(slot) - 0.5)
        for n, slot in enumerate(slots)
    ]


def _svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
