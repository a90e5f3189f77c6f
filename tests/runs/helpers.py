import csv
from pathlib import Path

import torch
import yaml
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import neuroevo
from tests.toy_worlds import QUICK, Darts


def train_darts(out, *overrides, **settings):
    small = ["search.population=12", "validation.episodes=8"]
    small += [] if "search=neat" in overrides else ["policy.hidden=[4]"]
    return neuroevo.train(*small, *overrides, out=out, **{"env": Darts, **QUICK, **settings})


def resume_darts(out, *overrides, **settings):
    return neuroevo.resume(out, *overrides, env=Darts, progress=False, **settings)


def edit(path, change):
    """Puts `change(content)` in a .pt or YAML file."""
    if path.suffix == ".pt":
        torch.save(change(torch.load(path, weights_only=True)), path)
    else:
        path.write_text(yaml.safe_dump(change(yaml.safe_load(path.read_text()))))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rows(run):
    with (Path(run) / "metrics.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def events(run):
    """Every (step, value) in the event files, with nothing purged."""
    files = sorted(Path(run).glob("events.*"))
    loaded = [event for file in files for event in LegacyEventFileLoader(str(file)).Load()]
    return [(event.step, value) for event in loaded for value in event.summary.value]


def outcome(run):
    """All that a run leaves, timings aside."""
    best = torch.load(Path(run) / "best.pt", weights_only=True)
    return {
        "rows": [row | {"seconds": None} for row in rows(run)],
        "champions": (Path(run) / "champions.bin").read_bytes(),
        "weights": {name: tensor.tolist() for name, tensor in best["state_dict"].items()},
        "score": best["score"],
        "curves": sorted(
            (s, v.tag, v.simple_value) for s, v in events(run) if v.tag.startswith("fit")
        ),
    }
