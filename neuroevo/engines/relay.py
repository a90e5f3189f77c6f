"""A stand-in for an engine, whose populations are played somewhere else."""

from collections.abc import Callable
from typing import Any, cast

from neuroevo.engines.engine import Engine


def relay(engine: Engine, **methods: Callable[..., Any]) -> Engine:
    """The same engine in all but these methods."""
    return cast(Engine, _Relay(engine, methods))


class _Relay:
    def __init__(self, engine: Engine, methods: dict[str, Callable[..., Any]]) -> None:
        vars(self).update(methods, _engine=engine)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)
