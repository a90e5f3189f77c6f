"""Plots what race drivers have learnt by the end of a season, and their race times over many.

python scripts/plot_race.py champion:race baseline:rookie baseline:cruise -o race.png
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch.utils._pytree import tree_map

import neuroevo
from envs_torch.race import Race
from envs_torch.race.car import ACTIONS, LIGHT_BRAKE, STRAIGHT_ACTIONS, Car
from neuroevo.engines import Stream, episode_keys
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game, Progress
from neuroevo.policies.race import EvolvableDriver, Rookie
from neuroevo.policies.race.planning import target_speeds, whole_speeds
from neuroevo.policies.race.rookie import Memory
from neuroevo.policies.race.speed_models import table_for
from neuroevo.subjects import Subject

SHOWN_CELLS = 8


def play(subject: Subject, seasons: int, seed: int) -> Progress:
    """The end of each of some test seasons."""
    game, keys = Game(subject.world, subject.policy), episode_keys(seed, Stream.TEST, seasons)
    team = subject.genome[None]
    start = game.begin(team, subject.world.reset(keys, 1), keys)
    end = FusedRunner(game, torch.device("cpu")).advance(team, start, subject.world.max_steps)
    return tree_map(lambda leaf: leaf[0], end)


def model_based(subject: Subject) -> Rookie | None:
    if isinstance(subject.policy, EvolvableDriver):
        return subject.policy.driver(subject.genome)
    return subject.policy if isinstance(subject.policy, Rookie) else None


def plot_curves(axes: Axes, driver: Rookie, memory: Memory, car: Car, drs_open: bool) -> None:
    speeds, drs = whole_speeds(), torch.tensor(drs_open)
    true = car.speeds_after(speeds, drs) - speeds[:, None]
    learnt = torch.vmap(lambda speed: driver.predict(memory, speed, drs) - speed)(speeds)
    for action in STRAIGHT_ACTIONS[: LIGHT_BRAKE if drs_open else None]:
        color, table = f"C{action}", table_for(torch.tensor(action), drs)
        points = slice(int(memory.models.counts[table]))
        before, after = memory.models.before[table, points], memory.models.after[table, points]
        axes.plot(speeds, true[:, action], color=color, linewidth=6, alpha=0.22)
        axes.plot(speeds, learnt[:, action], color=color, label=ACTIONS[action].replace("_", " "))
        axes.plot(before, after - before, ".", color=color, markersize=4)
    axes.set(xlabel="speed", ylabel="change in speed", ylim=(-10 if drs_open else -160, 110))
    axes.set_title(f"DRS {'open' if drs_open else 'closed'}: learnt (line) and true (band)")
    axes.legend(loc="upper center" if drs_open else "lower center", ncols=3, fontsize="small")


def plot_targets(axes: Axes, driver: Rookie, memory: Memory, car: Car) -> None:
    true_curves = car.speeds_after(whole_speeds(), torch.tensor(False)).T
    limits = {"corner": car.corner_speed, "dead end": car.heavy_loss}
    for n, (name, limit) in enumerate(limits.items()):
        best = target_speeds(true_curves, limit)[:SHOWN_CELLS]
        axes.plot(best, color=f"C{n}", linewidth=6, alpha=0.22, label=f"true limit, {name}")
    for n, (name, targets) in enumerate(zip(driver.PLANS, memory.targets, strict=True)):
        axes.plot(targets[:SHOWN_CELLS], "o-", color=f"C{n}", label=f"target, {name}")
    axes.set(xlabel="cells to go", ylabel="speed", ylim=(0, 370), title="Target speeds")
    axes.invert_xaxis()
    axes.legend(loc="lower left", fontsize="small")


def plot_race_times(axes: Axes, label: str, times: torch.Tensor) -> None:
    races = range(1, times.shape[1] + 1)
    low, median, high = times.quantile(torch.tensor([0.25, 0.5, 0.75]), 0)
    [line] = axes.plot(races, median, "o-", label=f"{label}: {times.sum(1).median():,.0f} a season")
    axes.fill_between(races, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="race", ylabel="time", yscale="log", xticks=races)
    axes.set_title(f"Race time: median and middle half of {len(times)} seasons")
    axes.legend(loc="upper right")


def plot(subjects: list[Subject], seasons: int, seed: int) -> Figure:
    modelled = sum(model_based(subject) is not None for subject in subjects)
    figure = Figure((15, 4 * (modelled + 1)), layout="constrained")
    *rows, bottom = figure.subfigures(modelled + 1, squeeze=False)[:, 0]
    race_times = bottom.subplots()
    for subject in subjects:
        ends = play(subject, seasons, seed)
        label = subject.label.replace("$", r"\$")  # or it would be read as a formula
        plot_race_times(race_times, label, ends.state.race_times)
        if driver := model_based(subject):
            first: Any = tree_map(lambda leaf: leaf[0], ends)
            row = rows.pop(0)
            row.suptitle(f"{label} after one season", fontweight="bold")
            closed, opened, targets = row.subplots(1, 3)
            plot_curves(closed, driver, first.memory, first.state.car, drs_open=False)
            plot_curves(opened, driver, first.memory, first.state.car, drs_open=True)
            plot_targets(targets, driver, first.memory, first.state.car)
    return figure


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="+", metavar="SUBJECT", help="subjects and KEY=VALUE words")
    parser.add_argument("-o", "--output", type=Path, default=Path("race.png"))
    parser.add_argument("--episodes", type=int, default=100, help="seasons")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_intermixed_args(arguments)
    overrides = [word for word in options.words if "=" in word and not Path(word).exists()]
    names = [word for word in options.words if word not in overrides]
    if not names or options.episodes < 1:
        parser.error("name a subject, such as champion:race, and at least one episode")
    try:
        subjects = [neuroevo.load(name, *overrides) for name in names]
        if strangers := [one.label for one in subjects if not isinstance(one.world, Race)]:
            parser.error(f"{strangers[0]} does not drive in env=race")
        plot(subjects, options.episodes, options.seed).savefig(options.output, dpi=80)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
