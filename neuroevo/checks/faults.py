"""What a check reports, and how it finds the author's line."""

import contextlib
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy
import PIL
import torch
from torch import Tensor
from torch.utils._pytree import keystr, tree_flatten_with_path

import envs_torch
import neuroevo
from neuroevo.engines import FusionError, KernelMismatchError

_LIBRARIES = [Path(str(module.__file__)).parent for module in (torch, numpy, PIL)]
_LIBRARIES += [
    Path(neuroevo.__file__).with_name(name) for name in ("checks", "engines", "rendering")
]
_LIBRARIES.append(Path(contextlib.__file__))
_TOOLKIT = Path(envs_torch.__file__).parent  # its subfolders are worlds
_ADVICE = {
    "data-dependent control flow": "Python's `if` or `while` reads a tensor. Use branch or loop.",
    "calling .item()": "Python reads a tensor's value. Use take, put or torch.where.",
    "dynamic shape": "A shape depends on values, as in `x[mask]`. Use torch.where.",
    "inplace arithmetic": "An in-place write cannot be batched. Use put or torch.where.",
}


class Fault(Exception):
    """Something that is wrong with the world under test."""


@contextlib.contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turns an error in the world's own code into a fault."""
    try:
        yield
    except Fault:
        raise
    except (FusionError, KernelMismatchError) as error:
        raise Fault(str(error)) from error
    except Exception as error:
        message = str(error).strip().partition("\n")[0]
        advice = (advice for sign, advice in _ADVICE.items() if sign in message)
        cause = next(advice, f"{type(error).__name__}: {message}")
        frames = traceback.extract_tb(error.__traceback__)
        raise Fault(f"{what} fails. {cause}{_place(frames)}") from error


def current_line() -> str:
    """Where the author's code is now, to append to a message."""
    return _place(traceback.extract_stack())


def named(tree: Any, name: str) -> dict[str, Any]:
    """A tree's leaves, by names such as `state.position`."""
    return {name + keystr(path): leaf for path, leaf in tree_flatten_with_path(tree)[0]}


def describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"{str(value.dtype).removeprefix('torch.')} {list(value.shape)}"
    return f"a Python {type(value).__name__}"


def _place(frames: Iterable[traceback.FrameSummary]) -> str:
    for frame in reversed(list(frames)):
        path = Path(frame.filename)
        ours = path.parent == _TOOLKIT or any(map(path.is_relative_to, _LIBRARIES))
        if not ours and frame.line:
            return f"\n  at {path}:{frame.lineno}: {frame.line}"
    return ""
