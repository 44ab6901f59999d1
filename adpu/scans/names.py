"""What the name of a series or a file says that it is.

Names are free text and can hold a patient's name, so no objection quotes them. An objection's
words before its colon are its kind, and `--series` waives objections by kind.
"""

import re

from adpu.scans.contrast import named_with_agent

NOT_T1 = "not T1-weighted"
T2_OR_FLAIR = "not T1-weighted, but T2 or FLAIR"
NOT_KNOWN = "not known to be T1-weighted"
NOT_BRAIN = "not a brain scan"
NOT_MAGNITUDE = "not a magnitude image"
DERIVED = "a derived image"
REFORMAT = "a derived reformat"
LOCALISER = "a localiser or calibration scan"
WITH_AGENT = "taken with a contrast agent"


def words(*alternatives: str) -> str:
    return rf"(?<![a-z])(?:{'|'.join(alternatives)})(?![a-z])"


def _weighting(digit: int) -> str:
    """Matches T2, 3DT2 and sT2W, but not the end of "visit2"."""
    return rf"(?:^|[^a-z]|[23]d|ax|sag|cor|tra)t{digit}(?![a-z0-9])|t{digit}(?:w|star|flair|tse)"


_UNIFORM = re.compile(rf"mp2rage.*{words('uni', 'uni.?den')}|uni.?(?:images|den)|{words('unit1')}")
_T1 = re.compile(rf"{_weighting(1)}|mp.?rage|spgr|{words('bravo', 'mt1')}|{_UNIFORM.pattern}")
_MPR = re.compile(words("mpr"))  # short for MPRAGE, but also for a reformat of anything
_ALIGNED_TO_T1 = re.compile(words("(?:to|in|space|(?:co)?reg).?t1w?"))
_OTHER_WEIGHTING = re.compile(
    rf"{_weighting(2)}|flair|dark.?fluid|proton|(?:double|dual|pd).?[tf]se|"
    + words("pdw", "stir", "ciss", "fiesta")
)
_NOT_STRUCTURAL = re.compile(
    r"t2.?(?:\*|star|ffe|gre|fl2d)|hemo|proton|(?:double|dual|pd).?[tf]se|"
    + words("pdw", "stir", "ciss", "fiesta")
)
_TELLING = {
    f"{LOCALISER}: named so": (
        r"locali[sz]er|scout|smartbrain|calibration|3.?plane|setter|" + words("survey", "loc")
    ),
    f"{NOT_T1}: named as a field map or parameter map": (
        r"field.?map|(?<![a-z])[btr][012].?map|t1.?rho|mp2rage.*t1.images|jacobian|"
        + words("ratio")
    ),
    f"{NOT_T1}: named as one inversion of an MP2RAGE, whose UNI image is the T1 scan": (
        r"(?<![a-z])inv.?[12](?![a-z0-9])"
    ),
    f"{NOT_T1}: named as a diffusion scan": "diffusion|" + words("dwi", "dti", "adc"),
    f"{NOT_T1}: named as a functional, perfusion or PET scan": (
        words("bold", "[a-z]*fmri", "p?c?asl", "perfusion", "pet", "fdg", "av45", "suvr")
    ),
    f"{NOT_T1}: named as an angiogram or susceptibility scan": (
        r"angio|venogra|carotid|of.willis|time.of.flight|inflow|3di.mc|3d.?pca|"
        + words("(?:3d)?tof", "(?:ce)?mr[av]", "cow", "swi", "swan", "qsm")
    ),
    f"{NOT_T1}: named as a mask or segmentation": (
        words("(?:brain)?mask", "[ad]?seg", "probseg", "segmentation", "aparc", "pve")
    ),
    f"{NOT_T1}: named as the fat or opposed-phase image of a Dixon scan": (
        r"dixon.*[_ ](?:f|fat|opp?)(?:$|\.)|^(?:fat|outphase):|fat.only"
    ),
    f"{NOT_MAGNITUDE}: named as phase, real or imaginary": (
        r"(?:t1|rage|_e\d).*(?<!in)[_ ](?:ph|pha|phs|phase|real|imaginary)(?:$|\.)"
    ),
    f"{DERIVED}: named as a projection, subtraction or synthetic contrast": (
        r"subtra[ck]|(?:t1|rage).*[_ ]sub$|symri|synthsr|qalas|" + words("mi?n?ip", "mdme", "magic")
    ),
    f"{REFORMAT}: named so": (
        r"reformat|rfmt|(?:sag|cor|tra|ax).*[_ ]mpr[_ ](?:sag|cor|tra|ax)|mpr.(?:range|thick)"
    ),
    f"{NOT_BRAIN}: named as a scan of the spine": r"^(?!.*(?:head|brain)).*spin(?:e(?!ch)|al)",
}
_PATTERNS = {objection: re.compile(pattern) for objection, pattern in _TELLING.items()}
_HEAD = re.compile("head|brain|skull")
_OTHER_BODY_PART = re.compile(
    "spine(?!ch)|lumbar|thora[xc]|abdom|pelvi|prostat|cardiac|shoulder|extremity|breast|plexus|"
    "rachis|columna|wirbel|"
    + words("neck|cervical|chest|heart|liver|kidney|knee|hip|ankle|foot|wrist|elbow|hand|[hbl]ws")
)


def kind_of(objection: str) -> str:
    return objection.partition(":")[0]


def named_t1(name: str) -> bool:
    name = _ALIGNED_TO_T1.sub("", name.casefold())
    return bool(_T1.search(name) or (_MPR.search(name) and not _OTHER_WEIGHTING.search(name)))


def named_uniform(name: str) -> bool:
    """Whether it is named as MP2RAGE's T1-weighted image, which is made from two inversions."""
    return bool(_UNIFORM.search(name.casefold()))


def objections_to_name(name: str) -> list[str]:
    """Why a series or file of this name is not a plain T1 scan."""
    lower, is_t1 = name.casefold(), named_t1(name)
    found = [objection for objection, pattern in _PATTERNS.items() if pattern.search(lower)]
    if not is_t1 and _OTHER_WEIGHTING.search(lower):
        structural = not _NOT_STRUCTURAL.search(lower)
        found.append(f"{T2_OR_FLAIR}: named so" if structural else f"{NOT_T1}: named so")
    if named_with_agent(name, names_t1=is_t1):
        found.append(f"{WITH_AGENT}: named so")
    return found


def objections_to_folder(name: str) -> list[str]:
    """The objections to a folder that is named after a series, and not a person or a visit."""
    return objections_to_name(name) if named_t1(name) or "flair" in name.casefold() else []


def is_other_body_part(name: str, body_part: str) -> bool:
    """Whether it shows no head. The name decides, as one part is often given for a whole study."""
    for text in (name.casefold(), body_part.casefold()):
        if _HEAD.search(text):
            return False
        if _OTHER_BODY_PART.search(text):
            return True
    return False
