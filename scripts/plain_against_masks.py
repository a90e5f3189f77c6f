"""Prints the CPU time of worlds in plain Python, over that of the same worlds written with masks.

Each pair plays the same 512 random genomes in the same 8 episodes, fused, on one thread.
"""

import math
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from envs_torch import World, loop, put, random, take
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.policies.mlp import MLP

MOVES = [(0, -1), (1, 0), (0, 1), (-1, 0)]


class State(NamedTuple):
    at: Tensor
    speed: Tensor
    grid: Tensor
    score: Tensor


@dataclass(frozen=True)
class Field(World):
    inputs = {"me": ("x", "y", "vx", "vy")}  # noqa: RUF012
    outputs = tuple("nesw")
    max_steps = 300

    def reset(self, keys: Tensor, generation: int) -> State:
        at, grid = random.uniform(keys, (2,), 1, 11), random.uniform(keys, (12, 12)) < 0.3
        return State(at, torch.zeros_like(at), grid, torch.zeros(len(keys)))

    def observe(self, state: State) -> dict[str, Tensor]:
        return {"me": torch.cat([state.at / 12, state.speed])}

    def done(self, state: State) -> Tensor:
        return state.score > 1e9

    def fitness(self, state: State) -> Tensor:
        return state.score


class Bounce(Field):
    def step(self, s: State, action: Tensor, key: Tensor) -> State:
        speed, score = s.speed.clone(), s.score
        if action[0] > 0:
            speed[1] = -0.5
        elif speed[1] < 0.5:
            speed[1] += 0.125
        at = s.at + speed
        if at[1] < 0 or at[1] > 12:
            at[1] = random.uniform(key, (), 4, 8)
            score = score - 1
        return State(at, speed, s.grid, score)


class MaskedBounce(Field):
    def step(self, s: State, action: Tensor, key: Tensor) -> State:
        fall = torch.where(s.speed[1] < 0.5, s.speed[1] + 0.125, s.speed[1])
        speed = torch.stack([s.speed[0], torch.where(action[0] > 0, -0.5, fall)])
        x, y = s.at + speed
        out = (y < 0) | (y > 12)
        at = torch.stack([x, torch.where(out, random.uniform(key, (), 4, 8), y)])
        return State(at, speed, s.grid, s.score - out.float())


class Graze(Field):
    def step(self, s: State, action: Tensor, key: Tensor) -> State:
        dx, dy = MOVES[action.argmax()]
        x, y = int(s.at[0]) + dx, int(s.at[1]) + dy
        if not (0 <= x < 12 and 0 <= y < 12):
            return s
        grid, score = s.grid.clone(), s.score
        if grid[y, x]:
            grid[y, x] = False
            score = score + 1
        return State(torch.tensor([x, y]).float(), s.speed, grid, score)


class MaskedGraze(Field):
    def step(self, s: State, action: Tensor, key: Tensor) -> State:
        x, y = cell = s.at.long() + take(torch.tensor(MOVES), action.argmax())
        inside = ((cell >= 0) & (cell < 12)).all()
        food = take(s.grid, y, x)
        grid = put(s.grid, (y, x), food & ~inside)
        return State(
            torch.where(inside, cell.float(), s.at), s.speed, grid, s.score + (food & inside)
        )


class Steer(Field):
    def step(self, s: State, action: Tensor, key: Tensor) -> State:
        heading = s.speed[0] + 0.2 * max(-1, min(1, action[0]))
        x, y = s.at[0] + 0.1 * math.cos(heading), s.at[1] + 0.1 * math.sin(heading)
        near = math.hypot(x - 6, y - 6) < 3
        return State(torch.tensor([x, y]), torch.tensor([heading, 0]), s.grid, s.score + near)


class MaskedSteer(Field):
    def step(self, s: State, action: Tensor, key: Tensor) -> State:
        heading = s.speed[0] + 0.2 * action[0].clamp(-1, 1)
        at = s.at + 0.1 * torch.stack([heading.cos(), heading.sin()])
        near = (at - 6).norm() < 3
        return State(at, torch.stack([heading, 0 * heading]), s.grid, s.score + near)


class Look(Field):
    def step(self, s: State, action: Tensor, key: Tensor) -> State:
        row, x = (6 + 5 * action[0].tanh()).long(), 0
        while x < 12 and not s.grid[row, x]:
            x += 1
        return State((s.at + x) % 12, s.speed, s.grid, s.score + x)


class MaskedLook(Field):
    def step(self, s: State, action: Tensor, key: Tensor) -> State:
        row, first = (6 + 5 * action[0].tanh()).long(), torch.tensor(0)
        x = loop(lambda x: (x < 12) & ~take(s.grid, row, x), lambda x: x + 1, first, 12)
        return State((s.at + x) % 12, s.speed, s.grid, s.score + x)


def main() -> None:
    torch.set_num_threads(1)
    pairs: Any = (
        (Bounce, MaskedBounce),
        (Graze, MaskedGraze),
        (Steer, MaskedSteer),
        (Look, MaskedLook),
    )
    for kinds in pairs:
        engines = [Engine(kind(), MLP(kind())) for kind in kinds]
        genomes = random.normal(random.seed_key(0), (512, engines[0].policy.genes))
        episodes = engines[0].reset(episode_keys(0, Stream.TEST, 8))
        seconds, means = [math.inf] * 2, [0.0] * 2
        for side in [0, 1] * 9:
            began = time.process_time()
            means[side] = float(engines[side].play(genomes, episodes).fitness.mean())
            seconds[side] = min(seconds[side], time.process_time() - began)
        ratio = seconds[0] / seconds[1]
        print(f"{kinds[0].__name__}: {ratio:.2f}×, mean scores {means[0]:.3f} and {means[1]:.3f}")


if __name__ == "__main__":
    main()
