"""Slime volleyball, by the rules of David Ha's slimevolleygym."""

from envs_torch.volley.rules import Volley
from envs_torch.volley.state import Body, VolleyState

__all__ = ["Body", "Volley", "VolleyState"]
