"""The rules of snake."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.control import branch, put, select, take
from envs_torch.keyboard import Controls
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.snake.drawing import draw
from envs_torch.snake.keyboard import CONTROLS
from envs_torch.snake.state import MAX_ENERGY, MOVES, RAYS, SnakeState
from envs_torch.world import Observation, World, batch_invariant

NEVER = -1
BASIC = {
    "food_offset": ("x", "y"),
    "food_side": tuple(MOVES),
    "rays": tuple(RAYS),
    "heading": tuple(MOVES),
}
KEEN = {
    "danger": tuple(MOVES),
    "wall_at_1": tuple(MOVES),
    "wall_at_2": tuple(MOVES),
    "parity": ("x", "y"),
    "length": ("share",),
}


@dataclass(frozen=True)
class Snake(World[SnakeState]):
    """Eat, grow, and keep off the walls and yourself.

    Observation: the food's offset and side, the distance to an obstacle along eight rays, and the
    heading; with keen senses, also what is next to the head, and the snake's length.
    Action: a value per direction; the snake takes the largest that is not the reverse.
    Score: the rewards below, summed. End: a crash, no energy left, or a full board.
    """

    size: int = 10
    meal_energy: int = 100  # also the energy at the start
    step_reward: float = 0.01
    roaming_reward: float = 0.0  # for a step onto a cell where the head has not been lately
    roaming_gap: int = 22  # the steps after which a cell pays again
    meal_reward: float = 2.0
    crash_reward: float = 0.0
    boxed_in_penalty: float = 0.0  # taken off for a crash with no safe move left
    instincts: bool = False  # never crash while a safe move is left
    senses: Literal["basic", "keen"] = "basic"

    def __post_init__(self) -> None:
        require_range(self, "size", low=2, high=256)
        require_range(self, "meal_energy", low=1, high=MAX_ENERGY)
        require_range(self, "step_reward", "roaming_reward", "meal_reward", "crash_reward")
        require_range(self, "roaming_gap", low=2, high=10**6)
        require_range(self, "boxed_in_penalty", low=0)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return BASIC | KEEN if self.senses == "keen" else BASIC

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(MOVES)

    @property
    def max_steps(self) -> int:
        return self.meal_energy * self.size**2  # more than all the energy a game holds

    @property
    def controls(self) -> Controls:
        return CONTROLS

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> SnakeState:
        zero = torch.zeros(len(keys), dtype=torch.int32)
        head = torch.full((len(keys), 2), self.size // 2, dtype=torch.int32)
        free = torch.arange(self.size**2) != self.cell(head)[:, None]
        return SnakeState(
            entered=torch.where(free, NEVER, 0).int(),
            head=head,
            heading=zero,
            food=self.new_food(keys, free),
            length=zero + 1,
            energy=zero + self.meal_energy,
            steps=zero,
            roamed=zero,
            crashed=zero.bool(),
            boxed_in=zero.bool(),
        )

    def observe(self, state: SnakeState) -> Observation:
        offset = state.food - state.head
        basic = {
            "food_offset": offset / self.size,
            "food_side": ((_vectors(MOVES) * offset).sum(-1) > 0).float(),
            "rays": self.ray_lengths(state) / self.size,
            "heading": (torch.arange(len(MOVES)) == state.heading).float(),
        }
        return basic | self.keen_senses(state) if self.senses == "keen" else basic

    def keen_senses(self, state: SnakeState) -> Observation:
        near, far = (state.head + cells * _vectors(MOVES) for cells in (1, 2))
        return {
            "danger": self.blocked(state, near, since=state.tail_entered + 1).float(),
            "wall_at_1": self.outside(near).float(),
            "wall_at_2": self.outside(far).float(),
            "parity": state.head % 2 * 2.0 - 1,
            "length": state.length[None] / self.size**2,
        }

    def step(self, state: SnakeState, action: Tensor, key: Tensor) -> SnakeState:
        targets = state.head + _vectors(MOVES)
        forward = torch.arange(len(MOVES)) != (state.heading + 2) % len(MOVES)
        # The tail moves on as the head does, so its cell is safe.
        safe = forward & ~self.blocked(state, targets, since=state.tail_entered + 1)
        allowed = torch.where(safe.any(), safe, forward) if self.instincts else forward
        wishes = action.clamp(min=torch.finfo(action.dtype).min)
        heading = torch.where(allowed, wishes, -torch.inf).argmax().int()

        crashed = ~take(safe, heading)
        head = select(crashed, state.head, take(targets, heading))
        eats = (head == state.food).all()
        energy = state.energy - 1
        last_here = take(state.entered, self.cell(head))
        roams = (last_here == NEVER) | (state.steps + 1 - last_here >= self.roaming_gap)
        moved = state._replace(
            entered=put(state.entered, self.cell(head), state.steps + 1),
            head=head,
            heading=heading,
            length=state.length + eats,
            energy=torch.where(eats, (energy + self.meal_energy).clamp(max=MAX_ENERGY), energy),
            steps=state.steps + 1,
            roamed=state.roamed + roams,
            crashed=crashed,
            boxed_in=~safe.any(),
        )
        food = branch(
            eats,
            lambda: self.new_food(key, free=moved.entered < moved.tail_entered),
            lambda: state.food,
        )
        return moved._replace(food=food)

    def done(self, state: SnakeState) -> Tensor:
        return state.crashed | (state.energy <= 0) | self.won(state)

    def fitness(self, state: SnakeState) -> Tensor:
        return (
            self.step_reward * state.steps
            + self.roaming_reward * state.roamed
            + self.meal_reward * (state.length - 1)
            + self.crash_reward * state.crashed
            - self.boxed_in_penalty * state.boxed_in
        )

    def metrics(self, state: SnakeState) -> dict[str, Tensor]:
        return {"meals": state.length - 1, "steps": state.steps, "won": self.won(state)}

    def scene(self, state: SnakeState) -> Scene:
        return draw(state, self.size, self.ray_lengths(state))

    def won(self, state: SnakeState) -> Tensor:
        return state.length == self.size**2

    def cell(self, point: Tensor) -> Tensor:
        return point[..., 1] * self.size + point[..., 0]

    def outside(self, points: Tensor) -> Tensor:
        return ((points < 0) | (points >= self.size)).any(-1)

    def blocked(self, state: SnakeState, points: Tensor, since: Tensor) -> Tensor:
        """Whether each point is off the board, or was entered on step `since` or later."""
        return self.outside(points) | (take(state.entered, self.cell(points)) >= since)

    def ray_lengths(self, state: SnakeState) -> Tensor:
        """The cells from the head to the first wall or body part, along each ray."""
        reach = torch.arange(1, self.size, dtype=torch.int32)[:, None]
        points = state.head + reach[..., None] * _vectors(RAYS)
        hit = self.blocked(state, points, since=state.tail_entered)
        return torch.where(hit, reach, self.size).amin(0)

    def new_food(self, key: Tensor, free: Tensor) -> Tensor:
        cell = random.choice(key, free).int()
        return torch.stack([cell % self.size, cell // self.size], -1)


def _vectors(directions: dict[str, tuple[int, int]]) -> Tensor:
    return torch.tensor(list(directions.values()), dtype=torch.int32)
