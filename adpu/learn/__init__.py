"""Positive-unlabelled learning on bags of tensors. Knows nothing of MRI or files."""
