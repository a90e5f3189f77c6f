"""Continuous collision with the ground.

A body whose step would end deep in the ground goes back to the time of impact, is stopped there by
itself, and travels on for the rest of the step. As in Box2D, its joints catch up a step later.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.control import branch, loop, select
from envs_torch.rigid.contacts import ContactConstraint, Surface
from envs_torch.rigid.frames import inner, placed, unplaced
from envs_torch.rigid.ground_collision import Footprint, collide, deepest, is_near
from envs_torch.rigid.iteration import solve_velocities
from envs_torch.rigid.state import Contact
from envs_torch.rigid.terrain import Terrain
from envs_torch.rigid.tolerances import DEEP, SLOP

MAX_IMPACTS = 4  # of one body in one step
ITERATIONS = 8


class Sweep(NamedTuple):
    """The part of a body's step that is still to come."""

    start: Tensor
    end: Tensor
    velocity: Tensor
    seconds: Tensor
    contacts: list[Contact]  # of each of its shapes with the ground


def stop_at_ground(
    terrain: Terrain,
    dt: float,
    sweep: Sweep,
    shapes: Sequence[Footprint],
    surfaces: Sequence[Surface],
    inverse_mass: Tensor,
) -> Sweep:
    def hit(sweep: Sweep, share: Tensor) -> Sweep:
        pose = sweep.start + share * (sweep.end - sweep.start)
        alone = [pose], [sweep.velocity], [inverse_mass]
        constraints = [
            ContactConstraint((0,), collide(shape, pose, terrain), surface, *alone, last, dt)
            for shape, surface, last in zip(shapes, surfaces, sweep.contacts, strict=True)
        ]
        return _after_impact(sweep._replace(start=pose), sweep.seconds * (1 - share), constraints)

    def next_impact(carry: tuple[Sweep, Tensor]) -> tuple[Sweep, Tensor]:
        sweep = carry[0]
        share = reduce(torch.minimum, (_time_of_impact(one, sweep, terrain) for one in shapes))
        return branch(share < 1, lambda: hit(sweep, share), lambda: sweep), share < 1

    near = reduce(torch.logical_or, (is_near(shape, sweep.end, terrain) for shape in shapes))
    return loop(lambda carry: carry[1], next_impact, (sweep, near), MAX_IMPACTS)[0]


def _time_of_impact(shape: Footprint, sweep: Sweep, terrain: Terrain) -> Tensor:
    """The share of the sweep after which its deepest point is `DEEP` in; 1 if that is never."""
    gap, normal, point, _ = deepest(shape, sweep.end, terrain)
    descent = inner(placed(unplaced(point, sweep.end), sweep.start) - point, normal)
    before = gap + descent
    # What began inside the ground is left to the position solver.
    hits = (gap < -DEEP) & (before > -DEEP - SLOP)
    return torch.where(hits, ((before + DEEP) / descent.clamp(min=1e-9)).clamp(0, 1), 1.0)


def _after_impact(sweep: Sweep, seconds: Tensor, constraints: list[ContactConstraint]) -> Sweep:
    cold = [torch.zeros_like(contact.impulses) for contact in sweep.contacts]
    (velocity,), _ = solve_velocities(constraints, [sweep.velocity], cold, ITERATIONS)
    pose, contacts = sweep.start, []
    for constraint, old in zip(constraints, sweep.contacts, strict=True):
        (pose,) = constraint.separate([pose])
        touching = constraint.manifold.active[0]
        contacts.append(
            select(touching, old._replace(touching=touching, points=constraint.points), old)
        )
    return Sweep(pose, pose + seconds * velocity, velocity, seconds, contacts)
