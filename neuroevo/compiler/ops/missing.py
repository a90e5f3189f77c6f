"""What to tell the author of an op that does not fuse."""

from collections.abc import Callable

from torch.overrides import resolve_name

from neuroevo.compiler.errors import FusionError

# By a part of the name. The first that fits is given.
_WAYS_ROUND = {
    ("fft", "stft"): "multiply by constant matrices of cosines and sines",
    ("polar", "complex", "angle"): "keep x and y apart, and use cos, sin, hypot and atan2",
    ("nonzero", "argwhere", "masked_select", "where"): (
        "its shape depends on values, so keep the mask, and use torch.where(mask, a, b) or argmax"
    ),
    ("unique",): "sort, and compare each element with the next",
    ("bincount", "histc", "histogram", "mode"): "count with scatter_add into a tensor of zeros",
    ("repeat_interleave",): "give it a fixed number of repeats",
    ("cummax", "cummin"): "take amax or amin under a triangular mask",
    ("quantile",): "sort, and lerp between two neighbours",
    ("pinv", "lstsq"): "use torch.linalg.solve(a.mT @ a, a.mT @ b)",
    ("cholesky_solve", "triangular", "lu_solve"): "use torch.linalg.solve",
    ("eig", "svd"): "write out the formula for 2 by 2, or a few rounds of power iteration",
    ("matrix_exp",): "sum the first terms of its series",
}
_OTHERWISE = "write it in simpler ops, or compute a table ahead and read it with take"


class MissingOpError(FusionError):
    def __init__(self, name: str) -> None:
        fitting = (way for parts, way in _WAYS_ROUND.items() if any(p in name for p in parts))
        super().__init__(f"the fused engine has no op {name}; {next(fitting, _OTHERWISE)}")


def as_written(function: Callable[..., object]) -> MissingOpError:
    """The error for a public function of torch, which ran an op that is missing."""
    return MissingOpError(resolve_name(function) or str(function))
