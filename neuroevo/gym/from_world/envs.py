"""Any world as a Gymnasium `Env` and `VectorEnv`."""

import operator
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from torch import Tensor

from envs_torch import World
from envs_torch.roles import roles_of
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog
from neuroevo.engines import Stream, episode_keys
from neuroevo.engines.external import ExternalWorld
from neuroevo.errors import UserError
from neuroevo.gym.from_world.batch import EpisodeBatch, agent_axis
from neuroevo.policies.network import input_count

CERTAIN = 1e4  # the output of a discrete choice, so that a world that samples actions takes it
LARGEST = float(np.finfo(np.float32).max)

Info = dict[str, Any]


class _Host:
    """What the single and the vector environment share."""

    np_random: np.random.Generator
    metadata: dict[str, Any]
    render_mode: str | None

    def _set_up(
        self, world: World | str, discrete: bool, render_mode: str | None, settings: Info
    ) -> tuple[gymnasium.Space, gymnasium.Space]:
        if render_mode not in (None, "rgb_array"):
            raise UserError(f"render_mode must be rgb_array or None, not {render_mode}.")
        self.world = _world(world, settings).for_evaluation()
        self.render_mode, self._discrete = render_mode, discrete
        self._seed: int | None = None
        if render_mode:
            first = EpisodeBatch(self.world.variants[0], episode_keys(0, Stream.TEST, 1))
            speed = first.world.scene(first.state(0)).steps_per_second
            self.metadata = self.metadata | {"render_fps": speed}
        agents, outputs = agent_axis(self.world), len(self.world.outputs)
        seen = Box(-LARGEST, LARGEST, (*agents, input_count(self.world)))
        if not discrete:
            return seen, Box(-1, 1, (*agents, outputs))
        return seen, MultiDiscrete([outputs] * agents[0]) if agents else Discrete(outputs)

    def _reseed(self, seed: int | None) -> None:
        if seed is not None or self._seed is None:
            self._seed = int(self.np_random.integers(2**63)) if seed is None else seed
            self._draws = 0

    def _draw_keys(self, count: int) -> Tensor:
        """The first after seeding are those of `neuroevo eval` under the same seed."""
        assert self._seed is not None
        self._draws += 1
        return episode_keys(self._seed, Stream.TEST, count, self._draws - 1)

    def _outputs(self, action: Any, space: gymnasium.Space) -> Tensor:
        if self._seed is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        given, count = torch.tensor(np.asarray(action)), len(self.world.outputs)
        if given.shape != space.shape or (self._discrete and not space.contains(action)):
            raise UserError(f"An action must be of the space {space}, not {action!r}.")
        if self._discrete:
            return CERTAIN * torch.nn.functional.one_hot(given.long(), count).float()
        return given.float()


