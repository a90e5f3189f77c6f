"""Checks and paths for the settings of worlds, policies and searches."""

import math
import os
from pathlib import Path


class SettingError(ValueError):
    """A setting has a value that it cannot have."""

    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(setting, problem)
        self.setting = setting
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.setting} {self.problem}"


def require_range(
    settings: object, *names: str, low: float = -math.inf, high: float = math.inf
) -> None:
    """Raise unless each named attribute is finite and from `low` to `high`."""
    for name in names:
        value = getattr(settings, name)
        if not abs(value) < math.inf:
            raise SettingError(name, f"must be a finite number, not {value}")
        if not low <= value <= high:
            least, most = (f"{n:g}" if isinstance(n, float) else n for n in (low, high))
            allowed = f"at least {least}" if high == math.inf else f"from {least} to {most}"
            raise SettingError(name, f"must be {allowed}, not {value}")


def expand(path: str | os.PathLike[str]) -> Path:
    """With `~` for the home folder. As in a shell, a `~name` that is no user stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
