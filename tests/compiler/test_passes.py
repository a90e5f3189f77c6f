"""The print of a program after each pass, and the verifier that runs there."""

import re
from pathlib import Path

import pytest
import torch

from envs_torch import branch
from neuroevo.compiler import passes
from neuroevo.compiler.expr import Buffer, axis, const, load, make
from neuroevo.compiler.printing import Printer
from neuroevo.compiler.program import If, Program, Reduce, Store, Term, While, assign
from neuroevo.compiler.trace import trace
from neuroevo.compiler.verifier import BrokenProgramError, verify

MANUAL = Path(__file__).parents[2] / "docs" / "compiler.md"
GIVEN, RESULT = (Buffer((6,), torch.float32, space) for space in ("input", "output"))
ROW, NUMBER = Buffer((6,), torch.float32), Buffer((), torch.float32)
I, ONE = axis(0, 6), const(1, torch.float32)  # noqa: E741
TEST = load(GIVEN, [const(0)]) < 0
USE = assign(RESULT, load(NUMBER))
BROKEN = [
    ([USE], "read before it is written: for i0 < 6: out0.i0. = t0"),
    ([If(TEST, [assign(NUMBER, ONE)]), USE], "read before"),
    ([While(TEST, [assign(NUMBER, ONE)]), USE], "read before"),
    ([If(TEST, [assign(NUMBER, ONE)], [USE])], "read before"),
    ([assign(GIVEN, ONE)], "an input is written"),
    ([assign(RESULT, const(1))], "wrong dtype"),
    ([If(ONE, [assign(RESULT, ONE)])], "wrong dtype"),
    ([assign(RESULT, make("add", torch.float32, (ONE, I)))], "operands of add"),
    ([assign(NUMBER, load(GIVEN, [I]))], "no loop runs over an axis"),
    ([assign(RESULT, load(GIVEN, [I + 1]))], "out of range"),
    ([Store(ROW, (const(6),), ONE)], "out of range"),
    ([Reduce((), (I,), [Term("add", ONE, ROW)])], "one int32 index for each axis"),
    ([assign(NUMBER, ONE)], "nothing writes out0"),
]


@pytest.mark.parametrize(("body", "problem"), BROKEN)
def test_the_verifier_names_what_is_broken(body, problem):
    program = Program([GIVEN], {}, [RESULT], body)
    with pytest.raises(BrokenProgramError, match=f"after a pass, .*{problem}"):
        verify(program, Printer(program), "a pass")


def test_every_test_verifies_every_pass(monkeypatch):
    monkeypatch.setattr(passes, "coalesce", list.reverse)
    with pytest.raises(BrokenProgramError, match="after coalescing"):
        trace(lambda x: (branch(x.sum() > 0, lambda: x, lambda: -x), ()), torch.ones(6))


def test_the_manual_shows_what_the_compiler_prints(monkeypatch, capsys):
    section = MANUAL.read_text().split("## A worked example")[1].split("\n## ")[0]
    code, *prints = re.findall(r"```\w*\n(.*?)```", section, re.DOTALL)
    exec(code, {})
    assert not capsys.readouterr().err
    monkeypatch.setenv("NEUROEVO_DEBUG", "1")
    exec(code, {})
    printed = capsys.readouterr().err
    assert len(prints) > 1
    assert all(text in printed for text in prints)
