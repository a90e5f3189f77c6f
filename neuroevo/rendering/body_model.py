"""Places all members' bodies at once, where a body is a linear function of its state.

Calling a world's `scene` for hundreds of members takes too long. But a body that is moved and
turned, as most are, has corners that are sums of a few of the state's numbers, their sines and
their cosines. Which ones is found from a few real scenes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuroevo.rendering.flat import FlatShape

MAX_TERMS = 16
MIN_EXAMPLES = 2 * MAX_TERMS  # distinct ones

Body = Sequence[FlatShape]
Form = tuple[tuple[FlatShape, int], ...]  # each shape without its lengths, and how many those are


@dataclass(frozen=True)
class BodyModel:
    form: Form
    terms: list[int]
    weights: np.ndarray  # `[terms, lengths]`
    tolerance: float

    def bodies(self, numbers: np.ndarray) -> list[list[FlatShape]]:
        """For `[members, numbers]` of their states."""
        sizes = np.cumsum([size for _, size in self.form])[:-1]
        parts = np.split(_terms(numbers)[:, self.terms] @ self.weights, sizes, axis=1)
        shapes = (
            [head + tuple(lengths) for lengths in part.tolist()]
            for (head, _), part in zip(self.form, parts, strict=True)
        )
        return list(map(list, zip(*shapes, strict=True)))

    def agrees(self, modelled: Body, real: Body) -> bool:
        if _form(real) != self.form:
            return _is_part(_form(real), self.form)
        return bool(np.abs(_lengths(modelled) - _lengths(real)).max() <= 10 * self.tolerance)


def fit_body_model(
    numbers: Sequence[np.ndarray], bodies: Sequence[Body], tolerance: float
) -> BodyModel | None:
    """Nothing, unless it gives every one of these bodies from its state's numbers."""
    forms = Counter(map(_form, bodies))
    form = max(forms, key=forms.__getitem__, default=())
    if not (form and all(_is_part(other, form) for other in forms)):
        return None
    whole = [n for n, body in enumerate(bodies) if _form(body) == form]
    lengths = np.array([_lengths(bodies[n]) for n in whole])
    if len(np.unique(lengths, axis=0)) < MIN_EXAMPLES:
        return None
    terms, chosen = _terms(np.array([numbers[n] for n in whole])), [0]
    while len(chosen) <= MAX_TERMS:  # orthogonal least squares: add the term that explains most
        basis = np.linalg.qr(terms[:, chosen])[0]
        unexplained, fresh = (table - basis @ (basis.T @ table) for table in (lengths, terms))
        if np.abs(unexplained).max() <= tolerance:
            weights = np.linalg.lstsq(terms[:, chosen], lengths, rcond=None)[0]
            return BodyModel(form, chosen, weights, tolerance)
        sizes = np.linalg.norm(fresh, axis=0)
        sizes[sizes <= 1e-6 * np.linalg.norm(terms, axis=0)] = np.inf
        chosen.append(int(np.linalg.norm(unexplained.T @ (fresh / sizes), axis=0).argmax()))
    return None


def _terms(numbers: np.ndarray) -> np.ndarray:
    numbers = np.nan_to_num(numbers, nan=0, posinf=0, neginf=0)
    return np.hstack([np.ones((len(numbers), 1)), numbers, np.cos(numbers), np.sin(numbers)])


def _form(body: Body) -> Form:
    return tuple((shape[:4], len(shape) - 4) for shape in body)


def _is_part(form: Form, whole: Form) -> bool:
    """A shape that lies exactly under the leader's is missing from a body."""
    return bool(form) and not Counter(form) - Counter(whole)


def _lengths(body: Body) -> np.ndarray:
    return np.array([length for shape in body for length in shape[4:]])
