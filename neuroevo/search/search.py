"""The interface that every search implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from neuroevo.policies import Policy
from neuroevo.search.outcome import Outcome


class Task(NamedTuple):
    """What a search works on."""

    origin: Tensor  # the `[G]` genome to start around, on the device to search on
    trained: bool = False  # whether the origin is already good
    fused: bool = False  # whether the run compiles kernels for that device
    policy: Policy | None = None  # which may have a `mutate` and a `cross` for its own genes


class Searcher(ABC):
    """A search under way. One of your own needs only `ask` and `tell`, and no base class."""

    restart_reason: str | None = None  # why it could not take up the state that it was given

    @abstractmethod
    def ask(self, seed: int) -> Tensor:
        """The `[P, G]` genomes to play next. All its randomness comes from `seed`."""

    @abstractmethod
    def tell(self, outcome: Outcome) -> None:
        """Takes the scores of those genomes."""

    @abstractmethod
    def scored(self) -> tuple[Tensor, Tensor]:
        """The genomes that it holds and their fitness, for the log. By default, the last asked."""

    @abstractmethod
    def rescore(self, outcome: Outcome) -> None:
        """Takes new scores for `scored()`, after a resume in a changed world.

        Without it, a search starts again from the champion.
        """

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Plain tensors and numbers from which `load_state_dict` carries on exactly.

        Without the two, a resume repeats every `ask` and `tell` with the stored scores.
        """

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes up what `state_dict` gave."""

    def favourites(self) -> list[Tensor]:
        """`[G]` genomes that deserve validation whatever the scores say, such as a centre."""
        return []

    def figures(self) -> dict[str, float]:
        """Numbers to log each generation."""
        return {}

    def pictures(self) -> dict[str, Scene]:
        """Scenes for TensorBoard, drawn at each checkpoint."""
        return {}

    def notices(self) -> list[str]:
        """What the user should be told, since the last call."""
        return []


@dataclass(frozen=True)
class Search(ABC):
    """A frozen dataclass of a search's settings."""

    population: int = 256

    FIXED_ON_RESUME: ClassVar[tuple[str, ...]] = ()
    INSTEAD: ClassVar[dict[str, str]] = {}  # its own setting for one that other searches have
    POLICY: ClassVar[str | None] = None  # the only one that it can evolve, if there is such a one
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
    def start(self, task: Task) -> Searcher:
        """Gives an object with `ask(seed)` and `tell(outcome)`."""
