"""Tries neuroevo on this machine, and reports what works."""

from neuroevo.doctor.examination import Finding, examine

__all__ = ["Finding", "examine"]
