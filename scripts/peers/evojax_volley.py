"""The real EvoJAX's slime volleyball, which is always played against the baseline."""

import sys
from types import ModuleType

from evojax import SimManager
from evojax.algo import PGPE
from evojax.policy import MLPPolicy

from scripts.peers.evojax_tasks import QUIET


def make_training(population: int, episodes: int, hidden: int) -> tuple[SimManager, PGPE, int]:
    """Also the steps of a generation. All are live, since its training games have no lives."""
    sys.modules.setdefault("cv2", ModuleType("cv2"))  # which the task needs only to draw
    from evojax.task.slimevolley import SlimeVolley

    task = SlimeVolley(test=False)
    policy = MLPPolicy(12, [hidden], 3, "tanh", QUIET)
    manager = SimManager(episodes, 1, population, episodes, policy, task, task, logger=QUIET)
    search = PGPE(population, policy.num_params, optimizer="adam", logger=QUIET)
    return manager, search, population * episodes * task.max_steps
