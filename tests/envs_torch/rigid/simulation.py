"""Plays a system forwards, in eager torch or as a kernel."""

import torch
from torch.utils._pytree import tree_map

from envs_torch import loop
from envs_torch.rigid.terrain import FLAT
from tests.compiler.targets import compile_kernel


def started(system, **fields):
    return system.start()._replace(**{name: torch.tensor(v).float() for name, v in fields.items()})


def history(system, bodies, steps, terrain=FLAT, throttles=None):
    """The state after each step, stacked."""
    states = [bodies := system.step(bodies, throttles, terrain) for _ in range(steps)]
    return tree_map(lambda *leaves: torch.stack(leaves), *states)


def fused_history(step, starts, steps, every=1):
    """As `[starts, steps, ...]`, for stacked starts. `step` maps a state to the next."""
    always = torch.tensor(True)
    kernel = compile_kernel(
        lambda state: loop(lambda _: always, step, state, every),
        [tree_map(lambda leaf: leaf[0], starts)],
        "llvm",
    )
    now = tree_map(lambda leaf: leaf[None], starts)
    states = [now := kernel(now) for _ in range(steps)]
    return tree_map(lambda *leaves: torch.stack(leaves, 2)[0], *states)


def masses(system):
    return torch.tensor([[system.mass(name), system.inertia(name)] for name in system.names]).T


def momentum(system, bodies):
    """Along x and y, and about the origin."""
    mass, inertia = masses(system)
    (x, y), linear = bodies.position.unbind(-1), mass[:, None] * bodies.velocity
    angular = x * linear[..., 1] - y * linear[..., 0] + inertia * bodies.spin
    return torch.cat([linear, angular[..., None]], -1).sum(-2)


def kinetic_energy(system, bodies):
    mass, inertia = masses(system)
    return (mass * bodies.velocity.square().sum(-1) + inertia * bodies.spin.square()).sum(-1) / 2
