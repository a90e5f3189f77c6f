"""Each shipped champion has the recipe and the score that its world's page states."""

from pathlib import Path

import pytest

import neuroevo
from neuroevo.config.catalog import Catalog
from neuroevo.runs.config import compose
from neuroevo.storage import read_tensors
from neuroevo.subjects import CHAMPIONS, champion_names

# The episodes to play, a score, its mean as the page writes it, and the leeway. A processor that
# rounds differently in effect plays other episodes, and the slow worlds play fewer than their page.
STATED = {
    "acrobot": (1000, "fitness", "-74.5", 2),
    "bees": (100, "delivered", "81.1", 5),
    "bees-homing": (100, "delivered", "106.3", 6),
    "bees-stereo": (100, "delivered", "54.0", 5),
    "cars": (200, "lapped", "99.7%", 0.015),
    "cartpole": (1000, "fitness", "500.0", 0.5),
    "city": (1, "health", "89", 0),
    "double_pole": (1, "fitness", "100000", 0),
    "flappy": (1000, "pipes", "187.9", 4),
    "lander": (200, "fitness", "281.5", 8),
    "mountain_car": (1000, "fitness", "-97.6", 0.5),
    "pendulum": (1000, "fitness", "-145.3", 1),
    "race": (200, "season_time", "176.7", 1),
    "sheepdog": (400, "full_pen", "99.7%", 0.012, "env.field=farm"),
    "snake": (1000, "meals", "98.0", 0.7),
    "snake-any": (100, "meals", "187.1", 15, "env.size=20"),
    "swingup": (1000, "fitness", "937.2", 1),
    "swingup-hard": (1000, "fitness", "624", 5),
    "tag": (1000, "caught", "1.98", 0.12),
    "volley": (1000, "fitness", "1.48", 0.15),
    "walker": (200, "fitness", "332.6", 4),
    "waterworld": (1000, "fitness", "12.37", 0.4),
}


def page(name):
    world = name.partition("-")[0]
    return Path(__file__).parents[1].joinpath(f"docs/worlds/{world}.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", champion_names())
def test_its_file_and_its_page_name_its_recipe(name):
    record = read_tensors(CHAMPIONS / f"{name}.pt")
    for experiment in record["recipe"]:
        assert f"experiment={experiment}" in page(name)
    last = compose({"experiment": record["recipe"][-1], "opponents": []}, Catalog([]))
    assert last.run.seed == record["seed"]
    assert last.run.stop.generations >= record["generation"]
    layer = last.to_layer()
    own = layer["roles"][record["role"]] if "role" in record else layer
    assert own["policy"] == record["policy"]


@pytest.mark.parametrize("name", champion_names())
def test_it_scores_as_stated(name):
    episodes, score, stated, leeway, *overrides = STATED[name]
    assert stated in page(name)
    [played] = neuroevo.compare([f"champion:{name}"], *overrides, episodes=episodes)
    expected = float(stated.replace("%", "e-2"))
    assert played.scores[score].mean().item() == pytest.approx(expected, abs=leeway)
