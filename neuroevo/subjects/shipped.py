"""The champions, worlds and baselines that come with the package."""

from pathlib import Path

from neuroevo.config import layers
from neuroevo.config.catalog import Catalog

CHAMPIONS = Path(__file__).parents[1] / "champions"


def champion_names() -> list[str]:
    return sorted(file.stem for file in CHAMPIONS.glob("*.pt"))


def torch_worlds(catalog: Catalog) -> list[str]:
    """The shipped worlds that are written in torch, and so play on every engine."""
    targets = {name: catalog.presets("env", name).get("_target_") for name in catalog.names("env")}
    return [name for name, target in targets.items() if str(target).startswith("envs_torch.")]


def home_world(policy: str, catalog: Catalog) -> layers.Layer:
    """The world that a policy names, with any settings that its class needs there."""
    settings = getattr(catalog.find_class("policy", policy), "BASELINE_ENV", {})
    return {"name": catalog.presets("policy", policy)["world"], **settings}


def baseline_worlds(catalog: Catalog) -> dict[str, str]:
    """The world of each policy that names one and has no genes."""
    worlds = {}
    for name in catalog.names("policy"):
        if home := catalog.presets("policy", name).get("world"):
            world = layers.build_part("env", home_world(name, catalog), catalog)
            if not layers.build_policy({"name": name}, world, catalog).genes:
                worlds[name] = home
    return worlds
