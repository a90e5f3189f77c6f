"""A subject among those that it plays with or against, as an engine takes them."""

from pathlib import PurePath
from typing import Any, NamedTuple

from torch import Tensor

from envs_torch.roles import side_names
from neuroevo.engines import Engine
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.engines.seating import Seating
from neuroevo.policies import Policy
from neuroevo.subjects.subject import Subject


class Seat(NamedTuple):
    side: str  # a role, or the name of an agent
    label: str  # of who plays it


class Lineup:
    """`players` are in the order of a game's fitness, and `seat` is the subject's place there.

    A subject that plays by itself, or with its own clones, has no `seating` and no `seat`.
    """

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.players, self.seat = [subject, *subject.others], 0 if subject.others else None
        if subject.role:
            by_role = subject.by_role()
            self.players, self.seat = list(by_role.values()), list(by_role).index(subject.role)
        has_rival = subject.others and not subject.role
        self.world = subject.world.for_matches() if has_rival else subject.world.for_evaluation()
        policies = tuple(one.policy for one in self.players)
        self.seating = None if self.seat is None else Seating(self.world, policies)

    @property
    def policy(self) -> Policy:
        return self.seating or self.subject.policy

    @property
    def seats(self) -> list[Seat]:
        """One for each player. None, where the subject plays by itself."""
        if not self.seating:
            return []
        sides = list(side_names(self.world))
        if not self.subject.role:
            own = sides.pop(self.subject.side)
            sides = [own, sides[0] if len(sides) == 1 else "the others"]
        return [Seat(side, one.label) for side, one in zip(sides, self.players, strict=True)]

    def engine(self, hardware: Hardware, engines: Engines) -> Engine:
        return engines.get(self.world, self.policy, hardware)

    def teams(self, genomes: Tensor | None = None) -> Tensor:
        """The engine's genes for the subject's genome, or for `[..., genes]` others in its seat."""
        own = self.subject.genome if genomes is None else genomes
        if not self.seating:
            return own
        parts = [own if n == self.seat else one.genome for n, one in enumerate(self.players)]
        return self.seating.join(parts, self.subject.side)

    def own(self, observation: Any) -> Any:
        """The subject's part of one episode's observation."""
        if self.subject.role:
            return observation[self.subject.role]
        if self.seating:
            return {group: rows[self.subject.side] for group, rows in observation.items()}
        return observation


def without_folders(seats: list[Seat]) -> list[Seat]:
    """For a file that may be passed on. The last folder stays where it tells two apart."""
    labels = {seat.label for seat in seats}
    depth = 1 if len({PurePath(label).name for label in labels}) == len(labels) else 2
    return [Seat(side, "/".join(PurePath(label).parts[-depth:])) for side, label in seats]
