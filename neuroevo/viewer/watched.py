"""The subjects that a viewer was given, and the episodes that a page may ask of them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_leaves

from envs_torch.settings import expand, require_range
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError, did_you_mean
from neuroevo.store.folder import RunFolder
from neuroevo.store.populations import even_rows
from neuroevo.subjects import Subject
from neuroevo.subjects.evaluation import MAX_EPISODES, Trial, play_alone
from neuroevo.subjects.fitting import fit_genome
from neuroevo.subjects.lineup import Lineup, without_folders
from neuroevo.subjects.opponents import facing, is_rival
from neuroevo.subjects.subject import Stored
from neuroevo.viewer.common_world import (
    changed_by_places,
    first_of_its_kind,
    in_world_of,
    judged_settings,
)
from neuroevo.viewer.episodes import (
    Episode,
    PersonEpisode,
    PersonsMatch,
    PopulationEpisode,
    SubjectEpisode,
)
from neuroevo.viewer.followed_run import FollowedRun
from neuroevo.viewer.history import History
from neuroevo.viewer.overlays import overlay_names
from neuroevo.viewer.populations import Layout, Populations, Shown
from neuroevo.viewer.sides import describe_agents, persons_seat

Loader = Callable[[Sequence[Any]], tuple[list[Subject], Subject | None, Trial]]

OPENING_EPISODES = 5
FLEETING = 0.1  # of a later episode's steps


@dataclass(frozen=True)
class Choice:
    """One episode of one subject."""

    subject: int = 0  # its place among the subjects
    generation: int | None = None  # of a run; by default its champion plays
    place: str | None = None  # one of the world's `places`
    episode: int = 1
    off: tuple[str, ...] = ()  # input groups
    population: bool = False  # whether the generation plays, and not only its best genome
    layout: Layout = "auto"  # of a population
    member: int | None = None  # who plays alone: a place in the generation's sample

    def __post_init__(self) -> None:
        require_range(self, "episode", low=1, high=MAX_EPISODES)


class WatchedSubjects:
    """`load(sources)` reads subjects, and their opponent if any, under the user's overrides.

    Worlds are built by `reload` alone, all at once, and `version` counts the times. A generation or
    a new champion brings only its genome, so two episodes of one version share their files.
    """

    def __init__(self, sources: Sequence[Any], load: Loader, side: str | int | None = None) -> None:
        self._sources, self._load, self._side = sources, load, side
        folders = enumerate(map(_run_folder, self._sources))
        self._folders = {number: folder for number, folder in folders if folder}
        self._histories: dict[int, History] = {}
        self.version = 0
        self.reload()

    def __len__(self) -> int:
        return len(self._sources)

    def reload(self) -> None:
        """Reads every file again. After an error, the subjects stay as they were."""
        runs = {number: FollowedRun(folder) for number, folder in self._folders.items()}
        own, opponent, trial = self._load(self._sources)
        for number, run in runs.items():
            run.role = own[number].role
            self._histories.setdefault(number, History(run.folder, run.role))
        subjects = [in_world_of(own[first_of_its_kind(one, own)], one) for one in own]
        for seated in [facing(subject, opponent, self._side) for subject in subjects]:
            if self.version:  # an edited world may load, and then fail to start or to draw
                self._uncompiled(seated, Choice()).chunk([0])
        self._opponent = opponent
        self._own_rules = {n: run.was_scored_like(subjects[n]) for n, run in runs.items()}
        self._own_settings = [judged_settings(one.world) for one in own]
        self._runs, self._subjects, self._trial, self._engines = runs, subjects, trial, Engines()
        self._populations = {
            number: Populations(run.folder, run.role, partial(run.fit, subjects[number].policy))
            for number, run in runs.items()
        }
        self.version += 1

    def follow_runs(self) -> None:
        """Takes new champions. A run that was resumed under other rules has everything reloaded."""
        for number, run in self._runs.items():
            if champion := run.newly_saved():
                if run.has_changed(champion):
                    return self.reload()
                self._subjects[number] = _with_genome(self._subjects[number], champion)

    def available(self, choice: Choice) -> Choice:
        """A long run of large genomes keeps only some generations: the last up to the one asked."""
        if choice.population:
            sample = self.populations(choice.subject).sample(choice.generation)
            return replace(choice, generation=sample.generation)
        if choice.generation is None or choice.subject not in self._histories:
            return choice
        kept = self._histories[choice.subject].kept()
        nearest = choice.generation - (choice.generation - 1) % kept.step
        return replace(choice, generation=nearest) if nearest in kept else choice

    def lasting(self, choice: Choice) -> Choice:
        """The first episode that is not over far sooner than one of the next few."""
        lineup = Lineup(self._subject(choice))
        engine = lineup.engine(self._trial, self._engines)
        episodes = engine.reset(replace(self._trial, episodes=OPENING_EPISODES).keys)
        steps = play_alone(engine, lineup.teams()[None], episodes).steps[0]
        return replace(choice, episode=1 + int((steps >= FLEETING * steps.max()).int().argmax()))

    def populations(self, subject: int) -> Populations:
        if subject not in self._populations:
            label = self._subject(Choice(subject)).label
            raise UserError(f"Only a run folder has a population, and {label} is none.")
        return self._populations[subject]

    def describe_all(self, opening: Choice) -> dict[str, Any]:
        others = (Choice(number, episode=opening.episode) for number in range(1, len(self)))
        subjects = [self.describe(choice) for choice in (opening, *others)]
        return {"subjects": subjects, "version": self.version}

    def describe(self, choice: Choice) -> dict[str, Any]:
        """A subject, with the first frame of the chosen episode, which needs no compiling."""
        subject = self._subject(choice)
        poster = self._uncompiled(subject, choice)
        world, agents = poster.game.world, describe_agents(Lineup(subject))
        seat = persons_seat(subject, poster.moment(0).state)
        controls = seat.controls if seat else None if subject.role else world.controls
        return {
            "label": subject.label,
            "world": subject.names["env"].rpartition(":")[2],
            "kind": first_of_its_kind(subject, self._subjects),
            "settings": judged_settings(subject.world),
            "ownSettings": self._own_settings[choice.subject],
            "seed": self._trial.seed,
            **agents,
            "places": list(world.places),
            "changedByPlaces": changed_by_places(subject.world),
            "switches": list(subject.policy.world.inputs),
            "overlays": overlay_names(world, poster.moment(0).state),
            "judgedApart": subject.world.genome_per_agent or bool(subject.role),
            "controls": controls
            and {
                "keys": dict(controls.keys),
                "mode": controls.mode,
                "pace": controls.steps_per_second,
                "side": seat and seat.lineup.seats[seat.lineup.seat or 0].side,
                "agent": seat and seat.agent,
                "byRole": bool(subject.role),
            },
            "history": self.history(choice.subject),
            "poster": poster.chunk([0], (agents["ownAgents"] or [0])[0])
            | self.caption(choice, poster),
        }

    def caption(self, choice: Choice, episode: Episode) -> dict[str, Any]:
        """Who plays an episode and where, how it starts, and who the champion is at the time."""
        world, champion = episode.game.world, self._subjects[choice.subject]
        # Room for what has yet to be sensed is empty, and is as large as the subject's own senses.
        start = [leaf for leaf in tree_leaves(episode.moment(0).state) if leaf.any()]
        return {
            "standing": self._standing(choice),
            "match": self._match(choice),
            "episode": choice.episode,
            "place": next((name for name, other in world.places.items() if other == world), None),
            "generation": choice.generation,
            "start": _digest(*start),
            "champion": _identity(champion),
            "fromGeneration": champion.origin.get("generation"),
        }

    def history(self, subject: int) -> dict[str, Any] | None:
        if subject not in self._histories:
            return None
        champion, own_rules = _identity(self._subjects[subject]), self._own_rules[subject]
        return self._histories[subject].read() | {"champion": champion, "ownRules": own_rules}

    def is_training(self, subject: int) -> bool:
        history = self.history(subject)
        return bool(history and history["state"] == "running" and not history["silent"])

    def episode(self, choice: Choice) -> Episode:
        if choice.population and choice.member is None:
            return PopulationEpisode(*self.population(choice))
        return self.subject_episode(choice)

    def population(self, choice: Choice) -> Shown:
        lineup, populations = Lineup(self._subject(choice)), self.populations(choice.subject)
        engine = lineup.engine(self._trial, self._engines)
        keys = replace(self._trial, episodes=choice.episode).keys
        return populations.show(choice.generation, choice.layout, engine, lineup, keys)

    def subject_episode(self, choice: Choice) -> SubjectEpisode:
        subject = self._subject(choice)
        return SubjectEpisode(subject, self._trial, self._engines, choice.episode, choice.off)

    def person_episode(self, choice: Choice) -> PersonEpisode:
        rival = self._uncompiled(subject := self._subject(choice), choice)
        if seat := persons_seat(subject, rival.moment(0).state):
            start = self._uncompiled(seat.lineup.subject, choice)
            return PersonsMatch(seat, start.game, start.moment(0))
        if subject.role:
            raise UserError("No role declares controls, so only policies can play this world.")
        return PersonEpisode(rival.game.world, rival.moment(0))

    def _match(self, choice: Choice) -> str | None:
        """Which side the subject plays, and against whom."""
        lineup = Lineup(self._subject(choice))
        if lineup.seat is None:
            return None
        seats = without_folders(lineup.seats)
        own = seats.pop(lineup.seat)
        if self._opponent:
            sides = " and ".join(seat.side for seat in seats)
            return f"as {own.side} against {seats[0].label} as {sides}"
        if choice.population:
            return f"as {own.side} against the champion"
        return f"as {own.side}" if lineup.subject.role else f"as {own.side} against itself"

    def _standing(self, choice: Choice) -> dict[str, Any] | None:
        """The size of the generation on show, and its member's rank in training."""
        if not choice.population:
            return None
        populations = self.populations(choice.subject)
        sample = populations.sample(choice.generation)
        ranks = even_rows(sample.population, len(sample.genomes)) + 1
        return {
            "population": sample.population,
            "kept": len(sample.genomes),
            "rank": None if choice.member is None else int(ranks[choice.member]),
            "caveat": populations.caveat(),
        }

    def _uncompiled(self, subject: Subject, choice: Choice) -> SubjectEpisode:
        eager = replace(self._trial, device="cpu", engine="batched", compile=False)
        return SubjectEpisode(subject, eager, Engines(), choice.episode, ())

    def _subject(self, choice: Choice) -> Subject:
        number = choice.subject
        if not 0 <= number < len(self):
            raise UserError(f"There is no subject {number}.")
        subject, opponent = self._subjects[number], self._opponent
        if choice.population:
            if not opponent and is_rival(subject):  # against itself, every genome would draw
                opponent = subject
            genomes = self.populations(number).sample(choice.generation).genomes
            if not 0 <= (choice.member or 0) < len(genomes):
                raise UserError(f"This generation's sample has no genome {choice.member}.")
            subject = replace(subject, genome=genomes[choice.member or 0])
        elif choice.generation is not None:
            if number not in self._runs:
                raise UserError(f"Only a run folder has generations, and {subject.label} is none.")
            subject = _with_genome(subject, self._runs[number].read(choice.generation))
        if choice.place is not None:
            places = subject.world.places
            if choice.place not in places:
                hint = did_you_mean(choice.place, places)
                raise UserError(f"This world has no place {choice.place}. {hint}")
            return facing(subject, opponent, self._side).in_world(places[choice.place])
        return facing(subject, opponent, self._side)


def _with_genome(subject: Subject, stored: Stored) -> Subject:
    others = tuple(_with_genome(one, stored.in_role(one.role)) for one in subject.others)
    genome = fit_genome(stored, subject.policy)
    return replace(subject, genome=genome, origin=stored.origin, others=others)


def _identity(champion: Subject) -> str:
    genomes = (one.genome for one in (champion, *champion.others))
    return f"{champion.origin.get('generation')} {_digest(*genomes)}"


def _digest(*tensors: Tensor) -> str:
    content = b"".join(leaf.cpu().double().numpy().tobytes() for leaf in tensors)
    return hashlib.sha256(content).hexdigest()[:16]


def _run_folder(source: Any) -> RunFolder | None:
    path = None if not isinstance(source, str) else expand(source)
    return RunFolder(path) if path and path.is_dir() else None
