"""The best few genomes of a run."""

from dataclasses import replace

import torch
from torch import Tensor

from neuroevo.config.catalog import Catalog
from neuroevo.engines.function_world import sign_of
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.errors import UserError
from neuroevo.rules import score_stamp
from neuroevo.runs.config import Validation
from neuroevo.runs.evaluator import Evaluator
from neuroevo.runs.fixed_opponents import FixedOpponents
from neuroevo.runs.judge import Contender, distinct
from neuroevo.runs.match_judge import MatchJudge, judge_for
from neuroevo.schema import build
from neuroevo.store.folder import RunFolder
from neuroevo.subjects import Subject
from neuroevo.subjects.evaluation import judging_engine
from neuroevo.subjects.fixed_opponents import read_opponents

CANDIDATES_PER_PLACE = 4


def top_subjects(
    folder: RunFolder, champion: Subject, top: int, hardware: Hardware, catalog: Catalog
) -> list[Subject]:
    """The champion and the leaders of the last generation, in the order of their validation."""
    checkpoint = folder.read_checkpoint()
    if not checkpoint:
        raise UserError(f"--top needs a run folder, and {folder.path} is none.")
    config, last = checkpoint["config"], checkpoint["search"]
    players = list(champion.by_role().values()) or [champion]
    role, last = players.index(champion), last[champion.role] if champion.role else last
    sizes = checkpoint.get("genes") or [last["genomes"].shape[1]]
    if sizes != [len(one.genome) for one in players]:
        raise UserError("--top ranks the genomes as they were trained. Leave out the overrides.")

    def lineup(genome: Tensor) -> Tensor:
        return torch.cat([genome if one is champion else one.genome for one in players])

    entrants = [Contender(lineup(champion.genome), champion.origin["generation"])]
    order = last["fitness"].argsort(descending=True, stable=True)
    leaders = champion.policy.lengthened(last["genomes"][order])
    entrants += [Contender(lineup(one), checkpoint["generation"]) for one in leaders]
    candidates = distinct(entrants, max(1, top * CANDIDATES_PER_PLACE))
    if not 1 <= top <= len(candidates):
        available = len(distinct(entrants, len(entrants)))
        raise UserError(f"--top must be from 1 to the run's {available} distinct genomes.")
    engines, fixed = Engines(), None
    engine = judging_engine(champion, hardware, engines)
    if (names := config.get("opponents")) and (share := config["opponent_share"]):
        met = read_opponents(names, engine.world, champion.names["env"], catalog, folder)
        fixed = FixedOpponents(engine, [met[name] for name in names], share, hardware, engines)
    validation, sign = build(Validation, config["validation"]), sign_of(champion.world)
    evaluator = Evaluator(engine, validation.episodes, torch.get_num_threads(), sign)
    judge = judge_for(engine.world, fixed)(validation, evaluator, config["seed"])
    judge.load_state_dict(checkpoint["selection"], lambda genome: genome)
    if isinstance(judge, MatchJudge) and "table" not in checkpoint["selection"]:
        judge.rescore([])
    ranked = judge.ranked(candidates, role)
    seed, stamp = config["seed"], score_stamp(champion.world)
    return [
        replace(
            champion,
            genome=one.genome.split(sizes)[role],
            origin=one.origin(seed, sign, role, **stamp),
        )
        for one in ranked[:top]
    ]
