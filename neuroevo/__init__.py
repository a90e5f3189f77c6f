"""Fast neuroevolution on torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neuroevo.errors import UserError

if TYPE_CHECKING:
    from neuroevo.api import (
        ablate,
        compare,
        evaluate,
        evolve,
        export,
        load,
        maximize,
        minimize,
        problem,
        replay,
        report,
        resume,
        scorer,
        sweep,
        train,
        watch,
    )

__all__ = [
    "UserError",
    "ablate",
    "compare",
    "evaluate",
    "evolve",
    "export",
    "load",
    "maximize",
    "minimize",
    "problem",
    "replay",
    "report",
    "resume",
    "scorer",
    "sweep",
    "train",
    "watch",
]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `neuroevo --help` should not wait for.
    if name in __all__:
        return getattr(import_module("neuroevo.api"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("neuroevo")
    raise AttributeError(f"module 'neuroevo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
