"""Finds the author's line among the frames of libraries, and words errors with it."""

import contextlib
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import FrameType

from neuroevo.errors import UserError

OUT_OF_MEMORY = "DefaultCPUAllocator|CUDA out of memory"  # as torch words it
_PLUMBING = "blame.py", "checks", "compiler", "engines", "plain", "rendering"
_ADVICE = {
    "data-dependent control flow": (
        "Python's `if` or `while` reads a tensor in code that is not rewritten, as under "
        "compile=true. Use branch or loop."
    ),
    "called random operation": "torch's own generator is used. Draw from envs_torch.random.",
    "calling .item()": "Python reads a tensor's value. Use take, put or torch.where.",
    "dynamic shape": "A shape depends on values, as in `x[mask]`. Use torch.where.",
    "inplace arithmetic": "An in-place write cannot be batched. Use put or torch.where.",
}


class AuthorError(UserError):
    """A mistake in a user's own code. Its message ends with the line, where there is one."""


@contextlib.contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turns an error in the enclosed code into one that names the author's line."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        if re.search(OUT_OF_MEMORY, str(error)):
            raise
        if getattr(error, "is_of_a_declaration", False):  # whose line is in no traceback
            raise AuthorError(f"The world's {error}.") from error
        raise AuthorError(f"{what} fails. {cause_of(error)}{line_of(error)}") from error


def cause_of(error: BaseException) -> str:
    message = str(error).strip().partition("\n")[0]
    advice = (advice for sign, advice in _ADVICE.items() if sign in message)
    return next(advice, f"{type(error).__name__}: {message}")


def line_of(error: BaseException) -> str:
    """Where the author's code was when it raised, to append to a message."""
    return _line(reversed(list(traceback.walk_tb(error.__traceback__))))


def current_line() -> str:
    """Where the author's code is now, to append to a message."""
    return _line(traceback.walk_stack(sys._getframe()))


def _line(innermost_first: Iterable[tuple[FrameType, int]]) -> str:
    for frame, number in innermost_first:
        passing = frame.f_code.co_name == "__torch_function__"  # a mode that only hands an op on
        if not (passing or _is_library(frame.f_code.co_filename)):
            (place,) = traceback.StackSummary.extract(iter([(frame, number)]))
            return f"\n  at {place.filename}:{place.lineno}: {place.line}"
    return ""


@cache
def _is_library(filename: str) -> bool:
    path = Path(filename)
    folders = [_folder(name) for name in ("torch", "numpy", "PIL")]
    folders += [Path(__file__).with_name(name) for name in _PLUMBING]
    # The subfolders of envs_torch are worlds, and Python's own may hold an author's package.
    flat = _folder("envs_torch"), Path(contextlib.__file__).parent
    return path.parent in flat or any(map(path.is_relative_to, folders))


@cache
def _folder(package: str) -> Path:
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent
