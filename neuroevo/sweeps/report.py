"""Writes a sweep's report.html and summary.csv, or the report of a run of self-play."""

import csv
import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo import text
from neuroevo.config.catalog import Catalog
from neuroevo.engines.hardware import Hardware
from neuroevo.errors import UserError
from neuroevo.storage import write_atomically
from neuroevo.store.folder import RunFolder
from neuroevo.store.history import read_history
from neuroevo.subjects import inline
from neuroevo.subjects.standings import FITNESS, Job, has_ranking, ranked
from neuroevo.sweeps import charts
from neuroevo.sweeps.board import write_notice
from neuroevo.sweeps.comparison import Setting, compare_settings, conclusion, shown
from neuroevo.sweeps.generations import Crosstable, generation_tables
from neuroevo.sweeps.tables import (
    JOB_HEADER,
    SETTING_HEADER,
    caveats,
    choice_of_run,
    generations_table,
    job_row,
    metrics_table,
    setting_row,
    tournament_table,
)

SVG = "image/svg+xml"
FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2430; background: #fff;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin: 2rem 0 0.3rem; }
img { width: 100%; margin-top: 1rem; }
.verdict { background: #eef5fb; border-left: 4px solid #0072b2; padding: 0.1rem 1rem; }
.table { overflow-x: auto; margin-bottom: 1rem; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: right; padding: 0.25rem 0.6rem; border-bottom: 1px solid #dde1e7; }
th:first-child, td:first-child { text-align: left; }
"""


@dataclass(frozen=True)
class Report:
    """The `html` and `csv` files, the `jobs`, and the `settings` that they compare."""

    html: Path
    csv: Path
    jobs: list[Job]
    settings: list[Setting]  # the leader first
    generations: Sequence[Crosstable] = ()  # of the leading run, where genomes play each other

    def __repr__(self) -> str:
        settings, runs = len(self.settings), len(self.jobs)
        return (
            f"<Report {self.html}: {text.plural(settings, 'setting')}, {text.plural(runs, 'run')}>"
        )

    def _repr_html_(self) -> str:
        pieces = list(map(inline.line, _verdict(self)))
        if self.settings:
            pieces.append(inline.table(SETTING_HEADER, list(map(setting_row, self.settings))))
            curves = charts.curves_chart(self.settings)
            pieces.append(inline.image(curves, SVG, "Learning curves"))
        return inline.block(*pieces, inline.line(f"The whole report is in {self.html}"))


@dataclass(frozen=True)
class RunReport:
    """The `html` file, and each role's table of `generations` against generations."""

    html: Path
    generations: Sequence[Crosstable]

    def __repr__(self) -> str:
        return f"<Report {self.html}>"

    def _repr_html_(self) -> str:
        tables = (inline.table(*generations_table(one)) for one in self.generations)
        return inline.block(*tables, inline.line(f"The whole report is in {self.html}"))


def write_run_report(
    run: RunFolder, catalog: Catalog, hardware: Hardware, role: str | None
) -> RunReport:
    report = RunReport(run.path / "report.html", generation_tables(run, catalog, hardware, role))
    chart = charts.ratings_chart(
        read_history(run.metrics), [one.role for one in report.generations]
    )
    parts = [
        *_head("Run", run.path.resolve().name),
        _tag("h2", "Rating"),
        _tag("p", "On the Elo scale, against fixed earlier champions. Generation 1's best has 0."),
        _image(chart, "The champion's rating by generation"),
        *_generations_section("Generations", report.generations),
    ]
    write_atomically(report.html, "\n".join([*parts, "</html>\n"]).encode())
    return report


def write_report(sweep: RunFolder, jobs: list[Job], catalog: Catalog, hardware: Hardware) -> Report:
    settings, first, generations = compare_settings(jobs), _finished(jobs)[0], []
    if "rating" in first.status["champion"]["score"]:
        with suppress(UserError, FileNotFoundError):  # the rest needs no code of the world's
            generations = generation_tables(first.folder, catalog, hardware, first.role)
    files = sweep.path / "report.html", sweep.path / "summary.csv"
    report = Report(*files, jobs, settings, generations)
    write_atomically(report.html, _page(sweep.path.resolve().name, report).encode())
    write_atomically(report.csv, _summary(report).encode())
    write_notice(sweep, jobs)
    return report


def _finished(jobs: Sequence[Job]) -> list[Job]:
    """Best first, where there is such an order."""
    return ranked(jobs) if has_ranking(jobs) else [job for job in jobs if job.state == "finished"]


def _verdict(report: Report) -> list[str]:
    sentences = conclusion(report.settings)
    if has_ranking(report.jobs):
        first = ranked(report.jobs)[0]
        score = f"Its held-out {first.criterion.name} is {text.score(first.held_out)}."
        sentences.append(" ".join([*choice_of_run(report.jobs), score]))
    return sentences + caveats(report.jobs)


def _page(title: str, report: Report) -> str:
    settings, finished, sentences = report.settings, _finished(report.jobs), _verdict(report)
    parts = [
        *_head("Sweep", title),
        f'<div class="verdict">{"".join(_tag("p", sentence) for sentence in sentences)}</div>',
        *(_settings_sections(settings) if settings else []),
        *_tournament_section(finished),
        *_generations_section(f"Generations of {finished[0].name}", report.generations),
        _tag("h2", "Runs"),
        _runs_table(finished),
    ]
    if unfinished := [job for job in report.jobs if job not in finished]:
        rows = ([job.name, job.state, job.status.get("error", "")] for job in unfinished)
        parts += [_tag("h2", "Left out"), _table(("run", "state", "error"), rows)]
    return "\n".join([*parts, "</html>\n"])


def _head(kind: str, title: str) -> list[str]:
    return [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        _tag("h1", f"{kind}: {title}"),
    ]


def _tournament_section(finished: Sequence[Job]) -> list[str]:
    header, rows = tournament_table(finished)
    how = "Each row's champion against each column's, on every side of the same test episodes."
    return [_tag("h2", "Tournament"), _tag("p", how), _table(header, rows)] if rows else []


def _generations_section(title: str, tables: Sequence[Crosstable]) -> list[str]:
    if not tables:
        return []
    how = (
        "The mean fitness of each row's best genome against each column's, over "
        f"{tables[0].episodes} test episodes. Blue is high for its column and orange low, so "
        "steady progress runs from orange at the top to blue at the bottom. Any other pattern "
        "shows a cycle, or something forgotten."
    )
    shown_tables = (_table(*generations_table(one), shades=_shades(one.fitness)) for one in tables)
    return [_tag("h2", title), _tag("p", how), *shown_tables]


def _shades(values: np.ndarray) -> list[list[str]]:
    """A background for each value, by its place in its column."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    with np.errstate(all="ignore"):
        places = np.nan_to_num(2 * (values - low) / (high - low) - 1, posinf=0, neginf=0)
    return [[f"{charts.color(int(x < 0))}{round(90 * abs(x)):02x}" for x in row] for row in places]


def _runs_table(finished: Sequence[Job]) -> str:
    header, rows = [*JOB_HEADER], [job_row(job) for job in finished]
    if (name := finished[0].criterion.name) != FITNESS:
        header += [f"validation {name}", f"test {name}"]
        for row, job in zip(rows, finished, strict=True):
            scores = text.number(_validation_metric(job)), text.score(job.held_out)
            row += scores if job.criterion.name == name else ("-", "-")
    return _table(header, rows)


def _validation_metric(job: Job) -> float | None:
    return None if job.criterion.obstacle else job.validation


def _settings_sections(settings: Sequence[Setting]) -> list[str]:
    name, unlike = settings[0].jobs[0].criterion.name, any(s.jobs[0].world for s in settings)
    warning = " The worlds differ, so fitness is not like for like." if unlike else ""
    leaders, (header, metrics) = len(charts.COLORS), metrics_table(settings)
    return [
        _tag("h2", "Held-out scores"),
        _tag(
            "p",
            "Each run's champion played test episodes that neither training nor selection saw. A "
            "dot is a setting's mean, a dash one seed, and a bar the 95% bootstrap interval over "
            "seeds, widened for their small number. The verdicts allow for comparing many "
            "settings at once." + warning,
        ),
        _table(SETTING_HEADER, map(setting_row, settings), keyed=True),
        *([_table(header, metrics, keyed=True)] if header[1:] else []),
        *(
            _image(charts.scores_chart(settings, key), f"Held-out {name} against {key}")
            for key in dict.fromkeys(key for setting in settings for key in setting.values)
        ),
        _tag("h2", "Learning curves"),
        _tag(
            "p",
            "A line is the mean over seeds and its band runs from the worst seed to the best, as "
            "far as every seed got. A dot marks the mean of the final champions."
            + warning
            + (f" Only the first {leaders} settings are drawn." if len(settings) > leaders else ""),
        ),
        _image(charts.curves_chart(settings), "Fitness against generations and against steps"),
    ]


def _tag(name: str, content: str) -> str:
    return f"<{name}>{escape(content)}</{name}>"


def _image(svg: bytes, description: str) -> str:
    return inline.image(svg, SVG, description)


def _table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    keyed: bool = False,
    shades: Sequence[Sequence[str]] = (),
) -> str:
    """With `keyed`, each row shows the colour that it has in the charts."""
    lines = ["".join(_tag("th", title) for title in header)]
    for place, (first, *cells) in enumerate(rows):
        key = f'<span style="color: {charts.color(place)}">●</span> ' if keyed else ""
        styles = [f' style="background: {one}"' for one in shades[place]] if shades else repeat("")
        rest = (
            f"<td{style}>{escape(cell)}</td>" for style, cell in zip(styles, cells, strict=False)
        )
        lines.append(f"<td>{key}{escape(first)}</td>{''.join(rest)}")
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f'<div class="table"><table>{body}</table></div>'


def _summary(report: Report) -> str:
    """A row per job, best first. Tied jobs share a rank."""
    finished = _finished(report.jobs)
    ranks: dict[float, int] = {}
    for rank, job in enumerate(finished if has_ranking(report.jobs) else (), 1):
        ranks.setdefault(job.merit, rank)
    settings = {job: setting for setting in report.settings for job in setting.jobs}
    rows = []
    for job in (*finished, *(job for job in report.jobs if job.state != "finished")):
        row = {"rank": None, "run": job.name, **job.values, **job.departures, "state": job.state}
        row |= {key: job.status.get(key) for key in ("generation", "steps", "seconds")}
        if job.state == "finished":
            fitness = job.test["fitness"]
            row["rank"] = ranks.get(job.merit)
            row["validation"] = job.score["validation"]
            if (name := job.criterion.name) != FITNESS:
                row[f"validation/{name}"] = _validation_metric(job)
            if job.tournament:
                row[f"test/{name}"] = job.held_out["mean"]
            row |= {"test": fitness["mean"], "test_sd": fitness["sd"], "test_n": fitness["n"]}
            row |= {f"metric/{name}": stats["mean"] for name, stats in job.test["metrics"].items()}
        if setting := settings.get(job):
            low, high = setting.interval or (None, None)
            row |= {"setting_mean": setting.mean, "setting_low": low, "setting_high": high}
            row["verdict"] = setting.verdict
        rows.append(row | {"error": job.status.get("error")})
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return buffer.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):  # a spreadsheet would run it
        return f"'{value}" if value.startswith(FORMULA_MARKS) else value
    return shown(value) if isinstance(value, list | bool) else value
