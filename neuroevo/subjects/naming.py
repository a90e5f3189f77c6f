"""Two more ways to name a subject: a run's generation, and a scripted policy's class."""

import re
from dataclasses import replace

import torch

from envs_torch.settings import expand
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.errors import UserError
from neuroevo.policies import Policy
from neuroevo.subjects.reading import read_subject
from neuroevo.subjects.subject import Stored, Subject

Named = str | Subject | Policy | type[Policy]


def split_generation(name: str) -> tuple[str, int | None]:
    """`runs/a@20` is generation 20 of `runs/a`, unless a file has that very name."""
    found = re.fullmatch(r"(.+)@([0-9]{1,12})", name)
    return (found[1], int(found[2])) if found and not expand(name).exists() else (name, None)


def is_script(name: Named) -> bool:
    if isinstance(name, str):
        return bool(re.fullmatch(r".+\.py:\w+", name)) and not expand(name).exists()
    return not isinstance(name, Subject)


def read_named(name: Named, catalog: Catalog, generation: int | None = None) -> Stored:
    if is_script(name):
        layer = user_layer({"policy": name}, catalog)
        label = name if isinstance(name, str) else layer["policy"]["name"].rpartition(":")[2]
        return Stored(label, layer, torch.zeros(0))
    assert isinstance(name, str | Subject)
    run, own = split_generation(name) if isinstance(name, str) else (name, None)
    if own is None:
        return _read(run, catalog, generation)
    if generation is not None:
        raise UserError(f"{name} names a generation already. Leave out --generation.")
    try:
        return _read(run, catalog, own)
    except UserError as error:
        raise UserError(str(error).replace("--generation", f"The generation of {name}")) from error


def _read(name: str | Subject, catalog: Catalog, generation: int | None) -> Stored:
    """A generation has no score, but is among rivals or partners as its run's champion is."""
    stored = read_subject(name, catalog, generation)
    if generation is None:
        return stored
    against = (read_subject(name, catalog).origin.get("score") or {}).get("against")
    return (
        replace(stored, origin=stored.origin | {"score": {"against": against}})
        if against
        else stored
    )
