"""Reads person, visit and kind of scan from the paths of BIDS, ADNI, OASIS and FreeSurfer."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from adpu.scans.choice import Candidate
from adpu.scans.scan import Scan
from adpu.scans.sequences import named_t1, objection_to_name
from adpu.scans.volume_files import NO_ORIENTATION

_LABEL = "[A-Za-z0-9+]+"
_BIDS_NAME = re.compile(
    rf"(?P<subject>sub-{_LABEL})(?P<entities>(?:_[a-z]+-{_LABEL})*)(?:_(?P<suffix>{_LABEL}))?\.",
)
_BIDS_DATATYPES = {"anat", "func", "dwi", "fmap", "perf", "pet"}
_BIDS_COPIES = {"derivatives", "sourcedata"}
_ADNI_ID = re.compile(r"(?<![A-Za-z0-9])\d{3}_S_\d{4,5}(?!\d)")
_ADNI_VISIT = re.compile(r"(\d{4}-\d\d-\d\d)_\d\d_\d\d_\d\d")
_ADNI_CORRECTIONS = ("gradwarp", "b1_correction", "n3", "scaled")
_OASIS_ID = re.compile(r"(OAS[12]_\d{4})(?:_(MR\d+))?(?!\d)")
# In order of preference, each with the way that OASIS-1 lays out its axes.
_OASIS_KINDS = (("mpr-", "ASL"), ("sbj_111", "ASL"), ("t88_gfc", "LAS"), ("t88_masked", "LAS"))
_FREESURFER_INPUT = "orig.mgz"


def without_bids_copies(files: Sequence[Path]) -> list[Path]:
    """Drop `derivatives` and `sourcedata` from each BIDS tree that has raw T1 scans."""
    trees = set()
    for path in files:
        name = _BIDS_NAME.match(path.name)
        if name and name["suffix"] == "T1w" and name["subject"] in path.parts:
            trees.add(path.parts[: path.parts.index(name["subject"])])
    return [
        path
        for path in files
        if not any(
            part in _BIDS_COPIES and path.parts[:depth] in trees
            for depth, part in enumerate(path.parts)
        )
    ]


def participant_in_path(path: Path) -> str | None:
    """The person that a known layout names; the part nearest to the file decides."""
    for part in reversed(path.parts):
        if oasis := _OASIS_ID.search(part):
            return oasis[1]
        if adni := _ADNI_ID.search(part):
            return adni[0]
        if part == path.name:
            name = _BIDS_NAME.match(part)
            # In sub-AD_P01.nii the last part is not a kind of scan, so it may be part of the ID.
            if name and _is_kind_of_scan(name["suffix"] or "T1w"):
                return name["subject"]
        elif re.fullmatch(r"sub-[\w+-]+", part) and (
            re.search(r"\d", part) or path.parent.name in _BIDS_DATATYPES  # not "sub-study"
        ):
            return part
    return None


def place_files(scans: Sequence[Scan]) -> list[Candidate]:
    """Volume files and pictures, with what their paths say about them."""
    volumes = [scan.relative_path for scan in scans if scan.kind == "volume"]
    freesurfer = {path.parent for path in volumes if path.name == _FREESURFER_INPUT}
    oasis_1 = [path for path in volumes if (participant_in_path(path) or "").startswith("OAS1")]
    oasis_kind = min(map(_oasis_kind, oasis_1), default=0)
    candidates = []
    for scan in scans:
        path = scan.relative_path
        participant = participant_in_path(path)
        scan = replace(scan, participant=participant, session=participant and _session(path))
        candidate = Candidate(scan, names=(path.name,))
        if scan.kind == "volume":
            candidate = replace(candidate, objection=objection_to_name(path.name))
            if folder := next((p for p in path.parents[:2] if p in freesurfer), None):
                candidate = _freesurfer(candidate, folder)
            elif participant and _OASIS_ID.fullmatch(participant):
                candidate = _oasis(candidate, oasis_kind)
            elif participant and _ADNI_ID.fullmatch(participant):
                candidate = _adni(candidate)
            elif participant:
                candidate = _bids(candidate)
        candidates.append(candidate)
    return candidates


def _is_kind_of_scan(suffix: str) -> bool:
    return named_t1(suffix) or bool(objection_to_name(suffix) or re.match(r"slice\d*$", suffix))


def _session(path: Path) -> str | None:
    for part in reversed(path.parts):
        if (oasis := _OASIS_ID.search(part)) and oasis[2]:
            return oasis[2]
        if bids := re.search(rf"(?:^|_)(ses-{_LABEL})", part):
            return bids[1]
    return None


def _bids(candidate: Candidate) -> Candidate:
    scan, path = candidate.scan, candidate.scan.relative_path
    name = _BIDS_NAME.match(path.name)
    if not name:
        return candidate
    entities = dict(entity.split("-") for entity in name["entities"].split("_")[1:])
    # The subject's label is no evidence: sub-PET01 is a person, not a kind of scan.
    objection = objection_to_name(name["suffix"] or "")
    if path.parent.name in _BIDS_DATATYPES and (name["suffix"] or "").lower() != "t1w":
        objection = "not T1-weighted: its BIDS suffix is not T1w"
    elif entities.get("part", "mag") != "mag":
        objection = "not T1-weighted: a phase, real or imaginary image"
    elif "ce" in entities:
        objection = "taken with a contrast agent"
    run = entities.get("run", "")
    return replace(
        candidate,
        objection=objection,
        # Same-named files in different folders are left for the cohort to judge by their labels.
        visit=(path.parent, scan.participant, scan.session),
        rank=("space" in entities, _voxel_volume(scan), -int(run) if run.isdigit() else 0),
        rule="native space, then the smallest voxels, then the last run",
    )


def _voxel_volume(scan: Scan) -> float:
    x, y, z = scan.acquisition.spacing_mm or (0, 0, 0)
    return round(x * y * z, 2)


def _adni(candidate: Candidate) -> Candidate:
    scan, path = candidate.scan, candidate.scan.relative_path
    visit = _ADNI_VISIT.search(path.as_posix())
    try:
        date = datetime.date.fromisoformat(visit[1] if visit else "")
    except ValueError:
        return candidate
    text = "/".join(path.parts[-4:]).lower()
    return replace(
        candidate,
        scan=replace(scan, acquisition=replace(scan.acquisition, date=date)),
        visit=(scan.participant, date),
        rank=(
            -sum(step in text for step in _ADNI_CORRECTIONS),
            "mpr-r" in text,
            "scaled_2" in text,
        ),
        rule="the copy with the most of ADNI's corrections, then the first acquisition",
    )


def _oasis_kind(path: Path) -> int:
    name = path.name.lower()
    found = (kind for kind, (mark, _) in enumerate(_OASIS_KINDS) if mark in name)
    return next(found, len(_OASIS_KINDS))


def _oasis(candidate: Candidate, best_kind: int) -> Candidate:
    scan, path = candidate.scan, candidate.scan.relative_path
    kind, objection = _oasis_kind(path), candidate.objection
    if "fseg" in path.name.lower():
        objection = "not T1-weighted: a tissue segmentation"
    elif str(scan.participant).startswith("OAS1"):
        # The kinds differ in orientation, so a mixture could not be read with one setting.
        if kind > best_kind:
            objection = "a processed OASIS copy; the least processed kind in the download is used"
        elif scan.exclusion == NO_ORIENTATION and kind < len(_OASIS_KINDS):
            hint = f"{NO_ORIENTATION} ({_OASIS_KINDS[kind][1]} for this kind of OASIS-1 file)"
            scan = replace(scan, exclusion=hint)
    return replace(
        candidate,
        scan=scan,
        objection=objection,
        visit=(scan.participant, scan.session) if scan.session else None,
        rank=(kind, "OLD" in path.parts),
        rule="the first repeat that can be read",
    )


def _freesurfer(candidate: Candidate, folder: Path) -> Candidate:
    is_input = candidate.scan.relative_path == folder / _FREESURFER_INPUT
    return replace(
        candidate,
        objection=None if is_input else f"a FreeSurfer product; {_FREESURFER_INPUT} is used",
        visit=folder,
        rule="the first by name",
    )
