"""What Flappy Bird's rules and picture share. Lengths are in pixels, and y points down."""

from typing import NamedTuple

from torch import Tensor

WIDTH, GROUND = 288, 404
BIRD_X, BIRD_WIDTH, BIRD_HEIGHT = 57, 34, 24
PIPE_WIDTH, PIPE_SPACING = 52, 144


class FlappyState(NamedTuple):
    y: Tensor  # of the bird's top
    velocity: Tensor
    pipe_x: Tensor  # of the left side of the first pipe that is still on the screen
    gaps: Tensor  # the tops of the gaps in that pipe and the next two
    pipes: Tensor  # passed so far
