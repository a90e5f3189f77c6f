"""Run folders and their logs. Reading a run needs no trainer."""
