"""The text of a `.py` export, which is run against the network before it is written."""

import inspect
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from envs_torch import World
from envs_torch.roles import whole_world
from neuroevo.errors import UserError
from neuroevo.policies.module import example_inputs
from neuroevo.storage import FORMAT_VERSION, write_atomically
from neuroevo.subjects.outline import Outline
from neuroevo.subjects.python_export.lowering import Lowering, Unsupported
from neuroevo.subjects.python_export.ops import HELPERS
from neuroevo.subjects.subject import Subject, input_names, spaces_of

MARK = "# Exported by neuroevo"
MAX_NUMBERS = 2_000_000
TRIAL_SCALES = (0.0, 0.3, 1.0, 1.0, 3.0)
TOLERANCE = 1e-3  # of the largest result, for torch's float32 against Python's float64

USAGE = """\
A network that neuroevo evolved. It needs only Python's standard library.

    outputs = act(inputs)

`inputs` is a list with a number for each name in INPUTS, in that order and as the world gives
them. `outputs` has a number for each name in OUTPUTS."""
MEMORY = """\
The network has a memory. Start each episode with `memory = [0.0] * MEMORY_SIZE`, or with None,
and pass each call the memory that the last one gave."""
AGENTS = "Each agent makes a call of its own, with its own inputs and any memory of its own."
SPACES = """\
The inputs are `gymnasium.spaces.flatten(observation_space, observation)`, which for a Box is its
numbers in a row. By the type of ACTION_SPACE, or of each of its parts in turn, the outputs are:

    Box            the action itself, flat and already within its bounds
    Discrete       a score for each choice: the action is start + outputs.index(max(outputs))
    MultiDiscrete  such scores for each choice in turn
    MultiBinary    a value for each button, which is pressed above 0"""
UNKNOWN = """\
The world's `step` takes the outputs as they are. Its code was not loaded, so what it does with
them is not known here. As a rule, it takes the largest as a choice, or each as a force."""


def write_python(subject: Subject, path: Path) -> None:
    if path.exists() and not path.read_bytes().startswith(MARK.encode()):
        raise UserError(f"{path} is no export, and its code would be lost. Name another file.")
    network = subject.actor().cpu()
    inputs = zip(("inputs", "memory"), example_inputs(network, subject.policy.world), strict=False)
    examples = {name: example[:1].clone() for name, example in inputs}
    try:
        if sum(tensor.numel() for tensor in network.state_dict().values()) > MAX_NUMBERS:
            raise Unsupported(f"has more than the {MAX_NUMBERS:,} numbers of a .py export")
        code = _code(network, examples)
        source = "\n".join([_head(subject.policy.world, examples), code])
        _require_same_results(source, network, list(examples.values()))
    except Unsupported as error:
        raise UserError(f"This network {error}. Export it as .onnx or .pt2.") from error
    write_atomically(path, source.encode())


def _head(world: World, examples: dict[str, torch.Tensor]) -> str:
    """Names may be a stranger's, so each goes in as a literal."""
    spaces, usage = spaces_of(world), USAGE
    names = {"INPUTS": input_names(world), "OUTPUTS": list(map(str, world.outputs))}
    lines = [f"{key} = [\n{''.join(f'    {n!r},{chr(10)}' for n in names[key])}]" for key in names]
    if "memory" in examples:
        usage = usage.replace("outputs = act(inputs)", "outputs, memory = act(inputs, memory)")
        usage += f"\n\n{MEMORY}"
        lines.append(f"MEMORY_SIZE = {examples['memory'].numel()}")
    if "action_space" in spaces:
        lines.append(f"ACTION_SPACE = {_only_data(spaces['action_space'])!r}")
    paragraphs = [usage, *([AGENTS] if world.agents else [])]
    paragraphs.append(SPACES if "action_space" in spaces else _described(whole_world(world)))
    mark = f"{MARK}, in format {FORMAT_VERSION}."
    return "\n".join([mark, _docstring("\n\n".join(paragraphs)), "", "import math", "", *lines, ""])


def _described(world: World) -> str:
    if isinstance(world, Outline):
        return UNKNOWN
    kinds = [kind for kind in type(world).__mro__ if issubclass(kind, World) and kind is not World]
    # A dataclass with no docstring gets its signature as one.
    own = [one.__doc__ for one in kinds if not (one.__doc__ or "").startswith(f"{one.__name__}(")]
    words = [
        inspect.cleandoc(text)
        for text in (next(filter(None, own), None), world.step.__doc__)
        if text
    ]
    start = f"The `step` of the world {type(world).__name__} takes the outputs as they are."
    return "\n\n".join([f"{start} Its description:" if words else start, *words])


def _docstring(words: str) -> str:
    escaped = (
        c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in words.replace("\\", "\\\\")
    )
    return '"""' + "".join(escaped).replace('"', '\\"') + '\n"""'


def _only_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _only_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_only_data, value))
    return value if type(value) is int else str(value)


def _code(network: nn.Module, examples: dict[str, torch.Tensor]) -> str:
    lowering = Lowering()
    results = [
        f"list({one})" if one.isidentifier() and not one.startswith("x") else one
        for one in lowering.lower(network, examples)
    ]
    body = ['inputs = _numbers(inputs, len(INPUTS), "inputs")']
    if "memory" in examples:
        body.append("memory = [0.0] * MEMORY_SIZE if memory is None else memory")
        body.append('memory = _numbers(memory, MEMORY_SIZE, "memory")')
    body += [*lowering.lines, f"return {', '.join(results)}"]
    act = "\n    ".join([f"\ndef act({', '.join(examples)}):", *body]) + "\n"
    helpers = [HELPERS[name] for name in HELPERS if f"{name}(" in act]
    constants = "".join(f"\n{name} = {text}" for text, name in lowering.constants.items())
    return "\n".join([act, *helpers, constants, ""])


def _require_same_results(source: str, network: nn.Module, examples: list[torch.Tensor]) -> None:
    scope: dict[str, Any] = {}
    exec(source, scope)
    chance = torch.Generator().manual_seed(0)
    for scale in TRIAL_SCALES:
        given = [scale * torch.randn(one.shape, generator=chance) for one in examples]
        ours = tree_leaves(scope["act"](*(one.flatten().tolist() for one in given)))
        with torch.no_grad():
            theirs = torch.cat([part.flatten().double() for part in tree_leaves(network(*given))])
        margin = TOLERANCE * (1 + float(theirs.nan_to_num(0, 0, 0).abs().max()))
        close = torch.tensor(ours, dtype=torch.float64).isclose(theirs, 0, margin, equal_nan=True)
        if not close.all():
            raise Unsupported("gives other results in plain Python than in torch")
