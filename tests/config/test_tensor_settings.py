"""A table of data is a setting like any other."""

import shutil
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pytest
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

import neuroevo
from neuroevo import UserError, tensor_settings
from neuroevo.rules import rules_digest
from neuroevo.schema import build, plain
from tests.runs.helpers import edit, outcome, train_darts
from tests.toy_worlds import QUICK, Darts

TABLE = torch.linspace(-1, 1, 4000).view(2000, 2)


@dataclass(frozen=True)
class Listed(Darts):
    """Its targets are rows of a table."""

    table: Tensor = torch.tensor([[0.0, 1.0], [1.0, 0.0]])  # noqa: RUF009

    def reset(self, keys, generation):
        return super().reset(keys, generation)._replace(target=self.table[keys % len(self.table)])


@dataclass(frozen=True)
class Kinds:
    tensor: Tensor | None = None
    array: NDArray[np.int16] = field(default_factory=lambda: np.arange(3, dtype=np.int16))
    untyped: Any = None
    several: tuple[Tensor, ...] = ()
    sizes: tuple[int, ...] = ()


class Shifted(nn.Linear):
    def __init__(self, inputs, outputs, shift=TABLE[0]):
        super().__init__(inputs, outputs)
        self.register_buffer("shift", shift)

    def forward(self, observation):
        return super().forward(observation) + self.shift


def forget(monkeypatch):
    """As in a new process."""
    monkeypatch.setattr(tensor_settings, "_held", {})
    monkeypatch.setattr(tensor_settings, "_names", {})


@pytest.mark.parametrize(
    "tensor",
    [
        TABLE.T,
        torch.tensor(3, dtype=torch.int8),
        torch.zeros(0, 3),
        torch.tensor([True, False]).expand(2, 2),
        torch.tensor([torch.nan], dtype=torch.bfloat16),
        nn.Parameter(torch.ones(2, dtype=torch.float64)),
    ],
)
def test_a_tensor_keeps_its_type_shape_and_values(tensor):
    built = build(Kinds, plain(Kinds(tensor, untyped=tensor)))
    for value in built.tensor, built.untyped:
        torch.testing.assert_close(value, tensor.detach(), rtol=0, atol=0, equal_nan=True)


def test_a_value_takes_the_type_of_its_setting():
    given = {
        "tensor": np.ones(2)[::-1],
        "array": [4],
        "several": [TABLE],
        "sizes": np.array([3, 2]),
    }
    built = build(Kinds, plain(given))
    assert (built.tensor.dtype, built.array.dtype) == (torch.float32, np.int16)
    assert built.sizes == (3, 2) and torch.equal(built.several[0], TABLE)
    assert build(Listed, {"table": [[1, 2]]}).table.dtype == torch.float32


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tensor": [[1], [1, 2]]}, "rows of one length"),
        ({"tensor": "data.csv"}, "must be a tensor"),
        ({"array": [0.5]}, "its default's type"),
        ({"tensor": torch.zeros(1).expand(2**40)}, "at most 256"),
        ({"untyped": np.array(["2020"], "datetime64[Y]")}, "cannot be stored"),
    ],
)
def test_a_wrong_value_is_named(given, message):
    with pytest.raises(UserError, match=message):
        build(Kinds, plain(given))


def test_a_run_and_its_export_carry_the_table(tmp_path, monkeypatch):
    table = TABLE.clone()
    whole = train_darts(tmp_path / "whole", "stop.generations=4", env=Listed(table=table))
    parts = train_darts(tmp_path / "parts", "stop.generations=2", env=Listed(table=table))
    table.zero_()
    forget(monkeypatch)
    neuroevo.resume(parts, "stop.generations=4", env=Listed, progress=False)
    assert outcome(parts) == outcome(whole)
    for name in "config.yaml", "events.out.tfevents.0.neuroevo":
        content = (whole.path / name).read_bytes()
        assert b"tensor-float32-2000x2-" in content and len(content) < 5000
    [export] = neuroevo.export(whole, tmp_path / "net.pt")
    shutil.rmtree(whole), forget(monkeypatch)
    assert torch.equal(neuroevo.load(export).world.table, TABLE)
    assert neuroevo.evaluate(export, episodes=8, engine="batched")["fitness"]["mean"] == whole.score


def test_a_default_is_stored_too_as_is_a_modules_tensor(tmp_path, monkeypatch):
    words = "stop.generations=1", "search.population=4"
    run = neuroevo.train(*words, env=Listed, policy=Shifted, out=tmp_path, **QUICK)
    forget(monkeypatch)

    @dataclass(frozen=True)
    class Edited(Listed):
        table: Tensor = TABLE

    Edited.__name__ = "Listed"
    loaded = neuroevo.load(run, env=Edited)
    assert torch.equal(loaded.world.table, Listed.table)
    assert torch.equal(loaded.module().shift, TABLE[0])


def test_a_sweep_carries_it_and_another_table_makes_other_rules(tmp_path, monkeypatch):
    words = "seed=0,1", "stop.generations=1", "search.population=4", "validation.episodes=4"
    sweep = neuroevo.sweep(*words, env=Listed(table=TABLE), out=tmp_path, **QUICK)
    forget(monkeypatch)
    sweep = neuroevo.resume(sweep, "stop.generations=2", env=Listed, progress=False)
    assert [run.status["generation"] for run in sweep.runs] == [2, 2]
    other = TABLE.clone()
    other[1000, 0] += 1e-3
    assert rules_digest(Listed(table=other)) != rules_digest(Listed(table=TABLE))
    assert rules_digest(Listed(table=TABLE.clone())) == rules_digest(Listed(table=TABLE))


def test_a_table_that_is_lost_or_replaced_is_named(tmp_path, monkeypatch):
    run = train_darts(tmp_path, "stop.generations=1", env=Listed(table=TABLE))
    [file] = tmp_path.glob("tensor-*.pt")
    edit(file, lambda content: content | {"tensor": TABLE + 1})
    forget(monkeypatch)
    with pytest.raises(UserError, match="is damaged: its tensor is not"):
        neuroevo.resume(run, env=Listed)
    file.unlink(), run.path.joinpath("best.pt").unlink(), forget(monkeypatch)
    with pytest.raises(UserError, match=f"Restore {file.name}"):
        neuroevo.resume(run, env=Listed)


def test_a_sweep_over_tables_names_them_briefly(tmp_path):
    words = "stop.generations=1", "search.population=4", "validation.episodes=4"
    over = {"env.table": [TABLE, TABLE + 5]}
    sweep = neuroevo.sweep(*words, env=Listed, over=over, out=tmp_path, **QUICK)
    for run, table in zip(sweep.runs, over["env.table"], strict=True):
        assert torch.equal(neuroevo.load(run).world.table, table)
        assert run.path.name.startswith("table-tensor-float32-2000x2-")
    assert "env.table=tensor-float32-2000x2-" in neuroevo.report(sweep).html.read_text("utf-8")


def test_settings_compare_by_their_tensors_content():
    one = build(Kinds, plain({"several": [TABLE], "untyped": {"a": np.ones(2)}}))
    assert one == replace(one, several=(TABLE.clone(),), array=one.array.copy())
    for change in {"several": (TABLE + 1,)}, {"several": (TABLE[:1],)}, {"untyped": {"a": 1}}:
        assert one != replace(one, **change)
