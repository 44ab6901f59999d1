"""Join scans and labels into people, and split the people into folds."""
