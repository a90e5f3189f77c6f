"""The route planners of the city."""
