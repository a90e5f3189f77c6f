"""Showing what has been trained."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from neuroevo.api.loading import SubjectLike, open_subjects, watched_subjects
from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import ConfigDirs, PathLike, listed, to_path
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.rendering.gif import GifSettings, encode_gif
from neuroevo.rendering.replay import Replay, record_episode
from neuroevo.schema import build, typed
from neuroevo.storage import write_atomically
from neuroevo.viewer.offline import PageSettings, encode_page
from neuroevo.viewer.watched import Choice

if TYPE_CHECKING:
    from neuroevo.viewer.server import Viewer

INLINE_FRAMES = 300  # a notebook's file holds what it shows


def replay(
    subject: SubjectLike,
    file: PathLike | None = None,
    *overrides: str,
    episode: int = 1,
    generation: int | None = None,
    by: str | None = None,
    picture: dict[str, Any] | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> Replay:
    """A test episode, which a notebook shows. `file` is a GIF, or a page that holds the viewer.

    `picture` may set `frames` and `hide`, and a GIF's `size`.
    """
    if isinstance(file, str) and _is_override(file):
        file, overrides = None, (file, *overrides)
    path = None if file is None else to_path(file, "file")
    looks = typed(picture or {}, dict[str, Any], "picture")
    choice = build(Choice, {"episode": episode, "generation": generation}, "--")
    if path and path.suffix.lower() == ".html":
        page = build(PageSettings, looks, "--", "an HTML replay")
        watched = watched_subjects([subject], overrides, settings, by, config_dir)
        write_atomically(path, encode_page(watched, choice, page))
        return watched.subject_episode(choice).replay()
    if path and path.suffix.lower() != ".gif":
        raise UserError(f"Cannot write a replay to {path}: its name must end in .gif or .html.")
    gif = build(GifSettings, looks if path else {"frames": INLINE_FRAMES} | looks, "--")
    [loaded], trial = open_subjects([subject], overrides, settings, generation, by, config_dir)
    recorded = record_episode(loaded, trial, Engines(), choice.episode)
    content = encode_gif(recorded, gif)
    if path:
        write_atomically(path, content)
    return replace(recorded, gif=content)


def watch(
    subject: SubjectLike | Sequence[SubjectLike],
    *overrides: str,
    episode: int = 1,
    generation: int | None = None,
    by: str | None = None,
    port: int = 0,
    browser: bool = True,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> "Viewer":
    """Serves the viewer at `.url`, in the background. `.wait()` blocks; `.close()` stops it."""
    from neuroevo.viewer.server import Viewer  # aiohttp is slow to import

    subjects, port = listed(subject), typed(port, int, "--port")
    choice = build(Choice, {"episode": episode, "generation": generation}, "--")
    return Viewer(
        watched_subjects(subjects, overrides, settings, by, config_dir), choice, port, browser
    )


def _is_override(word: str) -> bool:
    """As in `replay(run, "env.size=12")`, where it stands in the file's place."""
    key, equals, _ = word.partition("=")
    names_a_replay = word.lower().endswith((".gif", ".html", ".mp4")) and not key.startswith("env.")
    return bool(equals and grammar.KEY.fullmatch(key)) and not names_a_replay
