"""The rules of the sheepdog's trial."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor

from envs_torch.control import branch
from envs_torch.geometry import length
from envs_torch.keyboard import Controls
from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from envs_torch.sheepdog import keen, keyboard, senses
from envs_torch.sheepdog.dog import sample, steer
from envs_torch.sheepdog.drawing import draw
from envs_torch.sheepdog.fields import FIELDS, Field, lay_out
from envs_torch.sheepdog.flock import Flock
from envs_torch.sheepdog.sheep import move_sheep
from envs_torch.sheepdog.state import (
    OBSTACLE_GROUPS,
    PEN_CENTRE,
    SIZE,
    TICKS_PER_SECOND,
    Dog,
    SheepdogState,
    Stride,
    Tally,
)
from envs_torch.sheepdog.terrain import Terrain
from envs_torch.world import Observation, World, batch_invariant

SENSES = {"basic": senses.BASIC, "extended": senses.EXTENDED, "keen": keen.KEEN}
SHARES = ("behind", "near", "drive", "collect", "neither")
TICKS_PER_SAMPLE = 6
MAX_TICKS = 10**7


@dataclass(frozen=True)
class Sheepdog(World[SheepdogState]):
    """Gather a flock, and drive it through a funnel into the pen.

    Observation: where the flock, its outliers, the pen and the obstacles are; see `senses`.
    Action: a direction and an effort, which the dog's body smooths and limits; or a `Stride`.
    Score: the share penned, the share of the time left once all are in, and up to 0.3 for how
    near the pen the rest are. End: all are penned, or time is up.
    """

    field: str | tuple[str, ...] = "open"  # several are played in turn
    ewes: bool = False  # two or three stubborn sheep, on the fields with personalities
    senses: Literal["basic", "extended", "keen"] = "basic"
    turn_limit: float = 0.15  # radians in a tick
    training_ticks: int = 2400
    evaluation_ticks: int = 5400

    def __post_init__(self) -> None:
        if not self.fields or not set(self.fields) <= set(FIELDS):
            given = self.field if isinstance(self.field, str) else list(self.field)
            raise SettingError(
                "field", f"must be {', '.join(FIELDS)} or a list of them, not {given}"
            )
        if self.senses not in SENSES:
            raise SettingError("senses", f"must be one of {', '.join(SENSES)}, not {self.senses}")
        require_range(self, "turn_limit", low=0, high=math.pi)
        require_range(self, "training_ticks", "evaluation_ticks", low=1, high=MAX_TICKS)

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.field,) if isinstance(self.field, str) else tuple(self.field)

    @property
    def layout(self) -> Field:
        if len(self.fields) > 1:
            raise ValueError("a world of several fields is played through its variants")
        return FIELDS[self.fields[0]]

    @property
    def variants(self) -> tuple[Self, ...]:
        return tuple(replace(self, field=name) for name in self.fields)

    def for_evaluation(self) -> Self:
        return replace(self, training_ticks=self.evaluation_ticks)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return SENSES[self.senses]

    @property
    def outputs(self) -> tuple[str, ...]:
        return *(keen.AXES if self.senses == "keen" else senses.XY), "effort"

    @property
    def max_steps(self) -> int:
        return self.training_ticks

    @property
    def places(self) -> dict[str, Self]:
        return {name: replace(self, field=name) for name in FIELDS}

    @property
    def controls(self) -> Controls:
        return keyboard.controls(in_flock_axes=self.senses == "keen")

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> SheepdogState:
        return lay_out(self.layout, self.ewes, keys)

    def observe(self, state: SheepdogState) -> Observation:
        flock = Flock.of(state)
        seen = (keen.keen_senses if self.senses == "keen" else senses.published_senses)(
            state, flock
        )
        whole_field = {
            "sheep": flock.sheep,
            "sheep_loose": flock.loose,
            "dog": flock.dog,
            "collie_pace": torch.tensor(self.layout.collie_pace),
        }
        return seen | whole_field | dict(zip(OBSTACLE_GROUPS, state.obstacles, strict=False))

    def step(self, state: SheepdogState, action: Tensor | Stride, key: Tensor) -> SheepdogState:
        flock, terrain = Flock.of(state), Terrain.of(state.obstacles)
        if isinstance(action, Stride):
            stride, wish = action, action.heading
        else:
            way = keen.Axes.of(flock).to_world(action[:2]) if self.senses == "keen" else action[:2]
            stride, wish = steer(state.dog, way, action[2], flock, self.turn_limit)
        position = terrain.move(state.dog.position, stride.length * stride.heading)
        sheep = move_sheep(state.sheep, state.traits, position, terrain, key)

        # A sum of small changes, as the difference of two centroids would be mostly rounding.
        penned_now = (flock.loose & ~sheep.loose)[:, None]
        moves = sheep.loose[:, None] * (sheep.position - flock.sheep) - penned_now * flock.offsets
        tally = branch(
            (state.ticks > 0) & (state.ticks % TICKS_PER_SAMPLE == 0),
            lambda: Tally(*map(torch.add, state.tally, sample(state.dog, flock))),
            lambda: state.tally,
        )
        return state._replace(
            sheep=sheep,
            dog=Dog(position, stride.heading, wish),
            drift=moves.sum(0) / sheep.loose.sum().clamp(min=1),
            ticks=state.ticks + 1,
            tally=tally,
        )

    def done(self, state: SheepdogState) -> Tensor:
        return ~state.sheep.loose.any()

    def fitness(self, state: SheepdogState) -> Tensor:
        flock = Flock.of(state)
        penned = 1 - flock.loose.float().mean()
        time_left = self.done(state) * (1 - state.ticks / self.max_steps)
        distance = flock.mean(length(flock.sheep - torch.tensor(PEN_CENTRE)))
        return penned + time_left + 0.3 * (1 - distance / SIZE[0])

    def metrics(self, state: SheepdogState) -> dict[str, Tensor]:
        return {
            "full_pen": self.done(state),
            "penned": (~state.sheep.loose).sum(),
            "seconds": torch.where(self.done(state), state.ticks / TICKS_PER_SECOND, torch.nan),
        } | {name: getattr(state.tally, name) / state.tally.samples for name in SHARES}

    def scene(self, state: SheepdogState) -> Scene:
        return draw(state)
