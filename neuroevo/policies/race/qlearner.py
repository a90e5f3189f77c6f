"""The Young driver of McLaren's contest: tabular Q-learning, which the Rookie replaced."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import Observation, World, branch, loop, put, random, take
from envs_torch.race.car import LIGHT_BRAKE, STRAIGHT_ACTIONS, is_brake, is_throttle
from envs_torch.race.state import Outcome
from envs_torch.race.track import MAX_SIZE
from envs_torch.settings import require_range
from neuroevo.policies.policy import Policy
from neuroevo.policies.race.cockpit import View, last_outcome

TURN = len(STRAIGHT_ACTIONS)  # either way: one entry in the table
MAX_SPEED = 300  # it never opens DRS
FAILURE_REWARD = -10_000.0
REPLAYED_MOVES = 128  # the last ones of a straight


class Moves(NamedTuple):
    """One move, or a ring of them."""

    situation: Tensor
    action: Tensor
    reward: Tensor
    following: Tensor  # the situation that it led to


class Memory(NamedTuple):
    values: Tensor  # [situations, actions]
    straight: Moves
    length: Tensor  # of the straight so far
    safety_car_speed: Tensor
    exploration: Tensor
    last: View
    last_action: Tensor  # -1 before the season


@dataclass(frozen=True)
class QLearner(Policy):
    """A situation is a speed, rounded up, and a distance to the wall. The reward is the speed."""

    world: World
    speed_bin: float = 10.0
    max_distance: int = 49  # further walls count as this far
    learning_rate: float = 1.0
    discount: float = 0.9
    exploration: float = 0.2
    exploration_decay: float = 0.99
    exploration_floor: float = 0.005
    safety_car_speed: float = 150.0

    def __post_init__(self) -> None:
        require_range(self, "speed_bin", "safety_car_speed", low=1, high=MAX_SPEED)
        require_range(self, "max_distance", low=1, high=MAX_SIZE)
        shares = (
            "learning_rate",
            "discount",
            "exploration",
            "exploration_decay",
            "exploration_floor",
        )
        require_range(self, *shares, low=0, high=1)

    def start(self, genome: Tensor) -> Memory:
        situations = (math.ceil(MAX_SPEED / self.speed_bin) + 1) * (self.max_distance + 1)
        ring = torch.zeros(REPLAYED_MOVES, dtype=torch.int32)
        return Memory(
            values=torch.zeros(situations, TURN + 1),
            straight=Moves(ring, ring, ring.float(), ring),
            length=ring[0],
            safety_car_speed=torch.full((), float(self.safety_car_speed)),
            exploration=torch.full((), float(self.exploration)),
            last=View.before_the_season(),
            last_action=ring[0] - 1,
        )

    def act(
        self, genome: Tensor, observation: Observation, memory: Memory, key: Tensor
    ) -> tuple[Tensor, Memory]:
        view, outcome = View.of(observation, memory.last, key), last_outcome(observation)
        known = branch(
            memory.last_action >= 0, lambda: self._learn(memory, outcome, view), lambda: memory
        )
        choice_key, explore_key = random.split(key, 2)
        situation = self._situation(view)
        values = self._values(known.values, situation)
        explores = random.uniform(explore_key) < known.exploration
        options = torch.where(explores, values > -torch.inf, values == values.amax())
        action = random.choice(choice_key, options).int()
        too_fast = view.safety_car & (view.speed > known.safety_car_speed)
        action = torch.where(too_fast, LIGHT_BRAKE, action)
        exploration = (known.exploration * self.exploration_decay).clamp(min=self.exploration_floor)
        return (
            torch.where(action == TURN, view.turn(), action),
            known._replace(exploration=exploration, last=view, last_action=action),
        )

    def _learn(self, memory: Memory, outcome: Outcome, view: View) -> Memory:
        last, action, safety = memory.last, memory.last_action, memory.safety_car_speed
        reward = torch.where(action == TURN, outcome.speed.clamp(min=1), outcome.speed)
        reward = torch.where(outcome.crashed | outcome.spun, FAILURE_REWARD, reward)
        following = torch.where(last.at_wall | view.new_race, -1, self._situation(view))
        move = Moves(self._situation(last), action, reward, following)
        place, length = memory.length % REPLAYED_MOVES, memory.length + 1
        straight = Moves(*map(put, memory.straight, [place] * len(move), move))

        def replay(carry: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            left, values = carry
            earlier = Moves(*(take(ring, (left - 1) % REPLAYED_MOVES) for ring in straight))
            return left - 1, self._update(values, earlier)

        ended = following < 0
        first = length * ended, self._update(memory.values, move)
        _, values = loop(lambda carry: carry[0] > 0, replay, first, REPLAYED_MOVES)
        lower, higher = safety.minimum(outcome.speed - 10), safety.maximum(outcome.speed + 1)
        revised = torch.where(outcome.speeding, lower, higher)
        return memory._replace(
            values=values,
            straight=straight,
            length=length * ~ended,
            safety_car_speed=torch.where(last.safety_car, revised, safety),
        )

    def _update(self, values: Tensor, move: Moves) -> Tensor:
        future = torch.where(move.following < 0, 0, self._values(values, move.following).amax())
        old = take(values, move.situation, move.action)
        new = old + self.learning_rate * (move.reward + self.discount * future - old)
        return put(values, (move.situation, move.action), new)

    def _situation(self, view: View) -> Tensor:
        speed = (view.speed / self.speed_bin).ceil().int()
        return speed * (self.max_distance + 1) + view.ahead.clamp(max=self.max_distance)

    def _values(self, values: Tensor, situation: Tensor) -> Tensor:
        """A situation's value for each action, or minus infinity for those that it rules out."""
        actions = torch.arange(TURN + 1, dtype=torch.int32)
        moving, at_wall = situation > self.max_distance, situation % (self.max_distance + 1) == 0
        braking = is_brake(actions) & moving
        open_road = is_throttle(actions) | (moving & (actions != TURN))
        allowed = torch.where(at_wall, braking | (actions == TURN), open_road)
        return torch.where(allowed, take(values, situation), -torch.inf)
