import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.match_worlds import Chase
from tests.runs.helpers import outcome, rows, train_darts

MATCHES = "env.players=4", "search.population=12", "episodes=3"
ROLES = "roles.hider.policy.hidden=[]", "stop.generations=3"


def test_two_processes_share_the_population_and_equal_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(
        [*torchrun, "-m", "tests.runs.sharded", tmp_path, *MATCHES],
        cwd=Path(__file__).parents[2],
        env=os.environ | loopback,
        check=True,
        timeout=600,
    )
    alone = train_darts(tmp_path / "one", *MATCHES, "stop.generations=4", engine="fused")
    assert outcome(tmp_path / "run") == outcome(alone)
    assert [float(row["fitness_best"]) > 0 for row in rows(tmp_path / "edited")] == [True, False]
    errors = ["UserError: Process 1 failed with RuntimeError: the world broke", None]
    roles = train_darts(tmp_path / "roles alone", *ROLES, env=Chase, engine="fused").status["roles"]
    for rank, genomes in enumerate((72, 72)):
        seen = json.loads((tmp_path / f"{rank}.json").read_text())
        assert seen.pop("roles") == roles
        assert seen == {"played": [genomes] * 4, "score": alone.score, "errors": errors}
