"""Range checks for the settings of worlds, policies and searches."""

import math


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
        if not math.isfinite(value):
            raise SettingError(name, f"must be a finite number, not {value}")
        if not low <= value <= high:
            allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise SettingError(name, f"must be {allowed}, not {value}")
