"""Many agents on several warps. With no GPU, races between warps are sought in the simulator."""

from dataclasses import dataclass
from typing import NamedTuple

import pytest
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import branch, each, loop, put, random, take
from envs_torch.lidar import Lidar
from envs_torch.shapes import Discs
from neuroevo.blame import AuthorError
from neuroevo.compiler.gpu import parting, sharing
from neuroevo.compiler.gpu import target as gpu
from neuroevo.compiler.gpu.placement import Placement
from neuroevo.compiler.gpu.rounds import counted_loops
from neuroevo.compiler.trace import trace
from neuroevo.engines import Stream, TargetError, episode_keys
from neuroevo.engines.agreement import first_difference
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game
from neuroevo.policies.mlp import MLP
from tests.compiler.sm90 import Simulated
from tests.compiler.targets import assert_fuses, compile_kernel, device_of, needs_triton
from tests.engines.mini_worlds import Walker

pytestmark = needs_triton
DEVICE = device_of("triton")
simulated_only = pytest.mark.skipif(DEVICE.type == "cuda", reason="looks inside the simulator")
FISH, EYE = 13, Lidar(20, reach=4.0)


class School(NamedTuple):
    position: Tensor
    energy: Tensor
    view: Tensor


@dataclass(frozen=True)
class Fish(Walker):
    """Each looks for the others while it has energy, and gains it from company."""

    inputs = {"rays": EYE.names}  # noqa: RUF012
    outputs = ("x", "y")
    agents = FISH

    def reset(self, keys, generation):
        places, energies = random.split(keys, 2)
        position = random.uniform(places, (FISH, 2), 0, 9)
        view = torch.zeros(len(keys), FISH, EYE.rays)
        return School(position, random.uniform(energies, (FISH,)), view)

    def observe(self, state):
        return {"rays": state.view}

    def step(self, state, action, key):
        position, numbers = state.position + action.clamp(-1, 1) / 4, torch.arange(FISH)

        def look(number, place, energy):
            others = Discs(position, 0.5, present=numbers != number)
            view = branch(
                energy > 0.2,
                lambda: 1 - EYE.scan(place, energy, [others]).distance / EYE.reach,
                lambda: torch.zeros(EYE.rays),
            )
            return energy + view.amax() / 8 - 0.1, view

        return School(position, *each(look, numbers, position, state.energy))

    def done(self, state):
        return (state.energy <= 0).all()

    def fitness(self, state):
        return state.energy.sum()

    def metrics(self, state):
        return {}


@pytest.fixture
def always(monkeypatch):
    """However little there is to gain."""
    monkeypatch.setattr(sharing.Sharing, "warps", lambda self, least: 4)
    monkeypatch.setattr(sharing, "MEETING", 0)


def simulate(kernel):
    if DEVICE.type != "cuda":
        kernel.target.function = Simulated(kernel.target)
    return kernel


def test_a_world_of_many_agents_steps_on_several_warps_as_eager_torch_does():
    game, keys = Game(Fish(), MLP(Fish(), (4,))), episode_keys(0, Stream.TEST, 1)
    teams = torch.randn(1, *game.team_shape, generator=torch.Generator().manual_seed(0))
    start = game.begin(teams, game.world.reset(keys, 1), keys)
    expected = BatchedRunner(game).advance(teams, start, 2)
    runner = FusedRunner(game, DEVICE, "triton")
    assert runner.kernel.target.options["num_warps"] >= 4
    assert 0 < expected.state.view.amax(-1).count_nonzero() < FISH
    for _ in "interpreted", "simulated":
        found = runner.advance(*tree_map(lambda x: x.to(DEVICE), (teams, start)), 2)
        assert not first_difference(expected, tree_map(Tensor.cpu, found))
        simulate(runner.kernel)


def counting(body, carry, test=lambda i, carry: i < 9):
    step = lambda c: (c[0] + 1, body(*c))  # noqa: E731
    return loop(lambda c: test(*c), step, (torch.tensor(0), carry), limit=20)


INDEPENDENT = {
    "each": lambda x: each(lambda a: a * x, x),
    "its own entry": lambda x: counting(lambda i, t: put(t, i, take(t, i) + x.sum()), x),
    "backwards": lambda x: counting(lambda i, t: put(t, i * -1 + 8, take(x, i)), x),
}
DEPENDENT = {
    "a total": lambda x: counting(lambda i, total: total + take(x, i), x[0]),
    "a neighbour": lambda x: counting(lambda i, t: put(t, i, take(t, i + 1)), x),
    "all entries": lambda x: counting(lambda i, t: put(t, i, t.sum()), x),
    "a whole array": lambda x: counting(lambda i, t: x * i, x),
    "an index from data": lambda x: counting(lambda i, t: put(t, take(x, i).long(), i), x),
    "one entry twice": lambda x: counting(lambda i, t: put(t, i + 1, i), x),
    "an early exit": lambda x: counting(
        lambda i, t: put(t, i, 1.0), x, lambda i, t: take(x, i) > 0
    ),
    "two entries": lambda x: counting(lambda i, t: put(put(t, i, 1.0), i * -1 + 8, 2.0), x),
    "a row and a column": lambda x: counting(
        lambda i, t: put(t, i, take(t.T, i)), x[:, None] - 2 * x
    ),
}


