"""Each probe prepares a measurement, and returns the function that takes the reading."""
