"""A plain function of `[P, G]` points, in the form that runs take."""

import re
from collections.abc import Callable
from dataclasses import dataclass, make_dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from envs_torch import World
from envs_torch.settings import SettingError
from neuroevo.blame import AuthorError, blaming
from neuroevo.engines.external import ExternalWorld
from neuroevo.engines.game import Game, Progress, Runner, Scores
from neuroevo.errors import UserError

NO_EPISODE = "A plain function has no episode to show."


@dataclass(frozen=True)
class FunctionWorld(ExternalWorld[Any]):
    """Each evaluation counts as an episode of one step."""

    start: tuple[float, ...]
    minimize: bool = True
    points: Literal["float32", "float64", "numpy"] = "float32"  # as the function takes them

    FUNCTION: ClassVar[Callable[[Any], Any]]
    inputs: ClassVar[dict[str, tuple[str, ...]]] = {}
    max_steps: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if not (self.start and torch.tensor(self.start).isfinite().all()):
            raise SettingError("start", "must be one or more finite numbers")

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"x{n}" for n in range(len(self.start)))

    def rule_sources(self) -> list[Any]:
        return [type(self).FUNCTION]

    def runner(self, game: Game) -> Runner:
        return _Evaluating(self)

    def reset(self, keys: Tensor, generation: int) -> Any:
        return ()

    def values(self, genomes: Tensor) -> Tensor:
        name = type(self).__name__
        points = genomes.to(torch.float32 if self.points == "float32" else torch.float64, copy=True)
        with blaming(name):
            given = type(self).FUNCTION(
                points.numpy(force=True) if self.points == "numpy" else points
            )
        wanted = (
            f"{name} must give one value for each row: [{len(points)}] for {list(points.shape)}"
        )
        try:
            values = torch.as_tensor(given).detach()
        except (TypeError, ValueError, RuntimeError):
            raise AuthorError(f"{wanted}, not a {type(given).__name__}.") from None
        if values.shape not in ((len(points),), (len(points), 1)):
            hint = " For a function of one point, pass torch.vmap(function)."
            raise AuthorError(f"{wanted}, not {list(values.shape)}.{hint}")
        return values.flatten().to(genomes.device, torch.float32)

    def _no_episode(self, *_: Any) -> Any:
        raise UserError(NO_EPISODE)

    observe = scene = step = done = fitness = _no_episode  # type: ignore[assignment]


@dataclass(frozen=True)
class _Evaluating:
    world: FunctionWorld

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        raise UserError(NO_EPISODE)

    def finish(self, teams: Tensor, progress: Progress) -> Scores:
        values = [self.world.values(teams) for _ in range(progress.key.shape[1])]
        return Scores(torch.stack(values, 1), {}, progress.steps + 1)


def sign_of(world: World) -> int:
    """-1 where the lowest score is the best."""
    return -1 if isinstance(world, FunctionWorld) and world.minimize else 1


def function_world(function: Callable[[Any], Any]) -> type[FunctionWorld]:
    """It has the function's name, by which a stored run knows it."""
    inner = getattr(function, "func", function)  # of a partial
    name = re.sub(r"\W", "", getattr(inner, "__name__", type(inner).__name__))
    namespace = {"FUNCTION": staticmethod(function)}
    made = make_dataclass(name, [], bases=(FunctionWorld,), frozen=True, namespace=namespace)
    made.__module__ = getattr(inner, "__module__", None) or "__main__"
    return made
