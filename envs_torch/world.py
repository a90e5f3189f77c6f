"""The interface that every world implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from torch import Tensor
from torch.utils._pytree import keystr, tree_flatten_with_path

from envs_torch.keyboard import Controls
from envs_torch.scene import Scene, Text

State = TypeVar("State")
Reset = TypeVar("Reset", bound=Callable[..., Any])
Observation = dict[str, Tensor]


def batch_invariant(reset: Reset) -> Reset:
    """Marks a `reset` that gives a key the same bits in any batch, so a sweep's seeds share a call.

    Arithmetic, `sqrt`, `exp`, `log`, `sin` and `cos` do. `pow`, `atan2` and `sigmoid` do not: torch
    rounds the last few elements of a tensor differently.
    """
    reset.batch_invariant = True  # type: ignore[attr-defined]
    return reset


@dataclass(frozen=True)
class Role:
    """One kind of agent, with a population and a champion of its own.

    The fields mean what a world's do. A role's agents share one genome.
    """

    inputs: dict[str, tuple[str, ...]]
    outputs: tuple[str, ...]
    agents: int | None = None
    controls: Controls | None = None


def _inputs(world: "World") -> dict[str, tuple[str, ...]]:
    roles = world.roles.items()
    return {f"{name}.{group}": own for name, role in roles for group, own in role.inputs.items()}


def _outputs(world: "World") -> tuple[str, ...]:
    return tuple(f"{name}.{one}" for name, role in world.roles.items() for one in role.outputs)


inputs_of_all_roles, outputs_of_all_roles = property(_inputs), property(_outputs)


class World(ABC, Generic[State]):
    """The rules of a game: a frozen dataclass of settings, with pure functions over a state.

    A state is a `NamedTuple`, dataclass or dict of tensors whose shapes and dtypes never change.
    Only `reset` sees a batch. `observe`, `step`, `done`, `fitness` and `metrics` see one episode,
    and are plain Python, which an engine vectorises or compiles. They may give Python's numbers
    in place of tensors. A field that `step` passes on untouched is held once for all genomes.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        """A world with roles declares no inputs and outputs of its own."""
        super().__init_subclass__(**options)
        if cls.roles is not World.roles:
            for name, joint in ("inputs", inputs_of_all_roles), ("outputs", outputs_of_all_roles):
                if getattr(cls, name) is getattr(World, name):
                    setattr(cls, name, joint)

    @property
    @abstractmethod
    def inputs(self) -> dict[str, tuple[str, ...]]:
        """The observation groups that a network reads, in order, with a name for each number."""

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]:
        """A name for each number of a network's action."""

    @property
    @abstractmethod
    def max_steps(self) -> int:
        """An episode ends after this many steps, if `done` has not ended it before."""

    @property
    def agents(self) -> int | None:
        """If set, observations and actions have a leading axis of this many agents."""
        return None

    @property
    def genome_per_agent(self) -> bool:
        """Whether each agent has a genome and a fitness of its own, or all share one."""
        return False

    @property
    def sides(self) -> tuple[str, ...]:
        """A name for each agent, such as left and right, by which a match is reported."""
        return ()

    @property
    def roles(self) -> dict[str, Role]:
        """If set, observations, actions and the fitness are dicts with an entry for each role."""
        return {}

    @property
    def variants(self) -> tuple[Self, ...]:
        """The worlds that episodes are played in, in turn. Each may have shapes of its own."""
        return (self,)

    @property
    def places(self) -> dict[str, Self]:
        """Named worlds with the same inputs and outputs, which the viewer offers in a menu."""
        return {}

    @property
    def controls(self) -> Controls | None:
        """How keys become an action, if a person can play this world in the viewer."""
        return None

    def for_evaluation(self) -> Self:
        """The world in which a champion is validated, scored and replayed."""
        return self

    def for_matches(self) -> Self:
        """The world in which one subject plays against another."""
        return self.for_evaluation()

    @abstractmethod
    def reset(self, keys: Tensor, generation: int) -> State:
        """The first state of one episode per key, stacked. Runs eagerly on the CPU."""

    @abstractmethod
    def observe(self, state: State) -> Any:
        """The groups named in `inputs`, as float32, and any richer ones for scripted policies."""

    @abstractmethod
    def step(self, state: State, action: Any, key: Tensor) -> State:
        """The next state. `key` is fresh on every step."""

    @abstractmethod
    def done(self, state: State) -> Tensor:
        """Whether the episode is over."""

    @abstractmethod
    def fitness(self, state: State) -> Any:
        """The score to maximise: one number, or one per agent under `genome_per_agent`."""

    def metrics(self, state: State) -> dict[str, Tensor]:
        """Named numbers about a finished episode. NaN means not defined for this episode."""
        return {}

    def scene(self, state: State) -> Scene:
        """A picture of one state, which is never compiled. By default, its first numbers."""
        lines = []
        for path, leaf in tree_flatten_with_path(state)[0][:14]:
            numbers = " ".join(f"{number:.4g}" for number in leaf.flatten()[:6].tolist())
            lines.append(f"{keystr(path).strip('.[]')}: {numbers}{' ...' * (leaf.numel() > 6)}")
        texts = [Text((4, 4 + 6 * n), line, 4, color="#e6edf3") for n, line in enumerate(lines)]
        return Scene((160, 90), "#10151f", texts)
