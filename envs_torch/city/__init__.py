"""The safest-path city: a car plans its way past cops, on roads whose costs are evolved."""

from envs_torch.city.generator import generate_map
from envs_torch.city.maps import CityMap, MapError
from envs_torch.city.reader import parse_map, read_map
from envs_torch.city.rules import City
from envs_torch.city.state import CityState

__all__ = ["City", "CityMap", "CityState", "MapError", "generate_map", "parse_map", "read_map"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
