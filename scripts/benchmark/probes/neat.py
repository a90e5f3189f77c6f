"""neat-python."""

from scripts.benchmark.jobs import Reading
from scripts.benchmark.probes.timing import Read, timed


def neat_python(device: str, task: str, population: int, generations: int, processes: int) -> Read:
    from scripts.peers.neat_python import Evolution

    def read() -> Reading:
        with Evolution(task, population, processes) as evolution:
            evolution.run(1)  # by when its processes have started
            before = evolution.run(0)
            seconds, steps = timed(lambda: evolution.run(generations - 1))
        return {"seconds": seconds, "steps": steps - before, "generations": generations - 1}

    return read
