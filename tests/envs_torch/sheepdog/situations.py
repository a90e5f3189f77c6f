"""Small situations, set up by hand and stepped in eager torch."""

import torch
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.sheepdog import Sheepdog, Stride
from envs_torch.sheepdog.state import Dog, Obstacles, Sheep

KEY = random.seed_key(0)


def vector(*numbers):
    return torch.tensor(numbers, dtype=torch.float32)


STAY = Stride(vector(1, 0), torch.tensor(0.0))


def obstacles(pond=(45, 18, 8), wall=((60, 30), (60, 50))):
    """A pond and a wall, with no room for the boulder and the trees."""
    return Obstacles(vector(*[pond[:2]] * 5), vector(pond[2], 0, 0, 0, 0), vector(*wall))


def situation(sheep, dog, heading=(1, 0), obstacles=(), **traits):
    """Plain sheep at these points, at rest and facing +x."""
    count = len(sheep)
    state = tree_map(lambda leaf: leaf[0], Sheepdog().reset(KEY[None], 1))
    plain = tree_map(lambda leaf: leaf[:1].repeat(count), state.traits)
    return state._replace(
        traits=plain._replace(**{name: torch.tensor(given) for name, given in traits.items()}),
        obstacles=obstacles,
        sheep=Sheep(vector(*sheep), vector(*[(1, 0)] * count), *torch.zeros(2, count)),
        dog=Dog(vector(*dog), vector(*heading), torch.zeros(2)),
    )


def assert_close(actual, expected, within=1e-4):
    torch.testing.assert_close(actual, torch.tensor(expected).to(actual), atol=within, rtol=0)
