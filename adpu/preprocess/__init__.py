"""Turn scans into the slices that the network sees."""
