"""A contact: shapes push but never pull, and rub by Coulomb's law."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.control import branch
from envs_torch.geometry import perpendicular
from envs_torch.rigid.frames import Triples
from envs_torch.rigid.manifold import Manifold, Radii
from envs_torch.rigid.rows import Row
from envs_torch.rigid.state import Contact
from envs_torch.rigid.tolerances import BAUMGARTE, BOUNCE_SPEED, DEEP, MAX_CORRECTION, SLOP

MAX_CONDITION = 1000  # beyond this, two points are too alike to be solved as a block
UNREACHED = 1e4  # a speed, in m/s


class Surface(NamedTuple):
    friction: Tensor | float
    restitution: float
    radii: Radii


class NormalBlock:
    """Both points' normal impulses at once, without which a stack would rock."""

    def __init__(self, rows: list[Row], active: Tensor) -> None:
        self.rows = a, b = rows
        aa, bb, self.coupling = a.coupling(a), b.coupling(b), a.coupling(b)
        self.masses = torch.where(active, 1 / torch.stack([aa, bb]), 0.0).unbind()
        determinant = aa * bb - self.coupling * self.coupling
        distinct = active[1] & (aa * aa < MAX_CONDITION * determinant)
        self.inverse = [torch.where(distinct, k / determinant, 0.0) for k in (-self.coupling, aa)]

    def solve(self, triples: Triples, errors: Triples, old: Triples) -> tuple[Triples, Triples]:
        """The impulses of at least 0 that leave no error below 0, and what they do."""
        # The second impulse as if both points pushed. Clamped, it gives the first one exactly.
        guess = (old[1] - self.inverse[0] * errors[0] - self.inverse[1] * errors[1]).clamp(min=0)
        first = old[0] - self.masses[0] * (errors[0] + self.coupling * (guess - old[1]))
        first = first.clamp(min=0)
        change = first - old[0]
        second = (old[1] - self.masses[1] * (errors[1] + self.coupling * change)).clamp(min=0)
        triples = self.rows[1].pushed(self.rows[0].pushed(triples, change), second - old[1])
        return triples, [first, second]


