"""An export plays in the environment itself as the champion did, and holds no path."""

import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from gymnasium import spaces

import neuroevo
from neuroevo.gym_task import GymTask
from neuroevo.policies.mlp import MLP
from neuroevo.policies.recurrent import GRU
from neuroevo.subjects import Subject
from tests.gym.simulators import register
from tests.policies import networks

SEEN = spaces.Dict(picture=spaces.Box(0, 1, (2, 2)), room=spaces.Discrete(3, start=-1))
OBSERVATION = {"picture": np.float32([[0.1, 0.9], [0.4, 0.2]]), "room": 0}
INPUTS = spaces.flatten(SEEN, OBSERVATION).astype(np.float32)[None]
SHAPED = spaces.Box(np.float32([[0, 5], [-np.inf, -1e30]]), np.float32([[10, np.inf], [-2, 1e30]]))
MIXED = spaces.Tuple(
    [
        spaces.Discrete(3, start=5),
        spaces.Dict(gear=spaces.Box(1, 60, (), int), valve=spaces.Box(0, 10, (1,))),
        spaces.MultiDiscrete([2, 3], start=[1, -1]),
        spaces.MultiBinary(2),
    ]
)


def champion(monkeypatch, space, policy):
    """A subject, and the actions of its three steps."""
    kind = register(
        monkeypatch,
        observation_space=SEEN,
        action_space=space,
        start=lambda _: (OBSERVATION, {}),
        answer=lambda *_: (OBSERVATION, 0, False, False, {}),
    )
    network = policy(GymTask("Sim-v0"), (3,))
    genome = 0.5 * torch.randn(network.genes, generator=torch.Generator().manual_seed(0))
    subject = Subject("", {"env": "gym", "policy": policy.__name__.lower()}, network, genome)
    neuroevo.evaluate(subject, episodes=1)
    return subject, kind.actions


def read_action(described, outputs):
    """As the manual says, from a list of outputs that is used up."""
    if described["type"] == "Tuple":
        return tuple(read_action(part, outputs) for part in described["parts"])
    if described["type"] == "Dict":
        return {key: read_action(part, outputs) for key, part in described["parts"].items()}
    if described["type"] == "Discrete":
        return described["start"] + np.argmax([outputs.pop(0) for _ in range(described["n"])])
    if described["type"] == "MultiDiscrete":
        pairs = zip(described["nvec"], described["start"], strict=True)
        parts = [{"type": "Discrete", "n": n, "start": start} for n, start in pairs]
        return np.array([read_action(part, outputs) for part in parts])
    shape = described["shape"]
    values = np.reshape([outputs.pop(0) for _ in range(int(np.prod(shape)))], shape)
    return values > 0 if described["type"] == "MultiBinary" else values


@pytest.mark.parametrize(
    ("space", "policy"), [(SHAPED, GRU), (MIXED, MLP), (spaces.Box(0, 90, (2,), int), MLP)]
)
def test_every_export_gives_the_actions_that_were_played(space, policy, tmp_path, monkeypatch):
    subject, actions = champion(monkeypatch, space, policy)
    files = [neuroevo.export(subject, tmp_path / f"a.{end}")[0] for end in ("pt", "pt2", "onnx")]
    recorded, notes = torch.load(files[0])["architecture"], {"action_space": ""}
    program = torch.export.load(files[1], extra_files=notes).module()
    session, network = onnxruntime.InferenceSession(files[2]), subject.module()
    for text in (notes, session.get_modelmeta().custom_metadata_map):
        assert json.loads(text["action_space"]) == recorded["action_space"]
    assert recorded["observation_space"]["parts"]["room"]["start"] == -1

    def in_torch(module, *given):
        result = module(*map(torch.from_numpy, given))
        return [x.detach().numpy() for x in (result if policy is GRU else [result])]

    def from_the_record(*given):
        outputs, *memory = in_torch(network, *given)
        terms = {key: np.array(values) for key, values in recorded["output_mapping"].items()}
        action = np.clip(terms["offset"] + terms["scale"] * outputs, terms["low"], terms["high"])
        return np.where(terms["round"], action.round(), action), *memory

    def in_onnx(*given):
        return session.run(None, dict(zip(("observation", "memory"), given, strict=False)))

    for play in (from_the_record, lambda *given: in_torch(program, *given), in_onnx):
        memory = [np.zeros((1, 3), np.float32)] if policy is GRU else []
        for expected in actions:
            outputs, *memory = play(INPUTS, *memory)
            action = read_action(recorded["action_space"], outputs.ravel().tolist())
            flat = spaces.flatten(space, action), spaces.flatten(space, expected)
            np.testing.assert_allclose(*flat, rtol=1e-5, atol=1e-6)
            assert play is from_the_record or space is MIXED or outputs[0] in space
    assert len(actions) == 3


def test_exports_hold_no_path_and_ask_for_old_versions(tmp_path):
    policy = f"policy={networks.__file__}:Residual"
    words = "env=gym", "env.steps=2", "search.population=4", "stop.generations=1", "gif=false"
    run = neuroevo.train(*words, policy, out=tmp_path / "run", progress=False)
    for end in ("pt", "pt2", "onnx"):
        [file] = neuroevo.export(run, tmp_path / f"net.{end}", policy)
        content = file.read_bytes()
        if end != "onnx":
            with zipfile.ZipFile(file) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
        for path in (networks.__file__, neuroevo.__file__, torch.__file__, file):
            assert bytes(Path(path).parent) not in content
    assert torch.equal(*(neuroevo.load(one, policy).genome for one in (run, tmp_path / "net.pt")))
    [plain] = neuroevo.export("champion:snake", tmp_path / "snake.onnx")
    for path, versions in ((file, (8, 17)), (plain, (7, 14))):  # for LayerNorm, and for Relu
        model = onnx.load(path)
        onnx.checker.check_model(model, full_check=True)
        assert (model.ir_version, *(opset.version for opset in model.opset_import)) == versions
        ends = *model.graph.input, *model.graph.output
        assert {end.type.tensor_type.shape.dim[0].dim_param for end in ends} == {"batch"}
