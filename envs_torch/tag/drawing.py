"""The picture of a game of tag."""

import math

import torch

from envs_torch.scene import Box, Disc, Line, Polygon, Scene, Shape, Text
from envs_torch.tag.sight import Rays, predators_rays, preys_rays
from envs_torch.tag.state import PREDATOR, PREY, SIDE, Build, Runners, TagState

RED, GREEN, GREY, DARK = "#ff6b6b", "#3ecf8e", "#4a5568", "#10151f"
FOOTER = 0.7


def draw(state: TagState, steps: int) -> Scene:
    free, rocks = (
        state.free.tolist(),
        zip(state.rock_centres.tolist(), state.rock_radii.tolist(), strict=True),
    )
    hunting = [True] * len(state.predators.position)
    shapes: list[Shape] = [
        *_rays(predators_rays(state), state.predators, hunting, PREDATOR, RED, "predator_rays"),
        *_rays(preys_rays(state), state.prey, free, PREY, GREEN, "prey_rays"),
        *(Disc(centre, radius, color="#35445e") for centre, radius in rocks),
        *_bodies(state.prey, PREY, [GREEN if own else GREY for own in free]),
        *_bodies(state.predators, PREDATOR, [RED] * len(hunting)),
        Box((0, SIDE), (SIDE, FOOTER), color=DARK),
        Box((0, SIDE), (SIDE * float(state.steps_free.max()) / steps, 0.06), color=GREEN),
        Text(
            (0.2, SIDE + 0.15), f"caught {free.count(False)} of {len(free)}", 0.4, color="#e6edf7"
        ),
    ]
    spots = torch.cat([state.predators.position, state.prey.position]).tolist()
    return Scene((SIDE, SIDE + FOOTER), "#182740", shapes, 30, spots)


def _bodies(runners: Runners, build: Build, colors: list[str]) -> list[Shape]:
    shapes: list[Shape] = []
    rows = zip(runners.position.tolist(), runners.heading.tolist(), colors, strict=True)
    for (x, y), heading, color in rows:
        corners = [(0.85, heading), (0.6, heading + 2.3), (0.6, heading - 2.3)]
        arrow = [
            (x + build.radius * out * math.cos(angle), y + build.radius * out * math.sin(angle))
            for out, angle in corners
        ]
        shapes += [Disc((x, y), build.radius, color=color), Polygon(arrow, color=DARK)]
    return shapes


def _rays(
    rays: Rays, runners: Runners, seeing: list[bool], build: Build, color: str, overlay: str
) -> list[Shape]:
    """Those that meet a runner are bright."""
    lengths = torch.minimum(rays.to_obstacle, rays.to_runner).clamp(max=build.sight)
    ends = runners.position[:, None] + lengths[..., None] * rays.directions
    rows = runners.position.tolist(), ends.tolist(), (rays.to_runner < build.sight).tolist(), seeing
    return [
        Line(
            [origin, end],
            0.04 if hit else 0.02,
            color=color + ("c0" if hit else "28"),
            overlay=overlay,
        )
        for origin, own_ends, hits, sees in zip(*rows, strict=True)
        for end, hit in zip(own_ends, hits, strict=True)
        if sees
    ]
