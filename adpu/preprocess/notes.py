"""What preprocessing may note of a scan that it accepts."""

ALREADY_ALIGNED = "already aligned to the template"
ALREADY_STRIPPED = "already skull-stripped"
BRAIN_CUT_OFF = "part of the brain is blank, as when defacing or a short field of view cuts into it"
DOUBTFUL_ORIENTATION = (
    "the head lay far from where its header says and was turned upright; "
    "if the header is wrong, left and right may be swapped"
)
WIDE_VENTRICLES = "the ventricles are wide out of proportion to the temporal horns"
# Only under version 1; the segmenter refuses such pictures.
POOR_FIT = "the pictures don't fit the template as coronal T1 slices, so their scores mean little"
MISSES_HIPPOCAMPUS = "no picture seems to cross the hippocampus, so the nearest were used"

# These are warnings, and put a scan on the list to look at.
GRAVE = (DOUBTFUL_ORIENTATION, BRAIN_CUT_OFF, WIDE_VENTRICLES, POOR_FIT, MISSES_HIPPOCAMPUS)

FAILED = "the segmentation failed"  # opens the reason for refusing a scan
