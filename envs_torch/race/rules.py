"""The rules of the maze race."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.control import branch, put, take
from envs_torch.keyboard import Controls
from envs_torch.race import track_files
from envs_torch.race.car import (
    ACTIONS,
    OPEN_DRS,
    STRAIGHT_ACTIONS,
    TOP_SPEED,
    TURN_LEFT,
    Car,
    draw_car,
    is_brake,
    is_turn,
    move_time,
)
from envs_torch.race.drawing import draw
from envs_torch.race.keyboard import CONTROLS
from envs_torch.race.safety_car import SafetyCar
from envs_torch.race.state import NO_TARGET, Command, Outcome, RaceState, Run, Totals
from envs_torch.race.track import HEADINGS, LEFT, MAX_MOVES, RIGHT, Calendar, calendar
from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from envs_torch.world import Observation, World, batch_invariant

CRASH_TIME = 10
# More than a race in which every move is at rest, a crash and an offence.
UNFINISHED_TIME = 512_000
TIME_PER_CELL_SHORT = 1_000  # so that among unfinished races, the nearer one is the better
SIDES = ("ahead", "right", "behind", "left")
NEAR = 10  # a network sees free cells up to this many


@dataclass(frozen=True)
class Race(World[RaceState]):
    """A season of races through mazes, in one unknown car that advances a cell per move.

    Observation: the speed, the free cells on each side, the DRS and safety-car flags, and the turn
    at the nearest junction of an earlier race. Action: a value for each of ACTIONS, of which the
    largest is taken; an index; or a Command. Score: minus the season's time. End: the last race's.
    """

    races: int = 24
    safety_car: bool = True
    safety_car_chance: float = 0.01  # per move
    tracks: tuple[str, ...] = ()  # files, raced in turn; with none, every season has new tracks

    def __post_init__(self) -> None:
        require_range(self, "races", low=1, high=200)
        require_range(self, "safety_car_chance", low=0, high=1)
        # Holding the grids in place of their paths makes a stored run independent of the files.
        object.__setattr__(self, "tracks", track_files.load(self.tracks))
        if len(self.tracks) > self.races:
            raise SettingError("races", f"must be at least the {len(self.tracks)} tracks given")

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {
            "speed": ("speed", "at_rest"),
            "room": SIDES,
            "walls": SIDES,
            "flags": ("drs_open", "drs_cell", "safety_car"),
            "junction_memory": ("turn",),
        }

    @property
    def outputs(self) -> tuple[str, ...]:
        return ACTIONS

    @property
    def max_steps(self) -> int:
        return self.races * MAX_MOVES

    @property
    def controls(self) -> Controls:
        return CONTROLS

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> RaceState:
        car_keys, track_keys, safety_keys = random.split(keys, 3)
        calendars = self._calendars(track_keys)
        zero = torch.zeros(len(keys), dtype=torch.int32)
        absent = SafetyCar(zero, zero)
        return RaceState(
            car=draw_car(car_keys),
            calendar=calendars,
            race=zero,
            run=Run.on_the_grid(calendars.starts[:, 0]),
            safety_car=absent.next(safety_keys, self._chance),
            outcome=Outcome(zero.float(), *[zero.bool()] * 5),
            totals=Totals(*[zero] * len(Totals._fields)),
            race_times=torch.zeros(len(keys), self.races),
            target_speed=zero + NO_TARGET,
        )

    def observe(self, state: RaceState) -> Observation:
        run, season = state.run, state.calendar
        free = take(state.free_cells(), (run.heading + torch.arange(4, dtype=torch.int32)) % 4)
        flags = [run.drs_open, state.here(season.drs).any(), state.safety_car.out]
        recalled = branch(
            (free > 0).sum() > 2,
            lambda: (
                (take(season.recalled, state.race) * state.here(season.junctions)).sum().float()
            ),
            lambda: torch.zeros(()),
        )
        return {
            "speed": torch.stack([run.speed / TOP_SPEED, (run.speed == 0).float()]),
            "room": free.clamp(max=NEAR) / NEAR,
            "walls": (free == 0).float(),
            "flags": torch.stack(flags).float(),
            "junction_memory": recalled[None],
            # The rest is for scripted drivers.
            "exact_speed": run.speed,
            "free_cells": free,
            "position": torch.cat([run.cell, run.heading[None]]),
            "clock": torch.stack([state.race, run.moves, run.offences]),
            "outcome": torch.stack([part.float() for part in state.outcome]),
            "last_junctions": take(season.junctions, state.race - 1) * (state.race > 0),
        }

    def step(self, state: RaceState, action: Tensor | Command, key: Tensor) -> RaceState:
        if isinstance(action, Command):
            state, action = state._replace(target_speed=action.target_speed), action.action
        action = action.argmax().int() if action.dim() else action
        state = self.move(state, action)
        over = state.outcome.finished | (state.run.moves >= MAX_MOVES)
        state = branch(over, lambda: self._next_race(state), lambda: state)
        return state._replace(safety_car=state.safety_car.next(key, self._chance))

    def move(self, state: RaceState, action: Tensor) -> RaceState:
        run, totals = state.run, state.totals
        speed = _new_speed(state.car, run, action)
        spun = is_turn(action) & (run.speed >= state.car.corner_speed)
        turned = is_turn(action) & ~spun
        heading = (run.heading + turned * torch.where(action == TURN_LEFT, LEFT, RIGHT)).int() % 4
        opens = (action == OPEN_DRS) & state.here(state.calendar.drs).any() & ~run.drs_open

        crashed = (speed > 0) & (take(state.free_cells(), heading) == 0)
        ahead = run.cell + take(torch.tensor(list(HEADINGS.values()), dtype=torch.int32), heading)
        cell = torch.where((speed > 0) & ~crashed, ahead, run.cell)
        speeding = state.safety_car.out & (speed > state.safety_car.limit)
        penalty = (run.offences + 1) * speeding

        return state._replace(
            run=Run(
                cell=cell,
                heading=heading,
                speed=torch.where(crashed, 0, speed),
                drs_open=opens | (run.drs_open & ~is_brake(action) & ~is_turn(action)),
                moves=run.moves + 1,
                offences=run.offences + speeding,
                time=run.time + (move_time(speed) + CRASH_TIME * crashed + penalty),
            ),
            outcome=Outcome(speed, turned, spun, crashed, speeding, state.to_finish(cell) == 0),
            totals=totals._replace(
                moves=totals.moves + 1,
                crashes=totals.crashes + crashed,
                spins=totals.spins + spun,
                stops=totals.stops + (speed == 0),
                drs_openings=totals.drs_openings + opens,
                offences=totals.offences + speeding,
                penalty_time=totals.penalty_time + penalty,
            ),
        )

    def done(self, state: RaceState) -> Tensor:
        return state.race >= self.races

    def fitness(self, state: RaceState) -> Tensor:
        return -state.race_times.sum()

    def metrics(self, state: RaceState) -> dict[str, Tensor]:
        races = {f"race_{n + 1:02}_time": state.race_times[n] for n in range(self.races)}
        return {"season_time": state.race_times.sum(), **state.totals._asdict(), **races}

    def scene(self, state: RaceState) -> Scene:
        return draw(state)

    @property
    def _chance(self) -> float:
        return self.safety_car_chance * self.safety_car

    def _next_race(self, state: RaceState) -> RaceState:
        totals, unfinished = state.totals, ~state.outcome.finished
        charge = UNFINISHED_TIME + TIME_PER_CELL_SHORT * state.to_finish(state.run.cell).float()
        zero = torch.zeros_like(state.race)
        # After the last race the car stays where it is, for the picture.
        run = Run.on_the_grid(take(state.calendar.starts, state.race + 1))
        run = run._replace(cell=torch.where(state.race + 1 < self.races, run.cell, state.run.cell))
        return state._replace(
            race=state.race + 1,
            run=run,
            safety_car=SafetyCar(zero, zero),
            totals=totals._replace(
                deployments=totals.deployments + state.safety_car.deployments,
                unfinished=totals.unfinished + unfinished,
            ),
            race_times=put(state.race_times, state.race, state.run.time + unfinished * charge),
        )

    def _calendars(self, keys: Tensor) -> Calendar:
        if self.tracks:
            return tree_map(lambda table: table.expand(len(keys), *table.shape), self._own_calendar)
        from envs_torch.race import generator  # Numba is slow to import

        return generator.seasons([key % 2**64 for key in keys.tolist()], self.races)

    @cached_property
    def _own_calendar(self) -> Calendar:
        tracks = [track_files.parse(grid) for grid in self.tracks]
        return calendar(
            [tracks[race % len(tracks)] for race in range(self.races)],
            drs_places=max(1, *(len(track.drs) for track in tracks)),
            junction_places=max(1, *(len(track.junctions) for track in tracks)),
        )


def _new_speed(car: Car, run: Run, action: Tensor) -> Tensor:
    straight = take(car.speeds_after(run.speed, run.drs_open), action)
    return torch.where(action < len(STRAIGHT_ACTIONS), straight, run.speed)
