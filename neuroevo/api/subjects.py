"""Scoring, exporting and showing what has been trained."""

import os
import reprlib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from envs_torch.settings import expand
from neuroevo import text
from neuroevo.analysis.ablation import Ablation, AblationSettings, Fill, ablate_subject
from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import ConfigDirs, PathLike, dotted, listed, open_catalog, to_path
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import Layer, build_options, user_layer
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.environment_pool import reusing_environments
from neuroevo.errors import UserError
from neuroevo.rendering.gif import GifSettings, encode_gif
from neuroevo.rendering.replay import Replay, record_episode
from neuroevo.runs.ranking import top_subjects
from neuroevo.schema import build, typed
from neuroevo.storage import write_atomically
from neuroevo.store.folder import RunFolder
from neuroevo.subjects import Subject
from neuroevo.subjects.evaluation import (
    Evaluation,
    Trial,
    edits_since_training,
    evaluate_subject,
    load_subjects,
    unlike_worlds,
)
from neuroevo.subjects.exports import writer_for
from neuroevo.subjects.standings import leader
from neuroevo.sweeps.criteria import jobs_ranked_by, parse_criterion
from neuroevo.sweeps.tables import caveats, choice_of_run
from neuroevo.viewer.offline import PageSettings, encode_page
from neuroevo.viewer.watched import Choice, WatchedSubjects

if TYPE_CHECKING:
    from neuroevo.sweeps.report import Report
    from neuroevo.viewer.server import Viewer

SubjectLike = PathLike | Subject


