"""From the arguments of the API's functions to loaded subjects."""

import os
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from envs_torch.settings import expand
from neuroevo import text
from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import ConfigDirs, PathLike, dotted, open_catalog
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import Layer, build_options, user_layer
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.policies import Policy
from neuroevo.schema import typed
from neuroevo.store.folder import RunFolder
from neuroevo.subjects import Subject, build_subject
from neuroevo.subjects.evaluation import (
    Trial,
    edits_since_training,
    load_subjects,
    with_role,
)
from neuroevo.subjects.fitting import outline_subject
from neuroevo.subjects.naming import Named, read_named
from neuroevo.subjects.opponents import (
    can_meet,
    facing,
    require_meeting,
    settings_note,
    usual_opponent,
)
from neuroevo.subjects.standings import leader
from neuroevo.sweeps.criteria import jobs_ranked_by, parse_criterion
from neuroevo.sweeps.tables import caveats, choice_of_run
from neuroevo.viewer.watched import WatchedSubjects

SubjectLike = PathLike | Subject


class Seats(NamedTuple):
    """Who plays where."""

    role: str | None = None
    against: Named | PathLike | None = None
    side: str | int | None = None


@dataclass(frozen=True)
class Opened:
    names: list[Named]
    subjects: list[Subject]
    opponent: Subject | None
    trial: Trial
    catalog: Catalog

    def scored(self, side: str | int | None, engines: Engines) -> list[Subject]:
        """The subjects as they are scored. Those that need an opponent share the first one's."""
        seated, usual = [], dict[str, Subject | None]()
        for name, subject in zip(self.names, self.subjects, strict=True):
            if (kind := f"{type(subject.world).__name__} {subject.role}") in usual:
                opponent = usual[kind]
            else:
                find = partial(usual_opponent, name, subject, self.trial, self.catalog, engines)
                opponent = self.opponent or find()
                usual[kind] = opponent or (subject if subject.role else None)
            if not self.opponent and opponent and not can_meet(subject, opponent):
                opponent = usual_opponent(name, subject, self.trial, self.catalog, engines)
            alone = opponent is None and side is None
            if not alone:
                every_side = side is None and not subject.role
                subject = replace(facing(subject, opponent, side), every_side=every_side)
            seated.append(subject)
        return seated


def open_subjects(
    subjects: Sequence[SubjectLike],
    overrides: Sequence[str],
    settings: dict[str, Any],
    generation: int | None,
    by: str | None,
    config_dir: ConfigDirs,
    seats: Seats,
) -> Opened:
    user, catalog = user_words(overrides, settings, config_dir)
    names, against = _with_opponent(subjects, seats.against, by, user, catalog)
    opened = _opened(names, against, seats.role, user, catalog, _generation(generation))
    tell(_notes(opened, against))
    return opened


def _with_opponent(
    subjects: Sequence[SubjectLike], against: Any, by: str | None, user: Layer, catalog: Catalog
) -> tuple[list[Named], Named | None]:
    if not subjects:
        raise UserError("Name at least one subject.")
    if against is None:
        return _resolved(subjects, by, user, catalog), None
    *names, against = _resolved([*subjects, against], by, user, catalog)
    return names, against


def _opened(
    names: Sequence[Named],
    against: Named | None,
    role: Any,
    user: Layer,
    catalog: Catalog,
    generation: int | None = None,
) -> Opened:
    role = typed(role, str | None, "--role")
    loaded, trial = load_subjects(names, user, catalog, generation, role, against)
    opponent = None if against is None else loaded.pop()
    for subject in loaded if opponent else ():
        assert opponent
        require_meeting(subject, opponent)
    return Opened(list(names), loaded, opponent, trial, catalog)


def _notes(opened: Opened, against: Named | None) -> list[str]:
    named = list(zip(opened.names, opened.subjects, strict=True))
    notes = []
    if opened.opponent and against:
        named.append((against, opened.opponent))
        notes = [settings_note(subject, opened.opponent) for subject in opened.subjects]
    notes += [edits_since_training(name, subject, opened.catalog) for name, subject in named]
    return list(dict.fromkeys(filter(None, notes)))


def open_network(
    subject: SubjectLike,
    overrides: Sequence[str],
    settings: dict[str, Any],
    generation: int | None,
    by: str | None,
    config_dir: ConfigDirs,
    role: str | None,
) -> Subject:
    """A subject that will not be played, so a plain network does without its world if it must."""
    user, catalog = user_words(overrides, settings, config_dir)
    build_options(Trial, user)
    [name] = _resolved([subject], by, user, catalog)
    stored = read_named(name, catalog, _generation(generation))
    stored = with_role(stored, typed(role, str | None, "--role"))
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
) -> list[Named]:
    """The subjects' names, with each sweep's leading run in its place."""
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


def _named(subject: Any) -> Named:
    is_class = isinstance(subject, type) and issubclass(subject, Policy)
    if is_class or isinstance(subject, Subject | Policy):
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
    seats: Seats = Seats(),  # noqa: B008
) -> WatchedSubjects:
    told: set[str] = set()
    words = partial(user_words, overrides, settings, config_dir)
    names, against = _with_opponent(subjects, seats.against, by, *words())

    def load(some: Sequence[Named]) -> tuple[list[Subject], Subject | None, Trial]:
        opened = _opened(some, against, seats.role, *words())
        notes = _notes(opened, against)
        tell(note for note in notes if note not in told)  # the viewer loads again and again
        told.update(notes)
        return opened.subjects, opened.opponent, opened.trial

    return WatchedSubjects(names, load, seats.side)
