"""Tells an author what is wrong with a world."""

from neuroevo.checks.gate import require_sound
from neuroevo.checks.suite import Outcome, Report, check_world

__all__ = ["Outcome", "Report", "check_world", "require_sound"]
