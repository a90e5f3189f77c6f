"""The CPU target: Numba threads, over episodes in explicit vector code."""
