"""One step of time, in Box2D's order: collide, solve velocities, move, correct, then impacts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from envs_torch.control import branch
from envs_torch.geometry import truncate
from envs_torch.rigid.checks import Point
from envs_torch.rigid.collision import find_impacts, find_manifolds
from envs_torch.rigid.contacts import ContactConstraint, Surface
from envs_torch.rigid.frames import Triples, constant, triple
from envs_torch.rigid.ground_collision import Footprint
from envs_torch.rigid.grouping import map_in_groups
from envs_torch.rigid.impacts import Sweep, stop_at_ground
from envs_torch.rigid.iteration import Constraint, correct_positions, of, solve_velocities
from envs_torch.rigid.model import Model, Pair
from envs_torch.rigid.revolute import RevoluteConstraint
from envs_torch.rigid.springs import linear_spring, torsion_spring
from envs_torch.rigid.state import Bodies, Contact
from envs_torch.rigid.terrain import Terrain
from envs_torch.rigid.tolerances import MAX_ROTATION, MAX_TRANSLATION, SKIN

Motor = tuple[Tensor | float, Tensor | float]  # the speed that it aims at, and its most torque
Solution = tuple[list[Tensor], list[Tensor]]  # bodies' velocities, and constraints' impulses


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
        accelerated = self._accelerated()
        springs, hinges = self._springs(), self._hinges(motors)
        contacts = self._contacts(accelerated)
        velocities, impulses = solve_velocities(
            [*springs, *hinges, *contacts],
            accelerated,
            [*before.joint_impulses, *(contact.first_impulse for contact in contacts)],
            settings.velocity_iterations,
        )
        velocities = [self._capped(velocity) for velocity in velocities]
        poses: Triples = [p + self.dt * v for p, v in zip(self.poses, velocities, strict=True)]
        poses = correct_positions([*contacts, *hinges], poses, settings.position_iterations)
        if any(map(self._is_bouncy, self.model.pairs)):
            solved = list(velocities), list(impulses)
            velocities, impulses = self._bounced([*springs, *hinges], contacts, accelerated, solved)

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

    def _bounced(
        self,
        joints: Sequence[Constraint],
        contacts: Sequence[ContactConstraint],
        accelerated: Triples,
        solved: Solution,
    ) -> Solution:
        """Bodies that bounced moved at their mean velocity. This is the one that they end with."""
        rebounds = [
            contact.rebound(impulse)
            for contact, impulse in zip(contacts, solved[1][len(joints) :], strict=True)
        ]

        def solve_again() -> Solution:
            constraints = [*joints, *(contact for contact, _ in rebounds)]
            velocities, impulses = solve_velocities(
                constraints, accelerated, solved[1], self.settings.velocity_iterations
            )
            return [self._capped(velocity) for velocity in velocities], list(impulses)

        return branch(torch.stack([due for _, due in rebounds]).any(), solve_again, lambda: solved)

    def _capped(self, velocity: Tensor) -> Tensor:
        fastest = MAX_ROTATION / self.dt
        linear = truncate(velocity[:2], MAX_TRANSLATION / self.dt)
        return triple(linear, velocity[2].clamp(-fastest, fastest))

    def _springs(self) -> list[Constraint]:
        sprung = [hinge for hinge in self.model.hinges if hinge.stiffness or hinge.damping]
        return [
            *(
                linear_spring(strut, *self._motion(strut.bodies), self.dt)
                for strut in self.model.struts
            ),
            *(torsion_spring(hinge, *self._motion(hinge.bodies), self.dt) for hinge in sprung),
        ]

    def _hinges(self, motors: Sequence[Motor]) -> list[RevoluteConstraint]:
        return [
            RevoluteConstraint(
                hinge,
                of(hinge.bodies, self.poses),
                of(hinge.bodies, self.inverse_masses),
                speed,
                torque * self.dt,
            )
            for hinge, (speed, torque) in zip(self.model.hinges, motors, strict=True)
        ]

    def _contacts(self, accelerated: Triples) -> list[ContactConstraint]:
        """One for each of the model's pairs, but for the last ones if there is no ground."""
        pairs = [pair for pair in self.model.pairs if len(pair.bodies) == 2 or self.terrain]
        manifolds = find_manifolds(pairs, self.poses, accelerated, self.terrain, self.dt)
        bouncy = [n for n, pair in enumerate(pairs) if self._is_bouncy(pair)]
        impacts = find_impacts(
            [(pairs[n], manifolds[n]) for n in bouncy], self.poses, accelerated, self.dt
        )
        ahead, contacts = dict(zip(bouncy, impacts, strict=True)), []
        for n, (pair, manifold) in enumerate(zip(pairs, manifolds, strict=True)):
            poses, velocities, masses = self._motion(pair.bodies)
            if n in ahead:
                manifold, poses, seconds = ahead[n]
            last, surface = self.before.contacts[n], self._surface(pair)
            contacts.append(
                ContactConstraint(
                    pair.bodies, manifold, surface, poses, velocities, masses, last, self.dt
                )
            )
            if n in ahead:
                contacts[-1].look_ahead(of(pair.bodies, accelerated), seconds, self.dt)
        return contacts

    def _is_bouncy(self, pair: Pair) -> bool:
        """Whether they are two bodies that bounce. The ground's impacts are found afterwards."""
        bodies = [self.model.solids[n].body for n in pair.bodies]
        return len(bodies) == 2 and any(body.restitution for body in bodies)

    def _surface(self, pair: Pair) -> Surface:
        """Two surfaces have the geometric mean of their frictions, and the larger restitution."""
        bodies = [self.model.solids[n].body for n in pair.bodies]
        if self.terrain and len(bodies) == 1:
            friction, radius = self.terrain.friction, SKIN
        else:
            friction, radius = float(bodies[0].friction), pair.shapes[0].radius
        friction, like = (friction * float(bodies[-1].friction)) ** 0.5, self.before.angle
        return Surface(
            friction if isinstance(friction, Tensor) else constant(friction, like),
            max(float(body.restitution) for body in bodies),
            (radius, constant(pair.shapes[-1].radius, like)),
        )

    def _impacts(
        self, poses: Triples, velocities: Triples, contacts: list[Contact], terrain: Terrain
    ) -> tuple[Triples, Triples, list[Contact]]:
        pairs, seconds = self.model.pairs, constant(self.dt, poses[0])
        on_ground = {
            n: [k for k, pair in enumerate(pairs) if pair.bodies == (n,)]
            for n, solid in enumerate(self.model.solids)
            if not solid.body.fixed
        }
        calls = [
            (
                Sweep(self.poses[n], poses[n], velocities[n], seconds, [contacts[k] for k in own]),
                [Footprint.of(pairs[k].shapes[0], terrain, seconds) for k in own],
                [self._surface(pairs[k]) for k in own],
                self.inverse_masses[n],
            )
            for n, own in on_ground.items()
        ]
        sweeps = map_in_groups(partial(stop_at_ground, terrain, self.dt), calls)
        poses, velocities, contacts = list(poses), list(velocities), list(contacts)
        for (n, own), sweep in zip(on_ground.items(), sweeps, strict=True):
            poses[n], velocities[n] = sweep.end, sweep.velocity
            contacts[own[0] : own[-1] + 1] = sweep.contacts
        return poses, velocities, contacts

    def _motion(self, bodies: Sequence[int]) -> tuple[Triples, Triples, Triples]:
        """Their poses and velocities as the step begins, and their inverse masses."""
        return of(bodies, self.poses), of(bodies, self.velocities), of(bodies, self.inverse_masses)
