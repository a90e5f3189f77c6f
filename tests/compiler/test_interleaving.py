"""On the CPU, small arrays and the loops over them run across the slots."""

import itertools
import random
from collections import Counter, defaultdict

import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch import branch, each, loop, put, take
from neuroevo.compiler.cpu import division, interleaving, outlining, plan
from neuroevo.compiler.cpu.phases import Repeat, flattened
from neuroevo.compiler.program import blocks
from tests.compiler.targets import assert_fuses
from tests.compiler.test_cpu import assert_grid_fuses, repeat
from tests.compiler.test_masks import compiled
from tests.compiler.test_ops import CASES

ORDER = torch.tensor([3, 0, 6, 1, 1, 5, 2, 4, 0])


def counted(times, body, carry):
    """As many rounds in every episode."""
    first = torch.tensor(0), carry
    return loop(lambda c: c[0] < times, lambda c: (c[0] + 1, body(*c)), first, times)[1]


def searched(test, body, carry, limit):
    """It ends when each episode likes, and gives its counter too."""
    return loop(
        lambda c: test(c[1]), lambda c: (c[0] + 1, body(*c)), (torch.tensor(0), carry), limit
    )


# Of a counter, the genome, and a scalar, two rows and a matrix, which they change.
MOVES = [
    lambda i, g, a, x, y, m: (a, y, (x + y * i) % 13, m),
    lambda i, g, a, x, y, m: (take(x, i) + a % 3, x, put(y, i + 1, a), m),
    lambda i, g, a, x, y, m: (take(y, a), put(x, a, i), y, m),
    lambda i, g, a, x, y, m: (a, put(x, take(ORDER, i), take(x, take(ORDER, i + 2)) + 1), y, m),
    lambda i, g, a, x, y, m: (take(ORDER, a) + take(g, i), x, (y + take(g, x)) % 11, m),
    lambda i, g, a, x, y, m: (x.argmax() + y.amin(), x.flip(0), y.roll(2), m),
    lambda i, g, a, x, y, m: (a, (m * y).sum(1)[0] % 7 + x, y, (m + x) % 5),
    lambda i, g, a, x, y, m: (take(m, i, a), x, take(m, i), put(m, a % 5, x)),
    lambda i, g, a, x, y, m: (a, m.argmin(0), take(x, y), put(m, (i, a), 3)),
    lambda i, g, a, x, y, m: (a, torch.cat([y[2:], a[None], x[:1]]), torch.where(x > y, x, i), m),
    lambda i, g, a, x, y, m: ((x > a).sum(), x, y.index_add(0, x[:6] % len(y), g[:6]) % 9, m),
    lambda i, g, a, x, y, m: (take(x > 3, a) + take(y.to(torch.int8), a + i).long(), x, y, m),
    lambda i, g, a, x, y, m: (a, each(lambda p, q: (p * q + a) % 8, x, y), y, m),
    lambda i, g, a, x, y, m: (a, x, y, torch.where(take(g, m * 5 + y) % 3 > a % 2, m, x)),
    # This would fail outside its branch.
    lambda i, g, a, x, y, m: (branch(a < 7, lambda: x[a[None]][0], lambda: a - 7), x, y, m),
]


def random_program(rng, depth):
    def step():
        if not depth or rng.random() < 0.35:
            return rng.choice(MOVES)
        f, h, n = random_program(rng, depth - 1), rng.choice(MOVES), rng.randint(2, 3)

        def search(i, g, *s):
            return searched(lambda c: (c[0] + c[1][n]) % n != 0, lambda j, c: f(j, g, *c), s, n)

        return rng.choice(
            [
                lambda i, g, *s: branch(s[0] % n == 0, lambda: f(i, g, *s), lambda: h(i, g, *s)),
                lambda i, g, *s: branch(i + s[0] * 0 == 1, lambda: f(i, g, *s), lambda: s),
                lambda i, g, *s: branch(i != 1, lambda: f(i, g, *s), lambda: s),
                lambda i, g, *s: counted(n, lambda j, c: f(j, g, *c), s),
                lambda i, g, *s: counted(n, lambda j, c: f(i + j, g, *c), s),
                lambda i, g, *s: searched(lambda c: i < 2, lambda j, c: f(j, g, *c), s, n)[1],
                lambda i, g, *s: search(i, g, *s)[1],
                lambda i, g, *s: (lambda j, c: h(j, g, *c))(*search(i, g, *s)),
            ]
        )

    steps = [step() for _ in range(rng.randint(1, 3))]

    def run(i, genome, *state):
        for function in steps:
            state = function(i, genome, *state)
        return state

    return run


def every_node(gains, links):
    return dict.fromkeys([*gains, *(node for own in links.values() for node in own)])


def choose_at_random(rng, monkeypatch):
    """Every choice of layouts, statements and jumps must give the same results."""
    share, masked = rng.choice([0.5, 0.8, 1]), division.Division._is_masked

    def side(gains, links):
        return {node for node in every_node(gains, links) if rng.random() < share}

    verdicts = defaultdict(lambda: rng.random() < 0.85)
    monkeypatch.setattr(interleaving, "_best_side", side)
    if share > 0.5:
        masked = lambda _, statement: verdicts[statement]  # noqa: E731
    monkeypatch.setattr(division.Division, "_is_masked", masked)


