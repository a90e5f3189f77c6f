"""What a world calls: start bodies, step them, and read them."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch.control import put
from envs_torch.geometry import cross, direction, to_world
from envs_torch.rigid import checks, drawing
from envs_torch.rigid.checks import DescriptionError
from envs_torch.rigid.frames import constant
from envs_torch.rigid.model import Model
from envs_torch.rigid.parts import GROUND, Body, Revolute, Spring
from envs_torch.rigid.solver import Motor, Settings, Step, first_joint_impulses
from envs_torch.rigid.state import Bodies, Contact
from envs_torch.rigid.terrain import FLAT, Terrain
from envs_torch.scene import Scene
from envs_torch.shapes import Polygons

Numbers = Tensor | Sequence[Tensor | float]


class System:
    """Bodies and joints. It holds no state: its methods take one episode's `Bodies`.

    Bodies that are joined up, however indirectly, pass through each other. With `self_collision`,
    only those at the two ends of one joint do.
    """

    def __init__(
        self,
        bodies: Sequence[Body],
        joints: Sequence[Revolute | Spring] = (),
        *,
        gravity: Sequence[float] = (0.0, -10.0),
        dt: float = 1 / 50,
        velocity_iterations: int = 20,
        position_iterations: int = 8,
        self_collision: bool = False,
    ) -> None:
        self.model = Model(bodies, joints, self_collision)
        self.settings = Settings(
            checks.pair(gravity, "gravity"),
            checks.positive(dt, "dt"),
            int(checks.number(velocity_iterations, "velocity_iterations", 1, 1000)),
            int(checks.number(position_iterations, "position_iterations", 0, 1000)),
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The bodies, in the order of the rows of `Bodies`."""
        return self.model.names

    @property
    def joints(self) -> tuple[str, ...]:
        """A name for each revolute joint, in order."""
        return tuple("-".join(self.names[n] for n in hinge.bodies) for hinge in self.model.hinges)

    @property
    def motors(self) -> tuple[str, ...]:
        """The names of the joints that have a motor, to use as a world's `outputs`."""
        named = zip(self.joints, self.model.hinges, strict=True)
        return tuple(name for name, hinge in named if hinge.torque)

    def index(self, name: str) -> int:
        """The body's row in `Bodies`."""
        return self.model.index(name)

    def mass(self, name: str) -> float:
        return self.model.solids[self.index(name)].mass

    def inertia(self, name: str) -> float:
        """About the body's centre of mass."""
        return self.model.solids[self.index(name)].inertia

    def start(self, episodes: int | None = None) -> Bodies:
        """At rest as described: for one episode, or stacked for several, as `reset` needs."""
        count, no = len(self.names), torch.tensor(False)
        contact = Contact(no, torch.zeros(2, 2), torch.zeros(2, 2))
        bodies = Bodies(
            torch.tensor([solid.centre for solid in self.model.solids]),
            torch.zeros(count),
            torch.zeros(count, 2),
            torch.zeros(count),
            tuple(first_joint_impulses(self.model)),
            (contact,) * len(self.model.pairs),
        )
        if episodes is not None and not isinstance(episodes, int):
            raise DescriptionError("start takes the number of episodes, as in start(len(keys))")
        rows = () if episodes is None else (episodes,)
        return tree_map(lambda leaf: leaf.expand((*rows, *leaf.shape)).clone(), bodies)

    def step(
        self,
        bodies: Bodies,
        throttles: Numbers | None = None,
        terrain: Terrain | None = FLAT,
        *,
        efforts: Numbers | None = None,
    ) -> Bodies:
        """The bodies `dt` later. With `terrain=None` there is no ground.

        Each motor aims at its throttle's share, from -1 to 1, of its speed; by default it brakes.
        It uses at most its effort's share, from 0 to 1, of its torque; by default all.
        """
        self._require_one_episode(bodies)
        if terrain is not None and not isinstance(terrain, Terrain):
            raise DescriptionError(f"the ground must be a Terrain, not a {type(terrain).__name__}")
        speeds = iter(self._shares(throttles, "throttles", -1.0, 0.0, bodies))
        torques = iter(self._shares(efforts, "efforts", 0.0, 1.0, bodies))
        motors: list[Motor] = [
            (hinge.speed * next(speeds), hinge.torque * next(torques)) if hinge.torque else (0, 0)
            for hinge in self.model.hinges
        ]
        return Step(self.model, self.settings, bodies, terrain).run(motors)

    def push(
        self, bodies: Bodies, name: str, impulse: Numbers, at: Numbers | None = None
    ) -> Bodies:
        """After an impulse in N·s at a point of the world; by default, at the centre of mass."""
        self._require_one_episode(bodies)
        n, impulse = self.index(name), _planar(impulse, "an impulse", bodies.angle)
        row = torch.tensor(n, device=impulse.device)
        velocity = put(bodies.velocity, row, bodies.velocity[n] + impulse * (1 / self.mass(name)))
        if at is None:
            return bodies._replace(velocity=velocity)
        moment = cross(_planar(at, "the point of a push", impulse) - bodies.position[n], impulse)
        spin = put(bodies.spin, row, bodies.spin[n] + moment * (1 / self.inertia(name)))
        return bodies._replace(velocity=velocity, spin=spin)

    def point(self, bodies: Bodies, name: str, at: Sequence[float] | None = None) -> Tensor:
        """Where the body's point is that was `at` in the description; by default, its centre."""
        n = self.index(name)
        if at is None:
            return bodies.position[..., n, :]
        arm = constant(self.model.solids[n].local(at), bodies.angle)
        return bodies.position[..., n, :] + to_world(arm, direction(bodies.angle[..., n]))

    def joint_angles(self, bodies: Bodies) -> Tensor:
        return self._across_joints(bodies.angle)

    def joint_speeds(self, bodies: Bodies) -> Tensor:
        return self._across_joints(bodies.spin)

    def contacts(self, bodies: Bodies, name: str, other: str | None = None) -> list[Contact]:
        """The body's possible contacts with another body, with `GROUND`, or with anything."""
        wanted = {self.index(one) for one in (name, other) if one is not None and one != GROUND}
        if name == other:
            raise DescriptionError(f"{name!r} cannot touch itself")
        on_ground = GROUND in (name, other)
        contacts = [
            contact
            for pair, contact in zip(self.model.pairs, bodies.contacts, strict=True)
            if wanted <= set(pair.bodies) and not (on_ground and len(pair.bodies) == 2)
        ]
        if not contacts:
            raise DescriptionError(
                f"{name!r} and {'the rest' if other is None else repr(other)} pass through each "
                "other, as they are joined up, in one group, or fixed"
            )
        return contacts

    def touching(self, bodies: Bodies, name: str, other: str | None = None) -> Tensor:
        """Whether the body touched another body, `GROUND`, or anything, in the last step."""
        return reduce(torch.logical_or, (c.touching for c in self.contacts(bodies, name, other)))

    def shapes(self, bodies: Bodies, names: Sequence[str] | None = None) -> Polygons:
        """The shapes of those bodies, or of all, in order, as a set for rays to hit."""
        self._require_one_episode(bodies)
        names = self.names if names is None else [names] if isinstance(names, str) else names
        if not names:
            raise DescriptionError("shapes needs the name of at least one body, or None for all")
        rows = map(self.index, names)
        owned = [(n, shape) for n in rows for shape in self.model.solids[n].shapes]
        most = max(len(shape.points) for _, shape in owned)
        corners = []
        for n, shape in owned:
            points = constant((shape.points + shape.points[-1:] * most)[:most], bodies.angle)
            corners.append(bodies.position[n] + to_world(points, direction(bodies.angle[n])))
        radii = [shape.radius if shape.is_round else 0.0 for _, shape in owned]
        return Polygons(torch.stack(corners), constant(radii, bodies.angle))

    def scene(
        self,
        bodies: Bodies,
        terrain: Terrain | None = FLAT,
        *,
        follow: str | None = None,
        camera: drawing.Camera | None = None,
    ) -> Scene:
        """A picture. With no `camera`, it frames the start, and moves with a body to `follow`."""
        self._require_one_episode(bodies)
        camera = camera or drawing.framing(self.model, bodies, terrain, follow)
        shapes = [*drawing.ground(terrain, camera), *drawing.parts(self.model, bodies, camera)]
        return Scene(camera.size, drawing.SKY, shapes, 1 / self.settings.dt)

    def _across_joints(self, values: Tensor) -> Tensor:
        ends = [hinge.bodies for hinge in self.model.hinges]
        if not ends:
            return values[..., :0]
        return torch.stack([values[..., b] - values[..., a] for a, b in ends], -1)

    def _shares(
        self, given: Numbers | None, what: str, low: float, default: float, bodies: Bodies
    ) -> Sequence[Tensor | float]:
        if given is None:
            return [default] * len(self.motors)
        shares = _vector(given, bodies.angle)
        if shares.shape != (len(self.motors),):
            raise DescriptionError(
                f"{what} must have one number for each of the {len(self.motors)} joints that have "
                f"a torque, not the shape {list(shares.shape)}"
            )
        return [share.clamp(low, 1.0) for share in shares]

    def _require_one_episode(self, bodies: Bodies) -> None:
        if not isinstance(bodies, Bodies):
            raise DescriptionError(f"expected the Bodies from start, not a {type(bodies).__name__}")
        if bodies.angle.shape != (len(self.names),):
            raise DescriptionError(
                f"expected one episode of {len(self.names)} bodies, not angles of the shape "
                f"{list(bodies.angle.shape)}. In reset, use torch.vmap."
            )
        for field, row in (("position", [2]), ("velocity", [2]), ("spin", [])):
            value, wanted = getattr(bodies, field), [len(self.names), *row]
            given = list(value.shape) if isinstance(value, Tensor) else type(value).__name__
            if given != wanted:
                raise DescriptionError(
                    f"the bodies' {field} must be a tensor of the shape {wanted}, with a row for "
                    f"each body, not {given}"
                )
        if len(bodies.contacts) != len(self.model.pairs):
            raise DescriptionError("these Bodies come from the start of another System")


def _planar(numbers: Numbers, what: str, like: Tensor) -> Tensor:
    vector = _vector(numbers, like)
    if vector.shape != (2,):
        raise DescriptionError(f"{what} must be (x, y), not of the shape {list(vector.shape)}")
    return vector


def _vector(numbers: Numbers, like: Tensor) -> Tensor:
    if isinstance(numbers, Tensor):
        return numbers.to(like.dtype)
    if not isinstance(numbers, list | tuple) or not numbers:
        raise DescriptionError(f"expected a tensor or a list of numbers, not {numbers!r}")
    return torch.stack(
        [one.to(like.dtype) if isinstance(one, Tensor) else constant(one, like) for one in numbers]
    )
