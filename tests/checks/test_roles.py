"""`check` names the mistakes that a world with roles can make."""

from dataclasses import dataclass

import pytest
import torch

from envs_torch import Role
from neuroevo.checks import check_world
from neuroevo.cli import main
from neuroevo.engines.hardware import Hardware
from tests.engines.sided_worlds import Hunt

HOUND, FOX = Hunt.roles.values()


def test_a_sound_world_with_roles_passes_every_check():
    assert all(one.passed for one in check_world(Hunt(), steps=6).outcomes.values())


def _without_hounds(self, s):
    return Hunt.observe(self, s) | {"fox": {"me": s.fox}}


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"roles": ("hound", "fox")}, "roles must be a dict with a Role for each name"),
        ({"roles": {"hound": HOUND, "fox": {}}}, "roles must be a dict with a Role"),
        ({"roles": {"hound": HOUND}}, "two or more"),
        ({"roles": {"hound": HOUND, "../fox": FOX}}, "not '../fox'"),
        ({"roles": {"hound": Role(HOUND.inputs, "move"), "fox": FOX}}, "role hound: outputs must"),
        ({"roles": {"hound": Role(("x",), ("move",)), "fox": FOX}}, "role hound: inputs must"),
        ({"roles": {"hound": Role({}, ("a",), 0), "fox": FOX}}, "role hound: agents must"),
        ({"agents": 3}, "no inputs, outputs, agents or genome_per_agent of its own"),
        ({"observe": lambda self, s: {"me": s.fox}}, "['hound', 'fox'] as keys, not ['me']"),
        ({"observe": _without_hounds}, "the role fox: inputs declares 'hounds'"),
        ({"fitness": lambda self, s: s.hounds}, "fitness must return a dict with the roles"),
        (
            {"fitness": lambda self, s: {"hound": s.fox, "fox": s.hounds}},
            "the role fox: fitness gives its score as float32 [2]",
        ),
        (
            {"fitness": lambda self, s: {"hound": torch.sqrt(-1 - s.steps), "fox": 0}},
            "fitness['hound'] is NaN",
        ),
        ({"step": lambda self, s, action, key: action[0]}, "{'hound': [2, 1], 'fox': [2]}"),
    ],
)
def test_a_mistake_in_the_roles_is_named(members, fault):
    world = dataclass(frozen=True)(type("Broken", (Hunt,), members))()
    report = check_world(world, hardware=Hardware(engine="batched"), steps=3)
    assert fault in "\n".join(report.faults)


def test_the_command_gives_a_policy_to_one_role(capsys):
    words = ["check", "tests.engines.sided_worlds:Hunt", "engine=batched", "--steps", "3"]
    script = "policy=tests.engines.sided_worlds:Tiring"  # which has one output, as a hound does
    assert main([*words, script, "--role", "hound"]) == 0
    assert main([*words, script, "--role", "fox"]) == 1
    assert main([*words, "--role", "foxx"]) == 2
    assert "Did you mean fox?" in capsys.readouterr().err
