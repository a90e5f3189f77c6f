"""A subject is something that plays: a run's champion, an exported file or a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from envs_torch import World
from envs_torch.settings import expand
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import BareNetwork, Complete, Layer
from neuroevo.config.schema import plain
from neuroevo.engines.hosted import HostedWorld
from neuroevo.errors import UserError, did_you_mean
from neuroevo.policies import Policy
from neuroevo.policies.module import ModulePolicy
from neuroevo.policies.network import Network
from neuroevo.runs.folder import RunFolder
from neuroevo.runs.logs import read_generation_champion
from neuroevo.storage import check_version, read_tensors
from neuroevo.sweeps.standings import subject_folder

CHAMPIONS = Path(__file__).with_name("champions")


@dataclass(frozen=True, eq=False)
class Subject:
    """A genome with its policy. It is judged in `world.for_evaluation()`."""

    label: str
    names: dict[str, str]  # of the env and the policy
    policy: Policy
    genome: Tensor = field(repr=False)
    origin: dict[str, Any] = field(default_factory=dict)  # `generation`, `seed` and `score`

    @property
    def world(self) -> World:
        return self.policy.world

    def module(self) -> nn.Module:
        """The network in plain torch layers."""
        if not hasattr(self.policy, "module"):
            raise UserError(f"policy={self.names['policy']} is no network. Export it as .pt.")
        return self.policy.module(self.genome).eval()

    def to_record(self) -> dict[str, Any]:
        """The content of an exported `.pt` file."""
        genome = self.genome.cpu().clone()  # a view would save all that it is a view of
        network = hasattr(self.policy, "module")
        weights = dict(self.module().cpu().state_dict()) if network else {"genome": genome}
        record = {
            "state_dict": weights,
            "architecture": _architecture(self.policy),
            "env": layers.describe(self.names["env"], self.world),
            "policy": layers.describe(self.names["policy"], self.policy),
            **self.origin,
        }
        if not torch.equal(_concatenate(weights), genome):
            record["genome"] = genome
        return record

    def to_stored(self, catalog: Catalog) -> "Stored":
        """So that overrides can apply to it again. Its classes are loaded already, so trusted."""
        layer = {
            key: Complete(layers.describe(catalog.readmit(key, self.names[key], type(part)), part))
            for key, part in (("env", self.world), ("policy", self.policy))
        }
        return Stored(self.label, layer, self.genome, _architecture(self.policy), self.origin)


@dataclass(frozen=True)
class Stored:
    """A subject as it was read, before any override."""

    label: str
    layer: Layer
    genome: Tensor
    architecture: dict[str, Any] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)
    folded: Tensor | None = None  # a network's parameters for raw inputs


def input_names(world: World) -> list[str]:
    return [f"{group}.{name}" for group, names in world.inputs.items() for name in names]


def champion_names() -> list[str]:
    return sorted(file.stem for file in CHAMPIONS.glob("*.pt"))


def torch_worlds(catalog: Catalog) -> list[str]:
    """The worlds that are written in torch, and so play on every engine."""
    names = catalog.names("env")
    return [name for name in names if not issubclass(catalog.find_class("env", name), HostedWorld)]


def baseline_worlds(catalog: Catalog) -> dict[str, str]:
    """The world of each policy that names one and has no genes."""
    worlds = {}
    for name in catalog.names("policy"):
        if home := catalog.presets("policy", name).get("world"):
            world = layers.build_part("env", {"name": home}, catalog)
            if not layers.build_policy({"name": name}, world, catalog).genes:
                worlds[name] = home
    return worlds


def locate(name: str) -> str:
    """The same subject, named so that it is found from any working directory."""
    shipped = name.startswith(("champion:", "baseline:"))
    return name if shipped else str(expand(name).absolute())


def read_subject(name: str, catalog: Catalog, generation: int | None = None) -> Stored:
    kind, _, short = name.partition(":")
    path = expand(name)
    if generation is not None and not path.is_dir():
        raise UserError(f"Only a run folder has generations, and {name} is none.")
    if kind == "baseline":
        return _read_baseline(short, catalog)
    if kind == "champion":
        if short not in champion_names():
            raise UserError(f"There is no {name}. {did_you_mean(short, champion_names())}")
        return _read_file(name, CHAMPIONS / f"{short}.pt")
    if path.is_dir():
        folder = subject_folder(path)
        return _read_run(name if folder.path == path else str(folder.path), folder, generation)
    if not path.exists():
        if name in champion_names():
            raise UserError(f"{name} does not exist. Did you mean champion:{name}?")
        raise UserError(
            f"{name} does not exist. Name a run folder, a .pt file, champion:NAME or baseline:NAME."
        )
    if path.suffix.lower() in (".pt2", ".onnx"):  # and loading a .pt2 can run code
        raise UserError(f"{name} holds a network without its world. Name its .pt or its run.")
    return _read_file(name, path)


def build_subject(
    stored: Stored, user: Layer, catalog: Catalog, beneath: Sequence[Layer] = ()
) -> Subject:
    """The stored subject under the user's overrides. `beneath` fills in what it leaves open."""
    upper, base = [*beneath, stored.layer, user], catalog.base()
    recipe = layers.recipe("env", layers.chosen("env", [base, *upper]), catalog)
    whole = layers.stack([base, recipe, *upper])
    world = layers.build_part("env", whole["env"], catalog)
    policy = layers.build_policy(whole["policy"], world, catalog)
    names = {part: whole[part]["name"] for part in ("env", "policy")}
    return Subject(stored.label, names, policy, fit_genome(stored, policy), stored.origin)


