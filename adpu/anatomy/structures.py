"""What the segmenter labels."""

import enum


class Structure(enum.IntEnum):
    OUTSIDE = 0
    FLUID = 1
    VENTRICLE = 2
    TEMPORAL_HORN = 3
    HIPPOCAMPUS = 4
    AMYGDALA = 5
    TEMPORAL_CORTEX = 6
    OTHER_BRAIN = 7
    LESION = 8


BRAIN = [member for member in Structure if member >= Structure.HIPPOCAMPUS]
MEDIAL_TEMPORAL = [Structure.TEMPORAL_HORN, Structure.HIPPOCAMPUS, Structure.AMYGDALA]
