"""Recurrent policies and users' modules: on both engines, as torch modules and as exports."""

import onnxruntime
import pytest
import torch
from torch import nn

import neuroevo
from envs_torch.swingup import SwingUp
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.engines.agreement import first_difference
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.policies.module import as_policy
from neuroevo.policies.recurrent import GRU, Elman
from neuroevo.subjects import Subject
from tests.compiler.targets import device_of, needs_triton
from tests.policies import networks
from tests.policies.networks import Attention, Cells, Convolution, Peeking, Residual, Sequences
from tests.runs.helpers import outcome
from tests.toy_worlds import QUICK, Darts

WORLD = SwingUp(steps=6)
SCALING = {"input_centre": {"pole": [1, 0, 0]}, "input_scale": {"pole": 2}}
POLICIES = {
    "elman": Elman(WORLD, (5, 3), "tanh", **SCALING),
    "gru": GRU(WORLD, (6,), **SCALING),
    "residual": as_policy(Residual)(WORLD),
    "cells": as_policy(Cells)(WORLD),
    "attention": as_policy(Attention)(WORLD),
    "sequences": as_policy(Sequences)(WORLD),
}
KEYS = episode_keys(0, Stream.TEST, 2)
SMALL = {**QUICK, "env": Darts, "search": {"population": 12}, "validation": {"episodes": 8}}
DARTS = {"env": Darts, "engine": "batched"}


def genomes_of(policy):
    noise = torch.randn(3, policy.genes, generator=torch.Generator().manual_seed(0))
    return policy.first_genome() + 0.4 * noise


def scores_of(network, start, size):
    """Each episode's score under a function from a batch of observations, with no engine."""
    state, memory = start, [torch.zeros(len(KEYS), size)] if size else []
    for _ in range(WORLD.steps):
        seen = torch.cat(list(torch.vmap(WORLD.observe)(state).values()), 1)
        result = network(seen, *memory)
        action, *memory = result if isinstance(result, tuple | list) else [result]
        state = torch.vmap(WORLD.step)(state, action, KEYS)
    return torch.stack([state.score, state.velocity]).detach()


@pytest.mark.parametrize("name", POLICIES)
def test_both_engines_the_module_and_its_exports_play_alike(name, tmp_path):
    policy = POLICIES[name]
    genomes = genomes_of(policy)
    batched, fused = (Engine(WORLD, policy, engine) for engine in ("batched", "fused"))
    episodes = batched.reset(KEYS)
    start = batched.games[0].begin(genomes, *episodes.starts[0])
    eager, kernel = (e.runners[0].advance(genomes, start, WORLD.steps) for e in (batched, fused))
    assert first_difference(eager, kernel) is None

    subject = Subject(name, {"env": "swingup", "policy": name}, policy, genomes[1])
    players = [subject.module()]
    if name in ("gru", "elman", "residual"):
        [file] = neuroevo.export(subject, tmp_path / "network.pt2")
        players.append(torch.export.load(file).module())
    if name == "gru":
        session = onnxruntime.InferenceSession(neuroevo.export(subject, tmp_path / "n.onnx")[0])

        def through_onnx(observation, memory):
            given = {"observation": observation.numpy(), "memory": memory.numpy()}
            return list(map(torch.from_numpy, session.run(["action", "next_memory"], given)))

        assert through_onnx(torch.zeros(5, 5), torch.zeros(5, 6))[0].shape == (5, 1)
        players.append(through_onnx)
    expected = torch.stack([eager.state.score[1], eager.state.velocity[1]])
    for player in players:
        played = scores_of(player, episodes.starts[0][0], getattr(players[0], "memory_size", 0))
        torch.testing.assert_close(played, expected, atol=1e-5, rtol=1e-4)


@needs_triton
def test_a_gru_steps_alike_on_the_triton_target():
    engine, device = Engine(WORLD, POLICIES["gru"], "batched"), device_of("triton")
    genomes, game = genomes_of(engine.policy)[:1], engine.games[0]
    start = game.begin(genomes, *engine.reset(KEYS[:1]).starts[0])
    given = torch.utils._pytree.tree_map(lambda leaf: leaf.to(device), (genomes, start))
    memory = FusedRunner(game, device, "triton").advance(*given, 2).memory.cpu()
    torch.testing.assert_close(memory, engine.runners[0].advance(genomes, start, 2).memory)


