"""What neuroevo sets out to reach."""

from typing import NamedTuple


class Target(NamedTuple):
    name: str
    form: str  # of a figure
    cpu: float
    cuda: float
    at_most: bool = False

    def bound(self, device: str) -> float:
        return self.cpu if device == "cpu" else self.cuda

    def goal(self, device: str) -> str:
        return f"{'≤' if self.at_most else '≥'} {self.form.format(self.bound(device))}"

    def judge(self, figure: float, caveat: str = "") -> "Verdict":
        return Verdict(self, figure, caveat)


class Verdict(NamedTuple):
    target: Target
    figure: float
    caveat: str  # why the figure is no plain measurement

    def met(self, device: str) -> bool:
        bound = self.target.bound(device)
        return self.figure <= bound if self.target.at_most else self.figure >= bound

    def __str__(self) -> str:
        return self.target.form.format(self.figure) + (self.caveat and f" ({self.caveat})")


TIMES = "{:,.1f}×"

EVOJAX = Target("A generation, against EvoJAX", TIMES, 40, 10)
EVOJAX_RUN = Target("A live step in a whole run, against EvoJAX", TIMES, 40, 10)
VOLLEY = Target("A live step of volleyball, against EvoJAX", TIMES, 15, 10)
PASS_MARK = Target("From the command to the pass mark, against EvoJAX", TIMES, 5, 3)
EXPERT_JAX = Target("A generation, against expert JAX", TIMES, 2, 2)
JUMANJI = Target("Live snake steps, against Jumanji", TIMES, 16, 5)
NEAT_PYTHON = Target("Live steps of NEAT, against one process of neat-python", TIMES, 50, 50)
EAGER = Target("Every world, against the eager batched engine", TIMES, 10, 50)
OVERHEAD = Target("Search, logs and checkpoints in a default run", "{:.1%}", 0.15, 0.5, True)
SNAKE_LOOP = Target("Snake's training loop, in live steps a second", "{:,.1f}M", 12, 500)
AUTO = Target("`engine=auto`'s time, over the better engine's", "{:.2f}×", 1.2, 1.2, True)
LINEAR = Target("Time and memory at ten times the size", TIMES, 12, 12, True)
MILLION = Target("Memory for a million snakes", "{:.1f} GB", 12, 12, True)
COLD = Target("Compiling a world, cold", "{:.1f} s", 20, 20, True)
RECOMPILED = Target("Files compiled for a new seed, rate and population", "{:.0f}", 0, 0, True)
SWEEP = Target("A 12-job sweep's time, over 12 commands'", "{:.2f}×", 0.5, 0.5, True)
LAUNCHER = Target("A 12-job sweep's time, over Hydra's basic launcher's", "{:.2f}×", 1, 1, True)
WIDE_SWEEP = Target("32 GA jobs' time, over one's", TIMES, 4, 4, True)