class WorldEnv(_Host, gymnasium.Env):
    """A world, or a world's name and settings, as it is when champions are judged."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(
        self,
        world: World | str,
        discrete: bool = False,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        spaces = self._set_up(world, discrete, render_mode, settings)
        self.observation_space, self.action_space = spaces

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._reseed(seed)
        variant = self.world.variants[self._draws % len(self.world.variants)]
        self._episode = EpisodeBatch(variant, self._draw_keys(1))
        return self._episode.observe()[0].numpy(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        outputs = self._outputs(action, self.action_space)
        reward, terminated, truncated = self._episode.step(outputs[None])
        info = {"metrics": self._episode.metrics(0)} if terminated or truncated else {}
        observation = self._episode.observe()[0].numpy()
        return observation, float(reward), bool(terminated), bool(truncated), info

    def render(self) -> Any:
        return self._episode.render(0) if self.render_mode else None


class WorldVectorEnv(_Host, VectorEnv):
    """Many episodes in one batch of torch ops. Each restarts on the step after its last."""

    metadata = WorldEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        world: World | str,
        num_envs: int = 1,
        discrete: bool = False,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,  # gymnasium.make takes it; no checker runs here
        **settings: Any,
    ) -> None:
        if num_envs < 1:
            raise UserError(f"num_envs must be at least 1, not {num_envs}.")
        self._limit = None if max_episode_steps == -1 else max_episode_steps
        if self._limit is not None and self._limit < 1:
            raise UserError(f"max_episode_steps must be at least 1, not {max_episode_steps}.")
        spaces = self._set_up(world, discrete, render_mode, settings)
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = spaces
        self.observation_space, self.action_space = (batch_space(one, num_envs) for one in spaces)
        variants = self.world.variants[:num_envs]
        self._rows = [torch.arange(n, num_envs, len(variants)) for n in range(len(variants))]
        self._order = torch.cat(self._rows).argsort()

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        """With a list of seeds, each row starts the episode that an `Env` does under its seed."""
        if options and "reset_mask" in options:
            raise UserError("reset_mask is not supported: episodes restart by themselves.")
        seeds = self._own_seeds(seed)
        if seeds is not None:  # the episodes that follow depend on them all
            given = np.random.SeedSequence(list(seeds.values()))
            seed = int(given.generate_state(1)[0]) if seeds else None
        seed = None if seed is None else operator.index(seed)
        super().reset(seed=seed)
        self._reseed(seed)
        keys = self._draw_keys(self.num_envs)
        for row, own in (seeds or {}).items():
            keys[row] = episode_keys(own, Stream.TEST, 1)[0]
        shares = zip(self.world.variants, self._rows, strict=False)
        self._groups = [EpisodeBatch(variant, keys[rows], self._limit) for variant, rows in shares]
        self._over = torch.zeros(self.num_envs, dtype=torch.bool)
        return self._observe(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        outputs = self._outputs(actions, self.action_space)
        shares = list(zip(self._groups, self._rows, strict=True))
        results = [group.step(outputs[rows]) for group, rows in shares]
        reward, terminated, truncated = (
            torch.cat(parts)[self._order].masked_fill(self._over, 0)
            for parts in zip(*results, strict=True)
        )
        if self._over.any():
            keys = self._draw_keys(self.num_envs)
            for group, rows in shares:
                if len(over := self._over[rows].nonzero()[:, 0]):
                    group.restart(over, keys[rows[over]])
        self._over = terminated | truncated
        info: Info = {}
        for env in self._over.nonzero()[:, 0].tolist():
            row, turn = divmod(env, len(shares))
            info = self._add_info(info, {"metrics": self._groups[turn].metrics(row)}, env)
        return self._observe(), reward.numpy(), terminated.numpy(), truncated.numpy(), info

    def render(self) -> Any:
        if not self.render_mode:
            return None
        places = (divmod(env, len(self._groups)) for env in range(self.num_envs))
        return tuple(self._groups[turn].render(row) for row, turn in places)

    def _own_seeds(self, seed: Any) -> dict[int, int] | None:
        """By row, if a list of them is given. A row may have None."""
        if not np.ndim(seed):
            return None
        if len(seed) != self.num_envs:
            raise UserError(f"Give one seed, or a list of {self.num_envs}, not of {len(seed)}.")
        return {row: operator.index(own) for row, own in enumerate(seed) if own is not None}

    def _observe(self) -> np.ndarray:
        return torch.cat([group.observe() for group in self._groups])[self._order].numpy()


def _world(world: World | str, settings: Info) -> World:
    if isinstance(world, str):
        catalog = Catalog()
        section = layers.user_layer({"env": {"name": world, **settings}}, catalog)["env"]
        world = layers.build_part("env", section, catalog)
    elif settings:
        raise UserError(f"Give {', '.join(settings)} to the world itself, or name the world.")
    if not isinstance(world, World) or isinstance(world, ExternalWorld):
        raise UserError(f"Name a world that is written in torch, or pass one, not {world!r}.")
    if roles_of(world):
        raise UserError(
            "A world with roles is no Gymnasium environment, which has one kind of agent."
        )
    return world