def report(
    sweep: PathLike,
    *overrides: str,
    by: str | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> "Report":
    """Writes report.html and summary.csv in a sweep's folder.

    `by` is `"fitness"` or a metric, as `"-steps"` where lower is better. A metric is scored on the
    validation episodes, for which the overrides may name the world's class and the hardware.
    """
    from neuroevo.sweeps.report import write_report  # matplotlib is slow to import

    folder = RunFolder(to_path(sweep, "sweep"))
    user, catalog = _user_words(overrides, settings, config_dir)
    for key in (*grammar.parse(overrides), *dotted(settings)):
        if "." in key:
            raise UserError(f"A report shows runs as they were trained. Leave out {key}.")
    hardware = build_options(Hardware, user)
    return write_report(folder, jobs_ranked_by(folder, parse_criterion(by), catalog, hardware))


def load(
    subject: SubjectLike,
    *overrides: str,
    generation: int | None = None,
    by: str | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> Subject:
    """A subject's world, policy and genome; `.module()` gives its network."""
    return _subjects([subject], overrides, settings, generation, by, config_dir)[0][0]


@reusing_environments()
def compare(
    subjects: SubjectLike | Sequence[SubjectLike],
    *overrides: str,
    generation: int | None = None,
    by: str | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> list[Evaluation]:
    """Each subject's score in each of the same test episodes."""
    loaded, trial = _subjects(listed(subjects), overrides, settings, generation, by, config_dir)
    if len(loaded) > 1 and unlike_worlds(loaded):
        _tell(["The subjects' worlds differ, so their scores are not like for like."])
    engines = Engines()
    return [evaluate_subject(subject, trial, engines) for subject in loaded]


@overload
def evaluate(subject: SubjectLike, *overrides: str, **options: Any) -> dict[str, Any]: ...
@overload
def evaluate(
    subject: list[SubjectLike], *overrides: str, **options: Any
) -> list[dict[str, Any]]: ...
def evaluate(subject: Any, *overrides: str, **options: Any) -> Any:
    """What `neuroevo eval --json` prints. Takes the options of `compare`."""
    summaries = [evaluation.summary() for evaluation in compare(subject, *overrides, **options)]
    return summaries if isinstance(subject, list | tuple) else summaries[0]


@reusing_environments()
def ablate(
    subject: SubjectLike,
    *overrides: str,
    fill: Fill = "zero",
    each: bool = False,
    chart: PathLike | None = None,
    generation: int | None = None,
    by: str | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> Ablation:
    """Scores the subject without each input group in turn, or without `each` input."""
    how = build(AblationSettings, {"fill": fill, "each": each})
    if chart:
        from neuroevo.analysis import chart as charts  # matplotlib is slow to import

        charts.chart_format(to_path(chart, "chart"))
    [loaded], trial = _subjects([subject], overrides, settings, generation, by, config_dir)
    ablation = ablate_subject(loaded, trial, how)
    if chart:
        charts.write_chart(ablation, to_path(chart, "chart"))
    return ablation


def export(
    subject: SubjectLike,
    file: PathLike,
    *overrides: str,
    top: int | None = None,
    generation: int | None = None,
    by: str | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> list[Path]:
    """Writes a `.pt`, `.pt2` or `.onnx` file; with `top`, one numbered file for each place."""
    path, top = to_path(file, "file"), typed(top, int | None, "--top")
    write = writer_for(path)
    home = RunFolder(path.parent)
    if home.status.exists() and path in (home.best, home.checkpoint, home.start):
        raise UserError(f"{path} belongs to a run. Export to another file.")
    if top is not None and generation is not None:
        raise UserError("--top ranks the last generation, so it cannot go with --generation.")
    [loaded], trial = _subjects([subject], overrides, settings, generation, by, config_dir)
    files = {path: loaded}
    if top is not None:
        ranked = top_subjects(RunFolder(expand(loaded.label)), loaded, top, trial)
        files = {path.with_stem(f"{path.stem}-{n}"): one for n, one in enumerate(ranked, 1)}
    for target, one in files.items():
        write(one, target)
    return list(files)


def replay(
    subject: SubjectLike,
    file: PathLike,
    *overrides: str,
    episode: int = 1,
    generation: int | None = None,
    by: str | None = None,
    picture: dict[str, Any] | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> Replay:
    """Writes a test episode as a GIF, or as an HTML file that holds the viewer.

    `picture` may set `frames` and `hide`, and a GIF's `size`.
    """
    path, looks = to_path(file, "file"), typed(picture or {}, dict[str, Any], "picture")
    choice = build(Choice, {"episode": episode, "generation": generation}, "--")
    if path.suffix.lower() == ".html":
        page = build(PageSettings, looks, "--", "an HTML replay")
        watched = _watched([subject], overrides, settings, by, config_dir)
        write_atomically(path, encode_page(watched, choice, page))
        return watched.subject_episode(choice).replay()
    if path.suffix.lower() != ".gif":
        raise UserError(f"Cannot write a replay to {path}: its name must end in .gif or .html.")
    gif = build(GifSettings, looks, "--")
    [loaded], trial = _subjects([subject], overrides, settings, generation, by, config_dir)
    recorded = record_episode(loaded, trial, Engines(), choice.episode)
    write_atomically(path, encode_gif(recorded, gif))
    return recorded


def watch(
    subject: SubjectLike | Sequence[SubjectLike],
    *overrides: str,
    episode: int = 1,
    generation: int | None = None,
    by: str | None = None,
    port: int = 0,
    browser: bool = True,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> "Viewer":
    """Serves the viewer at `.url`, in the background. `.wait()` blocks; `.close()` stops it."""
    from neuroevo.viewer.server import Viewer  # aiohttp is slow to import

    subjects, port = listed(subject), typed(port, int, "--port")
    choice = build(Choice, {"episode": episode, "generation": generation}, "--")
    return Viewer(_watched(subjects, overrides, settings, by, config_dir), choice, port, browser)


def _subjects(
    subjects: Sequence[SubjectLike],
    overrides: Sequence[str],
    settings: dict[str, Any],
    generation: int | None,
    by: str | None,
    config_dir: ConfigDirs,
) -> tuple[list[Subject], Trial]:
    user, catalog = _user_words(overrides, settings, config_dir)
    names, generation = _resolved(subjects, by, user, catalog), _generation(generation)
    loaded, trial = load_subjects(names, user, catalog, generation)
    _tell(filter(None, map(partial(edits_since_training, catalog=catalog), names, loaded)))
    return loaded, trial


def _generation(generation: Any) -> int | None:
    return typed(generation, int | None, "--generation")


def _user_words(
    overrides: Sequence[str], settings: dict[str, Any], config_dir: ConfigDirs
) -> tuple[Layer, Catalog]:
    catalog = open_catalog(config_dir)
    return user_layer(grammar.parse(overrides) | dotted(settings), catalog), catalog


def _resolved(
    subjects: Sequence[SubjectLike], by: str | None, user: Layer, catalog: Catalog
) -> list[str | Subject]:
    """The subjects' names, with each sweep's leading run in its place."""
    if not subjects:
        raise UserError("Name at least one subject.")
    names, criterion = [_named(one) for one in subjects], parse_criterion(by)
    folders = {n: RunFolder(expand(one)) for n, one in enumerate(names) if isinstance(one, str)}
    sweeps = {n: folder for n, folder in folders.items() if folder.sweep.exists()}
    if criterion and not sweeps:
        raise UserError("--by chooses among the runs of a sweep, and no subject is a sweep.")
    for place, folder in sweeps.items():
        jobs = jobs_ranked_by(folder, criterion, catalog, build_options(Trial, user))
        names[place] = str(leader(jobs).folder.path)
        _tell([*choice_of_run(jobs), *caveats(jobs)])
    return names


def _tell(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        text.console(stderr=True).print(sentence)


def _named(subject: SubjectLike) -> str | Subject:
    if isinstance(subject, Subject):
        return subject
    if not (isinstance(subject, str | os.PathLike) and os.fspath(subject)):
        kinds = "a Run, a Subject, a path, champion:NAME or baseline:NAME"
        raise UserError(f"A subject is {kinds}, not {reprlib.repr(subject)}.")
    return os.fspath(subject)


def _watched(
    subjects: Sequence[SubjectLike],
    overrides: Sequence[str],
    settings: dict[str, Any],
    by: str | None,
    config_dir: ConfigDirs,
) -> WatchedSubjects:
    told: set[str | None] = {None}

    def load(some: Sequence[SubjectLike], generation: int | None) -> tuple[list[Subject], Trial]:
        user, catalog = _user_words(overrides, settings, config_dir)
        names = [_named(one) for one in some]
        loaded, trial = load_subjects(names, user, catalog, _generation(generation))
        edits = set(map(partial(edits_since_training, catalog=catalog), names, loaded))
        _tell(filter(None, edits - told))  # the viewer loads again and again
        told.update(edits)
        return loaded, trial

    return WatchedSubjects(
        _resolved(subjects, by, *_user_words(overrides, settings, config_dir)), load
    )
