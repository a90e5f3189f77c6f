"""Answers the requests of one open page."""

import traceback
from dataclasses import dataclass, field
from typing import Any, Literal

from neuroevo.config.schema import build
from neuroevo.errors import UserError
from neuroevo.viewer.cast import Cast, Choice
from neuroevo.viewer.tapes import PersonTape, Tape

RUN_ON_SECONDS = 0.1  # a slow engine plays an episode a slice at a time, between frames
MAX_FRAMES = 64


@dataclass(frozen=True)
class Request:
    ask: Literal["open", "join", "frames", "move", "history", "reload"]
    pane: Literal[0, 1] = 0
    choice: Choice = field(default_factory=Choice)
    steps: tuple[int, ...] = ()
    agent: int = 0
    moves: tuple[tuple[str, ...], ...] = ()  # the keys of each step


class Session:
    def __init__(self, cast: Cast) -> None:
        self._cast = cast
        self._tapes: dict[int, Tape] = {}

    def answer(self, message: Any) -> Any:
        """A reply for the page, or `{"error": why}`."""
        try:
            request = build(Request, message)
            return getattr(self, f"_{request.ask}")(request)
        except UserError as error:
            return {"error": str(error)}
        except Exception as error:  # a user's world may raise anything, and the page lives on
            traceback.print_exc()
            return {"error": f"{type(error).__name__}: {error}"}

    def _open(self, request: Request) -> Any:
        return self._insert(self._cast.subject_tape(request.choice), request)

    def _join(self, request: Request) -> Any:
        return self._insert(self._cast.person_tape(request.choice), request)

    def _frames(self, request: Request) -> Any:
        return _chunk(self._tape(request), request)

    def _move(self, request: Request) -> Any:
        tape = self._tape(request)
        if not isinstance(tape, PersonTape):
            raise UserError("Nobody is playing in this pane.")
        for keys in request.moves[:MAX_FRAMES]:
            tape.move(keys)
        return tape.chunk([tape.steps])

    def _history(self, request: Request) -> Any:
        return [self._cast.history(subject) for subject in range(len(self._cast))]

    def _reload(self, request: Request) -> Any:
        self._cast.reload()
        return [self._cast.describe(Choice(subject)) for subject in range(len(self._cast))]

    def _insert(self, tape: Tape, request: Request) -> Any:
        reply = _chunk(tape, request) | self._cast.caption(request.choice, tape.game.world)
        self._tapes[request.pane] = tape  # last, since after an error the page keeps the old one
        return reply

    def _tape(self, request: Request) -> Tape:
        if request.pane not in self._tapes:
            raise UserError("This pane has no episode open.")
        return self._tapes[request.pane]


def _chunk(tape: Tape, request: Request) -> dict[str, Any]:
    tape.run_on(RUN_ON_SECONDS)
    steps = [step for step in request.steps[:MAX_FRAMES] if 0 <= step <= tape.steps]
    return tape.chunk(steps, request.agent % (tape.game.world.agents or 1))
