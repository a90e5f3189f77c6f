"""Rows of a constraint's Jacobian: how fast a gap opens, and what an impulse across it does."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.geometry import cross
from envs_torch.rigid.frames import Triples, inner, triple


class Row(NamedTuple):
    """One `[3]` tensor for each body: the last is pushed one way, and any other the opposite."""

    jacobians: Triples
    responses: Triples  # the change in velocity for a unit impulse

    @staticmethod
    def of(jacobians: Triples, inverse_masses: Triples) -> "Row":
        return Row(jacobians, [j * m for j, m in zip(jacobians, inverse_masses, strict=True)])

    @staticmethod
    def along(axis: Tensor, arms: Triples, inverse_masses: Triples) -> "Row":
        """For a push along a unit `axis`, at the end of an arm from each centre of mass."""
        *first, last = (triple(axis, cross(arm, axis)) for arm in arms)
        return Row.of([*(-jacobian for jacobian in first), last], inverse_masses)

    def rate(self, velocities: Triples) -> Tensor:
        return _total(inner(j, v) for j, v in zip(self.jacobians, velocities, strict=True))

    def coupling(self, other: "Row") -> Tensor:
        """The change in this row's rate for a unit impulse on the other."""
        return self.rate(other.responses)

    def pushed(self, velocities: Triples, impulse: Tensor) -> Triples:
        return [v + r * impulse for v, r in zip(velocities, self.responses, strict=True)]


def _total(terms: Iterable[Tensor]) -> Tensor:
    return reduce(torch.add, terms)