class ContactConstraint:
    """Its impulse is `[2, 2]`, as in `Contact`. `velocities` are those before any force acts."""

    def __init__(
        self,
        bodies: tuple[int, ...],
        manifold: Manifold,
        surface: Surface,
        poses: Triples,
        velocities: Triples,
        inverse_masses: Triples,
        last: Contact,
        dt: float,
    ) -> None:
        self.bodies, self.manifold = bodies, manifold
        self.surface, self.inverse_masses = surface, inverse_masses
        self.gaps, self.points, normals = manifold.measure(poses, surface.radii)
        self.block = NormalBlock(self._rows(normals, self.points, poses), manifold.active)
        self.tangents = self._rows(perpendicular(normals), self.points, poses)
        self.tangent_masses = [1 / row.coupling(row).clamp(min=1e-20) for row in self.tangents]
        self.first_impulse = torch.where(manifold.active, last.impulses, 0.0)
        # Shapes that are still apart may close the gap and no more.
        targets = self.gaps.clamp(min=0) * (-1 / dt)
        if surface.restitution:
            self.speeds = self._approach(velocities)
            self.bounces = (self.gaps <= SLOP) & (self.speeds > BOUNCE_SPEED)
            targets = torch.where(self.bounces, surface.restitution * self.speeds, targets)
        self.targets = targets.unbind()

    def look_ahead(self, accelerated: Triples, seconds: Tensor, dt: float) -> None:
        """For one made at the poses `seconds` into the step: bounce within the step.

        The targets become mean velocities over the step, and `rebound` gives those at its end.
        """
        speeds, restitution = self._approach(accelerated), self.surface.restitution
        self.gaps = self.gaps + seconds * speeds
        gaps = self.gaps.clamp(min=0)
        share = (gaps / (dt * speeds).clamp(min=1e-9)).clamp(max=1)  # of the step, before it hits
        # Gravity speeds it up until then, and need not slow it for so long afterwards.
        hit = self.speeds + 2 * share * (speeds - self.speeds)
        self.bounces = (share < 1) & (self.speeds > BOUNCE_SPEED)
        self.speeds = torch.where(self.bounces, hit, self.speeds)
        away = torch.where(self.bounces, restitution * hit * (1 - share), 0.0)
        self.targets = (away - gaps * (1 / dt)).unbind()

    def apply(self, velocities: Triples, impulse: Tensor) -> Triples:
        for row, along in zip([*self.block.rows, *self.tangents], impulse.flatten(), strict=True):
            velocities = row.pushed(velocities, along)
        return velocities

    def solve(self, velocities: Triples, impulse: Tensor) -> tuple[Triples, Tensor]:
        return branch(
            self.manifold.active[0],
            lambda: self._solve(velocities, impulse),
            lambda: (velocities, impulse),
        )

    def correct(self, poses: Triples) -> tuple[Triples, Tensor]:
        touching = self.manifold.active[0]
        return branch(touching, lambda: self._correct(poses), lambda: (poses, ~touching))

    def separate(self, poses: Triples) -> Triples:
        """The poses with all overlap but the slop removed, at once."""
        gaps, points, normals = self.manifold.measure(poses, self.surface.radii)
        block = NormalBlock(self._rows(normals, points, poses), self.manifold.active)
        errors = (gaps + SLOP).clamp(min=-MAX_CORRECTION).unbind()
        return block.solve(poses, errors, gaps.new_zeros(2).unbind())[0]

    def outcome(self, impulse: Tensor) -> Contact:
        active, pushed, apart = self.manifold.active, impulse[0] > 0, self.gaps > SLOP
        return Contact((active & (pushed | ~apart)).any(), self.points, impulse)

    def rebound(self, impulse: Tensor) -> tuple["ContactConstraint", Tensor]:
        """The contact as the step ends, after `impulse`, and whether it bounced."""
        pushed, targets, after = impulse[0] > 0, torch.stack(self.targets), copy.copy(self)
        bounces = torch.zeros_like(pushed)
        if self.surface.restitution:
            bounces, mirrored = self.bounces & pushed, self.surface.restitution * self.speeds
            # Moreau's law: to hold shapes that were parting at a speed of 0 would add energy.
            targets = torch.where(bounces, mirrored, targets.minimum(mirrored))
        # Shapes that have not met are left to the next step, in which they can bounce too.
        after.targets = torch.where(~pushed & (self.gaps > SLOP), -UNREACHED, targets).unbind()
        return after, bounces.any()

    def _approach(self, velocities: Triples) -> Tensor:
        return -torch.stack([row.rate(velocities) for row in self.block.rows])

    def _solve(self, velocities: Triples, impulse: Tensor) -> tuple[Triples, Tensor]:
        normal, tangent = impulse[0].unbind(), list(impulse[1].unbind())
        for n, (row, mass) in enumerate(zip(self.tangents, self.tangent_masses, strict=True)):
            limit = self.surface.friction * normal[n]
            new = (tangent[n] - mass * row.rate(velocities)).clamp(-limit, limit)
            velocities, tangent[n] = row.pushed(velocities, new - tangent[n]), new
        errors = [row.rate(velocities) - self.targets[n] for n, row in enumerate(self.block.rows)]
        velocities, pushes = self.block.solve(velocities, errors, normal)
        return velocities, torch.stack([*pushes, *tangent]).view(2, 2)

    def _correct(self, poses: Triples) -> tuple[Triples, Tensor]:
        deep = []
        for n, active in enumerate(self.manifold.active):
            gaps, points, normals = self.manifold.measure(poses, self.surface.radii)
            row = self._row(normals[n], points[n], poses)
            push = (-BAUMGARTE * (gaps[n] + SLOP)).clamp(0, MAX_CORRECTION)
            poses = row.pushed(poses, torch.where(active, push / row.coupling(row), 0.0))
            deep.append(active & (gaps[n] < -DEEP))
        return poses, ~(deep[0] | deep[1])

    def _row(self, axis: Tensor, point: Tensor, poses: Triples) -> Row:
        return Row.along(axis, [point - pose[:2] for pose in poses], self.inverse_masses)

    def _rows(self, axes: Tensor, points: Tensor, poses: Triples) -> list[Row]:
        return [self._row(axis, point, poses) for axis, point in zip(axes, points, strict=True)]