def test_a_module_that_cannot_fuse_plays_batched_and_is_shown_its_line():
    policy = as_policy(Convolution(1, 1, 5))(WORLD)
    engine = Engines().get(WORLD, policy, Hardware())
    assert engine.name == "batched"
    assert f"{networks.__file__}:" in engine.reason
    assert engine.play(genomes_of(policy), engine.reset(KEYS)).fitness.isfinite().all()


def test_a_recurrent_export_loads_into_torchs_layers_and_takes_new_inputs(tmp_path):
    words = "policy=gru", "policy.hidden=[3]", "stop.generations=2"
    run = neuroevo.train(*words, "policy.input_scale.target=2", out=tmp_path, **SMALL)
    saved = torch.load(tmp_path / "best.pt", weights_only=True)
    layers = nn.ModuleList([nn.GRUCell(2, 3), nn.Linear(3, 2)])
    layers.load_state_dict(saved["state_dict"])
    assert saved["architecture"]["cell"] == "GRUCell"
    windy = neuroevo.load(run, "env.sees_wind=true", env=Darts).module()
    seen = torch.tensor([[3.0, 0.5, -1]])
    torch.testing.assert_close(windy(seen, torch.zeros(1, 3))[0], layers[1](layers[0](seen[:, 1:])))
    with pytest.raises(neuroevo.UserError, match="layers are GRUCell, not RNNCell"):
        neuroevo.load(run, "policy=elman", "policy.hidden=[3]", env=Darts)


def test_a_module_in_a_file_trains_resumes_and_loads_only_when_named(tmp_path):
    policy = f"policy={networks.__file__}:Residual"
    words, before = (policy, "policy.width=3", "env.players=2"), torch.get_rng_state()
    run = neuroevo.train(*words, "stop.generations=3", out=tmp_path / "whole", **SMALL)
    assert torch.equal(torch.get_rng_state(), before)
    parts = neuroevo.train(*words, "stop.generations=1", out=tmp_path / "parts", **SMALL)
    neuroevo.resume(parts, policy, "stop.generations=3", env=Darts, progress=False)
    assert outcome(run)["weights"] == outcome(parts)["weights"]
    assert neuroevo.evaluate(run, policy, episodes=8, **DARTS)["fitness"]["mean"] == run.score
    own = Residual(2, 2, width=3)
    own.load_state_dict(torch.load(run.path / "best.pt", weights_only=True)["state_dict"])
    assert neuroevo.load(run).policy.width == 3
    for change, message in (("width=4", r"\[3, 2\]\) in place of"), ("gains=[2]", "buffers")):
        with pytest.raises(neuroevo.UserError, match=message):
            neuroevo.load(run, policy, f"policy.{change}", env=Darts)


def test_a_module_object_is_the_starting_point_and_is_left_untouched(tmp_path):
    perfect = nn.Sequential(nn.Linear(2, 2, bias=False))
    nn.init.eye_(perfect[0].weight)
    settings = SMALL | {"search": {"name": "snes", "population": 12}, "policy": perfect}
    run = neuroevo.train("stop.generations=2", out=tmp_path, **settings)
    assert run.score == 0
    assert perfect.training
    assert torch.equal(perfect[0].weight, torch.eye(2))
    assert torch.equal(neuroevo.load(run, env=Darts, policy=perfect).genome, torch.eye(2).flatten())


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Linear(3, 2), r"Linear must map \[batch, 2\] observations .* cannot be multiplied"),
        (nn.Linear(2, 5), r"shapes \[\[2, 5\]\], not \[\[2, 2\]\]"),
        (Peeking(2, 2), "use torch.where"),
        (nn.GRU(2, 2), "memory_size"),
        (nn.Linear, "policy.in_features has no default"),
    ],
)
def test_a_module_that_does_not_fit_is_told_why(module, message, tmp_path):
    with pytest.raises(neuroevo.UserError, match=message):
        neuroevo.train(policy=module, out=tmp_path, **SMALL)
