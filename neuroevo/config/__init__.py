"""From config files and overrides to a checked world, policy and search."""
