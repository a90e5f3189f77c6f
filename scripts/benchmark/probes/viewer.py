"""`neuroevo watch` in a headless Chromium that is open already, and draws without a GPU."""

import subprocess
import sys
import tempfile
import time
from bisect import bisect_left

import neuroevo
from scripts.benchmark.jobs import Reading
from scripts.benchmark.probes.timing import Read
from tests.viewer.chromium import MISSING, find_browser, headless_browser

LOG_FRAMES = """
window.drawn = [];
new MutationObserver(([{ target }]) => {
    const step = Number(target.dataset.step);
    if (step >= 0 && step !== drawn.at(-1)?.[1]) drawn.push([Date.now() / 1000, step]);
}).observe(document, { subtree: true, attributeFilter: ["data-step"] });
"""


def frames(device: str, subject: str, seconds: float) -> Read:
    neuroevo.evaluate(subject, device=device, episodes=1)  # puts the kernel in the cache
    return _reader([subject, f"device={device}"], seconds)


def population_frames(device: str, world: str, generations: int, seconds: float) -> Read:
    """The last generation of the world's recipe, of which most are still playing."""
    folder = tempfile.TemporaryDirectory()
    stop = {"generations": generations}
    neuroevo.train(env=world, stop=stop, device=device, out=folder.name, gif=False, progress=False)
    words = [folder.name, f"device={device}", "--population", f"--generation={generations}"]

    def read() -> Reading:
        with folder:
            return _reader(words, seconds)()

    return read


def _reader(words: list[str], seconds: float) -> Read:
    """Only frames that show a new step count."""
    if not find_browser():
        raise RuntimeError(MISSING)

    def read() -> Reading:
        (first, _), *drawn = _watch(words, seconds)
        last = max(range(len(drawn)), key=lambda n: drawn[n][1])  # after it, the episode repeats
        times, steps = zip(*drawn[: last + 1], strict=True)
        span = times[-1] - times[0]
        counts = [bisect_left(times, t + 1) - n for n, t in enumerate(times) if t + 1 <= times[-1]]
        return {
            "first_frame": first,
            "first_move": times[0],
            "frames": (len(times) - 1) / span,
            "fewest_frames": min(counts),
            "steps": (steps[-1] - steps[0]) / span,
        }

    return read


def _watch(words: list[str], seconds: float) -> list[tuple[float, int]]:
    """When each frame was drawn, in seconds since the command began, and its step."""
    with headless_browser() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.add_init_script(LOG_FRAMES)
        began = time.time()
        command = [sys.executable, "-m", "neuroevo", "watch", *words, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                if not (line := server.stdout.readline()):
                    raise RuntimeError(f"neuroevo watch ended with status {server.wait()}")
                page.goto(line.split()[2])
                page.locator(".result b").first.wait_for(timeout=180_000)
                page.wait_for_timeout(1000 * seconds)
                return [(when - began, step) for when, step in page.evaluate("drawn")]
            finally:
                server.terminate()
