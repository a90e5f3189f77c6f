"""The interface that every policy implements."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from envs_torch import Observation, World
from envs_torch.scene import Scene


class Policy(ABC):
    """A frozen dataclass whose first field is its world and whose other fields are settings.

    `start` and `act` see one agent in one episode, and follow the same rules as a world's `step`.
    A scripted policy has no genes.
    """

    world: World

    # Settings that a resume may raise, since they only add zeros at a genome's end.
    CAPS: ClassVar[tuple[str, ...]] = ()
    SEARCH: ClassVar[str | None] = None  # the only one that can evolve it, if there is such a one

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return 0

    def in_world(self, world: World) -> Self:
        """The same policy in another world that has the same inputs and outputs."""
        return replace(self, world=world)  # type: ignore[type-var]

    def first_genome(self) -> Tensor:
        """The genome around which a search spreads its first population."""
        return torch.zeros(self.genes)

    def architecture(self) -> dict[str, Any]:
        """Plain values that tell the reader of an export what the genes are."""
        return {}

    def lengthened(self, genomes: Tensor) -> Tensor:
        """`[..., genes]` for genomes that were stored under lower `CAPS`."""
        missing = self.genes - genomes.shape[-1]
        return torch.nn.functional.pad(genomes, (0, missing)) if self.CAPS and missing else genomes

    def pictures(self, genome: Tensor) -> dict[str, Scene]:
        """Scenes of a champion for TensorBoard."""
        return {}

    def start(self, genome: Tensor) -> Any:
        """The memory at the start of an episode: tensors, in tuples or dicts."""
        return ()

    @abstractmethod
    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Any, Any]:
        """The action, and the memory for the next step. `key` is fresh on every step."""
