"""What preprocessing may note of a scan that it accepts."""

ALREADY_ALIGNED = "already aligned to the template, so not moved"
ALREADY_STRIPPED = "already skull-stripped, so not masked"
BRAIN_CUT_OFF = (
    "part of the brain is blank, as when defacing or a short field of view cuts into it; "
    "that can look like atrophy"
)
DOUBTFUL_ORIENTATION = (
    "the head lay far from where its header says and was turned upright; "
    "if the header is wrong, left and right may be swapped"
)
POOR_FIT = "the pictures don't fit the template as coronal T1 slices, so their scores mean little"
MISSES_HIPPOCAMPUS = "no picture seems to cross the hippocampus, so the nearest were used"

# These are warnings.
GRAVE = (DOUBTFUL_ORIENTATION, BRAIN_CUT_OFF, POOR_FIT, MISSES_HIPPOCAMPUS)
