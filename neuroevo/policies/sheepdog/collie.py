"""Samuel Brown's scripted collie: the two rules of `Strombom`, with flanks, detours and manners."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import Observation, World
from envs_torch.control import branch, select, take
from envs_torch.geometry import (
    bearing,
    cross,
    direction,
    dot,
    length,
    perpendicular,
    segments_cross,
    to_world,
    unit,
    wrap_angle,
)
from envs_torch.shapes import Discs
from envs_torch.sheepdog import Stride
from envs_torch.sheepdog.dog import stand_off
from envs_torch.sheepdog.flock import Flock
from envs_torch.sheepdog.state import (
    CROWDING,
    DOG_SPEED,
    OBSTACLE_GROUPS,
    PEN_CENTRE,
    SIZE,
    STAND_OFF,
    Obstacles,
)
from envs_torch.sheepdog.terrain import MARGIN, Terrain
from neuroevo.policies.policy import Policy
from neuroevo.policies.sheepdog.strombom import require_sheep, seen_flock, stride_to, waver

BERTH = 2.5  # the room that the dog leaves round an obstacle
FLANK_ADVANCES = (40.0, 81.8, 120.0)  # degrees round the flock, in order of preference
FLANK_TICKS, NO_FLANK_TICKS = 90, 45


class Mode(IntEnum):
    TRAVEL = 0  # on a flank or a detour, which makes it forget what it was doing
    DRIVE = 1
    COLLECT = 2


class Quarry(NamedTuple):
    sheep: Tensor  # an index
    release: Tensor  # it is fetched until this near the centroid, in gathered radii


class Flank(NamedTuple):
    taken: Tensor
    waypoint: Tensor
    ticks_left: Tensor


class Memory(NamedTuple):
    mode: Tensor
    quarry: Quarry
    flank: Flank


@dataclass(frozen=True)
class Collie(Policy):
    """Fetches a straggler or else drives, and gets to its spot without scattering the sheep."""

    world: World

    def __post_init__(self) -> None:
        require_sheep(self.world, "collie")

    def start(self, genome: Tensor) -> Memory:
        zero = torch.tensor(0)
        return Memory(
            mode=torch.tensor(Mode.TRAVEL),
            quarry=Quarry(zero, zero.float()),
            flank=Flank(zero.bool(), torch.zeros(2), zero),
        )

    def act(
        self, genome: Tensor, observation: Observation, memory: Memory, key: Tensor
    ) -> tuple[Stride, Memory]:
        flock = seen_flock(observation)
        seen = [observation[name] for name in OBSTACLE_GROUPS if name in observation]
        terrain = Terrain.of(Obstacles(*seen) if seen else ())
        bulk = _upper_quartile(flock)
        _, aim = _detour(flock.centroid, torch.tensor(PEN_CENTRE), terrain, bulk.clamp(max=10))
        course = unit(aim - flock.centroid)

        collecting, quarry = _choose_quarry(flock, course, memory)
        sheep = take(flock.sheep, quarry.sheep)
        spot = branch(
            collecting,
            lambda: _collecting_spot(sheep, flock.centroid, terrain),
            lambda: flock.driving_spot(course),
        )
        held = memory.flank._replace(ticks_left=memory.flank.ticks_left - 1)
        arrived = held.taken & (length(held.waypoint - flock.dog) < 2)
        flank = branch(
            arrived | (held.ticks_left <= 0),
            lambda: _plan_flank(flock, spot, course, bulk, terrain),
            lambda: held,
        )
        fetched = Discs(sheep[None], 2.0, present=collecting[None])
        detouring, goal = _detour(
            flock.dog,
            torch.where(flank.taken, flank.waypoint, spot),
            replace(terrain, discs=(*terrain.discs, fetched)),
        )

        working = torch.where(collecting, Mode.COLLECT, Mode.DRIVE)
        mode = torch.where(flank.taken | (detouring & ~collecting), Mode.TRAVEL, working)
        stride = stride_to(goal - flock.dog, DOG_SPEED * observation["collie_pace"])
        return waver(_with_manners(stride, flock), key), Memory(mode, quarry, flank)


def _upper_quartile(flock: Flock) -> Tensor:
    """The distance from the centroid that three quarters of the sheep are within."""
    distances = torch.where(flock.loose, length(flock.offsets), torch.inf)
    closer = (distances[:, None] > distances).sum(-1)
    return torch.where(flock.loose & (closer <= 0.75 * flock.count), distances, 0.0).amax()


def _choose_quarry(flock: Flock, course: Tensor, memory: Memory) -> tuple[Tensor, Quarry]:
    """Whether to fetch a sheep, and which. Those ahead of the flock will be swept up anyway."""
    strayed = length(flock.offsets) / flock.gathered_radius
    wanted = flock.loose & (dot(unit(flock.offsets), course) <= 0.5)
    driving = memory.mode == Mode.DRIVE
    stragglers = wanted & (strayed > torch.where(driving, 1.25, 1.0))
    left_behind = wanted & driving & (strayed > 0.6) & (dot(flock.sheep - flock.dog, course) < -4)
    candidates = torch.where(stragglers.any(), stragglers, left_behind)
    furthest = torch.where(candidates, strayed, 0.0).argmax()
    chosen = Quarry(furthest, torch.where(stragglers.any(), 0.9, 0.6))

    last = memory.quarry
    still_out = take(flock.loose, last.sheep) & (take(strayed, last.sheep) > last.release)
    persists = (memory.mode == Mode.COLLECT) & still_out
    return persists | candidates.any(), select(persists, last, chosen)


def _collecting_spot(sheep: Tensor, centroid: Tensor, terrain: Terrain) -> Tensor:
    """Of a fan of spots behind the sheep, the one from which it would run furthest home."""
    angles = 0.35 * torch.arange(-6, 7)
    outwards = to_world(direction(angles), unit(sheep - centroid))
    spots = sheep + CROWDING * outwards
    reachable = _inside(spots, MARGIN) & ~terrain.bars(sheep, CROWDING * outwards)
    ends = terrain.move(sheep.expand_as(spots), -8 * outwards)
    gain = length(sheep - centroid) - length(ends - centroid)
    merit = torch.where(
        reachable, gain + 0.3 * length(ends - sheep) - 1.5 * angles.abs(), -torch.inf
    )
    return torch.where(reachable.any(), take(spots, merit.argmax()), spots[angles.numel() // 2])


def _plan_flank(
    flock: Flock, spot: Tensor, course: Tensor, bulk: Tensor, terrain: Terrain
) -> Flank:
    """A waypoint round the back of the flock, if the straight way to the spot cuts through it."""
    radius = torch.minimum(flock.gathered_radius + 3, bulk + 4).clamp(min=8)
    dog, target = flock.dog - flock.centroid, spot - flock.centroid
    share = dot(-dog, target - dog) / dot(target - dog, target - dog).clamp(min=1e-9)
    closest = dog + share * (target - dog)
    limit = torch.where(dot(closest, course) > 0, radius, radius - 3)
    cuts_through = (share > 0) & (share < 1) & (length(closest) < limit)

    start = bearing(dog)
    short_arc = wrap_angle(bearing(target) - start)
    past_the_front = dot(direction(start + short_arc / 2), course) > 0
    arc = torch.where(past_the_front, short_arc - math.tau * short_arc.sign(), short_arc)
    advances = torch.minimum(torch.tensor(FLANK_ADVANCES) * (math.pi / 180), arc.abs())
    waypoints = flock.centroid + radius * direction(start + arc.sign() * advances)
    clear = _inside(waypoints, 2.0)
    for shape in terrain.discs + terrain.barriers:
        clear = clear & ~shape.near(waypoints, BERTH)[..., 0]

    taken = cuts_through & clear.any()
    ticks = torch.where(taken, FLANK_TICKS, NO_FLANK_TICKS)
    return Flank(taken, take(waypoints, clear.max(0).indices), ticks)


def _detour(
    start: Tensor, goal: Tensor, terrain: Terrain, padding: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Whether an obstacle is in the way, and where to aim: past the first one, or at the goal.

    `padding` is the extra room that a flock needs.
    """
    room = 0.0 if padding is None else padding
    ahead, distance = unit(goal - start), length(goal - start)
    first, aim = distance, goal
    for disc in terrain.discs:
        centre, margin = disc.centres[0], disc.radii + BERTH + room
        along, aside = dot(ahead, centre - start), cross(ahead, centre - start)
        outwards = torch.where(aside > 0, -1.0, 1.0) * (margin + 1) * perpendicular(ahead)
        past = centre + outwards
        if padding is not None:
            past = torch.where(_inside(past, 2.0), past, centre - outwards)
        grazes = disc.grown(BERTH + room).contains(start + along * ahead)[0]
        blocks = grazes & (along > 0) & (along < first)
        first, aim = select(blocks, (along, past), (first, aim))
    for wall in terrain.walls:
        axis, (top, bottom) = wall.axes[0], (wall.starts[0], wall.ends[0])
        ways = torch.stack([top - (3 + room) * axis, bottom + (3 + room) * axis])
        past = take(ways, (length(ways - start) + length(goal - ways)).argmin())
        along = cross(top - start, axis) / cross(ahead, axis)
        blocks = segments_cross(start, goal, top, bottom) & (along < first)
        first, aim = select(blocks, (along, past), (first, aim))
    return first < distance, aim


def _with_manners(stride: Stride, flock: Flock) -> Stride:
    """Slows down near sheep, and creeps round one that is very near."""
    gap = length(flock.to_nearest)
    easing = (0.15 + 0.85 * (gap - STAND_OFF) / 6).clamp(max=1)
    share = torch.where(gap > STAND_OFF, easing, 0.3)
    return stand_off(Stride(stride.heading, share * stride.length), flock)


def _inside(points: Tensor, margin: float) -> Tensor:
    return ((points >= margin) & (points <= torch.tensor(SIZE) - margin)).all(-1)
