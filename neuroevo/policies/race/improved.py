"""The Rookie, with the four improvements that its authors left to the reader.

1. It tries actions that lack data near the present speed, and distrusts their predictions.
2. Corners and dead ends have a safe speed each, which recovers at a learning rate.
3. DRS is a boost on top of the models with DRS closed, so that the two share their data.
4. It learns the limit of each of a race's safety cars, and how long they stay.
"""

# ruff: noqa: RUF009 (`gene` makes a dataclass field)

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from envs_torch import put, random, take
from envs_torch.race.car import COAST, is_brake, is_throttle
from envs_torch.race.state import Outcome
from neuroevo.policies.race.cockpit import View, may_end_blind, straight_actions
from neuroevo.policies.race.rookie import Memory, Rookie
from neuroevo.policies.race.speed_models import SpeedModels

DEPLOYMENTS = 16  # later ones in a race share the last entry
MAX_GAP = 100.0  # data further away is as good as none
CORNER, DEAD_END, NEXT_LIMIT = range(3)


class Bracket(NamedTuple):
    """An unknown limit lies between a speed that held and one that failed."""

    safe: Tensor
    unsafe: Tensor

    def aim(self, rate: Tensor, backoff: Tensor) -> Tensor:
        return self.safe + rate * (self.unsafe - backoff - self.safe).clamp(min=0)

    def after(self, tried: Tensor, speed: Tensor, failed: Tensor, backoff: Tensor) -> "Bracket":
        safe = torch.where(failed, self.safe.minimum(speed - backoff), self.safe.maximum(speed))
        unsafe = torch.where(tried & failed, self.unsafe.minimum(speed), self.unsafe)
        return Bracket(torch.where(tried, safe, self.safe), unsafe)


class Beliefs(NamedTuple):
    corner: Bracket
    dead_end: Bracket
    blind: Tensor  # this straight may be a dead end
    drs_boost: Tensor  # for each straight action
    limits: Bracket  # for each of a race's deployments
    deployment: Tensor  # the one that is out, or else the next
    moves_out: Tensor  # of the present deployment, before this move
    duration: Tensor  # a running mean

    def limit(self, deployment: Tensor) -> Bracket:
        return Bracket(*(take(side, deployment) for side in self.limits))


def gene(low: float, high: float) -> Any:
    """A setting that evolves within a range."""
    return field(metadata={"range": (low, high)})


