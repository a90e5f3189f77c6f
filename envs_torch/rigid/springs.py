"""Springs, as soft constraints.

The force is that of the stretch averaged over the last, this and the next step, as in Newmark's
method with β = 1/4. That is stable at any stiffness, and does not damp as implicit Euler would.
A spring that is far too stiff for the step would ring for ever, so it tends to implicit Euler.
"""

from torch import Tensor

from envs_torch.geometry import length, unit
from envs_torch.rigid.frames import Triples, constant, turned
from envs_torch.rigid.model import Hinge, Link, Strut
from envs_torch.rigid.rows import Row


class SpringConstraint:
    """`velocities` are those of the last step. Its impulse is one number."""

    def __init__(
        self, link: Link, row: Row, stretch: Tensor, velocities: Triples, dt: float
    ) -> None:
        self.bodies: tuple[int, ...] = link.bodies
        self.row = row
        phase = link.stiffness * dt**2 * row.coupling(row)  # its radians a step, squared
        implicit = phase / (phase + 100)
        self.softness = 1 / (dt * (link.damping + link.stiffness * dt / 4 * (1 + 3 * implicit)))
        force = link.stiffness * (stretch - dt / 4 * (1 - implicit) * row.rate(velocities))
        self.bias = force * (dt * self.softness)
        self.mass = 1 / (row.coupling(row) + self.softness)

    def apply(self, velocities: Triples, impulse: Tensor) -> Triples:
        return self.row.pushed(velocities, impulse)

    def solve(self, velocities: Triples, impulse: Tensor) -> tuple[Triples, Tensor]:
        change = -self.mass * (self.row.rate(velocities) + self.bias + self.softness * impulse)
        return self.apply(velocities, change), impulse + change


def linear_spring(
    strut: Strut, poses: Triples, velocities: Triples, inverse_masses: Triples, dt: float
) -> SpringConstraint:
    arms = [turned(constant(at, pose), pose) for at, pose in zip(strut.anchors, poses, strict=True)]
    span = (poses[1][:2] + arms[1]) - (poses[0][:2] + arms[0])
    row = Row.along(unit(span), arms, inverse_masses)
    return SpringConstraint(strut, row, length(span) - strut.length, velocities, dt)


def torsion_spring(
    hinge: Hinge, poses: Triples, velocities: Triples, inverse_masses: Triples, dt: float
) -> SpringConstraint:
    row = Row.of([constant((0, 0, sign), poses[0]) for sign in (-1, 1)], inverse_masses)
    return SpringConstraint(hinge, row, poses[1][2] - poses[0][2], velocities, dt)
