"""Words under a scene."""

from collections.abc import Sequence
from dataclasses import replace

from envs_torch.scene import Box, Scene, Text

GROUND, INK = "#0a0e15", "#e6edf7"
LETTER = 0.036  # its height, in the scene's longer side
LETTER_ASPECT = 0.6  # at most


def with_lines_below(scene: Scene, lines: Sequence[str]) -> Scene:
    width, height = map(float, scene.size)
    fitting = width / (LETTER_ASPECT * (max(map(len, lines)) + 2))
    letter = min(LETTER * max(width, height), fitting)
    band = letter * (1.3 * len(lines) + 0.6)
    words = [
        Text((0.6 * letter, height + letter * (0.3 + 1.3 * n)), line, letter, color=INK)
        for n, line in enumerate(lines)
    ]
    shapes = [*scene.shapes, Box((0, height), (width, band), color=GROUND), *words]
    return replace(scene, size=(width, height + band), shapes=shapes)
