"""One step of time, in Box2D's order: collide, solve velocities, move, correct, then impacts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from envs_torch.control import branch
from envs_torch.geometry import truncate
from envs_torch.rigid import ground_collision, pair_collision
from envs_torch.rigid.checks import Point
from envs_torch.rigid.contacts import ContactConstraint, Surface
from envs_torch.rigid.frames import Triples, constant, triple
from envs_torch.rigid.impacts import Sweep, stop_at_ground
from envs_torch.rigid.iteration import Constraint, correct_positions, of, solve_velocities
from envs_torch.rigid.manifold import Manifold
from envs_torch.rigid.model import Model, Pair
from envs_torch.rigid.revolute import RevoluteConstraint
from envs_torch.rigid.springs import linear_spring, torsion_spring
from envs_torch.rigid.state import Bodies, Contact
from envs_torch.rigid.terrain import Terrain
from envs_torch.rigid.tolerances import MAX_ROTATION, MAX_TRANSLATION

Motor = tuple[Tensor | float, Tensor | float]  # the speed that it aims at, and its most torque


@dataclass(frozen=True)
class Settings:
    gravity: Point
    dt: float
    velocity_iterations: int
    position_iterations: int


def first_joint_impulses(model: Model) -> list[Tensor]:
    springs = len(model.struts) + sum(bool(one.stiffness or one.damping) for one in model.hinges)
    return [torch.zeros(())] * springs + [torch.zeros(3)] * len(model.hinges)


class Step:
    def __init__(
        self, model: Model, settings: Settings, bodies: Bodies, terrain: Terrain | None
    ) -> None:
        self.model, self.settings, self.dt = model, settings, settings.dt
        self.before, self.terrain = bodies, terrain
        self.poses = [triple(*row) for row in zip(bodies.position, bodies.angle, strict=True)]
        self.velocities = [triple(*row) for row in zip(bodies.velocity, bodies.spin, strict=True)]
        self.inverse_masses = [
            constant((1 / solid.mass, 1 / solid.mass, 1 / solid.inertia), bodies.angle)
            for solid in model.solids
        ]

    def run(self, motors: Sequence[Motor]) -> Bodies:
        settings, before = self.settings, self.before
        velocities = self._accelerated()
        springs, hinges = self._springs(), self._hinges(motors)
        contacts = self._contacts(velocities)
        velocities, impulses = solve_velocities(
            [*springs, *hinges, *contacts],
            velocities,
            [*before.joint_impulses, *(contact.first_impulse for contact in contacts)],
            settings.velocity_iterations,
        )
        velocities = [self._capped(velocity) for velocity in velocities]
        poses: Triples = [p + self.dt * v for p, v in zip(self.poses, velocities, strict=True)]
        poses = correct_positions([*contacts, *hinges], poses, settings.position_iterations)

        joints = len(before.joint_impulses)
        outcomes = [c.outcome(i) for c, i in zip(contacts, impulses[joints:], strict=True)]
        outcomes += [Contact(*map(torch.zeros_like, c)) for c in before.contacts[len(contacts) :]]
        if self.terrain is not None:
            poses, velocities, outcomes = self._impacts(poses, velocities, outcomes, self.terrain)
        pose, velocity = torch.stack(list(poses)), torch.stack(list(velocities))
        memory = tuple(impulses[:joints]), tuple(outcomes)
        return Bodies(pose[:, :2], pose[:, 2], velocity[:, :2], velocity[:, 2], *memory)

    def _accelerated(self) -> Triples:
        velocities = list(self.velocities)
        fall = self.dt * constant((*self.settings.gravity, 0), velocities[0])
        for n, solid in enumerate(self.model.solids):
            if not solid.body.fixed:
                velocities[n] = (velocities[n] + fall) * math.exp(-self.dt * solid.body.damping)
        return velocities

    def _capped(self, velocity: Tensor) -> Tensor:
        fastest = MAX_ROTATION / self.dt
        linear = truncate(velocity[:2], MAX_TRANSLATION / self.dt)
        return triple(linear, velocity[2].clamp(-fastest, fastest))

    def _springs(self) -> list[Constraint]:
        def given(bodies: Sequence[int]) -> tuple[Triples, Triples, Triples]:
            return of(bodies, self.poses), of(bodies, self.velocities), self._inverse_masses(bodies)

        sprung = [hinge for hinge in self.model.hinges if hinge.stiffness or hinge.damping]
        return [
            *(linear_spring(strut, *given(strut.bodies), self.dt) for strut in self.model.struts),
            *(torsion_spring(hinge, *given(hinge.bodies), self.dt) for hinge in sprung),
        ]

    def _hinges(self, motors: Sequence[Motor]) -> list[RevoluteConstraint]:
        return [
            RevoluteConstraint(
                hinge,
                of(hinge.bodies, self.poses),
                self._inverse_masses(hinge.bodies),
                speed,
                torque * self.dt,
            )
            for hinge, (speed, torque) in zip(self.model.hinges, motors, strict=True)
        ]

    def _contacts(self, accelerated: Triples) -> list[ContactConstraint]:
        """One for each of the model's pairs, but for the last ones if there is no ground."""
        contacts = []
        for pair, last in zip(self.model.pairs, self.before.contacts, strict=True):
            poses, velocities = of(pair.bodies, self.poses), of(pair.bodies, self.velocities)
            if len(poses) == 2:
                heading = of(pair.bodies, accelerated)
                within = pair_collision.margin(pair, heading, self.dt)
                near = pair_collision.is_near(pair, poses, within)
                collide = partial(pair_collision.collide, pair, poses, heading, within)
            elif self.terrain is not None:
                near = ground_collision.is_near(pair.shapes[0], poses[0], self.terrain)
                collide = partial(ground_collision.collide, pair.shapes[0], poses[0], self.terrain)
            else:
                break
            manifold = branch(near, collide, partial(Manifold.empty, poses[0]))
            contacts.append(self._contact(pair, manifold, poses, velocities, last))
        return contacts

    def _contact(
        self, pair: Pair, manifold: Manifold, poses: Triples, velocities: Triples, last: Contact
    ) -> ContactConstraint:
        """Two surfaces have the geometric mean of their frictions, and the larger restitution."""
        bodies = [self.model.solids[n].body for n in pair.bodies]
        other = self.terrain.friction if self.terrain and len(bodies) == 1 else bodies[0].friction
        friction = (float(bodies[-1].friction) * other) ** 0.5
        surface = Surface(friction, max(float(body.restitution) for body in bodies))
        masses = self._inverse_masses(pair.bodies)
        return ContactConstraint(pair, manifold, surface, poses, velocities, masses, last, self.dt)

    def _impacts(
        self, poses: Triples, velocities: Triples, contacts: list[Contact], terrain: Terrain
    ) -> tuple[Triples, Triples, list[Contact]]:
        poses, velocities, contacts = list(poses), list(velocities), list(contacts)
        for n, solid in enumerate(self.model.solids):
            if solid.body.fixed:
                continue
            first = next(k for k, pair in enumerate(self.model.pairs) if pair.bodies == (n,))
            own = slice(first, first + len(solid.shapes))
            seconds = constant(self.dt, poses[n])
            sweep = Sweep(self.poses[n], poses[n], velocities[n], seconds, contacts[own])
            constrain = partial(self._alone_on_ground, own, terrain)
            _, poses[n], velocities[n], _, contacts[own] = stop_at_ground(
                sweep, solid.shapes, terrain, constrain
            )
        return poses, velocities, contacts

    def _alone_on_ground(
        self, own: slice, terrain: Terrain, pose: Tensor, velocity: Tensor
    ) -> list[ContactConstraint]:
        constraints = []
        for pair, last in zip(self.model.pairs[own], self.before.contacts[own], strict=True):
            manifold = ground_collision.collide(pair.shapes[0], pose, terrain)
            constraint = self._contact(pair, manifold, [pose], [velocity], last)
            constraint.bodies = (0,)  # it is solved with no other body
            constraints.append(constraint)
        return constraints

    def _inverse_masses(self, bodies: Sequence[int]) -> Triples:
        return of(bodies, self.inverse_masses)