@dataclass(frozen=True, kw_only=True)
class ImprovedDriver(Rookie):
    """Its settings are tensors, decoded from a genome."""

    exploration: Any = gene(0, 0.5)
    exploration_decay: Any = gene(0.8, 1)
    caution: Tensor = gene(0, 0.5)  # added to a prediction per unit of speed to the nearest data
    margin: Tensor = gene(0, 5)  # added to every prediction but coasting's
    curiosity: Tensor = gene(0, 1)  # the chance of trying an action that lacks data
    curiosity_gap: Tensor = gene(2, MAX_GAP)  # data this far away is lacking
    throttle_room: Tensor = gene(0, 150)  # below the target, that trying a throttle needs
    brake_speed: Tensor = gene(50, 250)  # that trying a brake needs
    light_throttle_guess: Tensor = gene(0, 100)  # the change in speed, until there is data
    full_throttle_guess: Tensor = gene(0, 100)
    light_brake_guess: Tensor = gene(-100, 0)
    heavy_brake_guess: Tensor = gene(-100, 0)

    end_speed: Any = gene(50, 250)  # in a corner, at first
    corner_span: Tensor = gene(0, 100)  # how far above that its limit may lie
    corner_rate: Tensor = gene(0, 0.5)
    backoff: Any = gene(0, 40)
    dead_end_speed: Tensor = gene(20, 180)
    dead_end_span: Tensor = gene(0, 100)
    dead_end_rate: Tensor = gene(0, 0.5)
    brake_trust: Tensor = gene(0, 1.2)  # the share of a loss of speed that it expects to stop from

    drs_points: Any = gene(0, 20)
    drs_saving: Any = gene(0, 0.01)
    drs_rate: Tensor = gene(0, 1)

    safety_car_speed: Any = gene(50, 250)
    limit_span: Tensor = gene(0, 200)
    limit_rate: Tensor = gene(0, 1)
    limit_backoff: Tensor = gene(0, 60)
    probing_moves: Tensor = gene(0, 16)  # it probes a limit while it expects this many moves more
    duration_rate: Tensor = gene(0, 1)
    straight_daring: Tensor = gene(-50, 150)  # above the speed one brake away from the next limit
    corner_daring: Tensor = gene(-20, 100)  # above the next limit, since no car brakes in a turn

    PLANS = ("corner", "dead end", "next safety car")

    def __post_init__(self) -> None:
        """Decoding keeps every setting in its range."""

    def first_beliefs(self) -> Beliefs:
        limit, zero = self.safety_car_speed.expand(DEPLOYMENTS), torch.zeros(())
        return Beliefs(
            corner=Bracket(self.end_speed, self.end_speed + self.corner_span),
            dead_end=Bracket(self.dead_end_speed, self.dead_end_speed + self.dead_end_span),
            blind=zero.bool(),
            drs_boost=torch.zeros(len(straight_actions())),
            limits=Bracket(limit, limit + self.limit_span),
            deployment=zero.int(),
            moves_out=zero,
            duration=zero,
        )

    def revise(self, memory: Memory, outcome: Outcome, view: View) -> Beliefs:
        beliefs, last = memory.beliefs, memory.last
        trial = last.speed, outcome.crashed | outcome.spun, self.backoff
        dead_end = beliefs.dead_end.after(last.at_wall & ~last.side_open, *trial)
        loss = last.speed - outcome.speed
        stoppable = (self.brake_trust * loss).minimum(dead_end.unsafe - self.backoff)
        return self._revise_safety_car(beliefs, last, outcome, view)._replace(
            corner=beliefs.corner.after(last.at_wall & last.side_open, *trial),
            dead_end=dead_end._replace(safe=dead_end.safe.maximum(stoppable)),
            blind=may_end_blind(beliefs.blind, last, view),
            drs_boost=self._revise_boost(memory, outcome),
        )

    def _revise_boost(self, memory: Memory, outcome: Outcome) -> Tensor:
        boost, last, action = memory.beliefs.drs_boost, memory.last, memory.last_action
        boosted = last.drs_open & is_throttle(action) & (straight_actions() == action)
        surplus = outcome.speed - memory.models.predict(action, last.speed)
        return torch.where(boosted, boost + self.drs_rate * (surplus - boost), boost)

    def _revise_safety_car(
        self, beliefs: Beliefs, last: View, outcome: Outcome, view: View
    ) -> Beliefs:
        number = beliefs.deployment
        trial = outcome.speed, outcome.speeding, self.limit_backoff
        limit = beliefs.limit(number).after(last.safety_car, *trial)
        moves_out = (beliefs.moves_out + 1) * (last.safety_car & ~view.new_race)
        gone = (moves_out > 0) & ~view.safety_car
        return beliefs._replace(
            limits=Bracket(*map(put, beliefs.limits, (number, number), limit)),
            deployment=(number + gone) * ~view.new_race,
            moves_out=moves_out,
            duration=beliefs.duration + gone * self.duration_rate * (moves_out - beliefs.duration),
        )

    def end_speeds(self, beliefs: Beliefs) -> Tensor:
        limit = beliefs.limit(beliefs.deployment).safe
        corner = beliefs.corner.aim(self.corner_rate, self.backoff)
        corner = corner.minimum(limit + self.corner_daring)
        dead_end = beliefs.dead_end.aim(self.dead_end_rate, self.backoff)
        return torch.stack([corner, dead_end.minimum(corner), limit])

    def target(self, memory: Memory, view: View, ahead: Tensor) -> Tensor:
        beliefs = memory.beliefs
        wall = take(memory.targets, torch.where(beliefs.blind, DEAD_END, CORNER), ahead - 1)
        probing = beliefs.duration - beliefs.moves_out >= self.probing_moves
        limit = beliefs.limit(beliefs.deployment).aim(probing * self.limit_rate, self.limit_backoff)
        ready = memory.targets[NEXT_LIMIT, 1] + self.straight_daring
        return torch.where(ahead == 0, 0, wall.minimum(torch.where(view.safety_car, limit, ready)))

    def predict_closed(self, models: SpeedModels, action: Tensor, speed: Tensor) -> Tensor:
        throttles = self.light_throttle_guess, self.full_throttle_guess
        brakes = self.light_brake_guess, self.heavy_brake_guess
        guess = take(torch.stack([torch.zeros(()), *throttles, *brakes]), action)
        doubt = self.margin + self.caution * models.gap(action, speed).clamp(max=MAX_GAP)
        return torch.where(action == COAST, speed, models.predict(action, speed, guess) + doubt)

    def predict(self, memory: Memory, speed: Tensor, drs_open: Tensor) -> Tensor:
        closed = self.predict_closed(memory.models, straight_actions(), speed)
        return closed + drs_open * memory.beliefs.drs_boost

    def options(
        self, memory: Memory, view: View, target: Tensor, best: Tensor, key: Tensor
    ) -> Tensor:
        curious_key, random_key = random.split(key, 2)
        actions, speed = straight_actions(), view.speed
        may_throttle = is_throttle(actions) & (speed + self.throttle_room <= target)
        may_brake = is_brake(actions) & (speed >= self.brake_speed) & (speed <= target)
        lacking = memory.models.gap(actions, speed) > self.curiosity_gap
        novel = (
            lacking & (may_throttle | may_brake) & (random.uniform(curious_key) < self.curiosity)
        )
        usual = super().options(memory, view, target, best, random_key)
        return torch.where(novel.any(), novel, usual)

    def may_open_drs(self, view: View, target: Tensor) -> Tensor:
        return ~view.at_wall & (view.speed <= target)
