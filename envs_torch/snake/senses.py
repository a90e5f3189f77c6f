"""What a snake is told of the board."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from envs_torch.control import take
from envs_torch.snake.rooms import flood
from envs_torch.snake.state import MAX_ENERGY, MOVES, RAYS, TURNS, WALL, SnakeState, vectors
from envs_torch.world import Observation

if TYPE_CHECKING:
    from envs_torch.snake.rules import Snake

BASIC = {
    "food_offset": ("x", "y"),
    "food_side": tuple(MOVES),
    "rays": tuple(RAYS),
    "heading": tuple(MOVES),
}
KEEN = BASIC | {
    "danger": tuple(MOVES),
    "wall_at_1": tuple(MOVES),
    "wall_at_2": tuple(MOVES),
    "parity": ("x", "y"),
    "length": ("share",),
}
RELATIVE = {
    "food_offset": ("ahead", "left"),
    "food_side": ("ahead", "left", "behind", "right"),
    "rays": (
        *("ahead", "ahead_left", "left", "behind_left"),
        *("behind", "behind_right", "right", "ahead_right"),
    ),
    "heading": tuple(MOVES),
    "tail_offset": ("ahead", "left"),
    "walls": tuple(TURNS),
    "danger": tuple(TURNS),
    "room": tuple(TURNS),
    "room_food": tuple(TURNS),
    "room_opening": tuple(TURNS),
    "length": ("share",),
    "energy": ("share",),
}
INPUTS = {"basic": BASIC, "keen": KEEN, "relative": RELATIVE}


def basic(world: "Snake", state: SnakeState) -> Observation:
    offset, size = state.food - state.head, world.size_of(state)
    return {
        "food_offset": offset / size,
        "food_side": ((vectors(MOVES) * offset).sum(-1) > 0).float(),
        "rays": world.ray_lengths(state) / size,
        "heading": _heading(state),
    }


def keen(world: "Snake", state: SnakeState) -> Observation:
    near, far = (state.head + cells * vectors(MOVES) for cells in (1, 2))
    return basic(world, state) | {
        "danger": world.blocked(state, near, since=state.tail_entered + 1).float(),
        "wall_at_1": world.outside(state, near).float(),
        "wall_at_2": world.outside(state, far).float(),
        "parity": state.head % 2 * 2.0 - 1,
        "length": state.length[None] / world.size_of(state) ** 2,
    }


def relative(world: "Snake", state: SnakeState) -> Observation:
    """Turned with the heading, and from -1 to 1 on a board of any size."""
    size, moves = world.size_of(state), take(vectors(MOVES), state.turns)
    left, ahead, _ = moves
    axes, targets = torch.stack([ahead, left]), state.head + moves
    tail = world.point((state.entered == state.tail_entered).int().argmax().int())
    to_food, to_tail = ((axes * (point - state.head)).sum(-1) for point in (state.food, tail))
    rays = (2 * state.heading + torch.arange(len(RAYS))) % len(RAYS)
    to_walls = (moves * (torch.where(moves > 0, size, -1) - state.head)).sum(-1)
    return {
        "food_offset": _shortened(to_food),
        "food_side": torch.cat([to_food > 0, to_food < 0]).float(),
        "rays": 1 / take(world.ray_lengths(state), rays),
        "heading": _heading(state),
        "tail_offset": _shortened(to_tail),
        "walls": 1 / to_walls,
        "danger": world.blocked(state, targets, since=state.tail_entered + 1).float(),
        **_rooms(world, state, targets),
        "length": state.length[None] / size**2,
        "energy": state.energy[None] / MAX_ENERGY,
    }


def _rooms(world: "Snake", state: SnakeState, targets: Tensor) -> Observation:
    """A move's room is the free cells that connect to its target. The tail's cell is free."""
    entered = state.entered.view(world.width, world.width)
    stays = entered - state.tail_entered  # the steps until a cell is safe to enter
    rooms, bordered = flood(stays <= 0, targets)
    cells = rooms.sum((1, 2), dtype=torch.int32)
    wait = torch.where(bordered & (stays >= 0), stays, WALL).amin((1, 2))
    x, y = state.food
    return {
        "room": cells / (world.size_of(state) ** 2 - state.length + 1),
        "room_food": take(rooms.permute(1, 2, 0), y, x).float(),
        "room_opening": cells / (cells + wait.float()),
    }


def _heading(state: SnakeState) -> Tensor:
    return (torch.arange(len(MOVES)) == state.heading).float()


def _shortened(offset: Tensor) -> Tensor:
    """Near offsets keep their distance, and far ones only their direction."""
    return offset / (offset.abs().sum() + 2)


OBSERVE = {"basic": basic, "keen": keen, "relative": relative}
