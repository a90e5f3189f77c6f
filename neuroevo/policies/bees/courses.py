"""A network that rates a fan of courses, with one set of weights for them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from envs_torch import Observation, World
from envs_torch.bees import compass
from neuroevo.policies.bees.senses import eyes, ray_angles, require_compass
from neuroevo.policies.mlp import MLP
from neuroevo.policies.network import cut
from neuroevo.policies.policy import Policy

COURSES = np.linspace(-90, 90, 16)  # degrees from the heading
SECTOR = 3  # adjacent rays that share their weights
# A ray's ReLU units. Three grow as an obstacle comes within 70, 42 and 21. The last two make a
# step for a flower at any distance, by taking one set of weights with opposite signs.
SLOPES, OFFSETS = (-1.2, -2.1, -4.5, 40.0, 40.0), (0.0, -0.28, -1.05, 0.0, -2.0)
# The angles at which genes give a weight. Between them it is interpolated.
RAY_KNOTS = (0, 12, 24, 40, 60, 90, 130)  # from a course to a ray
COURSE_KNOTS = (0, 20, 50, 90)  # from the heading to a course
GAIN = 8.0  # of the ratings, so that a mutation of 0.1 can change a bee's mind
NEEDLE_INPUTS = 2 * len(compass.NEEDLES)
VETO = 1e5  # in plain layers, the weight by which a task silences the other's courses


class Genes(NamedTuple):
    """For one task."""

    rays: Tensor  # for the three reaches of obstacles and for flowers, at each of RAY_KNOTS
    needles: Tensor  # for each: the liking for courses along it, and across it
    handedness: Tensor  # the liking for right over left
    # At each of COURSE_KNOTS:
    liking: Tensor
    turn: Tensor
    speed: Tensor


SHAPES = [(4, len(RAY_KNOTS)), (len(compass.NEEDLES), 2), (1,), *[(len(COURSE_KNOTS),)] * 3]


class Weights(NamedTuple):
    """For one task."""

    weight: Tensor  # from the sectors and the needles to the courses
    bias: Tensor
    wings: Tensor  # the beat that each course asks of each wing


@dataclass(frozen=True)
class CourseNetwork(Policy):
    """ReLU units for each ray, a softmax over the courses, and a linear layer to the wings.

    A weight depends only on the angle between its input and its course, as in a convolution. So
    what is learnt about a tree on the left holds for one on the right, and few genes suffice.
    Each task has courses of its own: the genome is a forager's genes, then what homing adds.
    """

    world: World

    def __post_init__(self) -> None:
        require_compass(self.world, "courses")

    @property
    def genes(self) -> int:
        return 2 * sum(map(math.prod, SHAPES))

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Tensor, Any]:
        rays = torch.cat([observation[eye] for eye in eyes(self.world)])
        units = (torch.tensor(SLOPES)[:, None] * rays + torch.tensor(OFFSETS)[:, None]).relu()
        sectors = units.view(-1, SECTOR).sum(-1)
        signal = torch.cat([sectors, *(observation[needle] for needle in compass.NEEDLES)])
        foraging, homing = self._tasks(genome)
        is_homing = observation["task"] > 0.5
        homeward, outward = (signal @ task.weight.T + task.bias for task in (homing, foraging))
        shares = torch.where(is_homing, homeward, outward).softmax(-1)
        return torch.where(is_homing, shares @ homing.wings.T, shares @ foraging.wings.T), memory

    def architecture(self) -> dict[str, Any]:
        return self._plain().architecture()

    def module(self, genome: Tensor) -> nn.Sequential:
        """The same network in plain torch layers, with every shared weight written out."""
        foraging, homing = self._tasks(genome.cpu())
        weight, rays = torch.cat([foraging.weight, homing.weight]), len(ray_angles(self.world))
        # The needles and the task pass the ReLU layer as two units each, one for either sign.
        signs = torch.tensor([[1.0], [-1.0]])
        first = torch.block_diag(
            torch.kron(torch.tensor(SLOPES)[:, None], torch.eye(rays)),
            torch.kron(signs, torch.eye(NEEDLE_INPUTS)),
            signs,
        )
        offsets = torch.tensor(OFFSETS).repeat_interleave(rays)
        offsets = torch.cat([offsets, torch.zeros(2 * NEEDLE_INPUTS), torch.tensor([-0.5, 0.5])])
        seeing, steering = weight.tensor_split([-NEEDLE_INPUTS], 1)
        vetoes = -VETO * torch.eye(2).repeat_interleave(len(COURSES), 0)
        second = torch.cat([seeing.repeat_interleave(SECTOR, 1), steering, -steering, vetoes], 1)
        wings = torch.cat([foraging.wings, homing.wings], 1)
        parameters = first, offsets, second, foraging.bias, homing.bias, wings, torch.zeros(2)
        return self._plain().module(torch.cat([part.flatten() for part in parameters]))

    def _plain(self) -> MLP:
        units = len(SLOPES) * len(ray_angles(self.world)) + 2 * NEEDLE_INPUTS + 2
        return MLP(self.world, (units, 2 * len(COURSES)), ("relu", "softmax"))

    def _tasks(self, genome: Tensor) -> tuple[Weights, Weights]:
        """Foraging, and homing."""
        foraging, change = genome.chunk(2)
        sectors = np.reshape(ray_angles(self.world), (-1, SECTOR)).mean(1)
        return _weights(foraging, sectors), _weights(foraging + change, sectors)


def _weights(genome: Tensor, sectors: np.ndarray) -> Weights:
    genes, angles = Genes(*cut(genome, SHAPES)), torch.tensor(np.radians(COURSES).tolist())
    rays = _interpolated(genes.rays, RAY_KNOTS, sectors[:, None] - COURSES)
    along, across = 2 * genes.needles.T[..., None]
    cos, sin = angles.cos(), angles.sin()
    needles = torch.stack([along * cos - across * sin, along * sin + across * cos], 1)
    weight = torch.cat([rays.flatten(0, 1), -rays[-1], needles.flatten(0, 1)]).T

    liking, turn, speed = _interpolated(torch.stack(genes[-3:]), COURSE_KNOTS, COURSES)
    bias = 2 * liking + genes.handedness * angles / 2
    # With genes of 0, a course asks for a turn towards itself, with the outer wing near full.
    turn = (angles + angles.sign() * turn) / 2
    speed = 0.7 + (speed - turn.abs()) / 2
    return Weights(GAIN * weight, GAIN * bias, torch.stack([speed - turn / 2, speed + turn / 2]))


def _interpolated(values: Tensor, knots: Sequence[int], angles: np.ndarray) -> Tensor:
    """`[n, knots]` values at each of the angles, alike to the left and to the right."""
    shares = [np.interp(abs(angles).ravel(), knots, one, right=0) for one in np.eye(len(knots))]
    return (values @ torch.tensor(np.stack(shares).tolist())).unflatten(-1, angles.shape)
