"""How the layer stops."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from neuroevo.blame import current_line

MIXED_BOOL = (
    "this is Python's bool on one path and a tensor on another, which differ in `+`, `~` and `is`. "
    "Put bool() or int() round it, and write `not` for `~`."
)
_findings: ContextVar[list[str] | None] = ContextVar("findings", default=None)


class RefusalError(Exception):
    """Plain Python's result cannot be given. The caller adds the author's line."""


class Jump(BaseException):
    """No episode goes on from here: all have met `return`, `break`, `continue` or `raise`."""


@contextmanager
def surveying(findings: list[str] | None = None) -> Iterator[list[str]]:
    """Lists refusals, and goes on after those that it can. The results then mean nothing."""
    token = _findings.set(findings := [] if findings is None else findings)
    try:
        yield findings
    finally:
        _findings.reset(token)


def noted(problem: str) -> bool:
    """Whether a survey has taken note of it, so that the caller may go on."""
    if (findings := _findings.get()) is not None:
        findings.append(problem + current_line())
    return findings is not None


def refuse(problem: str) -> None:
    if not noted(problem):
        raise RefusalError(problem)
