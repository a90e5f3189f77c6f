"""The parts of a move. All bees make each part at once; ties go to the lowest-numbered bee."""

from itertools import accumulate

import torch
from torch import Tensor

from envs_torch.bees import flight, meadow
from envs_torch.bees.state import BEES, CAPACITY, BeesState, Task
from envs_torch.control import branch, each, put, take
from envs_torch.geometry import direction, dot, length, to_world
from envs_torch.shapes import Discs, Shapes

SIP_MOVES = 24
PICKUP_RADIUS = 5.0
PATIENCE = [30 + 10 * bee for bee in range(BEES)]  # the moves over which each must get somewhere
TRACK_STARTS = [0, *accumulate(PATIENCE)]  # each bee has a ring buffer in `track`


def travel(
    state: BeesState, moving: Tensor, action: Tensor, drift: float, homing: str
) -> BeesState:
    """Trees and walls end a bee's day. Another bee only undoes its move."""
    position, heading = flight.fly(state, action, drift, homing)
    crashed, bumped = _contacts(state, moving, position, heading)
    moved = moving & (crashed | ~bumped)
    position = torch.where(moved[:, None], position, state.position)
    return state._replace(
        position=position,
        heading=torch.where(moved, heading, state.heading),
        task=torch.where(crashed, Task.CRASHED, state.task),
        flown=state.flown + length(position - state.position),
        left_hive=state.left_hive | (position[:, 0] > 110),
    )


def _contacts(
    state: BeesState, moving: Tensor, position: Tensor, heading: Tensor
) -> tuple[Tensor, Tensor]:
    """Which bees would touch a wall or a tree in these poses, and which another bee."""
    walls, trees, bodies = meadow.walls(), meadow.trees(state), meadow.bodies(state)
    bees = torch.arange(BEES, dtype=torch.int32)
    reach = meadow.HALF_LENGTH + 0.1
    near_solid = walls.near(position, reach).any(-1) | trees.near(position, reach).any(-1)
    near_bee = (bodies.near(position, reach) & (bees != bees[:, None])).any(-1)

    def contacts(
        near_solid: Tensor, near_bee: Tensor, start: Tensor, end: Tensor, forward: Tensor
    ) -> tuple[Tensor, Tensor]:
        def touches(shapes: Shapes) -> Tensor:
            return shapes.contains(end + to_world(torch.tensor(meadow.OUTLINE), forward))

        def bumps() -> Tensor:
            # Bees that move at once can end up touching, so a move that parts them always stands.
            before, after = start - state.position, end - state.position
            return (touches(bodies) & (dot(after, after) < dot(before, before))).any()

        return (
            branch(
                near_solid, lambda: touches(walls).any() | touches(trees).any(), lambda: near_solid
            ),
            branch(near_bee, bumps, lambda: near_bee),
        )

    poses = state.position, position, direction(heading)
    return each(contacts, moving & near_solid, moving & near_bee, *poses)


def remove_stalled(state: BeesState, moving: Tensor) -> BeesState:
    """A bee that gets nowhere, or does not leave the hive, is taken out of the others' way."""
    patience = torch.tensor(PATIENCE, dtype=torch.int32)
    starts = torch.tensor(TRACK_STARTS[:-1], dtype=torch.int32)
    # A bee that skips this move writes to its next slot too, but does not advance past it.
    track = put(state.track, starts + state.moves_made % patience, state.position)
    moves_made = state.moves_made + moving
    oldest = take(track, starts + moves_made % patience)

    circling = length(state.position - oldest) < 15
    late = state.move > 500 + 10 * torch.arange(BEES, dtype=torch.int32)
    lingering = ~state.left_hive & (near_start(state) | late)
    stalled = moving & state.awake & (moves_made >= patience) & (circling | lingering)
    task = torch.where(stalled, Task.STALLED, state.task)
    return state._replace(task=task, track=track, moves_made=moves_made)


def near_start(state: BeesState) -> Tensor:
    return length(state.position - torch.tensor(meadow.BEDS)) < 40


def change_tasks(state: BeesState, moving: Tensor, recalled: Tensor) -> BeesState:
    bed = flight.free_bed(state)
    at_bed = moving & (state.task == Task.BED) & (length(state.position - bed) < 10)
    bees = torch.arange(BEES, dtype=torch.int32)
    claims = bees == torch.where(at_bed, bees, BEES).amin()
    task = torch.where(claims, Task.ORIENT, state.task)

    full = (state.nectar >= CAPACITY) | recalled
    inside = (state.position[:, 0] < 90) & meadow.under_roof(state.position)
    upright = (state.heading - meadow.UP).abs() < 1e-4
    finished = (
        ((task == Task.COLLECT) & full)
        | ((task == Task.HOME) & inside)
        | ((task == Task.ORIENT) & upright)
    )
    return state._replace(
        task=task + (moving & finished),
        position=torch.where(claims[:, None], bed, state.position),
        beds_taken=state.beds_taken + at_bed.any(),
    )


def sip(state: BeesState, moving: Tensor) -> BeesState:
    """A bee empties one flower that it touches, and stops there for a while."""
    bees = torch.arange(BEES, dtype=torch.int32)
    flowers = torch.arange(meadow.FLOWERS, dtype=torch.int32)
    touching = Discs(state.flowers, PICKUP_RADIUS, present=state.in_bloom).contains(state.position)
    wanted = torch.where(touching, flowers, meadow.FLOWERS).amin(-1)
    wants = moving & state.awake & (wanted < meadow.FLOWERS)

    def share_out() -> tuple[Tensor, Tensor]:
        beaten = (wants & (wanted == wanted[:, None]) & (bees < bees[:, None])).any(-1)
        emptied = (wants[:, None] & (wanted[:, None] == flowers)).any(0)
        return wants & ~beaten, state.in_bloom & ~emptied

    sips, in_bloom = branch(wants.any(), share_out, lambda: (wants, state.in_bloom))
    return state._replace(
        in_bloom=in_bloom,
        nectar=state.nectar + sips,
        sipping=torch.where(sips, SIP_MOVES, (state.sipping - 1).clamp(min=0)),
    )
