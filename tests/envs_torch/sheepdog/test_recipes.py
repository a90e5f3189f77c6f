import pytest
import torch

import neuroevo
from neuroevo.config import overrides
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.runs.config import compose
from tests.envs_torch.sheepdog.situations import KEY, situation


@pytest.mark.parametrize(
    ("name", "fields", "genes", "sizes"),
    [
        ("demo", ("open",), 203, (32, 2, 2400, 50)),
        ("open-field", ("open",), 203, (48, 3, 2400, 150)),
        ("retrained", ("awkward", "obstacle"), 203, (48, 4, 3600, 200)),
        ("best", ("open", "awkward", "obstacle", "farm"), 243, (48, 8, 3600, 300)),
    ],
)
def test_the_published_protocols(name, fields, genes, sizes):
    catalog = Catalog()
    config = compose(user_layer(overrides.parse([f"experiment=sheepdog-{name}"]), catalog), catalog)
    world, search, run = config.world, config.search, config.run
    assert (world.fields, world.ewes, config.policy.genes) == (fields, name == "retrained", genes)
    assert (search.population, run.episodes, world.max_steps, run.stop.generations) == sizes
    assert (search.children, search.breeders) == (search.population - 2, search.population)
    assert (search.selection, search.tournament_size) == ("tournament", 3)
    assert (search.mutation_rate, search.mutation_scale, search.first_scale) == (0.1, 0.3, 0.5)


def test_a_basic_dog_acts_the_same_with_extended_senses(tmp_path):
    short = "env.training_ticks=1", "env.evaluation_ticks=1", "validation.episodes=1"
    settings = {"engine": "batched", "gif": False, "progress": False, "stop": {"generations": 1}}
    first = neuroevo.train("experiment=sheepdog-demo", *short, out=tmp_path / "first", **settings)
    state = situation([(40, 40), (44, 47), (30, 41)], dog=(20, 30))._replace(drift=torch.ones(2))
    actions = []
    for senses in ("basic", "extended"):
        dog = neuroevo.load(first, f"env.senses={senses}")
        actions.append(dog.policy.act(dog.genome, dog.world.observe(state), (), KEY)[0])
    assert len(dog.genome) == 243 and actions[0].abs().min() > 0
    torch.testing.assert_close(*actions)
