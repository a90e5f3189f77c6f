"""Three games, written as their Python versions usually are."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import World, random

MAZE = ["#######", "#..#..#", "#.##..#", "#...#.#", "#.#...#", "#######"]
MOVES = [(0, -1), (1, 0), (0, 1), (-1, 0)]


@dataclass(frozen=True)
class Maze(World):
    """Eat the dots and keep away from the ghost."""

    inputs = {"walls": tuple("nesw"), "ghost": ("dx", "dy"), "lives": ("lives",)}  # noqa: RUF012
    outputs = tuple("nesw")
    max_steps = 25

    def reset(self, keys, generation):
        n = len(keys)
        return {
            "me": torch.tensor([1, 1]).repeat(n, 1),
            "ghost": torch.tensor([5, 4]).repeat(n, 1),
            "dots": torch.tensor([[c == "." for c in row] for row in MAZE]).repeat(n, 1, 1),
            "score": torch.zeros(n),
            "lives": torch.full((n,), 2),
        }

    def free(self, x, y):
        return 0 <= y < len(MAZE) and 0 <= x < len(MAZE[0]) and MAZE[y][x] != "#"

    def sight(self, x, y, dx, dy):
        distance = 0
        while self.free(x + dx, y + dy):
            x, y = x + dx, y + dy
            distance += 1
        return distance

    def observe(self, s):
        x, y = s["me"].tolist()
        return {
            "walls": torch.tensor([self.sight(x, y, dx, dy) / 4 for dx, dy in MOVES]),
            "ghost": (s["ghost"] - s["me"]) / 5,
            "lives": s["lives"] / 2,
        }

    def step(self, s, action, key):
        s = dict(s)
        x, y = int(s["me"][0]), int(s["me"][1])
        dx, dy = MOVES[action.argmax()]
        if self.free(x + dx, y + dy):
            x += dx
            y += dy
        dots = s["dots"].clone()
        if dots[y][x]:
            dots[y][x] = False
            s["score"] = s["score"] + 1
        gx, gy = s["ghost"].tolist()
        best, way = None, (0, 0)
        for dx, dy in MOVES:
            if not self.free(gx + dx, gy + dy):
                continue
            distance = abs(gx + dx - x) + abs(gy + dy - y)
            if best is None or distance < best:
                best, way = distance, (dx, dy)
        if random.uniform(key) < 0.6:
            gx, gy = gx + way[0], gy + way[1]
        if (gx, gy) == (x, y):
            s["lives"] = s["lives"] - 1
            gx, gy = 5, 4
        s.update(me=torch.tensor([x, y]), ghost=torch.tensor([gx, gy]), dots=dots)
        return s

    def done(self, s):
        return s["lives"].item() <= 0 or not s["dots"].any()

    def fitness(self, s):
        return s["score"]


@dataclass
class Court:
    ball: Tensor
    velocity: Tensor
    paddle: Tensor
    bricks: Tensor
    lost: Tensor


@dataclass(frozen=True)
class Breakout(World):
    rows: int = 3
    inputs = {"ball": ("x", "y", "vx", "vy"), "paddle": ("offset",)}  # noqa: RUF012
    outputs = ("left", "stay", "right")
    max_steps = 80

    def reset(self, keys, generation):
        n, angle = len(keys), random.uniform(keys, (), -0.8, 0.8)
        velocity = 4 * torch.stack([angle.sin(), -angle.cos()], 1)
        bricks, lost = torch.ones(n, self.rows, 8), torch.zeros(n, dtype=torch.bool)
        return Court(torch.full((n, 2), 40.0), velocity, torch.full((n,), 40.0), bricks, lost)

    def observe(self, s):
        return {
            "ball": torch.cat([s.ball / 80, s.velocity / 4]),
            "paddle": (s.ball[0] - s.paddle) / 40,
        }

    def step(self, s, action, key):
        choice = int(action.argmax())
        if choice == 0:
            s.paddle = max(s.paddle - 4, 8)
        elif choice == 2:
            s.paddle = min(s.paddle + 4, 72)
        ball, velocity, bricks = s.ball + s.velocity, s.velocity.clone(), s.bricks.clone()
        if not 0 < ball[0] < 80:
            velocity[0] *= -1
            ball[0] = ball[0].clamp(0, 80)
        if ball[1] < 0:
            velocity[1] = abs(velocity[1])
        row, column = int(ball[1] // 5) - 1, int(ball[0] // 10)
        if 0 <= row < self.rows and column < 8 and bricks[row, column] > 0:
            bricks[row, column] -= 1
            velocity[1] = -velocity[1]
        if ball[1] > 60:
            offset = (ball[0] - s.paddle).item()
            if abs(offset) > 10:
                return replace(s, ball=ball, lost=True)
            angle = math.radians(6 * offset)
            velocity = torch.tensor([4 * math.sin(angle), -4 * math.cos(angle)])
        return Court(ball, velocity, s.paddle, bricks, False)

    def done(self, s):
        if s.lost:
            return True
        return s.bricks.sum() == 0

    def fitness(self, s):
        return (s.bricks == 0).sum().item()

    def metrics(self, s):
        return {"top_row": sum(1 for brick in s.bricks[0] if brick == 0)}


SHAPES = torch.tensor([[1, 1, 0], [1, 1, 1], [2, 1, 0], [1, 2, 1]])
POINTS = {0: 0, 1: 40, 2: 100, 3: 300}


class Well(NamedTuple):
    heights: Tensor
    piece: Tensor
    history: Tensor
    score: Tensor


@dataclass(frozen=True)
class Stacker(World):
    """Drop pieces of sand into a well, where full rows vanish."""

    inputs = {"heights": tuple("abcdefg"), "piece": tuple("abc")}  # noqa: RUF012
    outputs = ("column",)
    max_steps = 40

    def reset(self, keys, generation):
        zeros = torch.zeros(len(keys), 7, dtype=torch.long)
        return Well(zeros, random.integers(keys, (), 0, 4), torch.zeros(len(keys), 4), zeros[:, 0])

    def observe(self, s):
        return {"heights": s.heights / 8, "piece": SHAPES[s.piece].float()}

    def step(self, s, action, key):
        column = round(2 + 2 * math.tanh(action[0]))
        heights = s.heights.clone()
        heights[column : column + 3] += SHAPES[s.piece]
        while True:
            tallest = heights.argmax()
            for side in (-1, 1):
                if 0 <= tallest + side < 7 and heights[tallest] - heights[tallest + side] > 2:
                    heights[tallest] -= 1
                    heights[tallest + side] += 1
                    break
            else:
                break
        cleared = 0
        for _ in range(heights.min()):
            heights -= 1
            cleared += 1
        history = s.history.clone()
        history[1:] = s.history[:-1]
        history[0] = cleared
        score = s.score + POINTS[min(cleared, 3)]
        return Well(heights, random.integers(key, (), 0, 4), history, score)

    def done(self, s):
        return any(height > 8 for height in s.heights)

    def fitness(self, s):
        filled = s.heights[s.heights > 0]
        return s.score + len(filled) - 0.1 * filled.sum()
