"""Starts a sweep, over a grid or under a sweeper that searches, or carries one on."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from envs_torch.settings import expand
from neuroevo.config import overrides as grammar
from neuroevo.config.catalog import Catalog
from neuroevo.config.overrides import key_of
from neuroevo.engines.hardware import Hardware
from neuroevo.errors import UserError
from neuroevo.runs.display import Display
from neuroevo.runs.results import Run, Sweep
from neuroevo.schema import typed
from neuroevo.storage import read_yaml
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.standings import ranked, read_jobs
from neuroevo.sweeps.board import noticing
from neuroevo.sweeps.criteria import parse_criterion
from neuroevo.sweeps.grid import crossed, label
from neuroevo.sweeps.plan import Plan, job_names
from neuroevo.sweeps.plugins import Hydra, split_overrides
from neuroevo.sweeps.resuming import reopen
from neuroevo.sweeps.space import Space, is_searched
from neuroevo.sweeps.tournament import played_jobs
from neuroevo.sweeps.trials import Trials

Words = dict[str, Any]

MORE_TRIALS = "To carry a search on, repeat its `train -m` command with the same out."


def start_sweep(
    overrides: Sequence[str], over: Any, settings: Words, catalog: Catalog, display: Display
) -> Sweep:
    hydras, words = split_overrides(overrides)
    hydra = Hydra(hydras, catalog, display)
    said = set(map(key_of, words))
    words = [*(word for word in hydra.params if key_of(word) not in said), *words]
    searched = [word for word in words if hydra.searches and is_searched(word)]
    grid, swept = crossed(*grammar.parse_sweep([w for w in words if w not in searched]), over)
    if fixed := [key for key in (*swept, *over, *map(key_of, searched)) if key in settings]:
        raise UserError(f"{fixed[0]} is both swept and given as a keyword.")
    grid = [job | settings for job in grid]
    out, *_ = [job.pop("out", None) for job in grid]
    replace, *_ = [typed(job.pop("replace", False), bool, "replace") for job in grid]
    by, *_ = [parse_criterion(job.pop("by", None)) for job in grid]
    if "by" in (*swept, *map(key_of, searched)):
        raise UserError("by takes one metric.")
    if by and not hydra.searches:
        raise UserError(
            "by= steers a search. A grid is ranked later: `neuroevo report SWEEP --by`."
        )
    # Only the sweeper knows its next trials, so a search is carried on by repeating its command.
    again = [word for word in overrides if key_of(word) != "out"] if hydra.searches else None
    offer = partial(display.offering_repeat, again) if again else hydra.offering_resume
    folder = expand(out) if out else None
    with Plan(folder, catalog, display, offer, hydra.searches, replace) as plan:
        if hydra.searches:
            runs = Trials(grid, swept, by, plan, hydra, catalog, display).search(Space(searched))
        else:
            configs = plan.check_grid(grid, swept)  # all of them, before the first starts
            values = [{key: label(key, job[key]) for key in swept} for job in grid]
            jobs = plan.add(job_names(values, swept), values, configs)
            with noticing(RunFolder(jobs[0].folder.path.parent)):
                runs = hydra.launch(jobs)
        _hold_tournament(RunFolder(runs[0].path.parent), catalog, display)
    return Sweep(runs[0].path.parent, runs)


def resume_sweep(
    sweep: RunFolder,
    overrides: Sequence[str],
    settings: Words,
    catalog: Catalog,
    display: Display,
) -> Sweep:
    hydras, words = split_overrides(overrides)
    hydra = Hydra(hydras, catalog, display)
    if hydra.searches:
        raise UserError(f"resume adds no trials. {MORE_TRIALS}")
    with sweep.locked(), hydra.offering_resume(sweep):
        jobs, spoiled = reopen(sweep, words, settings, catalog)
        if read_yaml(sweep.sweep).get("searched"):
            display.note(f"This finishes the trials that began. {MORE_TRIALS}")
        for name, error in spoiled.items():
            display.note(f"{name} is left out: {error}")
        with noticing(sweep):
            runs = {run.path.name: run for run in (hydra.launch(jobs) if jobs else [])}
        _hold_tournament(sweep, catalog, display)
        for name, error in spoiled.items():
            runs[name] = Run(sweep.path / name, {"state": "failed", "error": str(error)})
        return Sweep(sweep.path, [runs[job.path.name] for job in sweep.jobs()])


def _hold_tournament(sweep: RunFolder, catalog: Catalog, display: Display) -> None:
    """Where the champions must meet. A failure loses nothing, since `report` plays it too."""
    jobs = []
    with suppress(UserError, OSError):  # a damaged job has been reported
        jobs = read_jobs(sweep)
    if not any(job.awaits_tournament for job in jobs):
        return
    display.note("The champions play each other.")
    first = ranked(jobs)[0]
    device = "cpu" if first.status.get("device") == "cpu" else "auto"
    engine: Any = "batched" if first.settings.get("engine") == "batched" else "auto"
    try:
        played_jobs(sweep, catalog, Hardware(device, engine))
    except UserError as error:
        display.note(f"Their tournament failed: {error}")
