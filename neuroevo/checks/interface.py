"""Checks what a world declares against what its functions return."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_structure

from envs_torch.scene import Scene
from neuroevo.blame import blaming
from neuroevo.checks.names import describe, named
from neuroevo.checks.probe import EPISODES, Probe, copy, spread
from neuroevo.rendering.painter import Painter

PICTURE_PIXELS = 64


def declarations(probe: Probe) -> Iterator[str]:
    world, home = probe.world, probe.policy.world
    if not getattr(getattr(world, "__dataclass_params__", None), "frozen", False):
        yield "a world must be a @dataclass(frozen=True)"
    if not isinstance(world.inputs, dict):
        yield f"inputs must be a dict of groups, not {describe(world.inputs)}"
        return
    for what, names in {"outputs": world.outputs, **_input_groups(world.inputs)}.items():
        if not isinstance(names, tuple | list) or not all(isinstance(n, str) for n in names):
            yield f"{what} must be a tuple of names, such as ('x',), not {names!r}"
        elif repeated := [name for name, count in Counter(names).items() if count > 1]:
            yield f"{what} has the name {repeated[0]!r} twice"
    counts = {"max_steps": world.max_steps, "agents": 1 if world.agents is None else world.agents}
    for what, count in counts.items():
        if type(count) is not int or not 1 <= count < 2**31:
            yield f"{what} must be a whole number from 1 to 2**31 - 1, not {count!r}"
    if world.genome_per_agent and not world.agents:
        yield "genome_per_agent needs a number of agents"
    if (world.inputs, world.outputs) != (home.inputs, home.outputs):
        yield "inputs and outputs must be the same in every variant, and for evaluation"


def first_states(probe: Probe) -> Iterator[str]:
    # With two sizes of batch, no other axis can pass for the episodes' own.
    for count in (EPISODES, 1):
        states = probe.reset(probe.keys[:count])
        faults = [
            f"reset gives {name} as {describe(leaf)} for {count} episodes. "
            "Every field must be a tensor with a row for each key."
            for name, leaf in named(states, "state").items()
            if not isinstance(leaf, Tensor) or leaf.shape[:1] != (count,)
        ]
        yield from faults
        if faults:
            return


def shapes(probe: Probe) -> Iterator[str]:
    start = probe.start()
    # A wrong observation would break the policy, and be reported as its fault.
    if faults := list(_readings(probe, start.state)):
        yield from faults
        return
    if faults := list(_changes(start, probe.step(0, start))):
        yield from faults
        return
    for moments in probe.openings:
        for moment in moments:
            yield from _changes(start, moment)
        yield from _readings(probe, moments[-1].state, observed=probe.running(moments[-1]))


def scenes(probe: Probe) -> Iterator[str]:
    for moments in probe.episodes:
        sizes = set()
        for moment in spread(moments, 3):
            with blaming(f"scene, at step {int(moment.steps)},"):
                scene = probe.world.scene(copy(moment.state))
                if not isinstance(scene, Scene):
                    yield f"scene must return a Scene, not {describe(scene)}"
                    return
                Painter(scene.size, PICTURE_PIXELS).paint(scene)
            sizes.add(tuple(map(float, scene.size)))
        if len(sizes) > 1:
            yield "scene changes its size during an episode"


def _input_groups(inputs: dict[str, Any]) -> dict[str, Any]:
    return {f"inputs[{group!r}]": names for group, names in inputs.items()}


def _readings(probe: Probe, state: Any, observed: bool = True) -> Iterator[str]:
    """What is wrong with the results of the functions that only read a state."""
    world = probe.world

    def result(name: str) -> Any:
        is_score = name in ("fitness", "metrics")
        with blaming(f"{name}, which is read at any step from the start," if is_score else name):
            return getattr(world, name)(copy(state))

    agents = (world.agents,) if world.agents else ()
    observation, metrics = result("observe") if observed else {}, result("metrics")
    if not isinstance(observation, dict):
        yield f"observe must return a dict of groups, not {describe(observation)}"
    elif observed:
        for group, names in world.inputs.items():
            if group not in observation:
                yield f"inputs declares {group!r}, but observe gives only {list(observation)}"
            else:
                what = f"observe gives {group!r}"
                yield from _unless(what, observation[group], (*agents, len(names)), torch.float32)
    yield from _unless("done gives its answer", result("done"), (), torch.bool)
    each_agent = agents if world.genome_per_agent else ()
    yield from _unless("fitness gives its score", result("fitness"), each_agent)
    if not isinstance(metrics, dict):
        yield f"metrics must return a dict, not {describe(metrics)}"
    else:
        for name, value in metrics.items():
            yield from _unless(f"metrics gives {name!r}", value, ())


def _unless(
    what: str, value: Any, shape: tuple[int, ...], dtype: torch.dtype | None = None
) -> Iterator[str]:
    if not isinstance(value, Tensor) or value.shape != shape or dtype not in (None, value.dtype):
        wanted = describe(torch.empty(shape, dtype=dtype)) if dtype else f"a tensor {list(shape)}"
        yield f"{what} as {describe(value)}, but it must be {wanted}"


def _changes(first: Any, later: Any) -> Iterator[str]:
    for part in ("state", "memory"):
        before, after = getattr(first, part), getattr(later, part)
        if tree_structure(before) != tree_structure(after):
            yield f"step turns the {part} from {_fields(before)} into {_fields(after)}"
            continue
        old = named(before, part)
        for name, leaf in named(after, part).items():
            if describe(leaf) != describe(old[name]):
                yield f"step turns {name} from {describe(old[name])} into {describe(leaf)}"


def _fields(tree: Any) -> str:
    return f"{type(tree).__name__}({', '.join(name.lstrip('.') for name in named(tree, ''))})"
