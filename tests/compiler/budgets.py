"""What each world may cost on a GPU, as read from its sm_90 build and counted on a pretend one."""

from typing import NamedTuple
from unittest.mock import patch

from neuroevo.engines import Engine, Stream, episode_keys
from tests.pretend_gpu import counted_copies, pretend_tensors


class Cost(NamedTuple):
    registers: int
    spilt_bytes: int
    instructions: int
    copies: int  # between the devices, in starting a generation's episodes


# With each world's recipe: the more of what Triton 3.6 and 3.9 make.
MEASURED = {
    "env=acrobot": Cost(62, 0, 2_512, 1),
    "env=bees": Cost(255, 200, 8_120, 1),
    "env=cars": Cost(94, 0, 2_000, 1),
    "env=cartpole": Cost(54, 0, 744, 1),
    "env=city": Cost(80, 0, 3_072, 1),
    "env=double_pole": Cost(68, 0, 2_600, 1),
    "env=flappy": Cost(62, 0, 1_016, 1),
    "env=lander": Cost(255, 176, 12_840, 1),
    "env=mountain_car": Cost(54, 0, 808, 1),
    "env=pendulum": Cost(50, 0, 696, 1),
    "env=race": Cost(255, 288, 12_632, 7),
    "env=sheepdog": Cost(221, 24, 5_368, 1),
    "env=snake": Cost(134, 0, 1_664, 1),
    "env=swingup": Cost(213, 0, 1_640, 1),
    "env=tag": Cost(167, 0, 5_768, 1),
    "env=volley": Cost(110, 0, 2_144, 1),
    "env=walker": Cost(255, 1000, 21_648, 1),
    "env=waterworld": Cost(255, 24, 2_240, 1),
    "env=xor": Cost(60, 0, 776, 1),
}
WARPS = {"env=bees": 8, "env=waterworld": 4}  # the other recipes take one
GENERAL_LIMIT = Cost(255, 1024, 30_000, 12)


def limit_of(case):
    """Leaves room for another Triton. A thread has 255 registers at most, and then spills."""
    if case not in MEASURED:
        return GENERAL_LIMIT
    registers, spilt_bytes, instructions, copies = MEASURED[case]
    return Cost(registers * 5 // 4 + 8, spilt_bytes * 3 // 2 + 64, instructions * 5 // 4, copies)


def excess(case, cost):
    triples = zip(Cost._fields, cost, limit_of(case), strict=True)
    return {name: f"{own} > {most}" for name, own, most in triples if own > most}


def cost_of(runner, teams):
    """Of a runner that has been launched in the simulator."""
    game, kernel = runner.game, runner.kernel
    with patch.object(Engine, "_runner"):  # nothing is built or played
        engine = Engine(game.world, game.policy, device="cuda")
    keys = episode_keys(0, Stream.TRAINING, 4)
    with pretend_tensors():
        teams = teams.to("cuda")
        with counted_copies() as copies:
            game.begin(teams, *engine.reset(keys).starts[0])
    guards = bool(kernel.trace.faults)  # whose verdict is fetched after each launch
    return Cost(*kernel.target.function.usage, len(copies.up) + len(copies.down) + guards)
