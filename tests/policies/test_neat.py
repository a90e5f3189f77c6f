"""A graph gives the same outputs in every engine, as a module, and in every export."""

import runpy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

import neuroevo
from envs_torch import World, random
from envs_torch.control import put, take
from envs_torch.settings import SettingError
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game
from neuroevo.policies.neat import Graph, GraphNetwork
from neuroevo.policies.neat.activations import NAMES
from neuroevo.subjects import Subject
from neuroevo.subjects.exports import writer_for
from tests.compiler.sm90 import Simulated
from tests.compiler.targets import device_of, needs_triton
from tests.policies.graphs import interpret, random_genome

INPUTS, OUTPUTS, STEPS = 5, 3, 4


class Tape(NamedTuple):
    given: Tensor
    answers: Tensor
    step: Tensor


@dataclass(frozen=True)
class Dictation(World[Tape]):
    """Shows random inputs, and keeps what comes back."""

    listeners: int = 0

    inputs = {"a": ("p", "q"), "b": ("r", "s", "t")}  # noqa: RUF012
    outputs = ("x", "y", "z")
    max_steps = STEPS

    @property
    def agents(self):
        return self.listeners or None

    def reset(self, keys, generation):
        each = (self.listeners,) * bool(self.listeners)
        given = random.uniform(keys, (STEPS, *each, INPUTS), -1, 1)
        return Tape(given, 0 * given[..., :OUTPUTS], torch.zeros(len(keys), dtype=torch.int32))

    def observe(self, state):
        now = take(state.given, state.step)
        return {"a": now[..., :2], "b": now[..., 2:]}

    def step(self, state, action, key):
        return Tape(state.given, put(state.answers, state.step, action), state.step + 1)

    def done(self, state):
        return state.step >= STEPS

    def fitness(self, state):
        return state.answers.sum()


def policy_of(recurrent, world=None, **settings):
    return GraphNetwork(world or Dictation(), recurrent, NAMES, "tanh", 8, 70, **settings)


def genomes_of(policy, count):
    rows = (random_genome(n, INPUTS, OUTPUTS, policy.genes, policy.recurrent) for n in range(count))
    return torch.stack(list(rows))


def played(runner, game, genomes, device="cpu"):
    keys = episode_keys(0, Stream.TEST, 2)
    start = game.begin(genomes, game.world.reset(keys, 1), keys)
    given = tree_map(lambda leaf: leaf.to(device), (genomes, start))
    return tree_map(Tensor.cpu, runner.advance(*given, STEPS).state)


def assert_interpreted(genomes, tapes):
    for genome, given, answers in zip(genomes, tapes.given, tapes.answers, strict=True):
        sequences = (x.movedim(1, -2).flatten(0, -3) for x in (given, answers))
        for sequence, own in zip(*sequences, strict=True):
            expected = torch.tensor(interpret(genome, OUTPUTS, sequence.tolist()))
            torch.testing.assert_close(own, expected.float(), atol=2e-5, rtol=0)


@pytest.mark.parametrize("engine", ["fused", "batched"])
@pytest.mark.parametrize(("recurrent", "listeners"), [(False, 0), (True, 0), (True, 3)])
def test_the_engines_agree_with_an_interpreter_on_random_graphs(engine, recurrent, listeners):
    policy = policy_of(recurrent, Dictation(listeners))
    genomes, built = genomes_of(policy, 60), Engine(policy.world, policy, engine)
    assert_interpreted(genomes, played(built.runners[0], built.games[0], genomes))
    delayed = [Graph.read(genome, INPUTS, OUTPUTS).delayed.any() for genome in genomes]
    assert np.mean(delayed) > 0.8 if recurrent else not any(delayed)


@needs_triton
@pytest.mark.parametrize("as_ptx", [False, True])
def test_the_triton_kernel_agrees_with_it_too(as_ptx):
    policy, device = policy_of(True), device_of("triton")
    genomes, game = genomes_of(policy, 3), Game(policy.world, policy)
    runner = FusedRunner(game, device, "triton")
    if as_ptx and device.type == "cpu":
        runner.kernel.target.function = Simulated(runner.kernel.target)
    assert_interpreted(genomes, played(runner, game, genomes, device))


def test_on_the_batched_engine_a_genomes_company_changes_nothing():
    policy = policy_of(True)
    genomes, engine = genomes_of(policy, 20), Engine(policy.world, policy, "batched")
    together = played(engine.runners[0], engine.games[0], genomes).answers
    alone = played(engine.runners[0], engine.games[0], genomes[7:8]).answers
    assert torch.allclose(together[7:8], alone, atol=1e-6)


def run_on(network, sequence, memory_size):
    if not memory_size:
        return network(sequence)
    memory, outputs = torch.zeros(1, memory_size), []
    for inputs in sequence:
        output, memory = network(inputs[None], memory)
        outputs.append(output[0])
    return torch.stack(outputs)


SCALING = {"input_centre": {"a": 0.5}, "input_scale": {"a": [2, 0.5], "b": 1.5}}
SEQUENCE = torch.rand(STEPS, INPUTS, generator=torch.Generator().manual_seed(0)) - 0.5
SCALED = (SEQUENCE - torch.tensor([0.5, 0.5, 0, 0, 0])) * torch.tensor([2, 0.5, 1.5, 1.5, 1.5])


