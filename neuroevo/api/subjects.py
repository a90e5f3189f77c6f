"""Scoring and exporting what has been trained."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

from envs_torch.settings import expand
from neuroevo.analysis.ablation import Ablation, AblationSettings, Fill, ablate_subject
from neuroevo.api.loading import Seats, SubjectLike, open_network, open_subjects, tell, user_words
from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import ConfigDirs, PathLike, dotted, listed, to_path
from neuroevo.config.layers import build_options
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.environment_pool import reusing_environments
from neuroevo.errors import UserError
from neuroevo.runs.ranking import top_subjects
from neuroevo.schema import build, typed
from neuroevo.store.folder import RunFolder
from neuroevo.store.history import read_history
from neuroevo.subjects import Subject
from neuroevo.subjects.evaluation import (
    Summary,
    evaluate_subject,
    unlike_worlds,
)
from neuroevo.subjects.exports import writer_for
from neuroevo.subjects.matches import play_match
from neuroevo.sweeps.criteria import jobs_ranked_by, parse_criterion


def report(
    sweep: PathLike,
    *overrides: str,
    by: str | None = None,
    role: str | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> Any:
    """Writes report.html and summary.csv in a sweep's folder, and gives a `Report`.

    For one run in which genomes played each other, it writes report.html and gives a `RunReport`.

    `by` is `"fitness"` or a metric, as `"-steps"` where lower is better. A metric is scored on the
    validation episodes, for which the overrides may name the world's class and the hardware.
    With a `role`, it shows that role alone, and ranks a sweep by it.
    """
    from neuroevo.sweeps.report import write_report, write_run_report  # matplotlib is slow

    folder = RunFolder(to_path(sweep, "sweep"))
    user, catalog = user_words(overrides, settings, config_dir)
    for key in (*grammar.parse(overrides), *dotted(settings)):
        if "." in key:
            raise UserError(f"A report shows runs as they were trained. Leave out {key}.")
    hardware, role = build_options(Hardware, user), typed(role, str | None, "--role")
    if "rating" in read_history(folder.metrics):
        if by is not None:
            raise UserError(
                f"--by chooses among the runs of a sweep, and {folder.path} is one run."
            )
        return write_run_report(folder, catalog, hardware, role)
    jobs = jobs_ranked_by(folder, parse_criterion(by), catalog, hardware, role)
    return write_report(folder, jobs, catalog, hardware)


def load(
    subject: SubjectLike,
    *overrides: str,
    generation: int | None = None,
    by: str | None = None,
    role: str | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> Subject:
    """A subject's world, policy and genome; `.module()` gives its network."""
    opened = open_subjects([subject], overrides, settings, generation, by, config_dir, Seats(role))
    return opened.subjects[0]


@reusing_environments()
def compare(
    subjects: SubjectLike | Sequence[SubjectLike],
    *overrides: str,
    generation: int | None = None,
    by: str | None = None,
    role: str | None = None,
    against: Any = None,
    side: str | int | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> list[Any]:
    """Each subject's `Evaluation` on the same test episodes, or its `Match` `against` another."""
    seats, engines = Seats(role, against, side), Engines()
    opened = open_subjects(listed(subjects), overrides, settings, generation, by, config_dir, seats)
    loaded, opponent, trial = opened.subjects, opened.opponent, opened.trial
    if len(loaded) > 1 and unlike_worlds(loaded):
        tell(["The subjects' worlds differ, so their scores are not like for like."])
    if opponent:
        return [play_match(subject, opponent, trial, engines, side=side) for subject in loaded]
    return [evaluate_subject(subject, trial, engines) for subject in opened.scored(side, engines)]


@overload
def evaluate(subject: SubjectLike, *overrides: str, **options: Any) -> dict[str, Any]: ...
@overload
def evaluate(
    subject: list[SubjectLike], *overrides: str, **options: Any
) -> list[dict[str, Any]]: ...
def evaluate(subject: Any, *overrides: str, **options: Any) -> Any:
    """What `neuroevo eval --json` prints. Takes the options of `compare`."""
    summaries = [Summary(one.summary()) for one in compare(subject, *overrides, **options)]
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
    role: str | None = None,
    against: Any = None,
    side: str | int | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> Ablation:
    """Scores the subject without each input group in turn, or without `each` input."""
    how = build(AblationSettings, {"fill": fill, "each": each})
    if chart:
        from neuroevo.analysis import chart as charts  # matplotlib is slow to import

        charts.chart_format(to_path(chart, "chart"))
    seats = Seats(role, against, side)
    opened = open_subjects([subject], overrides, settings, generation, by, config_dir, seats)
    ablation = ablate_subject(opened.scored(side, Engines())[0], opened.trial, how)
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
    role: str | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> list[Path]:
    """Writes a `.pt`, `.pt2`, `.onnx` or `.py` file; with `top`, a numbered one for each place."""
    path, top = to_path(file, "file"), typed(top, int | None, "--top")
    write = writer_for(path)
    home = RunFolder(path.parent)
    if home.status.exists() and path in (home.best, home.checkpoint, home.start):
        raise UserError(f"{path} belongs to a run. Export to another file.")
    if top is not None and generation is not None:
        raise UserError("--top ranks the last generation, so it cannot go with --generation.")
    words = overrides, settings, generation, by, config_dir
    if top is None:
        files = {path: (loaded := open_network(subject, *words, role))}
    else:
        opened = open_subjects([subject], *words, Seats(role))
        [loaded] = opened.subjects
    # A .pt holds every role, and one that is named knows which it is about.
    knows_role = isinstance(subject, Subject) or str(subject).lower().endswith(".pt")
    if loaded.role and not (role or knows_role or (path.suffix.lower() == ".pt" and top is None)):
        roles = " or ".join(str(one.role) for one in (loaded, *loaded.others))
        raise UserError(f"{loaded.label} has a network for each role. Add --role {roles}.")
    if top is not None:
        folder = RunFolder(expand(loaded.label))
        ranked = top_subjects(folder, loaded, top, opened.trial, opened.catalog)
        files = {path.with_stem(f"{path.stem}-{n}"): one for n, one in enumerate(ranked, 1)}
    for target, one in files.items():
        write(one, target)
    return list(files)
