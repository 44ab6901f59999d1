"""Turn held-out scores into rates, metrics and intervals."""
