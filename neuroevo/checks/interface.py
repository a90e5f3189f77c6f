"""Checks what a world declares against what its functions return."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_structure

from envs_torch import Role, World
from envs_torch.roles import roles_of
from envs_torch.scene import Scene
from envs_torch.world import inputs_of_all_roles, outputs_of_all_roles
from neuroevo.blame import blaming
from neuroevo.checks.names import describe, named
from neuroevo.checks.probe import EPISODES, Probe, copy, spread
from neuroevo.rendering.painter import Painter

PICTURE_PIXELS = 64


def declarations(probe: Probe) -> Iterator[str]:
    world, home = probe.world, probe.policy.world
    if not getattr(getattr(world, "__dataclass_params__", None), "frozen", False):
        yield "a world must be a @dataclass(frozen=True)"
    roles = roles_of(world)
    if roles:
        kind = type(getattr(world, "written", world))
        own = [kind.inputs is not inputs_of_all_roles, kind.outputs is not outputs_of_all_roles]
        if any(own) or world.agents or world.genome_per_agent:
            yield (
                "a world with roles has no inputs, outputs, agents or genome_per_agent of its "
                "own. Each Role has its inputs, outputs and agents."
            )
    readers: dict[str, Any] = {f"the role {name}: ": role for name, role in roles.items()}
    faults = [
        prefix + fault
        for prefix, reader in (readers or {"": world}).items()
        for fault in _declared(reader)
    ]
    yield from faults
    yield from _unless_count("max_steps", world.max_steps)
    if world.genome_per_agent and not (world.agents or roles):
        yield "genome_per_agent needs a number of agents"
    if faults:
        return
    if (world.inputs, world.outputs) != (home.inputs, home.outputs):
        yield "inputs and outputs must be the same in every variant, and for evaluation"
    elif [one.agents for one in roles.values()] != [one.agents for one in roles_of(home).values()]:
        yield "a role's number of agents must be the same in every variant"


def _declared(reader: World | Role) -> Iterator[str]:
    if not isinstance(reader.inputs, dict):
        yield f"inputs must be a dict of groups, not {describe(reader.inputs)}"
        return
    for what, names in {"outputs": reader.outputs, **_input_groups(reader.inputs)}.items():
        if not isinstance(names, tuple | list) or not all(isinstance(n, str) for n in names):
            yield f"{what} must be a tuple of names, such as ('x',), not {names!r}"
        elif repeated := [name for name, count in Counter(names).items() if count > 1]:
            yield f"{what} has the name {repeated[0]!r} twice"
    yield from _unless_count("agents", 1 if reader.agents is None else reader.agents)


def _unless_count(what: str, count: Any) -> Iterator[str]:
    if type(count) is not int or not 1 <= count < 2**31:
        yield f"{what} must be a whole number from 1 to 2**31 - 1, not {count!r}"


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

    roles, metrics = roles_of(world), result("metrics")
    if observed and roles:
        yield from _by_role("observe", result("observe"), roles, _observed)
    elif observed:
        yield from _observed(result("observe"), world)
    yield from _unless("done gives its answer", result("done"), (), torch.bool)
    if roles:
        yield from _by_role("fitness", result("fitness"), roles, _scored)
    else:
        each_agent = (world.agents,) if world.agents and world.genome_per_agent else ()
        yield from _unless("fitness gives its score", result("fitness"), each_agent)
    if not isinstance(metrics, dict):
        yield f"metrics must return a dict, not {describe(metrics)}"
    else:
        for name, value in metrics.items():
            yield from _unless(f"metrics gives {name!r}", value, ())


def _by_role(
    function: str, given: Any, roles: dict[str, Role], check: Callable[[Any, Role], Iterator[str]]
) -> Iterator[str]:
    if not isinstance(given, dict) or given.keys() != roles.keys():
        found = list(given) if isinstance(given, dict) else describe(given)
        yield f"{function} must return a dict with the roles {list(roles)} as keys, not {found}"
        return
    for name, role in roles.items():
        yield from (f"the role {name}: {fault}" for fault in check(given[name], role))


def _observed(observation: Any, reader: World | Role) -> Iterator[str]:
    if not isinstance(observation, dict):
        yield f"observe must return a dict of groups, not {describe(observation)}"
        return
    agents = (reader.agents,) if reader.agents else ()
    for group, names in reader.inputs.items():
        if group not in observation:
            yield f"inputs declares {group!r}, but observe gives only {list(observation)}"
        else:
            what = f"observe gives {group!r}"
            yield from _unless(what, observation[group], (*agents, len(names)), torch.float32)


def _scored(fitness: Any, role: Role) -> Iterator[str]:
    if not (isinstance(fitness, Tensor) and fitness.shape in ((), (role.agents,))):
        each = f", or one for each of its {role.agents} agents" if role.agents else ""
        yield f"fitness gives its score as {describe(fitness)}, but it must be one number{each}"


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