@pytest.mark.parametrize("recurrent", [False, True])
def test_the_module_takes_raw_inputs_and_gives_its_genome_back(recurrent):
    policy = policy_of(recurrent, **SCALING)
    for genome in genomes_of(policy, 40):
        network = policy.module(genome)
        expected = torch.tensor(interpret(genome, OUTPUTS, SCALED.tolist())).float()
        outputs = run_on(network, SEQUENCE, network.memory_size)
        torch.testing.assert_close(outputs, expected, atol=2e-5, rtol=0)
        torch.testing.assert_close(policy.genome(network), genome)
        graph = policy.graph(genome)
        assert sum(map(Tensor.numel, network.parameters())) == len(graph.weight) + len(graph.bias)


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("suffix", [".pt2", ".onnx", ".py"])
def test_each_export_gives_those_outputs(recurrent, suffix, tmp_path):
    policy, path = policy_of(recurrent, **SCALING), tmp_path / f"net{suffix}"
    genome = max(genomes_of(policy, 9), key=lambda genome: genome[0])
    writer_for(path)(Subject("", {"env": "dictation", "policy": "neat"}, policy, genome), path)
    if suffix == ".pt2":
        network = torch.export.load(path).module()
    elif suffix == ".onnx":
        session = pytest.importorskip("onnxruntime").InferenceSession(path)

        def network(*given):
            feed = dict(zip(["observation", "memory"], map(Tensor.numpy, given), strict=False))
            results = list(map(torch.tensor, session.run(None, feed)))
            return results if recurrent else results[0]
    else:
        act = runpy.run_path(str(path))["act"]

        def network(inputs, *memory):
            if not recurrent:
                return torch.tensor([act(row) for row in inputs.tolist()])
            return [torch.tensor([part]) for part in act(inputs[0].tolist(), memory[0][0].tolist())]

    outputs = run_on(network, SEQUENCE, recurrent * (OUTPUTS + int(genome[0])))
    expected = torch.tensor(interpret(genome, OUTPUTS, SCALED.tolist())).float()
    torch.testing.assert_close(outputs, expected, atol=2e-5, rtol=0)


def test_gradient_descent_tunes_the_module_and_the_result_plays():
    scorer = neuroevo.scorer(env="xor", policy="neat", engine="batched")
    policy = scorer.subject(torch.zeros(scorer.genes)).policy
    edges = np.array([[0, 1, 0, 1, 3, 4], [3, 3, 4, 4, 2, 2]])
    weights = np.float32([1, 1, 1.5, 1.5, -1, 1])
    graph = Graph(2, 1, np.float32([0, -1.5, -0.5]), np.zeros(3, np.int64), *edges, weights)
    network = policy.module(before := policy.genome(graph))
    cases, wanted = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), torch.tensor([0.0, 1, 1, 0])
    optimizer = torch.optim.Adam(network.parameters(), 0.1)
    for _ in range(150):
        optimizer.zero_grad()
        (network(cases)[:, 0] - wanted).square().sum().backward()
        optimizer.step()
    was, now = scorer(torch.stack([before, policy.genome(network)])).fitness
    assert was < 3.5 < 3.9 < now


def test_genes_that_hold_no_graph_end_their_episodes_and_are_refused_as_a_module():
    policy = policy_of(True)
    wild = 1e3 * torch.randn(6, policy.genes, generator=torch.Generator().manual_seed(0))
    wild[0], wild[1] = torch.nan, torch.inf
    for name in ("fused", "batched"):
        engine = Engine(policy.world, policy, name)
        assert (engine.play(wild, engine.reset(episode_keys(0, Stream.TEST, 1))).steps == 4).all()
    for genome in wild:
        with pytest.raises(ValueError, match="its genes"):
            policy.module(genome)


def test_a_module_takes_the_shape_of_a_state_dict_that_fits():
    policy, edges = policy_of(False), np.array([[0, 8], [8, 5]])
    graph = Graph(
        INPUTS, OUTPUTS, np.ones(4, np.float32), np.zeros(4, int), *edges, np.float32([1, 2])
    )
    other = graph._replace(source=np.array([3, 8]), target=np.array([8, 7]))
    one, two = (policy.module(policy.genome(own)) for own in (graph, other))
    assert not torch.allclose(one(SEQUENCE), two(SEQUENCE))
    one.load_state_dict(two.state_dict())
    assert torch.equal(one(SEQUENCE), two(SEQUENCE))


def test_higher_caps_only_add_zeros():
    policy = policy_of(True)
    larger = replace(policy, max_nodes=20, max_connections=300)
    for genome in genomes_of(policy, 5):
        assert torch.equal(larger.lengthened(genome), larger.genome(policy.graph(genome)))


@pytest.mark.parametrize(
    "settings",
    [{"activation": "softmax"}, {"activation": ()}, {"max_nodes": -1}, {"max_connections": 10**8}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        GraphNetwork(Dictation(), **settings)