@pytest.mark.parametrize("seed", range(16))
def test_random_programs_on_small_arrays_match_eager_in_every_slot(seed, monkeypatch):
    rng = random.Random(seed)
    step, size = random_program(rng, depth=2), rng.choice([7, 7, 16, 19])
    if seed % 4:
        choose_at_random(rng, monkeypatch)
    if seed % 3 == 0:
        monkeypatch.setenv("ATEN_CPU_CAPABILITY", "avx2")
    if seed % 5 == 0:
        monkeypatch.setattr(outlining, "MAX_LINES", 0)
        monkeypatch.setattr(outlining, "PART_LINES", rng.randint(5, 200))
    if seed % 7 == 0:
        monkeypatch.setattr(plan, "FAR_BYTES", 2**14)  # for fewer slots

    def play(genome, a, x, m, steps):
        return repeat(steps, lambda i, state: step(i, genome, *state), (a, x, m[1], m))

    torch.manual_seed(seed)
    genomes, x, m = (torch.randint(9, s) for s in [(4, 1, 40), (1, 6, size), (4, 6, 5, size)])
    assert_grid_fuses(play, (genomes, torch.randint(9, (4, 6)), x, m, torch.randint(4, (4, 6))))


@pytest.mark.parametrize(("rows", "columns"), [(5, 5), (6, 11), (16, 7), (5, 37), (40, 6)])
def test_a_reduction_gives_the_same_bits_across_slots(rows, columns, monkeypatch):
    def play(matrix, steps):
        def body(step, carry):
            m = matrix * (step + 1)
            row, column = m[0], m[:, 1]
            heavy = (m[:, :, None] * row[:2]).sum(2).tanh()
            sums = m @ row, column @ m, m.sum(), m.prod(1), heavy.sum(0), heavy.sum(1), row @ row
            return *sums, *m.round().max(0), *m.round().min(1), (m > 1).any(0)

        return repeat(steps, body, body(steps, None))

    torch.manual_seed(0)
    grid = torch.randn(3, 7, rows, columns), torch.randint(1, 3, (3, 7))
    grid[0][0, 0, 2:4, 3] = torch.nan
    monkeypatch.setattr(interleaving, "MAX_WRITTEN_OUT", 10**4)
    monkeypatch.setattr(interleaving, "_best_side", lambda *_: set())
    alone = compiled(play, grid)
    monkeypatch.setattr(interleaving, "_best_side", lambda gains, links: {*gains})
    across = compiled(play, grid)
    assert all(phase.across_slots for phase in flattened(across.target.plan.phases))
    torch.testing.assert_close(across(*grid), alone(*grid), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", ["casts", "float64", "extremes", "order", "reads", "writes"])
def test_op_matches_eager_across_slots(name, monkeypatch):
    function, arguments = CASES[name]

    def play(given, steps):
        def body(step, _):
            return function(*(torch.where(step >= 0, x, torch.zeros_like(x)) for x in given))

        return repeat(steps, body, tree_map(torch.zeros_like, body(steps, None)))

    monkeypatch.setattr(interleaving, "_best_side", every_node)
    torch.manual_seed(0)
    instances = [(arguments(5, 6), torch.tensor(steps)) for steps in (1, 2, 0, 1)]
    assert assert_fuses(play, instances, "llvm", rtol=1e-5).target.plan.interleaved


def test_a_solver_of_nested_loops_runs_across_slots_without_a_mask_or_a_gather():
    def solver(speeds, gaps, steps):
        def contact(n, carry):
            speeds, pushes = carry
            body, old = take(ORDER, n), take(pushes, n)
            push = (old - take(speeds, body) - take(gaps, n)).clamp(min=0)
            return put(speeds, body, take(speeds, body) + push - old), put(pushes, n, push)

        def step(_, speeds):
            first = speeds - 0.1, gaps * 0
            return counted(6, lambda _, carry: counted(9, contact, carry), first)[0]

        return (repeat(steps, step, speeds),)

    torch.manual_seed(0)
    grid = torch.randn(3, 7, 7), torch.randn(3, 7, 9), torch.randint(4, (3, 7))
    target = assert_grid_fuses(solver, grid, rtol=0, atol=0).target
    assert any(isinstance(phase, Repeat) for phase in target.plan.phases)
    for phase in flattened(target.plan.phases):
        assert phase.across_slots
        assert not phase.mask
        assert not any(map(blocks, phase.body))
    assert f"gather.v{target.plan.slots}" not in target.source


def test_the_chosen_side_is_the_best():
    rng = random.Random(0)
    for _ in range(200):
        gains = {node: rng.randint(-9, 9) for node in range(6)}
        links = Counter({tuple(rng.sample(range(6), 2)): rng.randint(1, 9) for _ in range(9)})

        def worth(side, gains=gains, links=links):
            cut = sum(cost for (a, b), cost in links.items() if a in side and b not in side)
            return sum(gains[node] for node in side) - cut

        graph = defaultdict(Counter)
        for (a, b), cost in links.items():
            graph[a][b] = cost
        sides = (side for n in range(7) for side in itertools.combinations(range(6), n))
        assert worth(interleaving._best_side(dict(gains), graph)) == max(map(worth, sides))
