"""Everything that a training run is set to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from envs_torch import World
from envs_torch.roles import has_sides, seen_by
from envs_torch.settings import SettingError, require_range
from neuroevo.config import gpu_sizes, layers
from neuroevo.config.catalog import PARTS, Catalog
from neuroevo.config.layers import Layer
from neuroevo.config.pairing import paired, require_pair
from neuroevo.config.roles import naming_role, with_roles
from neuroevo.engines import Stream, episode_keys
from neuroevo.engines.function_world import sign_of
from neuroevo.engines.hardware import Hardware
from neuroevo.engines.seating import Seating
from neuroevo.errors import UserError
from neuroevo.plain import playable
from neuroevo.policies import Policy
from neuroevo.schema import build, plain
from neuroevo.search import Search
from neuroevo.search.memory import memory_of, require_memory
from neuroevo.store.folder import RunFolder
from neuroevo.store.nesting import ROLE_PARTS, from_sections, is_part, role_prefix, sections
from neuroevo.subjects import Subject, locate
from neuroevo.subjects.evaluation import MAX_EPISODES, MAX_SEED
from neuroevo.subjects.fixed_opponents import located, read_opponents
from neuroevo.subjects.naming import read_named
from neuroevo.subjects.reading import whole_layer
from neuroevo.subjects.twins import twin_settings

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
    sized_for: Literal["auto", "cpu", "gpu"] = "auto"  # which of the recipe's sizes a new run takes
    seed: int = 0
    init: str | None = None
    opponents: tuple[str, ...] = ()  # subjects that genomes meet, beside each other
    opponent_share: float = 0.5  # of the games, and of the choice of champion
    gif: bool = True  # of the champion, in TensorBoard
    stop: Stop = field(default_factory=Stop)
    validation: Validation = field(default_factory=Validation)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "episodes", low=1, high=MAX_EPISODES)
        require_range(self, "seed", low=0, high=MAX_SEED)
        require_range(self, "opponent_share", low=0, high=1)


@dataclass(frozen=True)
class Config:
    """With roles, `policy` seats all of theirs, and `names` and `search` are the first role's."""

    names: dict[str, str]  # of the env, the policy and the search
    world: World
    policy: Policy
    search: Search
    run: RunSettings
    roles: dict[str, "Config"] = field(default_factory=dict)
    notice: str = field(default="", compare=False)  # of how a new run was sized
    opponents: dict[str, Subject] = field(default_factory=dict, compare=False)  # by name

    @property
    def sign(self) -> int:
        return sign_of(self.world)

    @property
    def by_role(self) -> dict[str | None, "Config"]:
        """The config of each population. In a world without roles, the one has no name."""
        return dict[str | None, Config](self.roles.items()) or {None: self}

    @property
    def fixed_opponents(self) -> list[Subject]:
        """As they are listed, if they have a share."""
        return [self.opponents[name] for name in self.run.opponents if self.run.opponent_share]

    @property
    def parts(self) -> dict[str, tuple[str, Any]]:
        """Each with its name, under the key of its section."""
        parts: dict[str, tuple[str, Any]] = {"env": (self.names["env"], self.world)}
        for role, own in self.by_role.items():
            for part in ROLE_PARTS:
                parts[role_prefix(role) + part] = own.names[part], getattr(own, part)
        return parts

    def to_layer(self) -> Layer:
        described = {key: layers.describe(*named) for key, named in self.parts.items()}
        return from_sections(described) | plain(self.run)

    def subject(self, label: str, lineup: Tensor, origins: Sequence[Layer] = ()) -> Subject:
        """The first role's, with the rest as its `others`. `lineup` has all their genes."""
        genomes = lineup.split([own.policy.genes for own in self.by_role.values()])
        given = zip(self.by_role.values(), genomes, origins or [{}] * len(genomes), strict=True)
        first, *others = (
            Subject(
                label,
                {part: own.names[part] for part in ("env", "policy")},
                own.policy,
                genes,
                origin,
            )
            for own, genes, origin in given
        )
        return replace(first, others=tuple(others))


def compose(user: Layer, catalog: Catalog) -> Config:
    """The config of a new run: the world's recipe, an experiment, then the user's overrides."""
    return config_of(layers_of(user, catalog), catalog)


def layers_of(user: Layer, catalog: Catalog) -> list[Layer]:
    user = dict(user)
    name = user.pop("experiment", None)
    upper = [layers.recipe("experiment", str(name), catalog) if name else {}, user]
    if init := layers.stack(upper).get("init"):
        upper = [_inherited(str(init), upper, catalog), *upper, {"init": locate(str(init))}]
    return layers.with_recipe(upper, catalog)


def config_of(given: Sequence[Layer], catalog: Catalog) -> Config:
    whole = layers.stack(paired(given, catalog))
    whole.pop(gpu_sizes.KEY, None)
    whole["opponents"] = located(layers.opponent_names(whole.get("opponents"), catalog), catalog)
    world = layers.build_part("env", _resolved(whole)["env"], catalog)
    return build_config(_resolved(with_roles(whole, given, world, catalog)), catalog, world)