@pytest.mark.parametrize("name", INDEPENDENT | DEPENDENT)
def test_rounds_are_independent_only_if_each_keeps_to_its_own_entries(name):
    function = (INDEPENDENT | DEPENDENT)[name]
    loops = counted_loops(trace(lambda x: (function(x), ()), torch.ones(9)).program)
    assert any(rounds.results is not None for rounds in loops.values()) == (name in INDEPENDENT)


@pytest.mark.parametrize("name", INDEPENDENT)
def test_counters_hold_in_each_round_and_after_the_last(name, always):
    kernel = assert_fuses(INDEPENDENT[name], [(torch.arange(9.0),)], "triton")
    assert "= warps_part()" in kernel.target.source


def rearranging(x, table):
    """Each row turns matrices round, and keeps a table that is too large for registers."""

    def row(own):
        pairs = (own[:, None] * x[0, :5]).flip(0)
        large = branch(own[0] > 0, lambda: table * own[1], lambda: table + own[2])
        return pairs.sum(1) + take(large, own.long() * 9), pairs.amax(0), large.flip(0).argmax()

    again = x + each(row, x)[0]
    return again.flip(0), *each(row, again.roll(1, 0) % 7)[1:]


def rearranged(kernel):
    torch.manual_seed(0)
    given = torch.randint(-3, 9, (6, 10)).float(), torch.randperm(600).float()
    found = kernel(*(x[None, None].to(DEVICE) for x in given))
    torch.testing.assert_close([x[0, 0].cpu() for x in found], [*rearranging(*given)])


def rearranging_kernel():
    return simulate(compile_kernel(rearranging, (torch.ones(6, 10), torch.ones(600)), "triton"))


def test_each_warp_has_its_own_arrays(always):
    kernel = rearranging_kernel()
    assert kernel.target.source.count("= warps_part()") == 2
    rearranged(kernel)


@simulated_only
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('meet", False)\n        barrier()', 'meet", False)'),
        ("+ warp_number().to(tl.int64) *", "+ 0 *"),
        ("  lanes_meet()", "  pass"),
    ],
)
def test_the_simulator_notices_races_between_and_within_warps(old, new, always):
    kernel = rearranging_kernel()
    kernel.target.function.source = kernel.target.source.replace(old, new)
    with pytest.raises(TargetError, match="a race"):
        rearranged(kernel)


def test_the_first_row_to_fail_a_guard_is_the_one_reported(always):
    def divided(x, y):
        return each(lambda a, b: (x[a[None]], a // b), x, y)

    examples = torch.arange(9), torch.ones(9).long()
    kernel = simulate(compile_kernel(divided, examples, "triton"))
    assert "= warps_part()" in kernel.target.source
    x, y = (one[None, None].to(DEVICE) for one in examples)
    assert torch.equal(kernel(x, y)[1], x)
    for stray, zero, message in (3, 6, "index"), (6, 3, "zero"), (7, 3, "zero"):
        with pytest.raises(AuthorError, match=message):
            kernel(torch.where(x == stray, 99, x), torch.where(x == zero, 0, y))


def test_a_long_step_of_large_arrays_takes_more_warps_with_no_loop():
    def warps(agents):
        def flocking(x):
            return loop(lambda x: x[0] < 5, lambda x: x + (x[:, None] - x).tanh().mean(1), x, 9), ()

        return Placement(trace(flocking, torch.ones(agents)).program).warps

    assert (warps(20), warps(200)) == (1, 8)


@pytest.mark.parametrize(
    ("line", "apart"),
    [
        ("bar.warp.sync -1;", True),
        ("@%p1 bra $L1;", True),
        ("bar.sync 0;", False),
        ("ld.shared.b32 %r1, [%r2];", False),
        ("@%p1 bra $L2;", False),
    ],
)
def test_a_build_in_which_parted_warps_depend_on_each_other_is_noticed(line, apart):
    lines = "bar.sync 0;", parting.PART, line, "$L1:", parting.MEET, "$L2:", "bar.sync 0;", "ret;"
    assert parting.stay_apart("\n".join(lines)) == apart


def test_such_a_build_gives_way_to_one_whose_warps_never_part(always, monkeypatch):
    build = gpu.TritonTarget._build
    spoilt = lambda *given: [build(*given), f"{parting.PART}\nbar.sync 0;"][1]  # noqa: E731
    monkeypatch.setattr(gpu.TritonTarget, "_build", spoilt)
    kernel = assert_fuses(INDEPENDENT["each"], [(torch.arange(9.0),)], "triton")
    assert "warps_part" not in kernel.target.source
