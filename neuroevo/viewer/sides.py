"""What the viewer needs where subjects meet: each agent's thinking, and a person's place."""

from collections.abc import Collection, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import World
from envs_torch.keyboard import Controls
from envs_torch.roles import has_sides, roles_of, side_names
from neuroevo.engines.game import Game, Progress
from neuroevo.errors import UserError
from neuroevo.subjects import Subject
from neuroevo.subjects.lineup import Lineup
from neuroevo.viewer.activations import ActivationReader, Group


def describe_agents(lineup: Lineup) -> dict[str, Any]:
    """How many there are, and which of them are the subject's."""
    if not (seating := lineup.seating):
        return {"agents": lineup.world.agents, "ownAgents": None, "agentNames": None}
    agents = range(seating.agent_count)
    seats = [seating.seat_of(agent, lineup.subject.side)[0] for agent in agents]
    return {
        "agents": len(agents),
        "ownAgents": [agent for agent in agents if seats[agent] == lineup.seat],
        "agentNames": [seating.roles[n] for n in seats]
        if seating.roles
        else side_names(lineup.world),
    }


def figures_by_side(game: Game, moment: Progress, lineup: Lineup) -> Group:
    """Each side's fitness, the subject's first, and the metrics, as if the episode ended here."""
    scores = game.score(moment)
    seats = sorted(range(len(lineup.players)), key=lambda seat: seat != lineup.seat)
    values = torch.stack([*(scores.fitness[seat] for seat in seats), *scores.metrics.values()])
    return Group("figures", "", [*(lineup.seats[n].side for n in seats), *scores.metrics], values)


class SeatedReader:
    """Reads any agent of a seating, by the policy that plays it. `off` is for the subject alone."""

    def __init__(self, world: World, lineup: Lineup, off: Collection[str]) -> None:
        seating = lineup.seating
        assert seating
        self._world, self._seating, self._side = world, seating, lineup.subject.side
        self._readers = []
        for seat, (policy, player) in enumerate(zip(seating.policies, lineup.players, strict=True)):
            given: Any = _Given(policy.world, seating.agent_count)
            own = off if seat == lineup.seat else ()
            self._readers.append(ActivationReader(Game(given, policy), player.genome.cpu(), own))

    def read(self, moment: Progress, agent: int) -> Iterator[Group]:
        seating = self._seating
        seat, row = seating.seat_of(agent, self._side)
        seen = seating.views(self._world.observe(moment.state), moment.memory, moment.key)[seat][0]
        own = seen, moment.memory.players[seat]
        own = own if row is None else tree_map(itemgetter(row), own)
        # As a team of copies, among which this agent has its own number and so its own key.
        seen, memory = tree_map(lambda leaf: leaf.expand(seating.agent_count, *leaf.shape), own)
        return self._readers[seat].read(moment._replace(state=seen, memory=memory), agent)


class _Given:
    """A world whose state is its agents' observation."""

    genome_per_agent = False

    def __init__(self, world: World, agents: int) -> None:
        self.inputs, self.outputs, self.agents = world.inputs, world.outputs, agents

    def observe(self, state: Any) -> Any:
        return state


class PersonsSeat(NamedTuple):
    lineup: Lineup  # whose subject stands in for the person
    controls: Controls

    @property
    def agent(self) -> int:
        """Among all the game's agents."""
        own = describe_agents(self.lineup)["ownAgents"]
        return own[self.controls.agent % len(own)]


def persons_seat(subject: Subject, state: Any) -> PersonsSeat | None:
    """Where a person joins the subject's own game: in another role, if one has controls."""
    if roles := roles_of(subject.world):
        for name in sorted(roles, key=lambda name: name == subject.role):
            if controls := roles[name].controls:
                return PersonsSeat(Lineup(subject.in_role(name)), controls)
        return None
    world = subject.world.for_matches()
    if not (has_sides(world) and (controls := world.controls)):
        return None
    if isinstance(action := controls.action(state, []), Tensor) and action.dim() > 1:
        return None  # the keys move the whole team
    return PersonsSeat(Lineup(subject.against(subject, controls.agent)), controls)


class Steered:
    """A world in which one agent does `action`, whatever its policy decides."""

    action: Any = None

    def __init__(self, world: World, seat: PersonsSeat) -> None:
        self._world, self._role = world, seat.lineup.subject.role
        self._agent, self._own = seat.controls.agent, seat.lineup.subject.policy.world
        self._count = self._own.agents if self._role else world.agents
        if self._agent not in range(self._count or 1):
            last = (self._count or 1) - 1
            raise UserError(
                f"The agent of the controls must be from 0 to {last}, not {self._agent}."
            )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._world, name)

    def step(self, state: Any, action: Any, key: Tensor) -> Any:
        own = torch.as_tensor(self.action, dtype=torch.float32)
        if own.shape != (wanted := len(self._own.outputs),):
            raise UserError(
                f"The controls must give one agent's action, of shape [{wanted}], "
                f"not {list(own.shape)}."
            )
        if self._count:
            rows = (action[self._role] if self._role else action).clone()
            rows[self._agent] = own
            own = rows
        return self._world.step(state, action | {self._role: own} if self._role else own, key)
