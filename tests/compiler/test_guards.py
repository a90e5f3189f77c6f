"""A kernel raises where eager torch does, with the author's line, and nowhere else."""

import signal
import sys

import pytest
import torch
import torch.nn.functional as F

from envs_torch import branch, each, loop, put, random, take
from neuroevo.blame import AuthorError
from neuroevo.compiler.cpu import threads
from neuroevo.engines.hardware import torch_threads
from tests.compiler.targets import TARGETS, assert_fuses, compile_kernel, device_of

T = torch.tensor
TABLE = torch.arange(6.0) ** 2
RISKY = {
    "index": lambda x, i: x[i[None]],
    "index of a short table": lambda x, i: x[:3][i[None]],
    "index of a constant": lambda x, i: TABLE[i[None]],
    "one index of many": lambda x, i: x[(torch.arange(20) == 17) * i],
    "a column that stays in the table": lambda x, i: x.view(2, 3)[T([0]), i[None]],
    "an index that nothing uses": lambda x, i: (x[i[None]], x + 1)[1],
    "gather": lambda x, i: x.gather(0, i[None]),
    "index_select": lambda x, i: x.index_select(0, i[None]),
    "index_put": lambda x, i: x.index_put((i[None],), x[0]),
    "index_add": lambda x, i: x.index_add(0, i[None], x[:1]),
    "scatter": lambda x, i: x.scatter(0, i[None], 1.0),
    "one_hot": lambda x, i: F.one_hot(i, 6),
    "embedding": lambda x, i: F.embedding(i[None], x.view(6, 1)),
    "off by one": lambda x, i: x[i.clamp(0, 6)[None]],
    "floor division": lambda x, i: 7 // i,
    "remainder": lambda x, i: x.long() % (i - 5),
    "fmod": lambda x, i: x.int().fmod(i.int() - 5),
    "truncation": lambda x, i: x.long().div(i + 1, rounding_mode="trunc"),
    "in a branch": lambda x, i: branch(i > 0, lambda: x[i[None]], lambda: x[:1]),
    "in a loop": lambda x, i: loop(
        lambda n: n < i, lambda n: n + 1 + 0 * x[n[None] + 1][0].long(), i * 0, 9
    ),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", RISKY)
def test_a_kernel_raises_exactly_where_eager_torch_does(name, target):
    function, raised = RISKY[name], 0
    kernel = compile_kernel(function, [TABLE, T(6)], target)
    for i in T([-7, -6, -1, 0, 2, 3, 5, 6, 2**32 + 1]):
        grid = TABLE[None, None], torch.stack([T(1), i])[None]
        grid = [part.to(device_of(target)) for part in grid]
        try:
            expected = function(TABLE, i)
        except (IndexError, RuntimeError):
            raised += 1
            with pytest.raises(AuthorError, match=r"(range|zero).*\n  at .*test_guards.py:\d+: "):
                kernel(*grid)
        else:
            assert torch.equal(kernel(*grid)[0, 1].cpu(), expected)
    assert raised


@pytest.mark.parametrize("target", TARGETS)
def test_an_assertion_fails_only_where_it_is_reached(target):
    def unreachable(i):
        torch._assert_async(T(False), "nine is not allowed")
        return i

    def count(n):
        torch._assert_async(n < 12, "too many rounds")
        return n + 1

    def checked(i):
        torch._assert_async(T(True))
        torch._assert_async((i - 3)[None].float())
        loop(lambda n: n < i, count, i * 0, 99)
        return branch(i == 9, lambda: unreachable(i), lambda: i + 1)

    kernel = assert_fuses(checked, [(T(i),) for i in (0, 4, 12)], target)
    for i, message in {3: "an assertion fails", 9: "nine is not", 13: "too many rounds"}.items():
        with pytest.raises(AuthorError, match=rf"{message}.*\n  at .*: torch._assert_async"):
            kernel(T([[1, i]], device=device_of(target)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("invert", [torch.inverse, lambda a: torch.linalg.solve(a, a[0])])
def test_a_singular_matrix_is_reported_unless_it_is_avoided(invert, target):
    def inverted(a):
        return invert(a)

    def careful(a):
        return branch(a.det() != 0, lambda: inverted(a).sum(), lambda: a[0, 0])

    singular, regular = T([[1.0, 2], [2, 4]]), T([[0.0, 2], [1, 4]])
    assert_fuses(careful, [(singular,), (regular,)], target)
    with pytest.raises(AuthorError, match=r"singular matrix\n  at .*test_guards.py"):
        compile_kernel(inverted, [regular], target)(singular[None, None].to(device_of(target)))


def test_the_first_fault_is_the_one_that_is_named():
    def twice(x, i):
        first = x[i[None]]
        return first + 1 // (i - 9)

    with pytest.raises(AuthorError, match=r"size of 6\n.*first = x\[i\[None\]\]"):
        compile_kernel(twice, [TABLE, T(1)], "llvm")(TABLE[None, None], T([[9]]))


def test_a_row_that_skips_a_branch_cannot_fail_in_it():
    def guarded(x, i):
        return each(lambda n: branch(n != 0, lambda: 6 // n, lambda: n), torch.arange(5) - i)

    kernel = compile_kernel(guarded, [TABLE, T(0)], "llvm")
    assert kernel(TABLE[None, None], T([[2]]))[0, 0].tolist() == [-3, -6, 0, 6, 3]


def test_an_index_that_is_known_to_fit_costs_no_guard():
    def safe(x, i):
        picks = (
            x.argmax(),
            i % 6,
            i.clamp(-6, 5),
            i & 3,
            (x > 2).long()[0],
            random.integers(i, (), 0, 6),
        )
        return [x[pick[None]] for pick in picks], take(x, i), put(x, i, 0.0), i // 3

    kernel = assert_fuses(safe, [(TABLE, T(i)) for i in (-50, 3, 2**40)], "llvm")
    assert not kernel.trace.faults


class Alarm(BaseException):
    pass


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("openmp", {threads._openmp, False})
@pytest.mark.parametrize("goals", [[-1], [-1, 3], [3, -1]])
def test_a_signal_ends_a_launch_that_never_would(goals, openmp, monkeypatch):
    def count(goal):
        def inner(n):
            return loop(lambda m: m != goal, lambda m: (m * 5 + 1) % 1024, n, sys.maxsize)

        return loop(lambda n: n != goal, inner, goal * 0, 9)

    def ring(*_):
        raise Alarm

    monkeypatch.setattr(threads, "_openmp", openmp)
    kernel, before = compile_kernel(count, [T(3)], "llvm"), signal.signal(signal.SIGALRM, ring)
    try:
        with torch_threads(2):
            with pytest.raises(Alarm):
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                kernel(T([goals]))
            assert kernel(T([[3, 7]])).tolist() == [[3, 7]]
    finally:
        signal.signal(signal.SIGALRM, before)
