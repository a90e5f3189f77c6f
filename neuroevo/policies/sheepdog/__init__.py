"""The scripted controllers of the sheepdog."""
