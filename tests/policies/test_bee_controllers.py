import pytest
import torch

import neuroevo
from envs_torch.bees import Bees
from envs_torch.settings import SettingError
from neuroevo.policies.bees.courses import CourseNetwork
from neuroevo.policies.bees.forager import Forager

WORLD = Bees(homing="network")
NETWORK = CourseNetwork(WORLD)


def senses(world=WORLD, **given):
    blank = {group: torch.zeros(len(names)) for group, names in world.inputs.items()}
    return blank | {group: torch.as_tensor(value).float() for group, value in given.items()}


def wings(policy, genome, observation):
    return policy.act(genome, observation, (), None)[0]


def random_genome():
    return 0.1 * torch.randn(NETWORK.genes, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("vision", ["mono", "stereo"])
@pytest.mark.parametrize("task", [0, 1])
def test_the_plain_layers_act_as_the_network_does(vision, task):
    torch.manual_seed(task)
    policy, genome = CourseNetwork(Bees(vision=vision, homing="network")), random_genome()
    layers = policy.module(genome)
    for _ in range(5):
        seen = {
            group: (torch.rand_like(value) - 0.5) * (torch.rand_like(value) < 0.4)
            for group, value in senses(policy.world).items()
        }
        seen["task"].fill_(task)
        inputs = torch.cat(list(seen.values()))
        assert torch.allclose(layers(inputs), wings(policy, genome, seen), atol=1e-4)


def test_what_holds_for_a_tree_on_the_left_holds_for_one_on_the_right():
    genome, rays = torch.zeros(NETWORK.genes), torch.zeros(60)
    genome[:3], rays[20:29] = -0.3, -0.2
    left, right = (wings(NETWORK, genome, senses(rays=side)) for side in (rays, rays.flip(0)))
    assert left[1] > left[0] + 0.05  # a bee turns towards its faster wing
    assert torch.allclose(left, right.flip(0), atol=1e-5)


def test_the_genes_of_homing_leave_a_forager_alone():
    genome, other = random_genome(), random_genome()
    other[NETWORK.genes // 2 :] = 0
    for task, alike in (0, True), (1, False):
        seen = senses(task=[task], sun=[0.3, 0.1])
        assert torch.equal(wings(NETWORK, genome, seen), wings(NETWORK, other, seen)) == alike


@pytest.mark.parametrize(
    ("kind", "world", "needed"),
    [
        (CourseNetwork, Bees(), "env.homing=network"),
        (Forager, Bees(), "env.homing=network"),
        (Forager, Bees(homing="network", vision="stereo"), "env.vision=mono"),
    ],
)
def test_a_world_without_the_senses_is_refused(kind, world, needed):
    with pytest.raises(SettingError, match=needed):
        kind(world)


def test_the_forager_brings_its_settings_and_delivers_as_stated():
    [played] = neuroevo.compare(["baseline:forager"], episodes=40)
    assert played.subject.world.homing == "network"
    assert played.scores["delivered"].mean().item() == pytest.approx(93.2, abs=8)
