import io

import torch
from PIL import Image

from envs_torch.scene import Box, Text
from neuroevo.search.heat_map import LEFT, SIDE, TOP, heat_map
from tests.runs.helpers import events, train_darts


def test_each_cell_shows_its_best_and_the_axes_their_ranges():
    fitness = torch.tensor([1.0, 2, 5, 9, -torch.inf])
    traits = torch.tensor([[0.0, 10], [1, 11], [7, 30], [torch.nan, 30], [7, 10]])
    places = torch.tensor([[0, 0], [0, 0], [1, 1], [2, 1], [1, 0]])
    shapes = heat_map(fitness, traits, places, 2, ["side", "length"]).shapes
    half = SIDE / 2
    cells = {s.corner: s.color for s in shapes if isinstance(s, Box) and s.size == (half, half)}
    assert cells == {(LEFT, TOP + half): "#281e64", (LEFT + half, TOP): "#fae63c"}
    words = {shape.text for shape in shapes if isinstance(shape, Text)}
    assert words == {"side", "0", "7", "length", "10", "30", "fitness", "2", "5"}


def test_a_run_puts_its_archive_in_tensorboard(tmp_path):
    train_darts(tmp_path, "search=map_elites", "search.axes=[right]", "stop.generations=3")
    step, value = [(step, value) for step, value in events(tmp_path) if value.tag == "archive"][-1]
    picture = Image.open(io.BytesIO(value.image.encoded_image_string))
    assert step == 3
    cells = picture.crop((0, 0, picture.width * 4 // 5, picture.height))
    assert (250, 230, 60) in [color for _, color in cells.getcolors(10**6)]
