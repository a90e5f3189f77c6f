"""A Gymnasium environment behind the World interface."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, ClassVar

import gymnasium
import torch
from gymnasium.spaces import flatdim
from torch import Tensor, nn

from envs_torch import Observation, put
from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from neuroevo.engines.external import ExternalWorld
from neuroevo.engines.game import Game, Runner
from neuroevo.environment_pool import borrow
from neuroevo.errors import UserError
from neuroevo.gym.as_world import exporting
from neuroevo.gym.as_world.actions import LARGEST_BOUND, UNSCALED, decoder, torch_decoder
from neuroevo.gym.as_world.copy import Copy, GymState, as_tensors, describe_error
from neuroevo.gym.as_world.pictures import Pictures
from neuroevo.gym.as_world.runner import GymRunner
from neuroevo.rules import NO_RULE

DEFAULT_STEPS = 1000


@dataclass(frozen=True)
class GymTask(ExternalWorld[GymState]):
    """Any registered Gymnasium environment.

    Observation: its own, flattened. Action: see `decoder`. Score: the sum of its rewards.
    End: it terminates or is truncated.
    """

    id: str = "CartPole-v1"
    options: dict[str, Any] = field(default_factory=dict, hash=False)  # for `gymnasium.make`
    steps: int | None = None  # by default its own time limit
    copies: int = 256  # that are alive at once, in all processes together
    largest_bound: float | None = LARGEST_BOUND  # an action's bound beyond it counts as missing
    fuse_policy: bool = field(default=True, metadata=NO_RULE)  # as a kernel, where it can be one
    # The `inputs` and `outputs` of a torch world whose policy plays here. Its actions are unscaled.
    twin: dict[str, Any] = field(default_factory=dict, hash=False, metadata=NO_RULE)

    plays_twins: ClassVar[bool] = True
    # As such files were played.
    IF_NOT_STORED: ClassVar[dict[str, Any]] = {"largest_bound": None, "fuse_policy": False}

    def __post_init__(self) -> None:
        require_range(self, "copies", low=1, high=100_000)
        if self.steps is not None:
            require_range(self, "steps", low=1, high=1_000_000)
        if "max_episode_steps" in self.options:
            raise SettingError("options.max_episode_steps", "is set by env.steps. Use that.")
        if self.largest_bound is not None:
            require_range(self, "largest_bound", low=1)
        if ":" in self.id:  # Gymnasium would import that module, also for a stored run
            raise SettingError("id", "must name no module. Register it first: docs/gymnasium.md")
        try:
            _ = self._sizes, decoder(self._spaces[1])
        except UserError:
            raise
        except Exception as error:  # an unknown id, or a space that has no fixed size
            cause = " ".join(str(error).split())
            raise SettingError("id", f"is {self.id}, which cannot be played: {cause}") from error
        if self.twin:
            self._require_fitting_twin()

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        if self.twin:
            return {group: tuple(map(str, names)) for group, names in self.twin["inputs"].items()}
        return {"observation": tuple(map(str, range(self._sizes[0])))}

    @property
    def outputs(self) -> tuple[str, ...]:
        if self.twin:
            return tuple(map(str, self.twin["outputs"]))
        return tuple(f"action_{n}" for n in range(self._sizes[1]))

    @cached_property
    def max_steps(self) -> int:
        return self.steps or gymnasium.spec(self.id).max_episode_steps or DEFAULT_STEPS

    def rule_sources(self) -> list[Any]:
        spec = gymnasium.spec(self.id)
        maker = spec.entry_point
        return [resolve_name(maker) if isinstance(maker, str) else maker, spec.kwargs]

    def runner(self, game: Game) -> Runner:
        return GymRunner(game, self._borrow, self.copies, self.fuse_policy)

    def torch_decoder(self) -> Callable[[Tensor], Tensor] | None:
        return torch_decoder(self._spaces[1], self._scaling)

    def describe_spaces(self) -> dict[str, Any]:
        """Plain values that tell the reader of an export how to play in the environment."""
        seen, actions = map(exporting.describe_space, self._spaces)
        mapping = exporting.output_mapping(self._spaces[1], self._scaling)
        described = {"observation_space": seen, "action_space": actions}
        return described | ({"output_mapping": mapping} if mapping else {})

    def with_output_mapping(self, network: nn.Module) -> nn.Module:
        return exporting.with_mapping(network, self._spaces[1], self._scaling)

    def reset(self, keys: Tensor, generation: int) -> GymState:
        seeds = keys & (2**31 - 1)
        with self._borrow(1) as [copy]:
            starts = []
            for seed in seeds.tolist():
                copy.reach(seed)
                starts.append(copy.now)
        actions = torch.zeros(()).expand(len(keys), self.max_steps, len(self.outputs))
        return GymState(seeds, actions, **as_tensors(starts, keys.device))

    def observe(self, state: GymState) -> Observation:
        groups = self.inputs
        parts = state.observation.split([len(names) for names in groups.values()])
        return dict(zip(groups, parts, strict=True))

    def step(self, state: GymState, action: Tensor, key: Tensor) -> GymState:
        """It plays the whole episode so far again. The runner does not come through here."""
        actions = put(state.actions, state.steps, action)
        with self._borrow(1) as [copy]:
            copy.reach(int(state.seed), actions[: int(state.steps) + 1].numpy(force=True))
            now = copy.now
        figures = {name: rows[0] for name, rows in as_tensors([now], action.device).items()}
        return GymState(state.seed, actions, **figures)

    def done(self, state: GymState) -> Tensor:
        return state.over

    def fitness(self, state: GymState) -> Tensor:
        return state.score

    def metrics(self, state: GymState) -> dict[str, Tensor]:
        return {"steps": state.steps, "terminated": state.terminated}

    def scene(self, state: GymState) -> Scene:
        return self._pictures.scene(state)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_pictures"}

    @cached_property
    def _pictures(self) -> Pictures:
        def make() -> Copy:
            return Copy(self._make(0, render_mode="rgb_array"), self.id, self._scaling)

        return Pictures(self.id, make, self.copies)

    def _require_fitting_twin(self) -> None:
        try:
            own = sum(map(len, self.inputs.values())), len(self.outputs)
        except (KeyError, TypeError, AttributeError) as error:
            raise SettingError("twin", "must hold a world's inputs and outputs") from error
        if own != self._sizes:
            sizes = "{} inputs and {} outputs".format
            problem = f"which needs {sizes(*self._sizes)}, and this policy has {sizes(*own)}"
            raise SettingError("id", f"is {self.id}, {problem}")

    @property
    def _scaling(self) -> float | None:
        return UNSCALED if self.twin else self.largest_bound

    @cached_property
    def _spaces(self) -> tuple[gymnasium.Space, gymnasium.Space]:
        with self._environments(1) as [env]:
            return env.observation_space, env.action_space

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        return flatdim(self._spaces[0]), flatdim(self._spaces[1])

    @contextmanager
    def _borrow(self, count: int, elsewhere: int = 0) -> Iterator[list[Copy]]:
        with self._environments(count, elsewhere) as envs:
            yield [Copy(env, self.id, self._scaling) for env in envs]

    def _environments(
        self, count: int, elsewhere: int = 0
    ) -> AbstractContextManager[list[gymnasium.Env]]:
        kind = self.id, self.max_steps, repr(self.options)
        return borrow(kind, self._make, count, self.copies - elsewhere)

    def _make(self, alive: int, **more: Any) -> gymnasium.Env:
        keywords = {"disable_env_checker": True} | self.options | more
        try:
            return gymnasium.make(self.id, self.max_steps, **keywords)
        except MemoryError:
            raise
        except Exception as error:  # an environment's constructor can raise anything
            cause = describe_error(error).rstrip(".")
            advice = f" If no more can be alive at once, set env.copies={alive}." if alive else ""
            what = f"of which copy {alive + 1}" if alive else "which"
            message = f"env.id is {self.id}, {what} cannot be made: {cause}.{advice}"
            raise UserError(message) from error
