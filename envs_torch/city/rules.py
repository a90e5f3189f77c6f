"""The rules of the safest-path city."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch.city.drawing import Picture
from envs_torch.city.driving import drive, most_steps
from envs_torch.city.generator import generate_map
from envs_torch.city.layout import Layout, lay_out
from envs_torch.city.maps import CityMap, MapError
from envs_torch.city.planner import Heuristic, estimates, far_end, plan
from envs_torch.city.reader import parse_map, read_map
from envs_torch.city.sight import damage
from envs_torch.city.state import BLOCK, NO_ROAD, CityState, Route, Streets
from envs_torch.control import branch, take
from envs_torch.geometry import cross, unit
from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from envs_torch.world import Observation, World, batch_invariant

SHIPPED_MAP = Path(__file__).with_name("old_town.txt")
MAX_EXTRA_COST = 1e20  # outweighs any length or estimate, and still adds up in float32


@dataclass(frozen=True)
class City(World[CityState]):
    """Get a car across town past the cops, by telling its route planner which roads to shun.

    Observation: the way to the goal, and the health. Action: an extra cost for each road, in
    hundredths of the median road's length; one below zero counts as zero. The car reads it once,
    plans by A* and drives that route. Score: the health left. End: the goal, or no health.
    """

    # A file's name is replaced by the map's lines, so that a run never needs the file again.
    map: str | tuple[str, ...] | None = None
    nodes: int | None = None  # generates a map of this size
    map_seed: int = 0
    heuristic: Heuristic = "euclidean"
    health: float = 100.0

    def __post_init__(self) -> None:
        require_range(self, "health", low=1e-3, high=1e6)
        require_range(self, "map_seed", low=0)
        if self.heuristic not in (known := get_args(Heuristic)):
            raise SettingError("heuristic", f"must be one of {known}, not {self.heuristic}")
        if self.nodes is not None:
            require_range(self, "nodes", low=4, high=10_000)
            if self.map is not None:
                raise SettingError("nodes", "generates a map, so it cannot go with a map file")
        elif self.map_seed:
            raise SettingError("map_seed", "is for generated maps. Set nodes too, such as 400")
        if self.map is not None:
            try:
                object.__setattr__(self, "map", self.city.lines())
            except MapError as error:
                raise SettingError("map", str(error)) from error

    @cached_property
    def city(self) -> CityMap:
        if self.nodes is not None:
            return generate_map(self.nodes, self.map_seed)
        source = SHIPPED_MAP if self.map is None else self.map
        return read_map(source) if isinstance(source, str | os.PathLike) else parse_map(source)

    @cached_property
    def layout(self) -> Layout:
        with torch.device("cpu"):
            return lay_out(self.city)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"goal": ("x", "y"), "car": ("health",)}

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        names = [node.name for node in self.city.nodes]
        return tuple(f"{names[a]}–{names[b]}" for a, b in self.city.roads)

    @cached_property
    def max_steps(self) -> int:
        """Enough to drive every road, so time never runs out."""
        return sum(map(most_steps, self.layout.streets.lengths.tolist()))

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> CityState:
        streets, zero = self.layout.streets, torch.tensor(0.0)
        no_road = torch.tensor(NO_ROAD, dtype=torch.int32)
        parked = CityState(
            streets=streets,
            police=self.layout.police,
            extra_costs=torch.zeros_like(streets.lengths),
            route=Route(no_road.repeat(len(streets.places)), length=zero, cost=zero),
            node=streets.start,
            road=no_road,
            position=streets.places[streets.start],
            velocity=torch.zeros(2),
            health=zero + self.health,
        )
        return tree_map(lambda leaf: leaf.expand(len(keys), *leaf.shape), parked)

    def observe(self, state: CityState) -> Observation:
        goal = take(state.streets.places, state.streets.goal)
        return {"goal": (goal - state.position) / BLOCK, "car": state.health[None] / self.health}

    def step(self, state: CityState, action: Tensor, key: Tensor) -> CityState:
        streets = state.streets
        extra_costs, route = branch(
            state.road == NO_ROAD,
            lambda: self._plan(streets, action),
            lambda: (state.extra_costs, state.route),
        )
        road = take(route.onward, state.node)
        ahead = far_end(streets, road, state.node)
        position, velocity, there = drive(
            state.position, state.velocity, take(streets.places, ahead)
        )
        return state._replace(
            extra_costs=extra_costs,
            route=route,
            node=torch.where(there, ahead, state.node),
            road=road,
            position=position,
            velocity=velocity,
            health=(state.health - damage(state.police, road, position)).clamp(min=0),
        )

    def done(self, state: CityState) -> Tensor:
        return (state.node == state.streets.goal) | (state.health <= 0)

    def fitness(self, state: CityState) -> Tensor:
        return state.health

    def metrics(self, state: CityState) -> dict[str, Tensor]:
        return {
            "health": state.health,
            "length": state.route.length / self.layout.scale,
            "side": _side(state.streets, state.route) / self.layout.scale,
            "wrecked": state.health <= 0,
        }

    def scene(self, state: CityState) -> Scene:
        return self._picture.draw(state)

    @cached_property
    def _picture(self) -> Picture:
        return Picture(self.city, self.layout, self.health)

    def _plan(self, streets: Streets, action: Tensor) -> tuple[Tensor, Route]:
        extra_costs = torch.where(action > 0, action.clamp(max=MAX_EXTRA_COST), 0.0)
        costs = streets.lengths + extra_costs
        return extra_costs, plan(streets, costs, estimates(streets, self.heuristic))


def _side(streets: Streets, route: Route) -> Tensor:
    """How far the route's nodes lie, on average, to the right of the straight line to the goal."""
    start, goal = take(streets.places, streets.start), take(streets.places, streets.goal)
    offsets = cross(unit(goal - start), streets.places - start)
    passed = route.onward != NO_ROAD  # all but the goal, which is on the line
    return torch.where(passed, offsets, 0.0).sum() / (passed.sum() + 1)
