"""Lets a subject from a torch world play in the Gymnasium environment that the world imitates."""

from neuroevo.config import layers
from neuroevo.config.catalog import Catalog, identity
from neuroevo.config.layers import Layer
from neuroevo.engines.external import ExternalWorld
from neuroevo.subjects.outline import outline_inputs
from neuroevo.subjects.subject import Stored


def twin_id(world: str, catalog: Catalog) -> str | None:
    """The environment that a world of this name says it imitates."""
    return getattr(catalog.find_class("env", world), "TWIN", None)


def twin_settings(stored: Stored, section: Layer, catalog: Catalog) -> Layer:
    """What the `env` section needs besides, if it moves the subject from torch to Gymnasium."""
    home, names = layers.chosen("env", [stored.layer]), stored.architecture
    if not home or identity(home) == identity(section["name"]) or "outputs" not in names:
        return {}
    kind = catalog.find_class("env", section["name"])
    if not (issubclass(kind, ExternalWorld) and hasattr(kind, "plays_twins")):
        return {}
    if "action_space" in names or list(names["outputs"][:1]) == ["action_0"]:  # from Gymnasium
        return {}
    policy = stored.layer.get("policy", {})
    groups = (*policy.get("input_centre", ()), *policy.get("input_scale", ()))
    inputs = {group: list(own) for group, own in outline_inputs(names["inputs"], groups).items()}
    settings: Layer = {"twin": {"inputs": inputs, "outputs": list(names["outputs"])}}
    # A user's own world is not imported just for this.
    unsaid = section["name"] == "gym" and "id" not in section and home in catalog.names("env")
    if unsaid and (twin := twin_id(home, catalog)):
        settings["id"] = twin
    return settings
