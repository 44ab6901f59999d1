"""The segmenter: finding a brain in any scan, labelling it, and measuring it."""
