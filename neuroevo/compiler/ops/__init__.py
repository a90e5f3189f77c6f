"""How each ATen op becomes expressions and statements."""

from neuroevo.compiler.ops import (
    composite,
    indexing,
    linalg,
    pointwise,
    reductions,
    shapes,
    windows,
)
from neuroevo.compiler.ops.table import DECOMPOSITIONS, LOWERINGS, Call

__all__ = [
    "DECOMPOSITIONS",
    "LOWERINGS",
    "Call",
    "composite",
    "indexing",
    "linalg",
    "pointwise",
    "reductions",
    "shapes",
    "windows",
]
