"""Steps of ordinary differential equations."""

from collections.abc import Callable, Sequence

from torch import Tensor

Values = Sequence[Tensor]


def runge_kutta(rates: Callable[[Values], Values], values: Values, seconds: float) -> Values:
    """The values after one step of the classic fourth-order method. `rates` gives their slopes."""

    def moved(slopes: Values, by: float) -> Values:
        return [value + by * slope for value, slope in zip(values, slopes, strict=True)]

    first = rates(values)
    second = rates(moved(first, seconds / 2))
    third = rates(moved(second, seconds / 2))
    fourth = rates(moved(third, seconds))
    slopes = zip(first, second, third, fourth, strict=True)
    return moved([a + 2 * (b + c) + d for a, b, c, d in slopes], seconds / 6)
