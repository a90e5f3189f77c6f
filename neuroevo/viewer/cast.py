"""The subjects that a viewer was given, and the episodes that a page may ask of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from envs_torch import World
from envs_torch.settings import expand, require_range
from neuroevo.errors import UserError, did_you_mean
from neuroevo.evaluation import MAX_EPISODES, Trial
from neuroevo.hardware import Engines
from neuroevo.runs.folder import RunFolder
from neuroevo.subjects import Subject
from neuroevo.sweeps.standings import winner
from neuroevo.viewer.history import read_history
from neuroevo.viewer.tapes import PersonTape, SubjectTape

Loader = Callable[[Sequence[Any], int | None], tuple[list[Subject], Trial]]


@dataclass(frozen=True)
class Choice:
    """One episode of one subject."""

    subject: int = 0  # its place in the cast
    generation: int | None = None  # of a run; by default its champion plays
    place: str | None = None  # one of the world's `places`
    episode: int = 1
    off: tuple[str, ...] = ()  # input groups

    def __post_init__(self) -> None:
        require_range(self, "episode", low=1, high=MAX_EPISODES)


class Cast:
    """`load(sources, generation)` reads subjects under the user's overrides."""

    def __init__(self, sources: Sequence[Any], load: Loader) -> None:
        self._sources, self._load = [_winner_if_sweep(source) for source in sources], load
        self._folders = [_run_folder(source) for source in self._sources]
        self.reload()

    def __len__(self) -> int:
        return len(self._sources)

    def reload(self) -> None:
        """Reads every file again. After an error, the subjects stay as they were."""
        saved = [self._saved(number) for number in range(len(self))]
        self._subjects, self._trial = self._load(self._sources, None)
        self._read_when, self._engines = saved, Engines()

    def describe(self, choice: Choice) -> dict[str, Any]:
        """A subject, with the first frame of the chosen episode, which needs no compiling."""
        subject = self._subject(choice)
        poster = self._uncompiled(subject, choice)
        world, controls = poster.game.world, poster.game.world.controls
        return {
            "label": self._subjects[choice.subject].label,
            "world": subject.names["env"].rpartition(":")[2],
            "seed": self._trial.seed,
            "agents": world.agents,
            "places": list(world.places),
            "switches": list(world.inputs),
            "controls": controls
            and {
                "keys": dict(controls.keys),
                "mode": controls.mode,
                "pace": controls.steps_per_second,
            },
            "history": self.history(choice.subject),
            "poster": poster.chunk([0]) | self.caption(choice, world),
        }

    def caption(self, choice: Choice, world: World) -> dict[str, Any]:
        """Where an episode is played, and which generation its champion is from."""
        place = next((name for name, other in world.places.items() if other == world), None)
        born = self._subjects[choice.subject].origin.get("generation")
        return {"place": place, "born": born}

    def history(self, subject: int) -> dict[str, Any] | None:
        folder = self._folders[subject]
        return read_history(folder) if folder else None

    def subject_tape(self, choice: Choice) -> SubjectTape:
        subject = self._subject(choice)
        return SubjectTape(subject, self._trial, self._engines, choice.episode, choice.off)

    def person_tape(self, choice: Choice) -> PersonTape:
        tape = self._uncompiled(self._subject(choice), choice)
        return PersonTape(tape.game.world, tape.moment(0))

    def _uncompiled(self, subject: Subject, choice: Choice) -> SubjectTape:
        eager = replace(self._trial, device="cpu", engine="batched", compile=False)
        return SubjectTape(subject, eager, Engines(), choice.episode, ())

    def _subject(self, choice: Choice) -> Subject:
        number = choice.subject
        if not 0 <= number < len(self):
            raise UserError(f"There is no subject {number}.")
        if choice.generation is not None:
            [subject], _ = self._load([self._sources[number]], choice.generation)
        else:
            if (saved := self._saved(number)) != self._read_when[number]:
                [self._subjects[number]], _ = self._load([self._sources[number]], None)
                self._read_when[number] = saved
            subject = self._subjects[number]
        if choice.place is not None:
            places = subject.world.places
            if choice.place not in places:
                hint = did_you_mean(choice.place, places)
                raise UserError(f"This world has no place {choice.place}. {hint}")
            subject = replace(subject, policy=subject.policy.in_world(places[choice.place]))
        return subject

    def _saved(self, number: int) -> int | None:
        folder = self._folders[number]
        return folder.best.stat().st_mtime_ns if folder and folder.best.exists() else None


def _winner_if_sweep(source: Any) -> Any:
    folder = _run_folder(source)
    return winner(folder).folder.path if folder and folder.sweep.exists() else source


def _run_folder(source: Any) -> RunFolder | None:
    path = None if isinstance(source, Subject) else expand(source)
    return RunFolder(path) if path and path.is_dir() else None
