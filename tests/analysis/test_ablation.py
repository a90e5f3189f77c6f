import json
from pathlib import Path

import pytest
import torch
from PIL import Image
from torch import nn

import neuroevo
from neuroevo import UserError
from neuroevo.analysis.saturation import Unit
from neuroevo.cli import main
from neuroevo.subjects import Subject
from tests.toy_worlds import Darts, Marksman

WINDY = {"env": Darts(sees_wind=True), "engine": "batched", "episodes": 2000}


@pytest.fixture
def thrower(tmp_path):
    """It throws at the target through two tanh units. Two more are stuck, whatever it sees."""
    network = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)).requires_grad_(False)
    network[0].weight[:] = torch.tensor([[0, 0.01, 0], [0, 0, 0.01], [2, 0, 0], [0, 0, 0]])
    network[0].bias[:] = torch.tensor([0, 0, 0, -5])
    network[2].weight[:], network[2].bias[:] = 100 * torch.eye(2, 4), 0
    torch.save(network.state_dict(), tmp_path / "thrower.pt")
    return tmp_path / "thrower.pt"


def test_it_finds_the_inputs_that_matter_and_the_stuck_units(thrower):
    ablation = neuroevo.ablate(thrower, **WINDY)
    assert ablation.by_harm() == ["target", "wind"]
    # Blind, it throws at 0. Each coordinate is uniform on 0.5 ± 1, so its square averages 7/12.
    assert ablation.change("target")["mean"] == pytest.approx(-7 / 6, abs=0.07)
    assert (ablation.change("wind")["min"], ablation.change("wind")["max"]) == (0, 0)
    assert ablation.saturated == [Unit(1, 3, high=1, low=0), Unit(1, 4, high=0, low=1)]


def test_single_inputs_held_at_their_mean(thrower):
    zero, mean = (neuroevo.ablate(thrower, each=True, fill=f, **WINDY) for f in ("zero", "mean"))
    assert set(zero.without) == {"wind.speed", "target.x", "target.y"}
    assert zero.change("target.x")["mean"] == pytest.approx(-7 / 12, abs=0.05)
    assert mean.change("target.x")["mean"] == pytest.approx(-1 / 3, abs=0.15)


def test_a_scripted_team_is_ablated_too():
    team = Subject(
        "team",
        {"env": "a:Darts", "policy": "a:Marksman"},
        Marksman(Darts(players=3)),
        torch.zeros(0),
    )
    ablation = neuroevo.ablate(team, engine="batched", episodes=1000)
    assert ablation.change("target")["mean"] == pytest.approx(-7 / 6, abs=0.07)
    assert ablation.saturated is None


def test_on_the_fused_engine_it_equals_zeroing_the_groups_weights(tmp_path):
    words = "stop.generations=10", "search.population=200", "gif=false"
    run = neuroevo.train(*words, out=tmp_path / "run", progress=False)
    ablation = neuroevo.ablate(run, engine="fused")
    weights = torch.load(run.path / "best.pt")["state_dict"]
    weights["0.weight"][:, 2:6] = 0
    torch.save(weights, tmp_path / "blind.pt")
    intact, blind = neuroevo.compare([run, tmp_path / "blind.pt"])
    assert torch.equal(ablation.intact.fitness, intact.fitness)
    assert torch.equal(ablation.without["food_side"].fitness, blind.fitness)
    assert not torch.equal(intact.fitness, blind.fitness)


def test_the_command_prints_a_table_or_json_and_draws_a_chart(thrower, tmp_path, capsys):
    world = f"env={Path(__file__).parents[1] / 'toy_worlds.py'}:Darts"
    words = ["ablate", str(thrower), world, "env.sees_wind=true", "engine=batched"]
    assert main([*words, "-o", str(tmp_path / "chart.png")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[5].startswith("target") and "████" in lines[5] and "*" in lines[5]
    assert lines[6].startswith("wind") and "*" not in lines[6]
    assert lines[-1] == "  layer 1 unit 4: high 0%, low 100%"
    colors = Image.open(tmp_path / "chart.png").convert("RGB").getcolors(10**6)
    assert {color: area for area, color in colors}[0xD1, 0x49, 0x5B] > 5000  # the bar of the loss
    assert main([*words, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["without"]["wind"]["fitness"] == summary["intact"]["fitness"]


def test_a_wrong_chart_name_is_refused_before_any_work():
    with pytest.raises(UserError, match=r"\.png, \.svg or \.pdf"):
        neuroevo.ablate("nowhere", chart="chart.gif")
