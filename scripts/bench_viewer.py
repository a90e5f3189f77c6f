"""Times `neuroevo watch` in headless Chromium: its first frame, and its frames a second.

    python -m scripts.bench_viewer [SUBJECT ...] [--seconds N]

The browser is open already, and draws without a GPU. Only frames that show a new step count.
"""

import argparse
import subprocess
import sys
import time
from bisect import bisect_left

from tests.viewer.chromium import headless_browser

LOG_FRAMES = """
window.drawn = [];
new MutationObserver(([{ target }]) => {
    const step = Number(target.dataset.step);
    if (step !== drawn.at(-1)?.[1]) drawn.push([Date.now() / 1000, step]);
}).observe(document, { subtree: true, attributeFilter: ["data-step"] });
"""


def watch(words: list[str], seconds: float) -> list[tuple[float, int]]:
    """When each frame was drawn, in seconds since the command began, and its step."""
    with headless_browser() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.add_init_script(LOG_FRAMES)
        began = time.time()
        command = [sys.executable, "-m", "neuroevo", "watch", *words, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                if not (line := server.stdout.readline()):
                    raise SystemExit(server.wait())
                page.goto(line.split()[2])
                page.locator(".result b").first.wait_for(timeout=180_000)
                page.wait_for_timeout(1000 * seconds)
                return [(when - began, step) for when, step in page.evaluate("drawn")]
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=["champion:bees"], metavar="SUBJECT")
    parser.add_argument("--seconds", type=float, default=15)
    arguments = parser.parse_args()
    (first, _), *frames = watch(arguments.words, arguments.seconds)
    last = max(range(len(frames)), key=lambda n: frames[n][1])  # after it, the episode repeats
    times, steps = zip(*frames[: last + 1], strict=True)
    span = times[-1] - times[0]
    seconds = [bisect_left(times, t + 1) - n for n, t in enumerate(times) if t + 1 <= times[-1]]
    print(f"first frame after {first:.1f} s, moving after {times[0]:.1f} s")
    print(f"{(len(times) - 1) / span:.1f} frames a second over {span:.0f} s", end=", ")
    print(f"{min(seconds, default=0)} in the worst second")
    print(f"{(steps[-1] - steps[0]) / span:.0f} steps a second")


if __name__ == "__main__":
    main()
