"""Do the intervals hold the truth as often as they say? On simulated scores, with no image."""
