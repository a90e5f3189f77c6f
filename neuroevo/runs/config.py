"""Everything that a training run is set to do."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from torch.utils._pytree import tree_leaves

from envs_torch import World
from envs_torch.roles import has_sides
from envs_torch.settings import SettingError, require_range
from neuroevo.config import layers
from neuroevo.config.catalog import PARTS, Catalog
from neuroevo.config.layers import Layer
from neuroevo.config.pairing import paired, require_pair
from neuroevo.engines import Stream, episode_keys
from neuroevo.engines.function_world import sign_of
from neuroevo.engines.hardware import Hardware
from neuroevo.errors import UserError
from neuroevo.plain import playable
from neuroevo.policies import Policy
from neuroevo.schema import build, plain
from neuroevo.search import Search
from neuroevo.search.memory import memory_of, require_memory
from neuroevo.subjects import locate, read_subject
from neuroevo.subjects.evaluation import MAX_EPISODES, MAX_SEED

FEW_EPISODES = 2048  # that any world has room for
STATE_COPIES = 4  # since making a state takes more room than keeping it


@dataclass(frozen=True)
class Stop:
    """Totals for the whole run. The first that is reached ends it."""

    generations: int | None = None
    steps: int | None = None  # of training episodes; for a function, its evaluations
    seconds: float | None = None
    fitness: float | None = None  # of the champion on the validation episodes

    def __post_init__(self) -> None:
        lows = {"generations": 1, "steps": 1, "seconds": 0, "fitness": -float("inf")}
        for name, low in lows.items():
            if getattr(self, name) is not None:
                require_range(self, name, low=low)


@dataclass(frozen=True)
class Validation:
    episodes: int = 100
    finalists: int = 4
    share: float = 0.04  # validation's steps as a share of training's, which spaces the rounds
    every: int | None = None  # generations between rounds, in place of `share`

    def __post_init__(self) -> None:
        require_range(self, "episodes", low=1, high=MAX_EPISODES)
        require_range(self, "finalists", low=1, high=1000)
        require_range(self, "share", low=0, high=1)
        if self.every is not None:
            require_range(self, "every", low=1)


@dataclass(frozen=True)
class RunSettings(Hardware):
    episodes: int = 4  # that each genome plays in a generation
    seed: int = 0
    init: str | None = None
    gif: bool = True  # of the champion, in TensorBoard
    stop: Stop = field(default_factory=Stop)
    validation: Validation = field(default_factory=Validation)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "episodes", low=1, high=MAX_EPISODES)
        require_range(self, "seed", low=0, high=MAX_SEED)


@dataclass(frozen=True)
class Config:
    names: dict[str, str]  # of the env, the policy and the search
    world: World
    policy: Policy
    search: Search
    run: RunSettings

    @property
    def sign(self) -> int:
        return sign_of(self.world)

    @property
    def parts(self) -> dict[str, Any]:
        return dict(zip(PARTS, (self.world, self.policy, self.search), strict=True))

    def to_layer(self) -> Layer:
        sections = {part: layers.describe(self.names[part], self.parts[part]) for part in PARTS}
        return sections | plain(self.run)


def compose(user: Layer, catalog: Catalog) -> Config:
    """The config of a new run: the world's recipe, an experiment, then the user's overrides."""
    user = dict(user)
    name = user.pop("experiment", None)
    upper = [layers.recipe("experiment", str(name), catalog) if name else {}, user]
    if init := layers.stack(upper).get("init"):
        upper = [_inherited(str(init), upper, catalog), *upper, {"init": locate(str(init))}]
    whole = layers.stack(paired(layers.with_recipe(upper, catalog), catalog))
    whole |= {part: dict(whole[part]) for part in PARTS if part in whole}  # OmegaConf's only kind
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(whole), resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    return build_config(resolved, catalog)


def build_config(layer: Layer, catalog: Catalog) -> Config:
    if missing := [part for part in PARTS if part not in layer]:
        raise UserError(f"The config names no {missing[0]}.")
    world = layers.build_part("env", layer["env"], catalog)
    policy = layers.build_policy(layer["policy"], world, catalog)
    search = layers.build_part("search", layer["search"], catalog)
    names = {part: layer[part]["name"] for part in PARTS}
    require_pair(policy, search, names)
    known = Config(names, world, policy, search, RunSettings()).to_layer()
    for key in {"experiment", "out"} & layer.keys():
        raise UserError(f"{key}= goes on the command line, and not in a config file.")
    layers.refuse_unknown(layer, known | dict.fromkeys(("experiment", "out")))
    settings = {key: layer[key] for key in layer if key not in PARTS}
    config = Config(names, world, policy, search, build(RunSettings, settings))
    _check_fit(config)
    return config


def _inherited(init: str, upper: list[Layer], catalog: Catalog) -> Layer:
    """A run that starts from a subject takes its policy, and its world unless another is named."""
    stored = read_subject(init, catalog).layer
    if "${" in repr(stored):
        raise UserError(f"init={init} holds a ${{...}}, and a stored one is never resolved.")
    return {**stored, "env": {}} if layers.chosen("env", upper) else stored


def _check_fit(config: Config) -> None:
    world, genes = config.world, config.policy.genes
    if not genes:
        name = config.names["policy"]
        raise UserError(f"policy={name} has no genes to evolve. Try: neuroevo eval baseline:{name}")
    if world.agents and world.genome_per_agent and not has_sides(world.for_evaluation()):
        try:
            config.search.check_teams(world.agents)
        except SettingError as error:
            raise UserError(f"search.{error}") from error
    capacity = memory_of(config.run.torch_device)
    require_memory(config.search, config.names["search"], genes, config.run.episodes, capacity)
    _check_episodes(world, "episodes", config.run.episodes, capacity)
    judged, validation = world.for_evaluation(), config.run.validation
    _check_episodes(judged, "validation.episodes", validation.episodes, capacity)


def _check_episodes(world: World, key: str, count: int, capacity: float) -> None:
    """The first states of all these episodes are held at once."""
    if count <= FEW_EPISODES:
        return
    keys = episode_keys(0, Stream.TRAINING, 2)
    leaves = tree_leaves([playable(variant).reset(keys, 1) for variant in world.variants])
    # A table that the episodes share is expanded, with a stride of 0.
    size = sum(leaf[0].nbytes for leaf in leaves if leaf.stride(0)) / len(world.variants)
    if STATE_COPIES * size * count > capacity:
        raise UserError(
            f"{key}={count} needs more memory than this machine has ({capacity / 2**30:,.1f} GB). "
            f"Use at most {int(capacity // (STATE_COPIES * size))}."
        )
