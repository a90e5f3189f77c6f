"""Answers the requests of one open page."""

import traceback
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from neuroevo.errors import UserError
from neuroevo.schema import build
from neuroevo.viewer.episodes import RUN_ON_SECONDS, Episode, PersonEpisode
from neuroevo.viewer.watched import Choice, WatchedSubjects

MAX_FRAMES = 64


@dataclass(frozen=True)
class Request:
    ask: Literal["open", "join", "frames", "move", "history", "reload", "describe"]
    pane: Literal[0, 1] = 0
    choice: Choice = field(default_factory=Choice)
    steps: tuple[int, ...] = ()
    stride: int = 1  # between the steps on show
    lasting: bool = False  # whether an episode that is over at once may be passed over
    agent: int = 0
    moves: tuple[tuple[str, ...], ...] = ()  # the keys of each step


class Session:
    def __init__(self, watched: WatchedSubjects) -> None:
        self._watched = watched
        self._episodes: dict[int, Episode] = {}
        self._sent_images: set[str] = set()

    def answer(self, message: Any) -> Any:
        """A reply for the page, or `{"error": why}`."""
        try:
            request = build(Request, message)
            return self._without_sent_images(getattr(self, f"_{request.ask}")(request))
        except UserError as error:
            return {"error": str(error)}
        except Exception as error:  # a user's world may raise anything, and the page lives on
            traceback.print_exc()
            return {"error": f"{type(error).__name__}: {error}"}

    def _open(self, request: Request) -> Any:
        self._watched.follow_runs()
        choice = self._watched.available(request.choice)
        episode = self._watched.episode(choice)
        if request.lasting and episode.is_fleeting():
            choice = self._watched.lasting(choice)
            episode = self._watched.episode(choice)
        return self._insert(episode, replace(request, choice=choice))

    def _join(self, request: Request) -> Any:
        return self._insert(self._watched.person_episode(request.choice), request)

    def _frames(self, request: Request) -> Any:
        return _chunk(self._episode(request), request)

    def _move(self, request: Request) -> Any:
        episode = self._episode(request)
        if not isinstance(episode, PersonEpisode):
            raise UserError("Nobody is playing in this pane.")
        for keys in request.moves[:MAX_FRAMES]:
            episode.move(keys)
        return episode.chunk([episode.steps])

    def _history(self, request: Request) -> Any:
        self._watched.follow_runs()
        histories = [self._watched.history(subject) for subject in range(len(self._watched))]
        return {"histories": histories, "version": self._watched.version}

    def _reload(self, request: Request) -> Any:
        self._watched.reload()
        return self._describe(request)

    def _describe(self, request: Request) -> Any:
        return self._watched.describe_all(Choice(episode=request.choice.episode))

    def _without_sent_images(self, reply: dict[str, Any]) -> dict[str, Any]:
        images = reply.get("images", {})
        for name in self._sent_images.intersection(images):
            del images[name]
        self._sent_images.update(images)
        return reply

    def _insert(self, episode: Episode, request: Request) -> Any:
        reply = _chunk(episode, request) | self._watched.caption(request.choice, episode)
        self._episodes[request.pane] = episode
        return reply

    def _episode(self, request: Request) -> Episode:
        if request.pane not in self._episodes:
            raise UserError("This pane has no episode open.")
        return self._episodes[request.pane]


def _chunk(episode: Episode, request: Request) -> dict[str, Any]:
    episode.run_on(RUN_ON_SECONDS)
    steps = [step for step in request.steps[:MAX_FRAMES] if 0 <= step <= episode.steps]
    return episode.chunk(steps, request.agent % episode.agents, max(1, request.stride))
