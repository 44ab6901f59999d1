"""The run folder: write, load and resume."""