def build_config(
    layer: Layer, catalog: Catalog, world: World | None = None, folder: RunFolder | None = None
) -> Config:
    """`world` is the layer's, if that has been built already, and `folder` a stored run's."""
    needed = ("env",) if layer.get("roles") else PARTS
    if missing := [part for part in needed if part not in layer]:
        raise UserError(f"The config names no {missing[0]}.")
    world = world or layers.build_part("env", layer["env"], catalog)
    configs = {}
    for role, own in (layer.get("roles") or {None: layer}).items():
        with naming_role(role):
            policy = layers.build_policy(own["policy"], seen_by(world, role), catalog)
            search = layers.build_part("search", own["search"], catalog)
            names = {part: (layer | own)[part]["name"] for part in PARTS}
            require_pair(policy, search, names)
        configs[role] = Config(names, world, policy, search, RunSettings())
    known = next(iter(configs.values())).to_layer() | dict.fromkeys(layer.keys() & {"roles"})
    for key in {"experiment", "out"} & layer.keys():
        raise UserError(f"{key}= goes on the command line, and not in a config file.")
    layers.refuse_unknown(layer, known | dict.fromkeys(("experiment", "out")))
    run = build(RunSettings, {key: layer[key] for key in layer if key not in (*PARTS, "roles")})
    configs = {role: replace(own, run=run) for role, own in configs.items()}
    first = next(iter(configs.values()))
    if None not in configs:
        seating = Seating(world, tuple(own.policy for own in configs.values()))
        first = replace(first, policy=seating, roles=configs)
    _check_fit(first)
    opponents = read_opponents(run.opponents, world, first.names["env"], catalog, folder)
    return replace(first, opponents=opponents)


def _resolved(whole: Layer) -> Layer:
    """With each `${...}` in its place."""
    flat = sections(whole)
    flat |= {
        key: dict(flat[key]) for key in flat if is_part(str(key)) and isinstance(flat[key], dict)
    }
    held: dict[bytes, list[float]] = {}  # OmegaConf takes seconds over a long list

    def hold(numbers: Any) -> Any:
        if not _is_long_list(numbers):
            return numbers
        held[name := b"list %d" % len(held)] = list(numbers)
        return name

    short = tree_map(hold, from_sections(flat), is_leaf=_is_long_list)
    try:  # on plain dicts, which are OmegaConf's only kind
        resolved = OmegaConf.to_container(OmegaConf.create(short), resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    return tree_map_only(bytes, lambda name: held.get(name, name), resolved)


def _is_long_list(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 1000 and {*map(type, value)} <= {int, float}


def _inherited(init: str, upper: list[Layer], catalog: Catalog) -> Layer:
    """A run that starts from a subject takes its policy, and its world unless another is named."""
    layer = whole_layer(stored := read_named(init, catalog))
    if name := layers.chosen("env", upper):
        twin = twin_settings(stored, {"name": name}, catalog) if stored.architecture else {}
        layer = {**layer, "env": {"name": name, **twin} if twin else {}}
    if "${" in repr(layer):
        raise UserError(f"init={init} holds a ${{...}}, and a stored one is never resolved.")
    return layer


def _check_fit(config: Config) -> None:
    world, capacity = config.world, memory_of(config.run.torch_device)
    for role, own in config.by_role.items():
        with naming_role(role):
            _check_population(own, capacity)
    _check_episodes(world, "episodes", config.run.episodes, capacity)
    judged, validation = world.for_evaluation(), config.run.validation
    _check_episodes(judged, "validation.episodes", validation.episodes, capacity)


def _check_population(config: Config, capacity: float) -> None:
    world, genes = config.world, config.policy.genes
    if not genes:
        name = config.names["policy"]
        raise UserError(f"policy={name} has no genes to evolve. Try: neuroevo eval baseline:{name}")
    if world.agents and world.genome_per_agent and not has_sides(world.for_evaluation()):
        try:
            config.search.check_teams(world.agents)
        except SettingError as error:
            raise UserError(f"search.{error}") from error
    require_memory(config.search, config.names["search"], genes, config.run.episodes, capacity)


def episodes_bytes(world: World, count: int) -> float:
    """The first states of all these episodes are held at once."""
    if count <= FEW_EPISODES:
        return 0
    keys = episode_keys(0, Stream.TRAINING, 2)
    leaves = tree_leaves([playable(variant).reset(keys, 1) for variant in world.variants])
    # A table that the episodes share is expanded, with a stride of 0.
    size = sum(leaf[0].nbytes for leaf in leaves if leaf.stride(0)) / len(world.variants)
    return STATE_COPIES * size * count


def _check_episodes(world: World, key: str, count: int, capacity: float) -> None:
    if (needed := episodes_bytes(world, count)) > capacity:
        raise UserError(
            f"{key}={count} needs more memory than this machine has ({capacity / 2**30:,.1f} GB). "
            f"Use at most {int(capacity // (needed / count))}."
        )
