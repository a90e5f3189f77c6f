"""A revolute joint: a pin, and about it a motor and two limits."""

import torch
from torch import Tensor

from envs_torch.geometry import perpendicular
from envs_torch.rigid.frames import Triples, constant, inner, triple, turned
from envs_torch.rigid.model import Hinge
from envs_torch.rigid.tolerances import ANGULAR_SLOP, MAX_ANGULAR_CORRECTION, SLOP


class Pin:
    """The two anchors at some poses, and the impulse that moves one against the other."""

    def __init__(self, anchors: Triples, poses: Triples, inverse_masses: Triples) -> None:
        self.inverse_masses = first, second = inverse_masses
        self.arms = [turned(anchor, pose) for anchor, pose in zip(anchors, poses, strict=True)]
        self.levers = a, b = [perpendicular(arm) for arm in self.arms]  # velocity per unit spin
        self.twist = first[2] * a + second[2] * b  # relative velocity per unit angular impulse
        xx, yy = (first[0] + second[0] + first[2] * a * a + second[2] * b * b).unbind()
        xy = first[2] * a[0] * a[1] + second[2] * b[0] * b[1]
        adjugate = torch.stack([torch.stack([yy, -xy]), torch.stack([-xy, xx])])
        self.mass = adjugate * (1 / (xx * yy - xy * xy))

    def pushed(self, triples: Triples, linear: Tensor, angular: Tensor | None = None) -> Triples:
        moments = [inner(lever, linear) for lever in self.levers]
        a, b = (triple(linear, own if angular is None else own + angular) for own in moments)
        return [triples[0] - self.inverse_masses[0] * a, triples[1] + self.inverse_masses[1] * b]


class RevoluteConstraint:
    """Its impulse is `[3]`: along x and y at the pin, and about it. They are solved as a block."""

    def __init__(
        self,
        hinge: Hinge,
        poses: Triples,
        inverse_masses: Triples,
        speed: Tensor | float,
        max_impulse: Tensor | float,
    ) -> None:
        self.bodies: tuple[int, ...] = hinge.bodies
        self.limits = hinge.limits
        self.max_impulse = torch.zeros_like(poses[0][2]) + max_impulse
        self.anchors = [constant(anchor, poses[0]) for anchor in hinge.anchors]
        self.pin = pin = Pin(self.anchors, poses, inverse_masses)
        self.inverse_inertia = inverse_masses[0][2] + inverse_masses[1][2]
        # The inertia that the motor meets, given that the pin holds.
        self.reaction = inner(pin.mass, pin.twist)
        held = self.inverse_inertia - inner(pin.twist, self.reaction)
        self.inertia = 1 / torch.maximum(held, 1e-6 * self.inverse_inertia)
        self.drive = self.inertia * speed
        if self.limits:
            angle = poses[1][2] - poses[0][2]
            locked = self.limits[1] - self.limits[0] < 2 * ANGULAR_SLOP
            self.at_low = (angle <= self.limits[0]) | locked
            self.at_high = (angle >= self.limits[1]) | locked
            self.slop = 0.0 if locked else ANGULAR_SLOP

    def apply(self, velocities: Triples, impulse: Tensor) -> Triples:
        return self.pin.pushed(velocities, impulse[:2], impulse[2])

    def solve(self, velocities: Triples, impulse: Tensor) -> tuple[Triples, Tensor]:
        (a, b), pin, before = velocities, self.pin, impulse[2]
        slip = (b[:2] + b[2] * pin.levers[1]) - (a[:2] + a[2] * pin.levers[0])
        to_stop = before - self.inertia * (b[2] - a[2] - inner(self.reaction, slip))
        angular = (to_stop + self.drive).clamp(-self.max_impulse, self.max_impulse)
        if self.limits:
            blocked = torch.where(angular < to_stop, self.at_low, self.at_high)
            angular = torch.where(blocked, to_stop, angular)
        change = angular - before
        linear = -inner(pin.mass, slip) - self.reaction * change
        return pin.pushed(velocities, linear, change), triple(impulse[:2] + linear, angular)

    def correct(self, poses: Triples) -> tuple[Triples, Tensor]:
        (a, b), (first, second) = poses, self.pin.inverse_masses
        if self.limits:
            angle = b[2] - a[2]
            under = torch.where(self.at_low, self.limits[0] - angle, 0.0)
            over = torch.where(self.at_high, angle - self.limits[1], 0.0)
            up, down = ((e - self.slop).clamp(0, MAX_ANGULAR_CORRECTION) for e in (under, over))
            turn = (up - down) * (1 / self.inverse_inertia)
            a, b = triple(a[:2], a[2] - first[2] * turn), triple(b[:2], b[2] + second[2] * turn)
        pin = Pin(self.anchors, [a, b], [first, second])
        gap = (b[:2] - a[:2]) + (pin.arms[1] - pin.arms[0])
        good = inner(gap, gap) <= SLOP**2
        if self.limits:
            good = good & (torch.maximum(under, over) <= ANGULAR_SLOP)
        return pin.pushed([a, b], -inner(pin.mass, gap)), good
