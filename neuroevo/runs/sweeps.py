"""A sweep: one run for each combination of values, each in a subfolder named after them."""

import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from neuroevo.config import layers
from neuroevo.config.catalog import Catalog, identity
from neuroevo.config.layers import Layer
from neuroevo.config.training import Config, compose
from neuroevo.errors import UserError
from neuroevo.hardware import Engines
from neuroevo.runs.display import Display
from neuroevo.runs.folder import RunFolder
from neuroevo.runs.jobs import Run, carry_on, folder_name, resumed_config, starting_genome
from neuroevo.storage import write_yaml

MAX_VALUE_LENGTH = 40


def start_sweep(
    jobs: Sequence[Mapping[str, Any]],
    swept: Sequence[str],
    out: Path | None,
    catalog: Catalog,
    display: Display,
) -> tuple[Path, list[Run]]:
    """Checks every job before the first starts."""
    configs = [compose(layers.user_layer(job, catalog), catalog) for job in jobs]
    for config in configs:
        starting_genome(config, catalog)
    names = job_names(jobs, swept)
    world = folder_name(identity(configs[0].names["env"]))
    sweep = RunFolder(out) if out else RunFolder.create(Path("runs"), f"{world}_sweep")
    folders = [RunFolder(sweep.path / name) for name in names]
    sweep.require_unused()
    with sweep.locked():
        for folder in (sweep, *folders):
            if folder.read_status().get("state") != "pending":  # left by a sweep that never began
                folder.require_unused()
        _store_configs(folders, configs)
        write_yaml(sweep.sweep, {"swept": list(swept), "jobs": names})
        return sweep.path, _run_jobs(sweep, configs, catalog, display)


def resume_sweep(sweep: RunFolder, user: Layer, catalog: Catalog, display: Display) -> list[Run]:
    with sweep.locked():
        configs = [resumed_config(folder, user, catalog) for folder in sweep.jobs()]
        _store_configs(sweep.jobs(), configs)  # the overrides outlive an interruption
        return _run_jobs(sweep, configs, catalog, display)


def job_names(jobs: Sequence[Mapping[str, Any]], swept: Sequence[str]) -> list[str]:
    """Such as `mutation_rate-0.03_seed-1`. Jobs that would share a name are numbered."""
    last_parts = Counter(key.rpartition(".")[2] for key in swept)

    def label(key: str, value: Any) -> str:
        short = key.rpartition(".")[2]
        sign = "-" if str(value).startswith("-") else ""
        text = sign + folder_name(str(value))[-MAX_VALUE_LENGTH:]
        return f"{short if last_parts[short] == 1 else key}-{text}"

    names = ["_".join(label(key, job[key]) for key in swept)[:200] or "run" for job in jobs]
    taken = Counter(name.casefold() for name in names)
    return [
        name if taken[name.casefold()] == 1 else f"{name}_{number}"
        for number, name in enumerate(names, 1)
    ]


def _store_configs(folders: list[RunFolder], configs: list[Config]) -> None:
    for folder, config in zip(folders, configs, strict=True):
        with folder.locked():
            if not folder.status.exists():
                folder.write_status({"state": "pending"})
            write_yaml(folder.config, config.to_layer())


def _run_jobs(
    sweep: RunFolder, configs: list[Config], catalog: Catalog, display: Display
) -> list[Run]:
    engines, runs = Engines(), []
    with display.offering_resume(sweep.path):
        for number, (folder, config) in enumerate(zip(sweep.jobs(), configs, strict=True), 1):
            display.note(f"[{number}/{len(configs)}] {folder.path.name}")
            try:
                runs.append(carry_on(folder, config, catalog, engines, display))
            except Exception as error:  # one failed job spoils no other
                display.note(str(error) if isinstance(error, UserError) else traceback.format_exc())
                failure = {"state": "failed", "error": f"{type(error).__name__}: {error}"}
                runs.append(Run(folder.path, failure))
                if folder.read_status().get("state") == "pending":
                    folder.write_status(failure)
    return runs
