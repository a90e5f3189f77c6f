"""Sweeps: many runs, launched together and compared."""
