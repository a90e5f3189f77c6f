"""EvoJAX's two tasks as its own benchmarks set them (scripts/benchmarks in google/evojax)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setup:
    population: int
    episodes: int
    steps: int
    sizes: tuple[int, ...]  # of the network's layers, from its inputs to its outputs
    output: str
    pass_mark: float
    learning_rate: float
    sigma_learning_rate: float
    sigma: float


SETUPS = {
    "swingup": Setup(64, 16, 1000, (5, 64, 64, 1), "tanh", 900, 0.05, 0.1, 0.1),
    "waterworld": Setup(256, 32, 500, (152, 100, 4), "softmax", 6, 0.014, 0.088, 0.069),
}
