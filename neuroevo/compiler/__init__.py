"""The fused engine and its compiler: trace, lower, optimise, then print for a target."""
