"""The checks that a user's world must pass before it trains."""

from neuroevo.blame import AuthorError
from neuroevo.checks.suite import check_world
from neuroevo.engines.external import ExternalWorld
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.engines.seating import policies_of
from neuroevo.plain import same
from neuroevo.policies import Policy

STEPS = 30
SHIPPED = "envs_torch.", "neuroevo."


def require_sound(policy: Policy, hardware: Hardware, engines: Engines, drawn: bool) -> list[str]:
    """Raises on all that would make a result wrong, or the run fail late. Gives lesser findings.

    The scene counts only if it is to be `drawn`. Choosing the engine tries fusion and the device.
    """
    world = policy.world
    kinds = type(world), *(getattr(one, "MAKE", type(one)) for one in policies_of(policy))
    if isinstance(world, ExternalWorld) or all(k.__module__.startswith(SHIPPED) for k in kinds):
        return []
    if any(same(policy, known) for known in engines.checked):
        return []
    without = {"devices", "fusion", "agreement", *([] if drawn else ["scene"])}
    report = check_world(
        world, policy, hardware=hardware, steps=STEPS, without=without, built=engines
    )
    failed = {name: outcome for name, outcome in report.outcomes.items() if outcome.faults}
    lesser = failed.pop("numbers", None)  # a fitness that is not finite ranks last
    if failed.keys() == {"batching"} and engines.get(world, policy, hardware).name == "fused":
        failed = {}
    if failed:
        findings = "\n".join(map(str, failed.values()))
        raise AuthorError(f"{type(world).__name__} fails `neuroevo check`:\n{findings}")
    engines.checked.append(policy)
    return list(lesser.faults) if lesser else []
