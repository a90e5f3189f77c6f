"""The rules of snake."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.control import branch, put, select, take
from envs_torch.keyboard import Controls
from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from envs_torch.snake import keyboard, senses
from envs_torch.snake.drawing import draw
from envs_torch.snake.state import MAX_ENERGY, MOVES, NEVER, RAYS, TURNS, WALL, SnakeState, vectors
from envs_torch.world import Observation, World, batch_invariant

MIN_SIZE, MAX_SIZE = 2, 256


@dataclass(frozen=True)
class Snake(World[SnakeState]):
    """Eat, grow, and keep off the walls and yourself.

    Observation: the food's offset and side, the distance to an obstacle along eight rays, and the
    heading; with keen senses, also what is next to the head, and the snake's length. Relative
    senses turn with the heading, suit a board of any size, and add the room beside each move.
    Action: a value per direction, or with relative senses per turn; the snake takes the largest
    that is not the reverse.
    Score: the rewards below, summed. End: a crash, no energy left, or a full board.
    """

    size: int | tuple[int, ...] = 10  # of several, each episode draws one
    meal_energy: int = 100  # also the energy at the start
    step_reward: float = 0.01
    roaming_reward: float = 0.0  # for a step onto a cell where the head has not been lately
    roaming_gap: int = 22  # the steps after which a cell pays again
    meal_reward: float = 2.0
    crash_reward: float = 0.0
    boxed_in_penalty: float = 0.0  # taken off for a crash with no safe move left
    instincts: bool = False  # never crash while a safe move is left
    senses: Literal["basic", "keen", "relative"] = "basic"

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", _checked_size(self.size))
        require_range(self, "meal_energy", low=1, high=MAX_ENERGY)
        require_range(self, "step_reward", "roaming_reward", "meal_reward", "crash_reward")
        require_range(self, "roaming_gap", low=2, high=10**6)
        require_range(self, "boxed_in_penalty", low=0)
        if self.senses not in senses.INPUTS:
            known = ", ".join(senses.INPUTS)
            raise SettingError("senses", f"must be one of {known}, not {self.senses}")

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.size if isinstance(self.size, tuple) else (self.size,)

    @property
    def width(self) -> int:
        """The side of the grid that a state holds. A smaller board lies in its top left corner."""
        return max(self.sizes)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return senses.INPUTS[self.senses]

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(TURNS if self.senses == "relative" else MOVES)

    @property
    def max_steps(self) -> int:
        return self.meal_energy * self.width**2  # more than all the energy a game holds

    @property
    def controls(self) -> Controls:
        return keyboard.controls(turning=self.senses == "relative")

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> SnakeState:
        zero = torch.zeros(len(keys), dtype=torch.int32)
        size, board = self.empty_boards(keys)
        head = (size // 2)[:, None].repeat(1, 2)
        entered = torch.where(torch.arange(self.width**2) == self.cell(head)[:, None], 0, board)
        return SnakeState(
            entered=entered.int(),
            head=head,
            heading=zero,
            food=self.new_food(keys, free=entered == NEVER),
            length=zero + 1,
            energy=zero + self.meal_energy,
            steps=zero,
            roamed=zero,
            crashed=zero.bool(),
            boxed_in=zero.bool(),
            size=size,
        )

    def observe(self, state: SnakeState) -> Observation:
        return senses.OBSERVE[self.senses](self, state)

    def step(self, state: SnakeState, action: Tensor, key: Tensor) -> SnakeState:
        if self.senses == "relative":
            action = put(action.new_zeros(len(MOVES)), state.turns, action)  # by direction
        targets = state.head + vectors(MOVES)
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
        metrics = {"meals": state.length - 1, "steps": state.steps, "won": self.won(state)}
        return metrics | {"size": state.size} if len(self.sizes) > 1 else metrics

    def scene(self, state: SnakeState) -> Scene:
        return draw(state, self.width, self.ray_lengths(state))

    def won(self, state: SnakeState) -> Tensor:
        return state.length == self.size_of(state) ** 2

    def empty_boards(self, keys: Tensor) -> tuple[Tensor, Tensor | int]:
        """Each episode's size, and what its grid holds. Genomes that share a key share a size."""
        if len(self.sizes) == 1:
            return torch.full(keys.shape, self.width, dtype=torch.int32), NEVER
        drawn = random.integers(random.fold(keys, 0), (), 0, len(self.sizes))
        size = torch.tensor(self.sizes, dtype=torch.int32)[drawn]
        on_board = self.point(torch.arange(self.width**2)).amax(-1) < size[:, None]
        return size, torch.where(on_board, NEVER, WALL)

    def size_of(self, state: SnakeState) -> Tensor | int:
        """A constant where it can be, which makes a faster kernel."""
        return state.size if len(self.sizes) > 1 else self.width

    def cell(self, point: Tensor) -> Tensor:
        return point[..., 1] * self.width + point[..., 0]

    def point(self, cell: Tensor) -> Tensor:
        return torch.stack([cell % self.width, cell // self.width], -1)

    def outside(self, state: SnakeState, points: Tensor) -> Tensor:
        return ((points < 0) | (points >= self.size_of(state))).any(-1)

    def blocked(self, state: SnakeState, points: Tensor, since: Tensor) -> Tensor:
        """Whether each point is off the board, or was entered on step `since` or later."""
        return self.outside(state, points) | (take(state.entered, self.cell(points)) >= since)

    def ray_lengths(self, state: SnakeState) -> Tensor:
        """The cells from the head to the first wall or body part, along each ray."""
        rays = vectors(RAYS)
        to_walls = torch.where(rays > 0, self.size_of(state) - state.head, state.head + 1)
        to_wall = torch.where(rays == 0, self.width, to_walls).amin(-1)
        # Past a wall, a ray comes back on another row. What it meets there is too far to count.
        reach = torch.arange(1, self.width, dtype=torch.int32)[:, None]
        cells = self.cell(state.head) + reach * self.cell(rays)
        on_body = take(state.entered, cells) >= state.tail_entered
        return torch.where(on_body, reach, to_wall).amin(0)

    def new_food(self, key: Tensor, free: Tensor) -> Tensor:
        return self.point(random.choice(key, free).int())


def _checked_size(given: Any) -> int | tuple[int, ...]:
    """As Python's own numbers in a tuple, so that equal worlds compare and hash alike."""
    given = given.tolist() if hasattr(given, "tolist") else given  # an array or a tensor
    several = isinstance(given, list | tuple | range)
    if several and not given:
        raise SettingError("size", "must list at least one size")
    for size in given if several else [given]:
        if not isinstance(size, Integral):
            raise SettingError("size", f"must be a whole number or a list of them, not {given!r}")
        if not MIN_SIZE <= int(size) <= MAX_SIZE:
            raise SettingError("size", f"must be from {MIN_SIZE} to {MAX_SIZE}, not {size}")
    return tuple(map(int, given)) if several else int(given)
