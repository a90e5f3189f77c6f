"""Fast neuroevolution on torch."""
