"""From a torch function to an optimised program."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import TreeSpec, tree_flatten, tree_unflatten

from envs_torch.control import UnrollError, compiled_by
from neuroevo.blame import cause_of, line_of
from neuroevo.compiler import passes
from neuroevo.compiler.errors import FusionError
from neuroevo.compiler.expr import INDEX, Buffer, const, flat_index, load
from neuroevo.compiler.flow import Flow
from neuroevo.compiler.program import If, Program, Store, assign, row_major
from neuroevo.compiler.tracer import Tracer
from neuroevo.compiler.value import Value
from neuroevo.compiler.value_reads import RefuseValueReads


@dataclass(frozen=True)
class Results:
    """A tree of results: for each leaf, the argument that holds it and its shape."""

    spec: TreeSpec
    leaves: list[tuple[Buffer, tuple[int, ...]]]


@dataclass(frozen=True)
class Trace:
    """The program's first input is a flag that asks for the details."""

    program: Program
    summary: Results
    details: Results
    faults: list[str]  # what each guard reports. If there are any, the last output says which did


def trace(function: Callable[..., tuple[Any, Any]], *examples: Any) -> Trace:
    """`function` returns a summary, which is always written, and details, written on request."""
    tracer = Tracer()
    builder = tracer.builder
    leaves, spec = tree_flatten(examples)
    inputs = [Buffer((x.numel(),), x.dtype, "input") for x in (torch.tensor(True), *leaves)]
    values = [_read(buffer, tuple(x.shape)) for buffer, x in zip(inputs[1:], leaves, strict=True)]
    outputs: list[Buffer] = []

    def write(tensor: Tensor) -> tuple[Buffer, tuple[int, ...]]:
        value = tracer.value(tensor)
        for buffer, given in zip(inputs[1:], values, strict=True):
            if (given.shape, given.dtype, given.parts) == (value.shape, value.dtype, value.parts):
                return buffer, value.shape
        outputs.append(Buffer((tensor.numel(),), tensor.dtype, "output"))
        for indices, part in value.parts.items():
            builder.emit(Store(outputs[-1], (flat_index(indices, row_major(value.shape)),), part))
        return outputs[-1], value.shape

    def results(tree: Any) -> Results:
        tensors, structure = tree_flatten(tree)
        return Results(structure, [write(tensor) for tensor in tensors])

    try:
        with torch.inference_mode(False), torch.no_grad():
            arguments = tree_unflatten(list(map(tracer.fresh, leaves, values)), spec)
            with tracer, RefuseValueReads(tracer), compiled_by(Flow(tracer)):
                summary, details = function(*arguments)
        summary = results(summary)
        with builder.scope() as block:
            details = results(details)
    except (FusionError, UnrollError) as error:
        raise FusionError(f"{error}{line_of(error)}") from None
    except Exception as error:
        raise FusionError(f"tracing fails. {cause_of(error)}{line_of(error)}") from error
    builder.emit(If(_read(inputs[0], ()).parts[()], block))
    body = builder.scopes[0].block
    if builder.faults:
        outputs.append(Buffer((1,), INDEX, "output"))
        body.insert(0, assign(builder.fault.payload, const(0)))
        body.append(Store(outputs[-1], (const(0),), builder.fault))
    program = Program(inputs, builder.constants, outputs, body)
    passes.optimise(program)
    return Trace(program, summary, details, list(builder.faults))


def _read(buffer: Buffer, shape: tuple[int, ...]) -> Value:
    return Value.build(
        shape, buffer.dtype, lambda indices: load(buffer, [flat_index(indices, row_major(shape))])
    )
