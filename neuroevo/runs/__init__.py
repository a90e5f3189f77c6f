"""Training runs: the loop, the choice of a champion, and the folder that holds the results."""
