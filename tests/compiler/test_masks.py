"""On the CPU, scalar branches and loops run across the slots, and long kernels are cut up."""

import random

import pytest
import torch

from envs_torch import branch, loop, put, take
from neuroevo.blame import AuthorError
from neuroevo.compiler.cpu import division, outlining
from neuroevo.compiler.cpu.phases import Repeat, flattened
from neuroevo.compiler.program import blocks
from tests.compiler.targets import compile_kernel
from tests.compiler.test_cpu import assert_grid_fuses, instance, repeat


def heavy(a, b):
    for n in range(12):
        a = (a * 5 + b + n) % 23
    return a


MOVES = [
    lambda a, b, row: (b, (a + b) % 7, row),
    lambda a, b, row: (a * 3 % 11, b, row),
    lambda a, b, row: (a, heavy(b, a), row),
    lambda a, b, row: (take(row, b), b, row),
    lambda a, b, row: (a, b, put(row, a, b)),
    lambda a, b, row: (a, (row * a).sum() % 5, (row.flip(0) + b) % 9),
    # Each of these would fail outside its branch.
    lambda a, b, row: (branch(b != 0, lambda: a // b, lambda: a), b, row),
    lambda a, b, row: (a, branch(a < 9, lambda: row[a[None]][0], lambda: b), row),
]


def random_program(rng, depth):
    def step():
        if not depth or rng.random() < 0.3:
            return rng.choice(MOVES)
        f, g, n = random_program(rng, depth - 1), random_program(rng, depth - 1), rng.randint(2, 4)
        return rng.choice(
            [
                lambda *s: branch(s[0] % n == 0, lambda: f(*s), lambda: g(*s)),
                lambda *s: branch(s[2][n] > s[1], lambda: f(*s), lambda: s),
                lambda *s: loop(lambda c: (c[0] + c[1]) % n != 0, lambda c: f(*c), s, n),
            ]
        )

    steps = [step() for _ in range(rng.randint(1, 3))]

    def run(*state):
        for function in steps:
            state = function(*state)
        return state

    return run


def compiled(play, grid):
    return compile_kernel(play, [x[0, 0] for x in instance(grid, 0, 0)], "llvm")


@pytest.mark.parametrize("seed", range(20))
def test_random_branches_and_loops_match_eager_in_every_slot(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(division, "LOOP_RATIO", 99)
    if seed % 3 == 0:
        monkeypatch.setattr(outlining, "MAX_LINES", 0)
        monkeypatch.setattr(outlining, "PART_LINES", 5 + 10 * seed)
        monkeypatch.setattr("neuroevo.compiler.cpu.loops.POLL_WORK", 1000)
    step = random_program(random.Random(seed), depth=3)

    def play(a, b, row, steps):
        return repeat(steps, lambda _, state: step(*state), (a, b, row))

    torch.manual_seed(seed)
    a, b, steps = torch.randint(4, (3, 3, 7))
    assert_grid_fuses(play, (a * 4, b, torch.randint(9, (3, 1, 9)), steps))


def bouncing(x, steps):
    def step(_, x):
        for n in range(5):
            x = branch(x > n, lambda x=x: x.sin() - x * 0.3, lambda x=x: x * 1.1 + 0.7)
        return loop(lambda y: y.abs() < 3, lambda y: y * 1.7 + y.cos(), x, 20)

    return repeat(steps, step, x)


def test_scalar_control_flow_stays_in_the_vector_and_changes_no_bit(monkeypatch):
    torch.manual_seed(0)
    grid = torch.randn(5, 9) * 10 ** torch.arange(9.0) ** 1.2, torch.randint(9, (5, 9))
    masked = compiled(bouncing, grid)
    assert any(isinstance(phase, Repeat) for phase in masked.target.plan.phases)
    assert all(phase.across_slots for phase in flattened(masked.target.plan.phases))

    monkeypatch.setattr(division.Division, "_is_masked", lambda *_: False)
    monkeypatch.setattr(outlining, "MAX_LINES", 0)
    jumping = compiled(bouncing, grid)
    assert any(blocks(s) for phase in jumping.target.plan.phases for s in phase.body)
    assert "@rare0" in jumping.target.source
    assert torch.equal(masked(*grid), jumping(*grid))


def test_a_guard_under_a_mask_fails_only_in_the_slots_that_reach_it():
    def play(a, b):
        return repeat(a * 0 + 2, lambda _, c: branch(a > 0, lambda: c // b, lambda: c), a + 40)

    a, b = torch.tensor([[[1, 0, 2, 0]], [[2, 0, 3, 0]]])
    kernel = compiled(play, (a, b))
    assert kernel(a, b).tolist() == [[10, 40, 4, 40]]
    with pytest.raises(AuthorError, match="divided by zero"):
        kernel(a.roll(1), b)


def test_a_long_program_makes_more_functions_and_not_longer_ones(monkeypatch):
    def substeps(x, steps):
        def step(_, x):
            for _ in range(60):
                x = x - 0.01 * x.sin()
            return x

        return (repeat(steps, step, x),)

    monkeypatch.setattr(outlining, "MAX_LINES", 3000)
    monkeypatch.setattr(outlining, "PART_LINES", 2000)
    kernel = assert_grid_fuses(substeps, (torch.linspace(0, 9, 20)[None], torch.tensor([[2]])))
    lengths = [text.count("\n") for text in kernel.target.source.split("define ")]
    assert max(lengths) < 3000 < sum(lengths)
