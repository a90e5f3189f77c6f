"""What each of torchrun's processes runs in test_shards.py."""

import json
import os
import sys
from pathlib import Path

from neuroevo.engines import Engine
from tests.match_worlds import Chase
from tests.runs.helpers import resume_darts, train_darts
from tests.runs.test_shards import ROLES
from tests.sweeps.helpers import sweep_darts

out, rank = Path(sys.argv[1]), os.environ["RANK"]
played, play = [], Engine.play


def counted(self, genomes, episodes, sets=None):
    if rank == "1" and getattr(self.world, "label", "") == "cursed":
        raise RuntimeError("the world broke")
    scores = play(self, genomes, episodes, sets)
    if sets is not None:  # of training
        played.append(len(genomes))
    return scores


Engine.play = counted
train_darts(out / "run", *sys.argv[2:], "stop.generations=2", engine="fused")
run = resume_darts(out / "run", "stop.generations=4")
seen = {"played": list(played), "score": run.score}
train_darts(out / "edited", "search=map_elites", "env.practice_bonus=100", "stop.generations=1")
resume_darts(out / "edited", "env.practice_bonus=0", "stop.generations=2")
roles = train_darts(out / "roles", *ROLES, env=Chase, engine="fused")
seen["roles"] = roles.status["roles"]
sweep = sweep_darts(out / "sweep", "env.label=cursed,sound")
seen["errors"] = [job.status.get("error") for job in sweep.runs]
(out / f"{rank}.json").write_text(json.dumps(seen))
