"""Drivers for the maze race."""

from neuroevo.policies.race.cruise import Cruise
from neuroevo.policies.race.evolvable import EvolvableDriver
from neuroevo.policies.race.qlearner import QLearner
from neuroevo.policies.race.rookie import Rookie

__all__ = ["Cruise", "EvolvableDriver", "QLearner", "Rookie"]
