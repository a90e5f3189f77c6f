"""Sequential impulses: each constraint in turn is met exactly, over and over.

After Erin Catto, "Iterative Dynamics with Temporal Coherence" (2005).
"""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from envs_torch.control import loop
from envs_torch.rigid.frames import Triples


class Constraint(Protocol):
    """Its methods take and give the triples of its own `bodies` alone."""

    bodies: tuple[int, ...]

    def apply(self, velocities: Triples, impulse: Tensor) -> Triples:
        """The velocities after an impulse."""

    def solve(self, velocities: Triples, impulse: Tensor) -> tuple[Triples, Tensor]:
        """Velocities that meet the constraint, and the step's total impulse to get there."""


class Correctable(Protocol):
    bodies: tuple[int, ...]

    def correct(self, poses: Triples) -> tuple[Triples, Tensor]:
        """Poses that meet the constraint better, and whether the old ones were good enough."""


def solve_velocities(
    constraints: Sequence[Constraint],
    velocities: Triples,
    impulses: Sequence[Tensor],
    iterations: int,
) -> tuple[Triples, Sequence[Tensor]]:
    """Starts warm, from `impulses`. Gives the new velocities and each constraint's impulse."""

    def iterate(carry: tuple[list[Tensor], list[Tensor]]) -> tuple[list[Tensor], list[Tensor]]:
        velocities, impulses = list(carry[0]), list(carry[1])
        for n, constraint in enumerate(constraints):
            own, impulses[n] = constraint.solve(of(constraint.bodies, velocities), impulses[n])
            _write(constraint.bodies, own, velocities)
        return velocities, impulses

    warm = list(velocities)
    for constraint, impulse in zip(constraints, impulses, strict=True):
        _write(constraint.bodies, constraint.apply(of(constraint.bodies, warm), impulse), warm)
    always = torch.tensor(True, device=warm[0].device)
    return loop(lambda _: always, iterate, (warm, list(impulses)), iterations)


def correct_positions(
    constraints: Sequence[Correctable], poses: Triples, iterations: int
) -> Triples:
    """Moves bodies, and leaves their velocities alone, until every constraint is good enough."""
    always = torch.tensor(True, device=poses[0].device)

    def iterate(carry: tuple[list[Tensor], Tensor]) -> tuple[list[Tensor], Tensor]:
        poses, all_good = list(carry[0]), always
        for constraint in constraints:
            own, good = constraint.correct(of(constraint.bodies, poses))
            _write(constraint.bodies, own, poses)
            all_good = all_good & good
        return poses, ~all_good

    return loop(lambda carry: carry[1], iterate, (list(poses), always), iterations)[0]


def of(bodies: Sequence[int], triples: Triples) -> Triples:
    return [triples[body] for body in bodies]


def _write(bodies: Sequence[int], own: Triples, triples: list[Tensor]) -> None:
    for body, value in zip(bodies, own, strict=True):
        triples[body] = value
