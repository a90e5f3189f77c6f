import pytest
import torch

from neuroevo.engines.fused.runner import FusedRunner
from neuroevo.engines.game import Game
from tests.engines.fused.sm90 import assert_builds
from tests.engines.fused.targets import compile_kernel, device_of, needs_triton
from tests.engines.fused.test_ops import CASES
from tests.engines.mini_worlds import POLICIES

pytestmark = needs_triton


@pytest.mark.parametrize("sizes", [(6, 19)])
def test_every_op_builds_for_sm_90(sizes):
    assert_builds(
        compile_kernel(function, arguments(*sizes), "triton").target
        for function, arguments in CASES.values()
    )


def test_tiled_loops_build_for_sm_90():
    def wide(x, i):
        y = x.index_put((i,), -x[0])
        return y.max(0), y.argmin(1), y.sum(), (y > 0).flip(1), y @ x.T

    assert_builds([compile_kernel(wide, (torch.ones(70, 130), torch.tensor([1])), "triton").target])


def test_miniature_worlds_build_for_sm_90():
    games = [Game(policy.world, policy) for policy in POLICIES.values()]
    assert_builds(FusedRunner(game, device_of("triton"), "triton").kernel.target for game in games)
