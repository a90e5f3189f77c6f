"""The Rookie driver of McLaren's contest, which learns a model of its car as it races."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from envs_torch import Observation, World, branch, each, loop, put, random, take
from envs_torch.race.car import OPEN_DRS, STRAIGHT_ACTIONS, move_time
from envs_torch.race.state import Command, Outcome
from envs_torch.race.track import MAX_SIZE
from envs_torch.settings import require_range
from neuroevo.policies.policy import Policy
from neuroevo.policies.race.cockpit import View, last_outcome, straight_actions
from neuroevo.policies.race.planning import (
    HORIZON,
    MAX_TARGET,
    best_actions,
    target_speeds,
    whole_speeds,
)
from neuroevo.policies.race.speed_models import CLOSED_TABLES, SpeedModels, table_for


class Rehearsal(NamedTuple):
    ahead: Tensor
    speed: Tensor
    time: Tensor
    safe: Tensor  # no move has exceeded its target


class Beliefs(NamedTuple):
    end_speed: Tensor  # safe at a wall
    end_cap: Tensor  # the lowest speed that has failed in a corner
    safety_car_speed: Tensor


class Memory(NamedTuple):
    models: SpeedModels
    curves: Tensor  # [straight actions, whole speeds]: the predictions with DRS closed
    targets: Tensor  # [PLANS, distances]
    outdated: Tensor  # the curves have changed since the targets were made
    beliefs: Any
    exploration: Tensor
    last: View
    last_action: Tensor


@dataclass(frozen=True)
class Rookie(Policy):
    """Aims at the highest speed from which its model says it can still make the next wall.

    The methods from `first_beliefs` on are where a better driver may differ.
    """

    world: World
    exploration: float = 0.5  # the chance of a random action at the start
    exploration_decay: float = 0.99  # per move that is no turn
    end_speed: float = 350.0  # the first estimate of what is safe at a wall
    safety_car_speed: float = 150.0  # the first estimate of its limit
    backoff: float = 10.0  # an estimate drops this far below a speed that failed
    drs_points: float = 10.0  # DRS is opened to gather data until each table has this many
    drs_saving: float = 0.0  # the time that opening DRS must save

    PLANS: ClassVar[tuple[str, ...]] = ("any wall",)  # what the targets lead down to

    def __post_init__(self) -> None:
        require_range(self, "exploration", "exploration_decay", low=0, high=1)
        require_range(self, "end_speed", "safety_car_speed", "backoff", low=0, high=MAX_TARGET)
        require_range(self, "drs_points", "drs_saving", low=0)

    def start(self, genome: Tensor) -> Memory:
        models = SpeedModels.empty()
        return Memory(
            models=models,
            curves=self.predict_closed(models, straight_actions()[:, None], whole_speeds()),
            targets=torch.zeros(len(self.PLANS), HORIZON),
            outdated=torch.tensor(True),
            beliefs=self.first_beliefs(),
            exploration=torch.zeros(()) + self.exploration,
            last=View.before_the_season(),
            last_action=torch.zeros((), dtype=torch.int32),
        )

    def act(
        self, genome: Tensor, observation: Observation, memory: Memory, key: Tensor
    ) -> tuple[Command, Memory]:
        view = View.of(observation, memory.last, key)
        memory = self._learn(memory, last_outcome(observation), view)
        target = self.target(memory, view, view.ahead + view.must_turn)
        action = branch(view.must_turn, view.turn, lambda: self._drive(memory, view, target, key))
        exploration = memory.exploration * torch.where(view.must_turn, 1, self.exploration_decay)
        memory = memory._replace(exploration=exploration, last=view, last_action=action)
        return Command(action, target), memory

    def _learn(self, memory: Memory, outcome: Outcome, view: View) -> Memory:
        last, action = memory.last, memory.last_action
        table = table_for(action, last.drs_open)
        straight = (action < len(STRAIGHT_ACTIONS)) & ~last.at_wall

        def record() -> Memory:
            models = revised.models.record(table, last.speed, outcome.speed)
            curve = self.predict_closed(models, action, whole_speeds())
            curves = put(revised.curves, action, curve)
            return revised._replace(models=models, curves=curves, outdated=torch.tensor(True))

        revised = memory._replace(beliefs=self.revise(memory, outcome, view))
        new = straight & memory.models.wants(table, last.speed)
        recorded = branch(new, record, lambda: revised)
        return branch(last.at_wall, lambda: self._plan(recorded), lambda: recorded)

    def _plan(self, memory: Memory) -> Memory:
        def plan(end_speed: Tensor, old: Tensor) -> Tensor:
            changed = memory.outdated | (end_speed != old[0])
            return branch(changed, lambda: target_speeds(memory.curves, end_speed), lambda: old)

        targets = each(plan, self.end_speeds(memory.beliefs), memory.targets)
        return memory._replace(targets=targets, outdated=torch.tensor(False))

    def _drive(self, memory: Memory, view: View, target: Tensor, key: Tensor) -> Tensor:
        choice_key, explore_key, drs_key = random.split(key, 3)
        best = best_actions(self.predict(memory, view.speed, view.drs_open), target, view.speed)
        action = random.choice(choice_key, self.options(memory, view, target, best, explore_key))
        opens = branch(
            view.drs_cell & ~view.drs_open & self.may_open_drs(view, target),
            lambda: self._drs_pays(memory, view, drs_key),
            lambda: torch.tensor(False),
        )
        return torch.where(opens, OPEN_DRS, action.int())

    def _drs_pays(self, memory: Memory, view: View, key: Tensor) -> Tensor:
        closed = self._simulate(memory, view, view.ahead, torch.tensor(False))
        opened = self._simulate(memory, view, view.ahead - 1, torch.tensor(True))
        quicker = move_time(view.speed) + opened.time + self.drs_saving < closed.time
        short_of_data = (memory.models.counts[CLOSED_TABLES:] < self.drs_points).any()
        return opened.safe & (quicker | short_of_data | (random.uniform(key) < memory.exploration))

    def _simulate(self, memory: Memory, view: View, ahead: Tensor, drs_open: Tensor) -> Rehearsal:
        """Drives to the wall in the model."""

        def move(run: Rehearsal) -> Rehearsal:
            ahead, speed, time, safe = run
            target = self.target(memory, view, ahead)
            predictions = self.predict(memory, speed, drs_open)
            speed = take(predictions, best_actions(predictions, target, speed).int().argmax())
            return Rehearsal(ahead - 1, speed, time + move_time(speed), safe & (speed <= target))

        first = Rehearsal(ahead, view.speed, torch.zeros(()), torch.tensor(True))
        return loop(lambda run: run.ahead > 0, move, first, MAX_SIZE)

    def first_beliefs(self) -> Any:
        return Beliefs(*torch.tensor([self.end_speed, MAX_TARGET, self.safety_car_speed]).float())

    def revise(self, memory: Memory, outcome: Outcome, view: View) -> Any:
        """The beliefs after the last move, whose outcome is credited to the speed before it."""
        (end, cap, safety), last = memory.beliefs, memory.last
        failed = outcome.crashed | outcome.spun
        lower, higher = last.speed - self.backoff, last.speed + 1
        new_end = torch.where(failed, end.minimum(lower), end.maximum(higher).minimum(cap))
        new_safety = torch.where(outcome.speeding, safety.minimum(lower), safety.maximum(higher))
        return Beliefs(
            end_speed=torch.where(last.at_wall, new_end, end),
            end_cap=torch.where(
                last.at_wall & last.side_open & failed, cap.minimum(last.speed), cap
            ),
            safety_car_speed=torch.where(last.safety_car, new_safety, safety),
        )

    def end_speeds(self, beliefs: Any) -> Tensor:
        """The speed that each of the PLANS works back from."""
        return beliefs.end_speed[None]

    def target(self, memory: Memory, view: View, ahead: Tensor) -> Tensor:
        """The speed to aim at with this many free cells ahead."""
        target = torch.where(ahead == 0, 0, take(memory.targets[0], ahead - 1))
        return torch.where(view.safety_car, target.minimum(memory.beliefs.safety_car_speed), target)

    def predict_closed(self, models: SpeedModels, action: Tensor, speed: Tensor) -> Tensor:
        return models.predict(action, speed)

    def predict(self, memory: Memory, speed: Tensor, drs_open: Tensor) -> Tensor:
        """The new speed for each straight action."""
        return memory.models.predict(table_for(straight_actions(), drs_open), speed)

    def options(
        self, memory: Memory, view: View, target: Tensor, best: Tensor, key: Tensor
    ) -> Tensor:
        """The straight actions among which chance decides."""
        return best | (random.uniform(key) < memory.exploration)

    def may_open_drs(self, view: View, target: Tensor) -> Tensor:
        return ~view.at_wall
