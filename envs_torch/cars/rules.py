"""The rules of the cars."""

import math
import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.cars import generator, track_files
from envs_torch.cars.car import RADIUS, TIME_STEP, TOP_SPEED, Car, drive
from envs_torch.cars.drawing import draw
from envs_torch.cars.layout import Layout
from envs_torch.cars.state import LIDAR, CarsState, Track
from envs_torch.circuit import Circuit
from envs_torch.control import take
from envs_torch.geometry import direction, length, perpendicular
from envs_torch.keyboard import Controls
from envs_torch.raster import Raster
from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from envs_torch.world import Observation, World, batch_invariant

SLOWEST_PACE = 6.0  # the mean speed that finishes just in time
PATIENCE = round(4 / TIME_STEP)  # the steps that a car may take to get any further
KEYS = {"ArrowUp": "accelerate", "ArrowDown": "brake", "ArrowLeft": "left", "ArrowRight": "right"}


@dataclass(frozen=True)
class Cars(World[CarsState]):
    """Drive round a track, by eleven rays that measure the road ahead.

    Observation: how far each ray reaches, from left to right, as a share of 50 m; the car's speed
    and its slide to the right, as shares of 30 m/s. Action: steering to the right, and throttle,
    from -1 to 1. Score: the laps driven, and up to `speed_reward` more for finishing fast.
    End: the last lap's; or the car leaves the road, stops gaining ground, or runs out of time.
    """

    # A file's name is replaced by what the file holds, so that a run never needs it again.
    track: str | None = (
        None  # a picture or a file of points; with none, every episode has a new one
    )
    route: str | tuple[tuple[float, float], ...] | None = None  # the lap, if not the track's own
    start: tuple[float, float] | None = None  # in the track's pixels or units
    reverse: bool = False
    sharpest_of: int = 1  # generates this many tracks for an episode, and keeps the hardest
    laps: int = 3
    speed_reward: float = 1.0  # for finishing at top speed throughout; less breeds careful cars

    def __post_init__(self) -> None:
        require_range(self, "laps", low=1, high=1000)
        require_range(self, "sharpest_of", low=1, high=100)
        require_range(self, "speed_reward", low=0, high=1000)
        if self.track is None:
            for name in ("route", "start", "reverse"):
                if getattr(self, name) not in (None, False):
                    raise SettingError(name, "is for a track of your own. Set track too")
            return
        if self.sharpest_of > 1:
            raise SettingError("sharpest_of", "is for generated tracks, and cannot go with track")
        object.__setattr__(self, "track", track_files.stored_track(os.fspath(self.track)))
        if self.route is not None:
            object.__setattr__(self, "route", track_files.stored_route(self.route))
        if self.start is not None:
            object.__setattr__(self, "start", tuple(self.start))
        _ = self.layout  # refuses a route or a start that is off the road

    @cached_property
    def layout(self) -> Layout | None:
        if self.track is None:
            return None
        return track_files.layout_of(self.track, self.route, self.start, self.reverse)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"rays": LIDAR.names, "motion": ("speed", "slide")}

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("steering", "throttle")

    @cached_property
    def max_steps(self) -> int:
        lap = float(self.layout.track.length) if self.layout else generator.LONGEST_LAP
        return math.ceil(self.laps * lap / (SLOWEST_PACE * TIME_STEP))

    @property
    def controls(self) -> Controls:
        return Controls(KEYS, _drive_by_keys, steps_per_second=24)

    @property
    def places(self) -> dict[str, "Cars"]:
        generated = Cars(laps=self.laps, speed_reward=self.speed_reward)
        return {"your track": self, "new tracks": generated} if self.track else {}

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> CarsState:
        track_keys, car_keys = random.split(keys, 2)
        if self.layout:
            track = tree_map(lambda leaf: leaf.expand(len(keys), *leaf.shape), self.layout.track)
        else:
            track = generator.generate(track_keys, self.sharpest_of)
        line = track.centre[:, 0]
        # In Python, since torch's atan2 rounds differently from one batch to another.
        ways = (track.centre[:, 1] - track.centre[:, -1]).tolist()
        heading = torch.tensor([math.atan2(y, x) for x, y in ways])
        aside, askew = random.uniform(car_keys, (2,), -1, 1).unbind(-1)
        position = line + aside[:, None] * perpendicular(direction(heading))
        car = Car(position, heading + 0.15 * askew, torch.zeros(len(keys), 2))
        zero = torch.zeros(len(keys), dtype=torch.int32)
        rays = torch.vmap(self._rays)(track, car)
        return CarsState(track, car, rays, zero, zero, zero, zero, crashed=zero.bool())

    def observe(self, state: CarsState) -> Observation:
        return {"rays": state.rays / LIDAR.reach, "motion": state.car.motion() / TOP_SPEED}

    def step(self, state: CarsState, action: Tensor, key: Tensor) -> CarsState:
        track, circuit = state.track, Circuit(state.track.centre)
        car = drive(state.car, *action.clamp(-1, 1).unbind())
        mark = circuit.follow(state.mark, car.position)
        on_road = self._road(track).clearance(car.position) >= RADIUS
        leeway = take(track.leeway, mark % len(track.leeway))
        on_route = length(car.position - circuit.at(mark)) <= leeway
        return CarsState(
            track=track,
            car=car,
            rays=self._rays(track, car),
            mark=mark,
            furthest=torch.maximum(state.furthest, mark),
            idle=torch.where(mark > state.furthest, 0, state.idle + 1),
            steps=state.steps + 1,
            crashed=~(on_road & on_route),
        )

    def done(self, state: CarsState) -> Tensor:
        late = state.steps * (SLOWEST_PACE * TIME_STEP) >= self.laps * state.track.length
        return state.crashed | self._finished(state) | (state.idle >= PATIENCE) | late

    def fitness(self, state: CarsState) -> Tensor:
        pace = self._laps(state) * state.track.length / (TIME_STEP * state.steps.clamp(min=1))
        reward = torch.where(self._finished(state), self.speed_reward * pace / TOP_SPEED, 0)
        return self._laps(state) + reward

    def metrics(self, state: CarsState) -> dict[str, Tensor]:
        laps, finished = self._laps(state), self._finished(state)
        return {
            "laps": laps,
            "lap_time": torch.where(finished, TIME_STEP * state.steps / self.laps, torch.nan),
            "lapped": laps >= 1,
            "finished": finished,
            "crashed": state.crashed,
        }

    def scene(self, state: CarsState) -> Scene:
        return draw(state, self._road(state.track), self.laps)

    def _rays(self, track: Track, car: Car) -> Tensor:
        return LIDAR.scan(car.position, car.heading, [self._road(track)]).distance

    def _road(self, track: Track) -> Raster:
        return Raster(track.distances, self.layout.cell if self.layout else 1.0)

    def _laps(self, state: CarsState) -> Tensor:
        return state.laps().clamp(0, self.laps)

    def _finished(self, state: CarsState) -> Tensor:
        return (state.laps() >= self.laps) & ~state.crashed


def _drive_by_keys(state: CarsState, keys: Collection[str]) -> Tensor:
    up, down, left, right = (float(key in keys) for key in KEYS)
    return torch.tensor([right - left, up - down])
