"""Drivers for the maze race."""

from neuroevo.policies.drivers.cruise import Cruise
from neuroevo.policies.drivers.evolvable import EvolvableDriver
from neuroevo.policies.drivers.qlearner import QLearner
from neuroevo.policies.drivers.rookie import Rookie

__all__ = ["Cruise", "EvolvableDriver", "QLearner", "Rookie"]
