"""What NEAT can be set to do."""

from dataclasses import dataclass
from typing import ClassVar

from envs_torch.settings import require_range
from neuroevo.errors import UserError
from neuroevo.policies.neat import GraphNetwork
from neuroevo.search.neat.genes import FIRST_HIDDEN, MAX_POPULATION
from neuroevo.search.neat.searcher import NeatSearcher
from neuroevo.search.search import Search, Searcher, Task


@dataclass(frozen=True)
class NEAT(Search):
    """Grows networks from the smallest, and shelters new shapes in species."""

    population: int = 150
    mutation_rate: float = 0.5  # per weight and bias
    mutation_scale: float = 2.0  # the deviation of the largest steps
    scale_spread: float = 30.0  # each child's steps are smaller by a factor from 1 to this
    max_weight: float = 30.0  # in size, beyond which no mutation goes
    add_node: float = 0.1  # this and the next three are per child
    add_connection: float = 0.4
    remove_node: float = 0.03
    remove_connection: float = 0.05
    activation_rate: float = 0.05  # per hidden node, where the policy lists several
    first_connections: float = 1.0  # the share of those from inputs to outputs
    first_scale: float = 1.0  # the deviation of a new connection's weight
    crossover_rate: float = 0.75  # per child
    parents: float = 0.2  # the best share of each species, who may breed
    elites: int = 1  # the best of each species, who pass on unchanged
    species: int = 8  # the number that the threshold adjusts itself to
    weight_importance: float = 1.0  # in the distance, against 1 for each unmatched gene
    pressure: float = 6.0  # how much better species are preferred; at 0 all are equal
    stagnation: int = 20  # generations without a record, after which a species dies out

    POLICY: ClassVar[str | None] = "neat"
    INSTEAD: ClassVar[dict[str, str]] = {
        "sigma": "mutation_scale",
        "popsize": "population",
        "pop_size": "population",
    }

    def __post_init__(self) -> None:
        require_range(self, "population", low=2, high=MAX_POPULATION)
        shapes = "add_node", "add_connection", "remove_node", "remove_connection"
        shares = "mutation_rate", "activation_rate", "crossover_rate", "first_connections"
        require_range(self, *shapes, *shares, low=0, high=1)
        require_range(self, "parents", low=1e-9, high=1)
        require_range(self, "mutation_scale", "first_scale", "max_weight", low=0, high=1e9)
        require_range(self, "weight_importance", low=0, high=1e9)
        require_range(self, "scale_spread", low=1, high=1e9)
        require_range(self, "elites", low=0, high=self.population - 1)
        require_range(self, "species", low=1, high=1000)
        require_range(self, "pressure", low=0, high=50)
        require_range(self, "stagnation", low=1)

    @property
    def wanted_species(self) -> int:
        return min(self.species, max(1, self.population // 8))

    @property
    def structural_rates(self) -> list[float]:
        """A child has one change of shape at most, so rates that come to over 1 are scaled."""
        rates = [self.add_node, self.add_connection, self.remove_node, self.remove_connection]
        return [rate / max(1, sum(rates)) for rate in rates]

    def start(self, task: Task) -> Searcher:
        if not isinstance(task.policy, GraphNetwork):
            raise UserError("search=neat evolves only policy=neat.")
        if task.policy.inputs + task.policy.outputs > FIRST_HIDDEN:
            raise UserError(f"search=neat takes up to {FIRST_HIDDEN:,} inputs and outputs.")
        return NeatSearcher(self, task.policy, task)
