"""The rules of WaterWorld."""

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.control import take
from envs_torch.geometry import dot
from envs_torch.keyboard import Controls
from envs_torch.lidar import Lidar
from envs_torch.raycast import Hits
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.shapes import Discs, box
from envs_torch.waterworld.drawing import draw
from envs_torch.waterworld.state import RADIUS, SIZE, WaterWorldState
from envs_torch.world import Observation, World, batch_invariant

THRUSTS = {"up": (0.0, -1.0), "down": (0.0, 1.0), "left": (-1.0, 0.0), "right": (1.0, 0.0)}
KEYS = {f"Arrow{direction.title()}": direction for direction in THRUSTS}
DRAG = 0.95
ITEM_SPEED = 2.5  # at most, along each axis
LIDAR = Lidar(rays=30, reach=120.0)
ITEM, WALL = 0, 1  # the kinds of hit


@dataclass(frozen=True)
class WaterWorld(World[WaterWorldState]):
    """Swim among drifting items: eat the food and keep clear of the poison.

    Observation: along each of 30 rays, how far the nearest wall, food or poison is and how that
    item moves; then the agent's velocity. Action: a logit per direction, from which one thrust is
    drawn. Score: food eaten minus poison eaten. End: time is up.
    """

    items: int = 50
    steps: int = 500

    def __post_init__(self) -> None:
        require_range(self, "items", low=1, high=10_000)
        require_range(self, "steps", low=1, high=1_000_000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        per_ray = "wall", "food", "poison", "item_velocity_x", "item_velocity_y"
        return dict.fromkeys(per_ray, LIDAR.names) | {"velocity": ("x", "y")}

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(THRUSTS)

    @property
    def max_steps(self) -> int:
        return self.steps

    @property
    def controls(self) -> Controls:
        return Controls(KEYS, _logits_by_keys, steps_per_second=25)

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> WaterWorldState:
        agent, places, speeds, kinds = random.split(keys, 4)
        clear_of_walls = 2 * RADIUS, SIZE - 2 * RADIUS
        return WaterWorldState(
            position=random.uniform(agent, (2,), *clear_of_walls),
            velocity=torch.zeros(len(keys), 2),
            item_positions=random.uniform(places, (self.items, 2), *clear_of_walls),
            item_velocities=random.uniform(speeds, (self.items, 2), -ITEM_SPEED, ITEM_SPEED),
            is_food=random.uniform(kinds, (self.items,)) < 0.5,
            eaten=torch.zeros(len(keys), self.items, dtype=torch.bool),
        )

    def observe(self, state: WaterWorldState) -> Observation:
        hits = self.scan(state)
        distance = hits.distance / LIDAR.reach
        item, food = hits.kind == ITEM, take(state.is_food, hits.shape)
        drift = torch.where(item[:, None], take(state.item_velocities, hits.shape), 0.0)
        return {
            "wall": torch.where(hits.kind == WALL, distance, 1.0),
            "food": torch.where(item & food, distance, 1.0),
            "poison": torch.where(item & ~food, distance, 1.0),
            "item_velocity_x": drift[:, 0],
            "item_velocity_y": drift[:, 1],
            "velocity": state.velocity,
        }

    def step(self, state: WaterWorldState, action: Tensor, key: Tensor) -> WaterWorldState:
        thrust = take(torch.tensor(list(THRUSTS.values())), random.categorical(key, action))
        velocity = DRAG * (state.velocity + thrust)
        position, stopped = _kept_inside(state.position + velocity)
        item_positions, bounced = _kept_inside(state.item_positions + state.item_velocities)
        gaps = item_positions - position
        return state._replace(
            position=position,
            velocity=torch.where(stopped.any(), 0.0, velocity),
            item_positions=item_positions,
            item_velocities=torch.where(bounced, -state.item_velocities, state.item_velocities),
            eaten=state.eaten | (dot(gaps, gaps) < (2 * RADIUS) ** 2),
        )

    def done(self, state: WaterWorldState) -> Tensor:
        return torch.tensor(False)

    def fitness(self, state: WaterWorldState) -> Tensor:
        return state.food_eaten - state.poison_eaten

    def metrics(self, state: WaterWorldState) -> dict[str, Tensor]:
        return {"food": state.food_eaten, "poison": state.poison_eaten}

    def scene(self, state: WaterWorldState) -> Scene:
        hits = self.scan(state)
        ends = LIDAR.endpoints(state.position, torch.tensor(0.0), hits)
        return draw(state, ends, seen=torch.where(hits.kind == ITEM, hits.shape, -1))

    def scan(self, state: WaterWorldState) -> Hits:
        items = Discs(state.item_positions, RADIUS, present=~state.eaten)
        return LIDAR.scan(state.position, torch.tensor(0.0), [items, box((0, 0), (SIZE, SIZE))])


def _kept_inside(points: Tensor) -> tuple[Tensor, Tensor]:
    """The points within the walls, and which of their coordinates had to change."""
    inside = points.clamp(1, SIZE - 1)
    return inside, inside != points


def _logits_by_keys(state: WaterWorldState, keys: Collection[str]) -> Tensor:
    """A thrust is drawn among the keys that are down, or among all four if none is."""
    return torch.tensor([100.0 * (key in keys) for key in KEYS])
