"""A subject is something that plays: a run's champion, an exported file or a baseline."""

from neuroevo.subjects.fitting import build_subject, starting_point
from neuroevo.subjects.reading import locate, read_subject
from neuroevo.subjects.shipped import CHAMPIONS, baseline_worlds, champion_names, torch_worlds
from neuroevo.subjects.subject import Subject, input_names

__all__ = [
    "CHAMPIONS",
    "Subject",
    "baseline_worlds",
    "build_subject",
    "champion_names",
    "input_names",
    "locate",
    "read_subject",
    "starting_point",
    "torch_worlds",
]
