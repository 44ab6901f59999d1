"""From scans and logits to scores: inputs, norms, their joining, and thresholds."""