def fit_genome(stored: Stored, policy: Policy, may_drop_inputs: bool = False) -> Tensor:
    """The stored genome for this policy. A network gets zero weights for its new inputs."""
    old, new, genome = stored.architecture, _architecture(policy), stored.genome
    misfit = f"{stored.label} does not fit this world and policy:"
    for was, now in zip_longest(old.get("outputs", new["outputs"]), new["outputs"]):
        if was != now:
            raise UserError(f"{misfit} its outputs differ, with {was} in place of {now}.")
    if "sizes" in old and "sizes" in new and old.get("cell") != new.get("cell"):
        was, now = (side.get("cell", "Linear") for side in (old, new))
        raise UserError(f"{misfit} its layers are {was}, not {now}.")
    if isinstance(policy, ModulePolicy) and "parameters" in old:
        _require_same_module(stored, policy, misfit)
    if isinstance(policy, Network) and "sizes" in old:
        named = all(len(side.get("inputs", ())) == side["sizes"][0] for side in (old, new))
        if old["sizes"][named:] != new["sizes"][named:]:
            raise UserError(f"{misfit} its layers are {old['sizes']}, not {new['sizes']}.")
        if named and old["inputs"] != new["inputs"]:
            lost = [name for name in old["inputs"] if name not in new["inputs"]]
            if lost and not may_drop_inputs:
                raise UserError(f"{misfit} it reads {len(lost)} other inputs, such as {lost[0]}.")
            units = len(policy.first_layer(policy.first_genome())[0])
            genome = _match_inputs(genome, old["inputs"], new["inputs"], units)
    if len(genome) != policy.genes:
        raise UserError(f"{misfit} it has {len(genome)} genes, not {policy.genes}.")
    return genome


def starting_point(stored: Stored, policy: Policy) -> Tensor:
    """The genome to train on from. A network acts as before, whatever its input scaling."""
    if isinstance(policy, Network) and stored.folded is not None:
        old, new = stored.layer["policy"], plain(policy)
        if any(old.get(key, {}) != new[key] for key in ("input_centre", "input_scale")):
            folded = replace(stored, genome=stored.folded)
            return policy.unfolded(fit_genome(folded, policy, may_drop_inputs=True))
    return fit_genome(stored, policy, may_drop_inputs=True)


