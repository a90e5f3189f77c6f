"""Compares a kernel's steps with eager torch, from states all through its episodes."""

from collections.abc import Callable
from hashlib import sha256
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves, tree_map

from envs_torch import random
from neuroevo.blame import blaming, current_line
from neuroevo.compiler import cache
from neuroevo.compiler.errors import FusionError, KernelMismatchError
from neuroevo.compiler.ops import DECOMPOSITIONS
from neuroevo.compiler.program import statements
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game, Progress
from neuroevo.engines.watching import Watcher
from neuroevo.rules import rules_digest

GENOME_SPREADS = (0.03, 0.3, 1.0)
HORIZON = 20_000  # steps, beyond which an episode is not followed
# Eager steps are slow, so a long program gets fewer of them.
STATEMENTS_COMPARED, FEWEST_STEPS, MOST_STEPS = 15_000, 12, 48
NUDGE = 1e-5  # some hundred times float32's rounding
NUDGES = 12
CLOSE_CALL_SHARE = 0.1  # of the compared steps, at most


def sample_teams(game: Game, genome: Tensor | None = None) -> Tensor:
    """Random genomes, from timid to wild. The first is `genome`, if that is given."""
    keys = random.fold(random.seed_key(0), torch.arange(len(GENOME_SPREADS)))
    noise = random.normal(keys, game.team_shape)
    spreads = torch.tensor(GENOME_SPREADS).view(-1, *[1] * len(game.team_shape))
    teams = game.policy.first_genome() + spreads * noise
    if genome is not None:
        teams[0] = genome.cpu()
    return teams


def verify_once(runner: FusedRunner) -> None:
    """A CPU's kernel is checked again only when it, its tables, the rules or torch change."""
    kernel, game = runner.kernel, runner.game
    if (code := getattr(kernel.target, "entry", None)) is None:
        verify(runner)
        return
    tables = [table.numpy().tobytes() for table in kernel.trace.program.constants.values()]
    rules = rules_digest(getattr(game.world, "written", game.world)), rules_digest(game.policy)
    facts = code.name, sha256(b"".join(tables)).hexdigest(), rules, torch.__version__
    if cache.read(passed := cache.entry(repr(facts), ".checked")) is None:
        verify(runner)
        cache.write(passed, b"")


def verify(runner: FusedRunner, genome: Tensor | None = None, steps: int | None = None) -> int:
    """Raises unless about `steps` steps, and the scores after them, agree. Gives their number."""
    game, teams = runner.game, sample_teams(runner.game, genome)
    if steps is None:
        size = sum(1 for _ in statements(runner.kernel.trace.program.body))
        steps = min(max(STATEMENTS_COMPARED // size, FEWEST_STEPS), MOST_STEPS)
    grid = len(teams), max(2, steps // len(teams))
    reset_keys, play_keys = random.split(random.fold(random.seed_key(1), torch.arange(grid[1])), 2)
    with blaming("reset"):
        start = game.begin(teams, game.world.reset(reset_keys, 1), play_keys)

    def play(progress: Progress, limits: Tensor) -> Any:
        given = tree_map(lambda leaf: leaf.to(runner.device), (teams, progress, limits.int()))
        return tree_map(Tensor.cpu, runner.play(*given))

    lengths = play(start, torch.full(grid, HORIZON))[1].steps
    shares = torch.linspace(0, 1, lengths.numel()).view(grid[::-1]).T
    shares[:, -1] = 1  # so that each team's last step is among them
    before = play(start, shares * (lengths - 1).clamp(min=0))[1]
    scores, after = play(before, torch.ones(grid))

    close_calls = 0
    for column in range(grid[1]):
        for row, team in enumerate(teams):
            old, new, score = tree_map(itemgetter((row, column)), (before, after, scores))
            for function, given, fused in (
                (lambda team, old: eager_step(game, team, old), (team, old), new),
                (game.score, (new,), score),
            ):
                with blaming(f"step {int(new.steps)}, in eager torch,"):
                    field = first_difference(function(*tree_map(torch.clone, given)), fused)
                if field:
                    _refuse_ties(function, given, fused)
                    close_calls += 1
                    rare = close_calls <= max(1, CLOSE_CALL_SHARE * lengths.numel())
                    if not (rare and is_close_call(function, given, field)):
                        raise KernelMismatchError(
                            f"the fused kernel and eager torch disagree on {field} in step "
                            f"{int(new.steps)}. If the world and the policy are pure functions of "
                            "tensors, the compiler is at fault; engine=batched avoids it"
                        )
    return lengths.numel()


def eager_step(game: Game, team: Tensor, progress: Progress) -> Progress:
    return game.step(team, progress) if game.running(progress) else progress


def differences(expected: Any, actual: Any) -> list[str]:
    """The names of the tensors in which two trees differ by more than rounding."""
    names = []
    for (path, a), b in zip(tree_flatten_with_path(expected)[0], tree_leaves(actual), strict=True):
        inexact = a.is_floating_point() and not torch.equal(a, b)
        if not (torch.isclose(b, a, 1e-3, 1e-3, equal_nan=True) if inexact else a == b).all():
            names.append(keystr(path).lstrip(".") or "the result")
    return names


def first_difference(expected: Any, actual: Any) -> str | None:
    return next(iter(differences(expected, actual)), None)


def is_close_call(function: Callable[..., Any], arguments: tuple, field: str) -> bool:
    """Whether rounding alone can change this field of the result, as when a ray grazes a shape."""
    expected = function(*tree_map(torch.clone, arguments))
    return any(
        field in differences(expected, function(*_nudged(arguments, key)))
        for key in random.split(random.seed_key(0), NUDGES)
    )


def _nudged(tree: Any, key: Tensor) -> Any:
    def nudge(leaf: Tensor) -> Tensor:
        nonlocal key
        key = random.fold(key, 0)
        if not leaf.is_floating_point():
            return leaf.clone()
        return leaf * random.uniform(key, tuple(leaf.shape), 1 - NUDGE, 1 + NUDGE)

    return tree_map(nudge, tree)


def _refuse_ties(function: Callable[..., Any], arguments: tuple, fused: Any) -> None:
    with _StableTies() as ties:
        stable = function(*tree_map(torch.clone, arguments))
    if ties.place and not first_difference(stable, fused):
        raise FusionError(
            "the result depends on which of several equal values comes first, which torch leaves "
            f"open; use sort(stable=True) and a slice in place of {ties.place}"
        )


class _StableTies(Watcher):
    """Breaks ties as a kernel does, and notes where that changes an index."""

    place = ""

    def watch(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        result, name = op(*args, **kwargs), op.overloadpacket.__name__
        if name not in ("topk", "kthvalue", "sort"):
            return result
        stable = DECOMPOSITIONS[name](*args, **kwargs)
        if not torch.equal(stable[1], result[1]):
            self.place = self.place or name + current_line()
        return stable
