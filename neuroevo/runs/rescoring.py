"""Finds out on resuming whether the stored scores still hold, and replaces them if not."""

from collections.abc import Collection
from typing import Any

from neuroevo.config.trust import digest_of
from neuroevo.engines.hardware import torch_threads
from neuroevo.rules import code_digest, rules_digest, score_stamp, without_retired_digests
from neuroevo.runs.config import Config
from neuroevo.runs.evolution import Evolution
from neuroevo.store.nesting import without_role

MEASURES = ("episodes", "validation.episodes", "search.axes")  # they change scores, and no rule


def digests_of(config: Config) -> dict[str, str]:
    """What a checkpoint holds of the rules that gave its scores."""
    world = config.world
    digests = score_stamp(world) | {
        "training_rules": rules_digest(world),
        "policy_code": "".join(code_digest(own.policy) for own in config.by_role.values()),
    }
    if listed := config.fixed_opponents:
        players = [one for opponent in listed for one in (opponent, *opponent.others)]
        each = [digest_of(code_digest(one.policy), one.genome) for one in players]
        digests["opponents"] = digest_of([config.run.opponent_share, *each])
    return digests


def rescore(
    evolution: Evolution, checkpoint: dict[str, Any], now: dict[str, str], changed: Collection[str]
) -> dict[str, Any] | None:
    """The record of it, if any score was stale. `changed` has the keys of changed settings."""
    judge, sign = evolution.judge, evolution.config.sign
    checkpoint = without_retired_digests(checkpoint)
    differing = {name for name in now if checkpoint.get(name, now[name]) != now[name]}
    causes = [f"{key} has changed" for key in changed if key.startswith("env.")]
    if "code" in differing:
        causes.append("the world's code or data has changed")
    elif differing & {"rules", "training_rules"} and not causes:
        causes.append("a file that the world reads has changed")
    if "policy_code" in differing:
        causes.append("the policy's code has changed")
    if checkpoint.get("opponents") != now.get("opponents"):
        causes.append("the opponents have changed")
    measures = [f"{key} has changed" for key in changed if without_role(key) in MEASURES]
    if not causes and "validation.episodes" not in changed and (cause := judge.staleness()):
        causes.append(cause)
    before = evolution.champion.score(sign)
    with torch_threads(1):
        if causes or measures or "rules" not in checkpoint:  # it may be older than the digests
            evolution.rescore_search()
        if not causes + measures:
            return None
        judge.rescore(evolution.favourites())
    after = evolution.champion.score(sign)
    return {"because": causes + measures, "validation_before": before, "validation": after}
