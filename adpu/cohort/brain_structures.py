"""Which column headings name a brain structure, as FreeSurfer, FastSurfer and SynthSeg do."""

import re
import unicodedata
from typing import Literal

Region = Literal["head size", "medial temporal", "temporal horn", "fluid", "cortex", "other"]

_NAMES: dict[Region, str] = {
    "head size": "(estimated|segmented|[es])?(tiv|t?icv|(total)?intracranial)[xy1]?|headsize",
    "medial temporal": "hippo(campus|campi|campal)?|amygdalae?|entorhinal|parahippocampal|"
    "(pre|para)?subiculum|ca[1-4]|gcmldg|molecularlayer(hp)?|fimbria|hata|medialtemporallobe",
    "temporal horn": "inf(erior)?lat(eral)?vent(ricles?)?|temporalhorns?",
    "fluid": "(lateral|3rd|4th|third|fourth)?ventric(les?|ular)(choroid)?|csf|choroidplexus|"
    "(wm|whitematter)hyp(o|er)intensities",
    "cortex": "(caudal|rostral)(anteriorcingulate|middlefrontal)|(isthmus|posterior)cingulate|"
    "(inferior|middle|superior|transverse)temporal|midtemp|(inferior|superior)parietal|bankssts|"
    "(lateral|medial)orbitofrontal|pars(opercularis|orbitalis|triangularis)|(pre)?cuneus|"
    "(para|post|pre)central|(frontal|temporal)pole|fusiform|lateraloccipital|lingual|insula|"
    "pericalcarine|superiorfrontal|supramarginal|(frontal|temporal|parietal|occipital)lobe|"
    "(cerebral)?cortex|meanthickness|whitesurfarea",
    "other": "thalamus|caudate|putamen|pallidum|accumbens|ventraldc|brainstem|cerebellum|"
    "cc(mid)?(anterior|posterior|central)|corpuscallosum|brain(seg)?|supratentorial|n?wbv|"
    "(cerebral|cerebellum|cortical)?whitematter|(total|subcort)gr[ae]y|gr[ae]ymatter",
}
# The only words that may stand beside a name, so `hippocampus_atrophy_grade` is no structure.
_QUALIFIERS = (
    "(left|right|[lr]h?|ctx|wm|total|whole|mean|bilateral|head|body|tail|proper|cortex|gyrus|"
    "vol(ume)?|area|thickness|notvent|toetiv|normali[sz]ed|ml|cc|[mc]m[23]?)*"
)
_DESTRIEUX = re.compile(r"[lr]h_(G|S|G&S|Pole|Lat_Fis)[_-][\w&-]+_(volume|area|thickness)")


def region_of(heading: str) -> Region | None:
    """Say where the structure that a heading names lies, or None if it names no structure.

    The temporal horn and other fluid grow with the disease, and the rest shrink.
    """
    key = re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())
    for region, names in _NAMES.items():
        if re.fullmatch(f"{_QUALIFIERS}({names}){_QUALIFIERS}", key):
            return region
    return "cortex" if _DESTRIEUX.fullmatch(heading) else None
