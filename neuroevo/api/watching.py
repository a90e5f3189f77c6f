"""Showing what has been trained."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, overload

from envs_torch.settings import expand
from neuroevo.api.loading import Seats, SubjectLike, open_subjects, tell, watched_subjects
from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import ConfigDirs, PathLike, listed, to_path
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.rendering import video
from neuroevo.rendering.clip import Clip
from neuroevo.rendering.gif import GifSettings, clip_as_gif, encode_gif
from neuroevo.rendering.population import PopulationPicture
from neuroevo.rendering.replay import Replay, record_episode
from neuroevo.rendering.time_lapse import TimeLapse, plan, time_lapse_frames
from neuroevo.schema import build, typed
from neuroevo.storage import write_atomically
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.opponents import facing
from neuroevo.viewer.offline import PageSettings, encode_page, encode_time_lapse_page
from neuroevo.viewer.populations import Layout
from neuroevo.viewer.waiting import wait_for_champion
from neuroevo.viewer.watched import Choice, WatchedSubjects

if TYPE_CHECKING:
    from neuroevo.viewer.server import Viewer

FORMATS: dict[str, Any] = {".gif": GifSettings, ".mp4": video.VideoSettings, ".html": PageSettings}
INLINE_FRAMES = 300  # a notebook's file holds what it shows
TIME_LAPSE_SECONDS, TIME_LAPSE_GIF_SIZE = 30, 560
TIME_LAPSE_RATES = {".gif": 20, ".mp4": 30, ".html": 30}  # frames a second


@overload
def replay(
    subject: SubjectLike, *words: Any, population: Literal[True], **options: Any
) -> TimeLapse: ...
@overload
def replay(
    subject: SubjectLike, *words: Any, population: Literal[False] = False, **options: Any
) -> Replay: ...
def replay(
    subject: SubjectLike,
    file: PathLike | None = None,
    *overrides: str,
    episode: int = 1,
    generation: int | None = None,
    by: str | None = None,
    population: bool = False,
    layout: Layout = "auto",
    picture: dict[str, Any] | None = None,
    role: str | None = None,
    against: Any = None,
    side: str | int | None = None,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> Replay | TimeLapse:
    """A test episode, which a notebook shows. `file` is a .gif, an .mp4 or an .html page.

    With `population`, a run's generations play it in turn. `picture` may set `frames` and `hide`,
    and a clip's `size`.
    """
    if isinstance(file, str) and _is_override(file):
        overrides = (file, *overrides)
        file = None
    path = None if file is None else to_path(file, "file")
    kind = path.suffix.lower() if path else ".gif"
    if kind not in FORMATS:
        raise UserError(
            f"Cannot write a replay to {path}: its name must end in .gif, .mp4 or .html."
        )
    if kind == ".mp4":
        video.find_ffmpeg()
    choice = _choice(episode, generation, population, layout)
    defaults = {"size": TIME_LAPSE_GIF_SIZE} if choice.population and kind == ".gif" else {}
    typed_looks = typed(picture or {}, dict[str, Any], "picture")
    looks = (defaults if path else {"frames": INLINE_FRAMES}) | typed_looks
    looks = build(FORMATS[kind], looks, "--", f"a replay as {kind}")

    result: Replay | TimeLapse
    seats = Seats(role, against, side)
    if choice.population or kind == ".html":
        watched = watched_subjects([subject], overrides, settings, by, config_dir, seats)
    if choice.population:
        result, content = _time_lapse(watched, choice, kind, looks)
    elif kind == ".html":
        content = encode_page(watched, choice, looks)
        result = watched.subject_episode(choice).replay()
    else:
        opened = open_subjects([subject], overrides, settings, generation, by, config_dir, seats)
        seated = facing(opened.subjects[0], opened.opponent, side)
        result = record_episode(seated, opened.trial, Engines(), choice.episode)
        content = encode_gif(result, looks) if kind == ".gif" else video.encode_video(result, looks)
    if path:
        write_atomically(path, content)
    return replace(result, gif=content) if kind == ".gif" else result


def watch(
    subject: SubjectLike | Sequence[SubjectLike],
    *overrides: str,
    episode: int | None = None,
    generation: int | None = None,
    by: str | None = None,
    population: bool = False,
    layout: Layout = "auto",
    role: str | None = None,
    against: Any = None,
    side: str | int | None = None,
    port: int = 0,
    browser: bool = True,
    config_dir: ConfigDirs = (),
    **settings: Any,
) -> "Viewer":
    """Serves the viewer at `.url`, in the background. `.wait()` blocks; `.close()` stops it."""
    from neuroevo.viewer.server import Viewer  # aiohttp is slow to import

    subjects, port = listed(subject), typed(port, int, "--port")
    choice = _choice(1 if episode is None else episode, generation, population, layout)
    for one in subjects:
        if isinstance(one, str | os.PathLike) and expand(one).is_dir():
            wait_for_champion(RunFolder(expand(one)))
    watched = watched_subjects(
        subjects, overrides, settings, by, config_dir, Seats(role, against, side)
    )
    if choice.population:
        _check_population(watched, choice)
    return Viewer(watched, choice, port, browser, chosen=episode is not None)


def _choice(episode: Any, generation: Any, population: Any, layout: Any) -> Choice:
    given = {"episode": episode, "generation": generation, "population": population}
    choice = build(Choice, given | {"layout": layout}, "--")
    if choice.layout != "auto" and not choice.population:
        raise UserError("--layout arranges a population. Add --population.")
    return choice


def _check_population(watched: WatchedSubjects, choice: Choice) -> None:
    watched.populations(0).require(choice.generation)
    tell(filter(None, [watched.populations(0).caveat()]))


def _time_lapse(
    watched: WatchedSubjects, choice: Choice, kind: str, looks: Any
) -> tuple[TimeLapse, bytes]:
    _check_population(watched, choice)
    generations = watched.populations(0).generations(choice.generation)
    rate, best = TIME_LAPSE_RATES[kind], {}

    def show(generation: int) -> PopulationPicture:
        picture = watched.population(replace(choice, generation=generation)).picture
        best[generation] = picture.generation.fitness[picture.generation.leader]
        return picture

    segments = plan(generations, show, looks.frames or TIME_LAPSE_SECONDS * rate, rate)
    if kind == ".html":
        opening = replace(choice, generation=generations[0])
        content = encode_time_lapse_page(watched, opening, segments, looks.hide)
    else:
        encode = clip_as_gif if kind == ".gif" else video.clip_as_video
        content = encode(Clip(time_lapse_frames(segments, rate), rate), looks)
    return TimeLapse(tuple(best), tuple(best.values())), content


def _is_override(word: str) -> bool:
    """As in `replay(run, "env.size=12")`, where it stands in the file's place."""
    key, equals, _ = word.partition("=")
    names_a_replay = word.lower().endswith((".gif", ".html", ".mp4")) and not key.startswith("env.")
    return bool(equals and grammar.KEY.fullmatch(key)) and not names_a_replay
