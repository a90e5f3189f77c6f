"""Collisions and steering for round bodies at `[..., 2]` positions, with `[...]` radii."""

from collections.abc import Sequence

import torch
from torch import Tensor

from envs_torch.geometry import dot, length, project, truncate, unit, wrap_angle
from envs_torch.shapes import Rounded


def overlaps(position: Tensor, shapes: Rounded, radius: Tensor | float = 0.0) -> Tensor:
    """Whether the body touches each of the shapes, as `[..., n]`."""
    return shapes.grown(radius).contains(position)


def push_out(position: Tensor, shapes: Rounded, radius: Tensor | float = 0.0) -> Tensor:
    """The body, moved straight out of the shape it overlaps. Pushes from several add up.

    This looks only at where the body is. One that can jump past a shape's middle needs `slide`.
    """
    depths = (-shapes.grown(radius).clearances(position)).clamp(min=0)
    return position + (depths[..., None] * shapes.normals(position)).sum(-2)


def slide(
    position: Tensor,
    step: Tensor,
    sets: Sequence[Rounded],
    radius: Tensor | float = 0.0,
    contacts: int = 2,
    skin: float = 1e-3,
) -> Tensor:
    """Where the body ends up if it takes the step, sliding along whatever it runs into.

    The whole path is tested, so no speed takes a body through a shape. It is deflected up to
    `contacts` times, and stops at the next. A body that starts inside a shape can only leave it.
    It keeps `skin` away from surfaces, which must exceed the rounding error of its coordinates.
    """
    solids = [shapes.grown(radius + skin) for shapes in sets]
    for _ in range(contacts + 1):
        heading, distance = unit(step), length(step)
        free, normal = _first_contact(position, heading, solids)
        blocked = (free < distance)[..., None]
        taken = torch.where(blocked, free[..., None] * heading, step)
        position, rest = position + taken, step - taken
        # Leaning off the surface keeps rounding from wearing through the skin.
        step = torch.where(blocked, rest - project(rest, normal) + skin * normal, 0.0)
    return position


def _first_contact(
    position: Tensor, heading: Tensor, solids: Sequence[Rounded]
) -> tuple[Tensor, Tensor]:
    """How far a point can go, and the normal of what stops it."""
    free, normal = torch.full_like(heading[..., 0], torch.inf), torch.zeros_like(heading)
    for shapes in solids:
        # The shapes are convex, so a point that is drawing away from one never comes back to it.
        closing = dot(shapes.normals(position), heading[..., None, :]) < 0
        distances = torch.where(closing, shapes.ray_distances(position, heading), torch.inf)
        distance, first = distances.min(-1)
        sooner = distance < free
        contact = position + torch.where(sooner, distance, 0.0)[..., None] * heading
        struck = torch.arange(distances.shape[-1], device=first.device) == first[..., None]
        surface = torch.where(struck[..., None], shapes.normals(contact), 0.0).sum(-2)
        free, normal = (
            torch.minimum(free, distance),
            torch.where(sooner[..., None], surface, normal),
        )
    return free, normal


def seek(
    position: Tensor,
    velocity: Tensor,
    target: Tensor,
    max_speed: float,
    max_force: float,
    slowing_radius: float = 0.0,
) -> Tensor:
    """The next velocity of a body that steers for a target (Reynolds, 1999).

    Within `slowing_radius` of the target, it slows so as to arrive there.
    """
    offset = target - position
    desired = truncate(offset / slowing_radius, 1.0) if slowing_radius else unit(offset)
    return truncate(velocity + truncate(max_speed * desired - velocity, max_force), max_speed)


def turn_towards(heading: Tensor, goal: Tensor | float, limit: Tensor | float) -> Tensor:
    """The heading after turning by at most `limit`, the shorter way round, to the angle `goal`."""
    return wrap_angle(heading + wrap_angle(goal - heading).clamp(min=-limit).clamp(max=limit))
