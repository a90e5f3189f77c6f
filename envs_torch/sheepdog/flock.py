"""The loose sheep as a shepherd sums them up, and the two spots of Strömbom et al. (2014)."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from envs_torch.control import take
from envs_torch.geometry import dot, length, unit
from envs_torch.sheepdog.state import PEN_CENTRE, PERSONAL_SPACE, SheepdogState


@dataclass(frozen=True)
class Flock:
    """Each figure leaves out the penned sheep. With none loose it is finite, but means nothing."""

    sheep: Tensor
    loose: Tensor
    dog: Tensor

    @staticmethod
    def of(state: SheepdogState) -> "Flock":
        return Flock(state.sheep.position, state.sheep.loose, state.dog.position)

    @cached_property
    def count(self) -> Tensor:
        return self.loose.sum().clamp(min=1).float()

    @cached_property
    def centroid(self) -> Tensor:
        return torch.where(self.loose[:, None], self.sheep, 0.0).sum(0) / self.count

    @cached_property
    def offsets(self) -> Tensor:
        """From the centroid to each sheep."""
        return self.sheep - self.centroid

    @cached_property
    def to_pen(self) -> Tensor:
        return torch.tensor(PEN_CENTRE) - self.centroid

    @cached_property
    def furthest(self) -> Tensor:
        """The sheep furthest from the centroid."""
        return take(self.sheep, self.least(-dot(self.offsets, self.offsets)))

    @cached_property
    def rearmost(self) -> Tensor:
        """The sheep furthest behind the centroid, seen from the pen."""
        return take(self.sheep, self.least(dot(self.offsets, self.to_pen)))

    @cached_property
    def nearest_index(self) -> Tensor:
        from_dog = self.sheep - self.dog
        return self.least(dot(from_dog, from_dog))

    @cached_property
    def to_nearest(self) -> Tensor:
        """From the dog to the sheep nearest to it."""
        return take(self.sheep, self.nearest_index) - self.dog

    @cached_property
    def gathered_radius(self) -> Tensor:
        """A sheep further than this from the centroid is a straggler."""
        return PERSONAL_SPACE * (self.count.log() * (2 / 3)).exp()

    @cached_property
    def spread(self) -> Tensor:
        """Above 1 if there is a straggler."""
        return length(self.furthest - self.centroid) / self.gathered_radius

    @property
    def collecting_spot(self) -> Tensor:
        return self.furthest + PERSONAL_SPACE * unit(self.furthest - self.centroid)

    def driving_spot(self, course: Tensor) -> Tensor:
        """Where to stand to drive the flock along a vector."""
        return self.centroid - PERSONAL_SPACE * self.count.sqrt() * unit(course)

    def least(self, values: Tensor) -> Tensor:
        """The index of the loose sheep with the least value."""
        return torch.where(self.loose, values, torch.inf).argmin()

    def mean(self, values: Tensor) -> Tensor:
        """The mean of one number for each sheep."""
        return torch.where(self.loose, values, 0.0).sum(-1) / self.count
