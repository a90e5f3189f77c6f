"""Searching a plain function."""

import math
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from neuroevo.api.training import sweep, train
from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import dotted
from neuroevo.engines.function_world import function_world
from neuroevo.errors import UserError

MAX_FULL_COVARIANCE = 500  # dimensions, beyond which the separable form is the default
GENERATIONS = 1000


def minimize(function: Callable[[Any], Any], start: Any, *overrides: str, **settings: Any) -> Any:
    """Searches for the lowest value of `function`, from `[P, G]` points to `[P]` values.

    `start` is the `[G]` point to start around. The points come as it does: a NumPy array, a tensor
    of float64, or else one of float32. The rest are `train`'s arguments. It gives a `Run`, whose
    `genome` is the best point and whose `score` is its value; or, with `over`, a `Sweep`.
    """
    return _optimize(function, start, True, overrides, settings)


def maximize(function: Callable[[Any], Any], start: Any, *overrides: str, **settings: Any) -> Any:
    """As `minimize`, for the highest value."""
    return _optimize(function, start, False, overrides, settings)


def _optimize(
    function: Any, start: Any, lowest: bool, overrides: tuple[str, ...], settings: dict[str, Any]
) -> Any:
    if not callable(function):
        raise UserError(f"The first argument is the function, not {reprlib.repr(function)}.")
    try:
        point = torch.as_tensor(start)
    except (TypeError, ValueError, RuntimeError):
        point = torch.empty(())
    if point.dim() != 1:
        raise UserError(
            f"start must be one point, such as torch.zeros(10), not {reprlib.repr(start)}."
        )
    points = "float64" if point.dtype == torch.float64 else "float32"
    world = function_world(function)
    own: dict[str, Any] = {
        "env": world,
        "env.start": point.double().tolist(),
        "env.minimize": lowest,
    }
    own |= {"env.points": "numpy" if isinstance(start, np.ndarray) else points, "policy": "vector"}

    over = settings.pop("over", None)
    options = {key: settings.pop(key) for key in ("config_dir", "progress") if key in settings}
    given = dotted(settings)
    said = {*given, *(over or ()), *map(grammar.key_of, overrides)}
    for key in said & own.keys():
        raise UserError(f"A function has no {key} to set.")
    defaults: dict[str, Any] = {"episodes": 1, "validation.episodes": 1, "gif": False}
    defaults["device"] = str(point.device)
    if not any(key.startswith("stop.") for key in said):
        defaults["stop.generations"] = GENERATIONS
    name = "cmaes" if len(point) <= MAX_FULL_COVARIANCE else "sep_cmaes"
    chosen = {word.partition("=")[2] for word in overrides if grammar.key_of(word) == "search"}
    chosen |= {str(given["search"])} if "search" in given else set()
    if "search" not in (over or ()) and chosen <= {"cmaes", "sep_cmaes"}:  # Hansen's defaults
        defaults |= {"search": name, "search.population": 4 + int(3 * math.log(max(2, len(point))))}
        defaults |= {"search.sigma_min": 1e-12}
    given = {key: value for key, value in defaults.items() if key not in said} | own | given
    if over is None:
        return train(*overrides, **options, **given)
    return sweep(*overrides, over=over, **options, **given)