def _require_same_module(stored: Stored, policy: ModulePolicy, misfit: str) -> None:
    """The user's code may have changed since, and only the genes come from the file."""
    old, new = stored.architecture, _architecture(policy)
    for was, now in (old["inputs"], new["inputs"]), (old["parameters"], new["parameters"]):
        for a, b in zip_longest(*(s.items() if isinstance(s, dict) else s for s in (was, now))):
            if a != b:
                raise UserError(f"{misfit} it has {a} in place of {b}.")
    rebuilt = _concatenate(policy.module(stored.genome).state_dict())
    if stored.folded is not None and not (
        rebuilt.shape == stored.folded.shape
        and torch.allclose(rebuilt, stored.folded, atol=1e-6, equal_nan=True)
    ):
        raise UserError(f"{misfit} its buffers or frozen parameters differ from this module's.")


def _match_inputs(genome: Tensor, old: list[str], new: list[str], units: int) -> Tensor:
    weights, rest = genome.tensor_split([units * len(old)])
    padded = nn.functional.pad(weights.view(units, len(old)), (0, 1))
    columns = [old.index(name) if name in old else len(old) for name in new]
    return torch.cat([padded[:, columns].flatten(), rest])


def _architecture(policy: Policy) -> dict[str, Any]:
    world = policy.world
    return {"inputs": input_names(world), "outputs": list(world.outputs), **policy.architecture()}


def _concatenate(weights: dict[str, Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten().float() for tensor in weights.values()])


def _read_baseline(name: str, catalog: Catalog) -> Stored:
    home = name in catalog.names("policy") and catalog.presets("policy", name).get("world")
    if not home:
        hint = did_you_mean(name, baseline_worlds(catalog))
        raise UserError(f"There is no baseline:{name}. {hint}")
    return Stored(f"baseline:{name}", {"env": home, "policy": name}, torch.zeros(0))


def _read_run(label: str, folder: RunFolder, generation: int | None) -> Stored:
    if not folder.best.exists():
        raise UserError(f"{label} holds no best.pt, so it is no run or has no champion yet.")
    best = _read_file(label, folder.best)
    if generation is None:
        return best
    genome = read_generation_champion(folder.champions, generation)
    origin: dict[str, Any] = {
        "generation": generation,
        "seed": best.origin.get("seed"),
        "score": {},
    }
    return Stored(
        f"{label} at generation {generation}", best.layer, genome, best.architecture, origin
    )


def _read_file(label: str, path: Path) -> Stored:
    in_run = RunFolder(path.parent).best == path
    remedy = "`neuroevo resume` writes it again." if in_run else "Save a network's state_dict()."
    content = read_tensors(path, remedy)
    if isinstance(content, dict) and content and all(map(torch.is_tensor, content.values())):
        return _read_state_dict(label, content)
    record = check_version(path, content)
    try:
        layer = {key: Complete(record[key], name=record[key]["name"]) for key in ("env", "policy")}
        folded = _concatenate(record["state_dict"])
        genome = record.get("genome", folded)
        origin = {key: record[key] for key in record if key in ("generation", "seed", "score")}
        return Stored(label, layer, genome, dict(record["architecture"]), origin, folded)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is no exported genome. Name a best.pt or its folder.") from error


def _read_state_dict(label: str, weights: dict[str, Tensor]) -> Stored:
    shapes = [tuple(tensor.shape) for tensor in weights.values()]
    matrices = [shape for shape in shapes if len(shape) == 2]
    sizes = [shape[1] for shape in matrices[:1]] + [shape[0] for shape in matrices]
    expected = [shape for n, m in pairwise(sizes) for shape in ((m, n), (m,))]
    if shapes != expected:
        raise UserError(f"{label} is not the state dict of Linear layers with biases.")
    layer = {"policy": BareNetwork(name="mlp", hidden=sizes[1:-1])}
    parameters = _concatenate(weights)
    return Stored(label, layer, parameters, {"sizes": sizes}, folded=parameters)
