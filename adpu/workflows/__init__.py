"""The steps joined up, for both the commands and the Python interface."""
