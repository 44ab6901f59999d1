"""adpu's training, timed against a straightforward implementation."""
