"""The controllers of bees that find their own way home."""
