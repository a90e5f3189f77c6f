"""The interface that every search implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range


class Task(NamedTuple):
    """What a search works on."""

    fitness: Callable[[Tensor], Tensor]  # for each of `[genomes, genes]`, a number on the CPU
    origin: Tensor  # the genome to start around, on the device to search on
    trained: bool = False  # whether the origin is already good
    metrics: Callable[[], dict[str, Tensor]] = dict  # the world's, for the genomes scored last
    fused: bool = False  # whether the run compiles kernels for that device


class Searcher(Protocol):
    """A search under way."""

    def advance(self, seed: int) -> tuple[Tensor, Tensor]:
        """Makes and scores a generation: its genomes, and their fitness, -inf if not finite.

        All its randomness comes from `seed`. The next call may overwrite the tensors.
        """

    def favourites(self) -> list[Tensor]:
        """Genomes that deserve validation whatever the scores say, such as a centre."""

    def figures(self) -> dict[str, float]:
        """Numbers to log each generation."""

    def state_dict(self) -> dict[str, Any]:
        """Plain tensors from which `load_state_dict` carries on exactly."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


@runtime_checkable
class Rescorable(Protocol):
    """A searcher that can carry on in a changed world. Any other starts again from the champion."""

    def rescore(self) -> None:
        """Replaces every score that it holds by playing those genomes again."""


@runtime_checkable
class Illustrated(Protocol):
    """A searcher that has something to show in TensorBoard."""

    def pictures(self) -> dict[str, Scene]: ...


@dataclass(frozen=True)
class Search(ABC):
    """A frozen dataclass of a search's settings."""

    population: int = 256

    FIXED_ON_RESUME: ClassVar[tuple[str, ...]] = ()
    INSTEAD: ClassVar[dict[str, str]] = {}  # its own setting for one that other searches have
    COPIES: ClassVar[int] = 3  # of the population, in memory at its peak
    MATRICES: ClassVar[int] = 0  # of genes × genes, likewise
    LEANER: ClassVar[str] = "ga"  # the search to use where those do not fit

    def __post_init__(self) -> None:
        require_range(self, "population", low=2, high=2**24)

    def check_teams(self, agents: int) -> None:
        """Raise unless the genomes that play at once fill teams of this many agents."""
        if spare := self.population % agents:
            raise SettingError(
                "population",
                f"must be a multiple of the {agents} agents that play together, such as "
                f"{self.population - spare + agents}, not {self.population}",
            )

    @abstractmethod
    def start(self, task: Task) -> Searcher: ...
