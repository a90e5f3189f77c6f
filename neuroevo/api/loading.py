"""From the arguments of the API's functions to loaded subjects."""

import os
import reprlib
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from envs_torch.settings import expand
from neuroevo import text
from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import ConfigDirs, PathLike, dotted, open_catalog
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import Layer, build_options, user_layer
from neuroevo.errors import UserError
from neuroevo.schema import typed
from neuroevo.store.folder import RunFolder
from neuroevo.subjects import Subject, build_subject, read_subject
from neuroevo.subjects.evaluation import (
    Trial,
    edits_since_training,
    load_subjects,
)
from neuroevo.subjects.fitting import outline_subject
from neuroevo.subjects.standings import leader
from neuroevo.sweeps.criteria import jobs_ranked_by, parse_criterion
from neuroevo.sweeps.tables import caveats, choice_of_run
from neuroevo.viewer.watched import WatchedSubjects

SubjectLike = PathLike | Subject


def open_subjects(
    subjects: Sequence[SubjectLike],
    overrides: Sequence[str],
    settings: dict[str, Any],
    generation: int | None,
    by: str | None,
    config_dir: ConfigDirs,
) -> tuple[list[Subject], Trial]:
    user, catalog = user_words(overrides, settings, config_dir)
    names, generation = _resolved(subjects, by, user, catalog), _generation(generation)
    loaded, trial = load_subjects(names, user, catalog, generation)
    tell(filter(None, map(partial(edits_since_training, catalog=catalog), names, loaded)))
    return loaded, trial


def open_network(
    subject: SubjectLike,
    overrides: Sequence[str],
    settings: dict[str, Any],
    generation: int | None,
    by: str | None,
    config_dir: ConfigDirs,
) -> Subject:
    """A subject that will not be played, so a plain network does without its world if it must."""
    user, catalog = user_words(overrides, settings, config_dir)
    build_options(Trial, user)
    [name] = _resolved([subject], by, user, catalog)
    stored = read_subject(name, catalog, _generation(generation))
    try:
        loaded = build_subject(stored, user, catalog)
    except UserError:
        if user.keys() & {"env", "policy"} or not (outline := outline_subject(stored, catalog)):
            raise
        return outline
    tell(filter(None, [edits_since_training(name, loaded, catalog)]))
    return loaded


def _generation(generation: Any) -> int | None:
    return typed(generation, int | None, "--generation")


def user_words(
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
        tell([*choice_of_run(jobs), *caveats(jobs)])
    return names


def tell(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        text.console(stderr=True).print(sentence)


def _named(subject: SubjectLike) -> str | Subject:
    if isinstance(subject, Subject):
        return subject
    if not (isinstance(subject, str | os.PathLike) and os.fspath(subject)):
        kinds = "a Run, a Subject, a path, champion:NAME or baseline:NAME"
        raise UserError(f"A subject is {kinds}, not {reprlib.repr(subject)}.")
    return os.fspath(subject)


def watched_subjects(
    subjects: Sequence[SubjectLike],
    overrides: Sequence[str],
    settings: dict[str, Any],
    by: str | None,
    config_dir: ConfigDirs,
) -> WatchedSubjects:
    told: set[str | None] = {None}

    def load(some: Sequence[SubjectLike], generation: int | None) -> tuple[list[Subject], Trial]:
        user, catalog = user_words(overrides, settings, config_dir)
        names = [_named(one) for one in some]
        loaded, trial = load_subjects(names, user, catalog, _generation(generation))
        edits = set(map(partial(edits_since_training, catalog=catalog), names, loaded))
        tell(filter(None, edits - told))  # the viewer loads again and again
        told.update(edits)
        return loaded, trial

    return WatchedSubjects(
        _resolved(subjects, by, *user_words(overrides, settings, config_dir)), load
    )
