"""Tag: predators and prey that see by rays among obstacles."""

from envs_torch.tag.rules import Tag
from envs_torch.tag.state import Runners, TagState

__all__ = ["Runners", "Tag", "TagState"]
