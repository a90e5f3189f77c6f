"""Runs every check on every variant of a world."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import World
from neuroevo.blame import blaming
from neuroevo.checks import devices, engines, interface, numbers, purity, survey
from neuroevo.checks.probe import Probe
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.engines.seating import for_every_role
from neuroevo.errors import UserError
from neuroevo.plain import same
from neuroevo.policies import Policy
from neuroevo.policies.mlp import MLP

STEPS = 60


class Check(NamedTuple):
    title: str
    run: Callable[[Probe], Iterator[str]]
    needs: str | None = None  # the check that must pass before this one can tell anything
    # Lists what is wrong line by line, also while a check that this one needs is failing.
    survey: Callable[[Probe], Iterator[str]] | None = None


CHECKS = {
    "declarations": Check("inputs, outputs and limits are declared", interface.declarations),
    "reset": Check("reset gives a state for each key", interface.first_states, "declarations"),
    "shapes": Check("shapes and dtypes are as declared, and stay so", interface.shapes, "reset"),
    "purity": Check("the functions are pure", purity.purity, "shapes"),
    "independence": Check("no episode depends on its batch", purity.independence, "purity"),
    "batching": Check(
        "the batched engine plays it", engines.batching, "independence", survey.batching
    ),
    "devices": Check("no tensor stays behind on the CPU", devices.devices, "batching"),
    "fusion": Check("it fuses into one kernel", engines.fusion, "batching", survey.fusion),
    "agreement": Check("fused and eager steps agree", engines.agreement, "fusion"),
    "numbers": Check("no NaN appears", numbers.numbers, "shapes"),
    "scene": Check("its scenes can be drawn", interface.scenes, "shapes"),
}


class Outcome(NamedTuple):
    title: str
    faults: tuple[str, ...] = ()
    skipped: bool = False

    @property
    def passed(self) -> bool:
        return not (self.faults or self.skipped)

    def __str__(self) -> str:
        mark = "FAIL" if self.faults else "skip" if self.skipped else "ok"
        details = [f"      {line}" for fault in self.faults for line in fault.splitlines()]
        return "\n".join([f"{mark:<5} {self.title}", *details])


@dataclass(frozen=True)
class Report:
    outcomes: dict[str, Outcome]

    @property
    def faults(self) -> list[str]:
        return [fault for outcome in self.outcomes.values() for fault in outcome.faults]

    def __str__(self) -> str:
        return "\n".join(map(str, self.outcomes.values()))


def check_world(
    world: World,
    policy: Policy | None = None,
    *,
    genome: Tensor | None = None,
    hardware: Hardware | None = None,
    steps: int = STEPS,
    on_outcome: Callable[[Outcome], None] | None = None,
    without: Collection[str] = (),
    built: Engines | None = None,
) -> Report:
    """Checks each variant of the world, for training and for evaluation.

    The policy is a small MLP by default, or one for each role.
    Its genomes are random, but for `genome`, with which a
    trained player can reach more of the world. About `steps` steps are repeated in eager torch.
    The checks in `without` are left out, and hold up no other.
    """
    hardware, built = hardware or Hardware(), built or Engines()
    unwanted = {"fusion"} if hardware.engine == "batched" else set()
    if "fusion" not in {*unwanted, *without}:
        hardware = replace(hardware, engine="fused")
    probes: list[Probe] = []
    outcomes: dict[str, Outcome] = {}
    for name, (title, run, needs, lister) in CHECKS.items():
        while needs and needs in without:
            needs = CHECKS[needs].needs
        if name in {*unwanted, *without} or (needs and not outcomes[needs].passed):
            outcomes[name] = Outcome(title, skipped=True)
        else:
            faults: list[str] = []
            try:
                with blaming(f"the check of {name}"), torch.no_grad():
                    probes = probes or _probes(world, policy, genome, hardware, steps, built)
                    for probe in probes:
                        faults.extend(run(probe))
            except UserError as fault:
                faults.append(str(fault))
            outcomes[name] = Outcome(title, tuple(dict.fromkeys(faults)))
        wanted = name not in {*unwanted, *without}
        if lister and wanted and outcomes["shapes"].passed and not outcomes[name].passed:
            with torch.no_grad():
                found = [finding for probe in probes for finding in lister(probe)]
            outcomes[name] = _with_findings(outcomes, name, found)
        if on_outcome:
            on_outcome(outcomes[name])
    return Report(outcomes)


def _with_findings(outcomes: dict[str, Outcome], name: str, findings: list[str]) -> Outcome:
    """A line is reported once, by the first check to find it."""
    outcome = outcomes[name]
    known = {_line(fault) for one in outcomes.values() for fault in one.faults} | {None}
    for finding in findings:
        if _line(finding) not in known:
            known.add(_line(finding))
            outcome = Outcome(outcome.title, (*outcome.faults, finding))
    return outcome


def _line(fault: str) -> str | None:
    return next(iter(re.findall(r"\n  at .*", fault)), None)


def _probes(
    world: World,
    policy: Policy | None,
    genome: Tensor | None,
    hardware: Hardware,
    steps: int,
    built: Engines,
) -> list[Probe]:
    probes: list[Probe] = []
    for home in (world, world.for_evaluation()):
        player = (policy or for_every_role(world, MLP)).in_world(home)
        for variant in home.variants:
            if not any(same(probe.world, variant) for probe in probes):
                probes.append(Probe(player, variant, hardware, steps, genome, built))
    return [replace(probe, steps=max(1, steps // len(probes))) for probe in probes]
