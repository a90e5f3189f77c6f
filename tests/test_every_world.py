"""Every shipped world, with each of its policies, steps alike on every engine and target."""

from functools import cache

import pytest
import torch
from torch.utils._pytree import tree_map

import neuroevo
from neuroevo.config import overrides
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.engines import Stream, episode_keys
from neuroevo.engines.agreement import first_difference
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game
from neuroevo.runs.config import compose
from neuroevo.subjects import baseline_worlds, champion_names, torch_worlds
from neuroevo.subjects.lineup import Lineup
from tests.compiler import budgets
from tests.compiler.sm90 import Simulated
from tests.compiler.targets import device_of, needs_triton

CATALOG = Catalog()
CASES = [
    *(f"env={name}" for name in torch_worlds(CATALOG)),
    *(f"baseline:{name}" for name in baseline_worlds(CATALOG)),
    *(f"champion:{name}" for name in champion_names()),
    "baseline:collie env.field=farm",  # its detours need obstacles
]
MOMENTS = 24


def game_of(case):
    """A recipe plays a random team in its training world; a subject plays as it is judged."""
    if case.startswith("env="):
        config = compose(user_layer(overrides.parse([case]), CATALOG), CATALOG)
        game = Game(config.world.variants[-1], config.policy)
        noise = torch.randn(game.team_shape, generator=torch.Generator().manual_seed(0))
        return game, (config.policy.first_genome() + 0.3 * noise)[None]
    lineup = Lineup(neuroevo.load(*case.split()))
    game = Game(lineup.world.variants[-1], lineup.policy)
    return game, lineup.teams().expand(1, *game.team_shape)


@cache
def recorded(case):
    """States from all through an episode, side by side; and what eager torch makes of them."""
    game, teams = game_of(case)
    runner, keys = FusedRunner(game, torch.device("cpu")), episode_keys(0, Stream.TEST, 1)
    start = game.begin(teams, game.world.reset(keys, 30), keys)
    length = int(runner.finish(teams, start).steps)
    moments = [
        runner.advance(teams, start, n * (length - 1) // (MOMENTS - 1)) for n in range(MOMENTS)
    ]
    before = tree_map(lambda *leaves: torch.cat(leaves, 1), *moments)
    return runner, game, teams, before, BatchedRunner(game).advance(teams, before, 1)


def differences(expected, actual, moments):
    found = {
        moment: first_difference(
            tree_map(lambda x, moment=moment: x[0, moment], expected),
            tree_map(lambda x, n=n: x[0, n].cpu(), actual),
        )
        for n, moment in enumerate(moments)
    }
    return {moment: field for moment, field in found.items() if field}


@pytest.mark.parametrize("case", CASES)
def test_the_cpu_kernel_steps_as_eager_torch_does(case):
    runner, game, teams, before, expected = recorded(case)
    assert not differences(expected, runner.advance(teams, before, 1), range(MOMENTS))
    ended = runner.advance(teams, before, game.world.max_steps)
    scores = torch.vmap(torch.vmap(game.score))(ended)
    assert not differences(scores, runner.finish(teams, before), range(MOMENTS))


@needs_triton
@pytest.mark.parametrize("case", CASES)
def test_the_triton_kernel_steps_as_eager_torch_does_within_its_budget(case):
    """With no GPU, champions run in the interpreter, and the others as PTX for sm_90."""
    _, game, teams, before, expected = recorded(case)
    device, moments = device_of("triton"), list(range(MOMENTS))
    runner = FusedRunner(game, device, "triton")
    if device.type == "cpu" and case.startswith("champion:"):
        moments = [MOMENTS // 2]
    elif device.type == "cpu":
        runner.kernel.target.function = Simulated(runner.kernel.target)
        moments = [0, MOMENTS // 2]
    given = tree_map(lambda x: x[:, moments].to(device), before)
    assert not differences(expected, runner.advance(teams.to(device), given, 1), moments)
    if isinstance(runner.kernel.target.function, Simulated):
        cost = budgets.cost_of(runner, teams)
        print(f'"{case}": {cost},')  # for `budgets.MEASURED`, with `pytest -s`
        assert not budgets.excess(case, cost)
        if case in budgets.MEASURED:
            assert runner.kernel.target.options["num_warps"] == budgets.WARPS.get(case, 1)


def test_a_budget_belongs_to_a_shipped_world_and_a_new_world_gets_the_general_one():
    assert set(budgets.MEASURED) <= set(CASES)
    cost = budgets.Cost(255, 500, 20_000, 2)
    assert set(budgets.excess("env=snake", cost)) == set(cost._fields)
    assert not budgets.excess("env=new", cost)
    assert set(budgets.excess("env=new", cost._replace(spilt_bytes=4096))) == {"spilt_bytes"}
