"""Loops, branches and writes in place, where a compiler most easily goes wrong."""

import random

import pytest
import torch

from envs_torch import branch, each, loop, put, take
from envs_torch.control import native_compiler
from neuroevo.compiler.flow import Flow
from neuroevo.compiler.program import Reduce, Store, While, statements
from tests.compiler.targets import TARGETS, assert_fuses, compile_kernel


def repeat(times, body, carry):
    return loop(
        lambda c: c[0] < times, lambda c: (c[0] + 1, body(c[0], c[1])), (times * 0, carry), limit=9
    )[1]


def swaps(x, y, n):
    return repeat(n, lambda _, pair: (pair[1], pair[0] + pair[1].flip(0)), (x, y))


def shifts_itself(x, y, n):
    return repeat(n, lambda _, row: row.flip(0) + row.roll(1), x)


def reads_the_old_table(x, y, n):
    def body(i, carry):
        table, total = carry
        return put(table, i, -take(y, i)), total + table.sum() + table[0]

    return repeat(n, body, (x, x[0])), x


def nests(x, y, n):
    def outer(i, row):
        inner = repeat(
            i, lambda j, r: branch(take(r, j) > 0, lambda: r - y, lambda: put(r, j, 1.0)), row
        )
        return inner + row

    return repeat(n, outer, x)


def rows(x, y, n):
    def one(a, b):
        return branch(a > b, lambda: repeat(n, lambda _, r: r + a * y, x), lambda: y), a + b

    return each(one, x, y)


def masked_under_vmap(x, y, n):
    return torch.vmap(lambda a: loop(lambda v: v.abs() < 20, lambda v: v * 2 + 1, a, limit=4))(x)


def out_of_range(x, y, n):
    return take(x, n * 100), take(x, -n), put(y, n * 100, 5.0), put(y[:3], n - 2, 5.0)


def swaps_the_same_tensor(x, y, n):
    """A dry run sees `x` come back in the last place, which changes from the second round on."""
    return repeat(n, lambda _, rows: (rows[0] + y, rows[0], rows[1]), (x, x, x))


def instances(size):
    torch.manual_seed(size)
    return [(*torch.randint(-5, 6, (2, size)).float(), torch.tensor(n)) for n in (3, 0, 4)]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("size", [4, 21])
@pytest.mark.parametrize(
    "function",
    [
        swaps,
        shifts_itself,
        reads_the_old_table,
        nests,
        rows,
        masked_under_vmap,
        out_of_range,
        swaps_the_same_tensor,
    ],
)
def test_control_flow_matches_eager(function, size, target):
    assert_fuses(function, instances(size), target)


MOVES = [
    lambda a, b, i: a + b,
    lambda a, b, i: b,
    lambda a, b, i: a.flip(0) - b,
    lambda a, b, i: put(a, i, take(b, i + 1)),
    lambda a, b, i: torch.cat([b[2:], a[:2]]),
    lambda a, b, i: a - b.amax() + a.argmin().int(),
    lambda a, b, i: take(a, b.abs().long()),
    lambda a, b, i: (a[:, None] - b).clamp(-1, 1).sum(0, dtype=a.dtype),
    lambda a, b, i: (a[:, None] - b).amin(0),
]


def random_program(rng, depth):
    """A function from three rows and an index to three rows."""
    steps = []
    for _ in range(rng.randint(2, 4)):
        if depth and rng.random() < 0.5:
            first, second = random_program(rng, depth - 1), random_program(rng, depth - 1)
            looped = lambda s, i, f=first: repeat(i, lambda j, inner: f(inner, j), s)  # noqa: E731
            forked = lambda s, i, f=first, g=second: branch(  # noqa: E731
                s[0].sum() > s[1].sum(), lambda: f(s, i), lambda: g(s, i)
            )
            steps.append(rng.choice([looped, forked]))
        else:
            move, (out, a, b) = rng.choice(MOVES), rng.choices(range(3), k=3)
            steps.append(
                lambda s, i, move=move, out=out, a=a, b=b: (
                    *s[:out],
                    move(s[a], s[b], i),
                    *s[out + 1 :],
                )
            )

    def run(state, index):
        for step in steps:
            state = step(state, index)
        return state

    return run


@pytest.mark.parametrize(
    ("target", "seeds"),
    [("llvm", range(40)), pytest.param("triton", range(6), marks=TARGETS[1].marks)],
)
def test_random_programs_match_eager(target, seeds):
    for seed in seeds:
        program = random_program(random.Random(seed), depth=2)
        given = [((x.int(), y.int(), (x * y).int()), n) for x, y, n in instances(19)]
        assert_fuses(program, given, target)


def test_a_loop_is_traced_once():
    traced = []

    def count(table, n):
        def body(i, carry):
            traced.append(isinstance(native_compiler(), Flow))
            return carry[0], carry[1] + take(carry[0], i)

        return repeat(n, body, (table, table[0]))

    compile_kernel(count, (torch.ones(9), torch.tensor(3)), "llvm")
    assert traced.count(True) == 1


def test_nested_loops_are_not_traced_exponentially_often():
    traced = []

    def nest(point, depth=8):
        def body(_, old):
            traced.append(isinstance(native_compiler(), Flow))
            # A dry run sees a new tensor, and only the trace that half of it is unchanged.
            return torch.stack([(nest(old, depth - 1) if depth else old)[0] + 1, old[1]])

        return repeat(point[1].long(), body, point)

    kernel = compile_kernel(nest, [torch.ones(2)], "llvm")
    assert traced.count(True) <= 9 * 9
    assert kernel(torch.tensor([[[0.0, 2.0]]])).tolist() == [[[2**10 - 2, 2]]]


def test_put_in_a_loop_copies_no_table():
    def fill(table, n):
        return repeat(
            n, lambda i, t: branch(take(t, i) > 0, lambda: put(t, i, 0.0), lambda: t), table
        )

    kernel = compile_kernel(fill, (torch.ones(5000), torch.tensor(3)), "llvm")
    (main,) = [s for s in kernel.trace.program.body if isinstance(s, While)]
    stores = [s for s in statements(main.body) if isinstance(s, Store) and s.buffer.shape]
    assert [store.axes for store in stores] == [()]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(152, 100), (300, 37), (60, 200)])
def test_skipping_zero_inputs_changes_no_product(shape, target):
    def layer(x, weights, n):
        first = (x, torch.zeros(shape[1]))
        return repeat(n, lambda _, c: (c[0].roll(1), c[1] + c[0] @ weights), first)[1]

    torch.manual_seed(0)
    x = torch.randint(-3, 4, shape[:1]) * (torch.rand(shape[0]) < 0.2).float()
    weights = torch.randint(-3, 4, shape).float()
    spoilt = weights.index_put((x.abs().argmin()[None], torch.tensor([1])), torch.tensor(torch.inf))
    given = [(x, weights), (x + 5, weights), (x * 0, weights), (x, spoilt)]
    kernel = assert_fuses(layer, [(*pair, torch.tensor(2)) for pair in given], target)
    assert any(s.guard for s in statements(kernel.trace.program.body) if isinstance(s, Reduce))
