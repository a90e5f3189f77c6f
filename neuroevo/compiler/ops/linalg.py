"""Distances, and small linear systems by Gaussian elimination."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuroevo.compiler.errors import FusionError
from neuroevo.compiler.expr import Expr, const
from neuroevo.compiler.ops.table import Call, decomposes, lowers
from neuroevo.compiler.value import Indices, Value

MAX_ROWS = 32  # each takes its own statements


@decomposes("_cdist_forward")
def _cdist(a: Tensor, b: Tensor, order: float = 2, compute_mode: int | None = None) -> Tensor:
    return torch.linalg.vector_norm(a[..., :, None, :] - b[..., None, :, :], order, -1)


@lowers("_euclidean_dist")
def _distances_by_products(call: Call, a: Value, b: Value) -> Value:
    """`cdist` beyond 25 points. Most digits can cancel, so it rounds in the order of BLAS."""
    builder, coordinates = call.builder, list(map(const, range(a.shape[-1])))

    def square(point: list[Expr]) -> Expr:
        total = const(0, call.dtype)
        for x in point:
            total = builder.store_if_costly(total + x * x)
        return total

    def element(indices: Indices) -> Expr:
        *batch, row, column = indices
        first = [a.at([*batch, row, k]) for k in coordinates]
        second = [b.at([*batch, column, k]) for k in coordinates]
        total = const(0, call.dtype)
        for x, y in zip(first, second, strict=True):
            total = builder.store_if_costly((x * -2).fma(y, total))
        return (total + square(first) + square(second)).apply("max", 0).apply("sqrt")

    return call.compute(element)


class _Elimination(NamedTuple):
    """The first three are as LAPACK gives them, counting from 1."""

    factors: Tensor
    pivots: Tensor
    info: Tensor  # the first column with no pivot, or 0
    sides: Tensor  # the right-hand sides, after the same operations on their rows

    @property
    def diagonal(self) -> Tensor:
        return self.factors.diagonal(0, -2, -1)

    @property
    def sign(self) -> Tensor:
        swaps = (self.pivots != torch.arange(1, self.pivots.shape[-1] + 1)).sum(-1)
        return (1 - 2 * (swaps & 1)).to(self.factors.dtype)

    def solution(self) -> Tensor:
        sides, rows = self.sides, torch.arange(self.factors.shape[-1])[:, None]
        for k in reversed(range(len(rows))):
            column = self.factors[..., k : k + 1]
            known = _row(sides, k) / _row(column, k)
            sides = torch.where(
                rows < k, sides - column * known, torch.where(rows == k, known, sides)
            )
        return sides


def _eliminate(matrix: Tensor, sides: Tensor | None = None) -> _Elimination:
    """With partial pivoting."""
    size = matrix.shape[-1]
    if not 0 < size <= MAX_ROWS:
        raise FusionError(f"solve, inv and det fuse for 1 to {MAX_ROWS} rows, and this has {size}")
    sides = matrix.new_zeros(size, 1) if sides is None else sides
    sides = sides.expand(*torch.broadcast_shapes(matrix.shape[:-2], sides.shape[:-2]), -1, -1)
    columns = torch.arange(size)
    rows, pivots = columns[:, None], []
    info = matrix.new_zeros(matrix.shape[:-2], dtype=torch.int32)
    for k in range(size):
        best = matrix[..., k:, k : k + 1].abs().argmax(-2, keepdim=True) + k
        matrix, sides = (_swap_rows(part, k, best) for part in (matrix, sides))
        column, pivot = matrix[..., k : k + 1], matrix[..., k : k + 1, k : k + 1]
        multiples = torch.where(pivot == 0, 0, column / pivot)
        cleared = torch.where(columns == k, multiples, matrix - multiples * _row(matrix, k))
        matrix = torch.where((rows > k) & (columns >= k), cleared, matrix)
        sides = torch.where(rows > k, sides - multiples * _row(sides, k), sides)
        info = torch.where((info == 0) & (pivot[..., 0, 0] == 0), k + 1, info)
        pivots.append(best[..., 0, 0].int() + 1)
    return _Elimination(matrix, torch.stack(pivots, -1), info, sides)


def _row(matrix: Tensor, k: int) -> Tensor:
    return matrix[..., k : k + 1, :]


def _swap_rows(matrix: Tensor, k: int, later: Tensor) -> Tensor:
    rows = torch.arange(matrix.shape[-2])[:, None]
    other = matrix.gather(-2, later.expand(_row(matrix, k).shape))
    swapped = torch.where(rows == k, other, torch.where(rows == later, _row(matrix, k), matrix))
    return torch.where(rows < k, matrix, swapped)


@decomposes("_linalg_solve_ex")
def _solve(
    a: Tensor, b: Tensor, left: bool = True, check_errors: bool = False
) -> tuple[Tensor, ...]:
    vector = b.dim() == 1 or b.shape == a.shape[:-1]
    b = b[..., None] if vector else b
    done = _eliminate(a, b) if left else _eliminate(a.mT, b.mT)
    if check_errors:
        _check_errors(done.info, "linalg.solve")
    x = done.solution() if left else done.solution().mT
    return x[..., 0] if vector else x, done.factors, done.pivots, done.info


@decomposes("linalg_inv_ex")
def _inverse(a: Tensor, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    done = _eliminate(a, torch.eye(a.shape[-1], dtype=a.dtype))
    if check_errors:
        _check_errors(done.info, "linalg.inv")
    return done.solution(), done.info


@decomposes("_linalg_det")
def _determinant(a: Tensor) -> tuple[Tensor, ...]:
    done = _eliminate(a)
    return done.sign * done.diagonal.prod(-1), done.factors, done.pivots


@decomposes("_linalg_slogdet")
def _log_determinant(a: Tensor) -> tuple[Tensor, ...]:
    done = _eliminate(a)
    sign = done.sign * done.diagonal.sign().prod(-1)
    return sign, done.diagonal.abs().log().sum(-1), done.factors, done.pivots


@decomposes("_linalg_check_errors")
def _check_errors(info: Tensor, name: str, is_matrix: bool = True) -> None:
    torch._assert_async((info == 0).all(), f"{name.removeprefix('torch.')} gets a singular matrix")
