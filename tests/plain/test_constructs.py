"""Both engines give what plain Python gives, or name the line for which they cannot."""

import inspect

import pytest
import torch

from neuroevo.errors import UserError
from tests.plain.constructs import Exact, Raising, Refused
from tests.plain.programs import compiled, program
from tests.plain.running import ENGINES, assert_as_plain, entered, inputs, on_engine, plainly

ON_CPU = ["batched", "llvm"]


def cases(holder):
    functions = [one for one in vars(holder).values() if inspect.isfunction(one)]
    return pytest.mark.parametrize("function", functions, ids=lambda one: one.__name__)


def assert_names_its_line(function, refusal):
    lines, first = inspect.getsourcelines(function)
    for number, line in enumerate(lines, first):
        if "# here" in line:
            assert f"constructs.py:{number}: " in str(refusal.value)


@pytest.mark.parametrize("engine", ON_CPU)
@cases(Exact)
def test_a_construct_gives_pythons_result(function, engine):
    assert_as_plain(engine, function, *inputs(rows=40))


@pytest.mark.parametrize("engine", ON_CPU)
@cases(Refused)
def test_what_cannot_be_exact_is_refused(function, engine):
    with pytest.raises(UserError, match=function.__doc__) as refusal:
        on_engine(engine, function, *inputs())
    assert_names_its_line(function, refusal)


@pytest.mark.parametrize("engine", ON_CPU)
@cases(Raising)
def test_an_engine_raises_where_python_does(function, engine):
    with pytest.raises(Exception):  # noqa: B017
        plainly(function, *inputs())
    with pytest.raises((UserError, IndexError, RuntimeError)) as refusal:
        on_engine(engine, function, *inputs())
    if refusal.errisinstance(UserError):  # the batched engine's runner adds the line to torch's own
        assert_names_its_line(function, refusal)


@pytest.mark.parametrize(
    ("engine", "seeds"),
    [
        ("batched", range(30)),
        ("llvm", range(30, 36)),
        pytest.param("triton", range(40, 43), marks=ENGINES[2].marks),
    ],
)
def test_random_programs_agree_with_plain_python(engine, seeds):
    for seed in seeds:
        function, text = program(seed, statements=2 if engine == "triton" else 4)
        print(text)
        assert_as_plain(engine, function, *inputs(seed, rows=4 if engine == "triton" else 12))


def endless(x, n):
    while n[0] > -9:
        pass
    return x


def overflowing(x, n):
    return (int(n[0]) + 9) ** 30


@pytest.mark.parametrize("engine", ["plain", *ON_CPU])
def test_an_endless_loop_ends_in_an_error(engine):
    x, n = inputs(rows=2)
    with pytest.raises(UserError, match=r"(?s)not ended after 10,000 rounds.*while n\[0\] > -9"):
        entered(endless)(x[0], n[0]) if engine == "plain" else on_engine(engine, endless, x, n)


@pytest.mark.parametrize("engine", ON_CPU)
def test_an_int_never_wraps_round(engine):
    with pytest.raises(UserError, match="outgrows 64 bits"):
        on_engine(engine, overflowing, *inputs())


def test_ifs_in_a_row_make_a_kernel_of_linear_size():
    def ops(count):
        lines = [f"    if a > {k}:\n        a = a - x[{k % 6}]\n" for k in range(count)]
        text = f"def program(x, n):\n    a = x[0]\n{''.join(lines)}    return a\n"
        x, n = inputs()
        with torch.profiler.profile() as profile:
            on_engine("batched", compiled(text, f"<{count} ifs>"), x, n)
        return len(profile.events())

    assert ops(40) < 2.1 * ops(20)


def test_a_file_that_changed_since_its_import_is_not_trusted():
    text = "def program(x, n):\n    return 1 if x[0] > 0 else 2\n"
    function = compiled(text, "<edited>")
    compiled(text.replace("2", "3"), "<edited>")
    with pytest.raises(UserError, match="without source"):
        on_engine("batched", function, *inputs())
