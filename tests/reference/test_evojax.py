"""Our worlds against the real `evojax` package, which the `bench` extra installs."""

import numpy as np
import pytest
import torch

import neuroevo
from envs_torch import random
from envs_torch.swingup import SwingUp, SwingUpState
from envs_torch.waterworld import WaterWorld, WaterWorldState

pytest.importorskip("evojax")

import jax
from evojax.task import cartpole, waterworld

from scripts.peers import evojax_tasks, genomes

COUNT = 300


def tensor(array):
    return torch.from_numpy(np.array(array))


def inputs(world, states):
    return torch.cat(list(torch.vmap(world.observe)(states).values()), 1)


@pytest.mark.parametrize("hard", [False, True])
def test_swingup_steps_match(hard):
    world, task = SwingUp(hard), evojax_tasks.make_task("swingup", hard)
    theirs = task.reset(jax.random.split(jax.random.PRNGKey(0), COUNT))
    ended = 0
    for step in range(20):
        ours = SwingUpState(*tensor(theirs.state).T, *torch.zeros(2, COUNT))
        torch.testing.assert_close(inputs(world, ours), tensor(theirs.obs))
        action = random.normal(random.seed_key(step), (COUNT, 1))
        ours = torch.vmap(lambda state, push: world.step(state, push, None))(ours, action)
        theirs, reward, done = task.step(theirs, action.numpy())
        going = tensor(done) == 0  # EvoJAX starts the others afresh
        assert torch.equal(world.done(ours), ~going)
        torch.testing.assert_close(ours.score, tensor(reward))
        torch.testing.assert_close(torch.stack(ours[:4], 1)[going], tensor(theirs.state)[going])
        ended += int((~going).sum())
    assert ended > 20 or not hard


@pytest.mark.parametrize("hard", [False, True])
def test_swingup_starts_match(hard):
    start = cartpole.get_init_state_hard if hard else cartpole.get_init_state_easy
    theirs = tensor(jax.vmap(start)(jax.random.split(jax.random.PRNGKey(0), 20_000)))
    ours = SwingUp(hard).reset(random.fold(random.seed_key(0), torch.arange(20_000)), 1)
    shares = torch.linspace(0.05, 0.95, 10)
    gaps = torch.stack(ours[:4], 1).quantile(shares, 0) - theirs.quantile(shares, 0)
    assert (gaps.abs() < 0.08 * theirs.std(0)).all()


def bubbles(positions, velocities, kinds, valid):
    columns = *positions.unbind(-1), *velocities.unbind(-1), kinds, valid, torch.zeros_like(valid)
    return waterworld.BubbleStatus(*(jax.numpy.asarray(column.numpy()) for column in columns))


def as_theirs(state):
    ones = torch.ones(len(state.position), dtype=torch.int32)
    kinds = torch.where(state.is_food, waterworld.TYPE_FOOD, waterworld.TYPE_POISON).int()
    return (
        bubbles(state.position, state.velocity, ones * waterworld.TYPE_AGENT, ones),
        bubbles(state.item_positions, state.item_velocities, kinds, (~state.eaten).int()),
    )


def anywhere(count):
    """States in which agents and items are often about to meet a wall."""
    keys = iter(random.split(random.seed_key(0), 6))
    return WaterWorldState(
        position=random.uniform(next(keys), (count, 2), -50, 650).clamp(1.5, 598.5),
        velocity=random.uniform(next(keys), (count, 2), -10, 10),
        item_positions=random.uniform(next(keys), (count, 50, 2), -10, 610).clamp(1.5, 598.5),
        item_velocities=random.uniform(next(keys), (count, 50, 2), -2.5, 2.5),
        is_food=random.uniform(next(keys), (count, 50)) < 0.5,
        eaten=random.uniform(next(keys), (count, 50)) < 0.2,
    )


def test_waterworld_steps_match():
    @jax.jit
    @jax.vmap
    def their_step(agent, items, direction):
        agent = waterworld.update_agent_state(agent, direction)
        return waterworld.get_reward(agent, waterworld.update_item_state(items))

    world, before, directions = WaterWorld(), anywhere(COUNT), torch.arange(COUNT) % 4
    keys = random.fold(random.seed_key(1), torch.arange(COUNT))
    after = torch.vmap(world.step)(before, 100 * torch.eye(4)[directions], keys)
    *theirs, reward = their_step(*as_theirs(before), directions.int().numpy())
    for ours, expected in zip(as_theirs(after), theirs, strict=True):
        for field in ("pos_x", "pos_y", "vel_x", "vel_y", "valid"):
            torch.testing.assert_close(*(tensor(getattr(one, field)) for one in (ours, expected)))
    gains = torch.vmap(world.fitness)(after) - torch.vmap(world.fitness)(before)
    assert gains.tolist() == reward.tolist()
    assert {-1, 1} <= set(gains.tolist())
    assert (after.velocity == 0).all(1).sum() > 10


def test_waterworld_rays_differ_only_as_the_manual_says():
    world, count = WaterWorld(), 100
    states = torch.vmap(lambda state: world.step(state, torch.zeros(4), random.seed_key(0)))(
        anywhere(count)
    )
    corners = np.array([[0, 0], [0, 600], [600, 600], [600, 0]])
    walls = np.concatenate([corners, np.roll(corners, -1, 0)], 1)
    # Op by op, since compiling its thirty unrolled rays takes far longer.
    theirs = tensor(jax.vmap(waterworld.get_obs, (0, 0, None))(*as_theirs(states), walls))
    ours = genomes.in_evojax_order("waterworld", inputs(world, states))
    assert torch.equal(ours[:, -2:], theirs[:, -2:])

    ours, theirs = (both[:, :-2].reshape(-1, 5) for both in (ours, theirs))
    same = ((ours[:, :3] < 1) == (theirs[:, :3] < 1)).all(1)
    same &= (ours[:, 3:] == theirs[:, 3:]).all(1)
    gaps = 120 * (theirs[:, :3].amin(1) - ours[:, :3].amin(1))
    wall, item = same & (ours[:, 0] < 1), same & (ours[:, 1:3] < 1).any(1)
    assert same.float().mean() > 0.98
    assert gaps[wall].abs().median() < 0.1
    assert 0 < gaps[item].min() <= gaps[item].max() < 14


def test_the_swingup_champion_scores_as_well_in_evojax():
    champion = neuroevo.load("champion:swingup")
    manager = evojax_tasks.make_manager("swingup", population=1, episodes=100)
    scores, _ = manager.eval_params(genomes.parameters("swingup", champion), test=True)
    assert float(scores.mean()) > 925
