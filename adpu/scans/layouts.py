"""Reads person, visit and kind of scan from the paths of BIDS, ADNI, OASIS and FreeSurfer."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from adpu.scans import names
from adpu.scans.choice import ScanOption
from adpu.scans.contrast import MAYBE_AGENT, is_agent
from adpu.scans.names import NOT_T1, named_t1, objections_to_name
from adpu.scans.scan import Scan
from adpu.scans.sidecars import Sidecars
from adpu.scans.suitability import RULE, ScanDescription, notes_on, objections_to, rank_of
from adpu.scans.volume_files import NO_ORIENTATION

_LABEL = "[A-Za-z0-9+]+"
_BIDS_NAME = re.compile(
    rf"(?P<subject>sub-{_LABEL})(?P<entities>(?:_[a-z]+-{_LABEL})*)(?:_(?P<suffix>{_LABEL}))?\.",
)
_BIDS_DATATYPES = {"anat", "func", "dwi", "fmap", "perf", "pet"}
_BIDS_T1 = {"t1w", "unit1"}
_ADNI_ID = re.compile(r"(?<![A-Za-z0-9])\d{3}_S_\d{4,5}(?!\d)")
_ADNI_VISIT = re.compile(r"(\d{4}-\d\d-\d\d)_\d\d_\d\d_\d\d")
_ADNI_NAME = re.compile(
    r"ADNI_\d{3}_S_\d+_(?P<modality>MR|PT|PET)_(?P<series>.+?)(?:_(?P<id>S\d+)_I\d+)?\.(?!\d)"
)
_ADNI_RESAMPLED = re.compile("normali[sz]ed|masked|registered|reoriented|harp|freesurfer|strip")
_ADNI_CORRECTIONS = ("gradwarp", "b1_correction", "n3", "scaled")
_OASIS_ID = re.compile(r"(OAS[12]_\d{4})(?:_(MR\d+))?(?!\d)")
# In order of preference, each with the way that OASIS-1 lays out its axes.
_OASIS_KINDS = (("mpr-", "ASL"), ("sbj_111", "ASL"), ("t88_gfc", "LAS"), ("t88_masked", "LAS"))
_OASIS_COPY = "a processed OASIS copy: the least processed kind in the download is used"
_EVENED = re.compile(r"_Eq_1(?=\.nii)")  # dcm2niix's copy of a series with gaps between its slices
_UNEVEN = "uneven slices: dcm2niix wrote an _Eq_1 copy of it, so slices may be missing"
_INTERPOLATED = "dcm2niix filled gaps between its slices (_Eq_1), so some may be missing"
_FREESURFER_INPUT = "orig.mgz"
_FREESURFER_PRODUCT = f"a FreeSurfer product: {_FREESURFER_INPUT} is used"


def without_bids_copies(files: Sequence[Path]) -> list[Path]:
    """Drop `derivatives` and `sourcedata` from each BIDS tree that has raw T1 scans."""
    trees = set()
    for path in files:
        name = _BIDS_NAME.match(path.name)
        if name and name["suffix"] in ("T1w", "UNIT1") and name["subject"] in path.parts:
            trees.add(path.parts[: path.parts.index(name["subject"])])
    copies = {(*tree, name) for tree in trees for name in ("derivatives", "sourcedata")}
    depths = set(map(len, copies))
    return [path for path in files if not any(path.parts[:depth] in copies for depth in depths)]


def participant_in_path(path: Path) -> str | None:
    """The person that a known layout names; the part nearest to the file decides."""
    for part in reversed(path.parts):
        if oasis := _OASIS_ID.search(part):
            return oasis[1]
        if adni := _ADNI_ID.search(part):
            return adni[0]
        if part == path.name:
            name = _BIDS_NAME.match(_EVENED.sub("", part))
            # In sub-AD_P01.nii the last part is not a kind of scan, so it may be part of the ID.
            if name and _is_kind_of_scan(name["suffix"] or "T1w"):
                return name["subject"]
        elif re.fullmatch(r"sub-[\w+-]+", part) and (
            re.search(r"\d", part) or path.parent.name in _BIDS_DATATYPES  # not "sub-study"
        ):
            return part
    return None


def place_files(scans: Sequence[Scan]) -> list[ScanOption]:
    """Volume files and pictures, with what their paths say about them."""
    volumes = [scan.relative_path for scan in scans if scan.kind == "volume"]
    freesurfer = {path.parent for path in volumes if path.name == _FREESURFER_INPUT}
    oasis_1 = [path for path in volumes if (participant_in_path(path) or "").startswith("OAS1")]
    oasis_kind = min(map(_oasis_kind, oasis_1), default=0)
    evened = {p.with_name(_EVENED.sub("", p.name)) for p in volumes if _EVENED.search(p.name)}
    sidecars = Sidecars()
    candidates = []
    for scan in scans:
        path = scan.relative_path
        participant = participant_in_path(path)
        scan = replace(scan, participant=participant, session=participant and _session(path))
        candidate = ScanOption(scan, names=(path.name,))
        if scan.kind == "volume":
            scan, described = sidecars.describe(scan)
            if path in evened:
                scan = replace(scan, exclusion=scan.exclusion or _UNEVEN)
            elif _EVENED.search(path.name):
                scan = replace(scan, notes=(*scan.notes, _INTERPOLATED))
            # In ses-post and the like, the word is about the visit.
            name = re.sub(rf"ses-{_LABEL}", "", path.name)
            objections = (*objections_to_name(name), *objections_to(described))
            if not (described.title or named_t1(name)):
                objections += (*names.objections_to_folder(path.parent.name),)
            titled = replace(described, name=f"{described.title} {name}")
            rank = rank_of(titled, scan.acquisition, MAYBE_AGENT in scan.notes)
            scan = replace(scan, notes=scan.notes + notes_on(titled), preference=rank)
            candidate = ScanOption(scan, (path.name,), objections)
            if folder := next((p for p in path.parents[:2] if p in freesurfer), None):
                objections = () if path == folder / _FREESURFER_INPUT else (_FREESURFER_PRODUCT,)
                candidate = replace(candidate, objections=objections, visit=folder)
            elif participant and _OASIS_ID.fullmatch(participant):
                candidate = _oasis(candidate, oasis_kind)
            elif participant and _ADNI_ID.fullmatch(participant):
                candidate = _adni(candidate)
            elif participant:
                candidate = _bids(candidate, described)
        candidates.append(candidate)
    return candidates


def _is_kind_of_scan(suffix: str) -> bool:
    return named_t1(suffix) or bool(objections_to_name(suffix) or re.match(r"slice\d*$", suffix))


def _session(path: Path) -> str | None:
    for part in reversed(path.parts):
        if (oasis := _OASIS_ID.search(part)) and oasis[2]:
            return oasis[2]
        if bids := re.search(rf"(?:^|_)(ses-{_LABEL})", part):
            return bids[1]
    return None


def _bids(candidate: ScanOption, described: ScanDescription) -> ScanOption:
    scan, path = candidate.scan, candidate.scan.relative_path
    name = _BIDS_NAME.match(path.name)
    if not name:
        return candidate
    entities = dict(entity.split("-") for entity in name["entities"].split("_")[1:])
    suffix = name["suffix"] or ""
    # The subject's label is no evidence: sub-PET01 is a person, not a kind of scan.
    labels = " ".join([*(entities.get(key, "") for key in ("acq", "rec", "bp", "voi")), suffix])
    objections = objections_to_name(labels)
    if path.parent.name in _BIDS_DATATYPES and suffix.lower() not in _BIDS_T1:
        kind = names.T2_OR_FLAIR if suffix.lower() in ("t2w", "flair") else NOT_T1
        objections.insert(0, f"{kind}: its BIDS suffix is not T1w or UNIT1")
    if "inv" in entities:
        objections.append(f"{NOT_T1}: one inversion of several")
    if entities.get("part", "mag") != "mag":
        objections.append(f"{names.NOT_MAGNITUDE}: a phase, real or imaginary image")
    if is_agent(entities.get("ce", "")):
        objections.append(f"{names.WITH_AGENT}: named so")
    if suffix.lower() in _BIDS_T1:  # someone chose it, so only plain contradictions count
        chosen = replace(described, sequence=described.sequence.echo_only())
        objections += [
            text for text in objections_to(chosen) if not text.startswith(names.REFORMAT)
        ]
    else:
        objections += objections_to(described)
    titled = replace(described, name=f"{described.title} {labels}")
    quality = rank_of(titled, scan.acquisition, MAYBE_AGENT in scan.notes)
    echo, run = (int(n) if (n := entities.get(key, "")).isdigit() else 0 for key in ("echo", "run"))
    return replace(
        candidate,
        objections=tuple(objections),
        # Same-named files in different folders are left for the cohort to judge by their labels.
        visit=(path.parent, scan.participant, scan.session),
        rank=("space" in entities, *quality, echo, -run),
        rule=f"native space, {RULE}",
    )


def _adni(candidate: ScanOption) -> ScanOption:
    scan, path = candidate.scan, candidate.scan.relative_path
    name, visit = _ADNI_NAME.match(path.name), _ADNI_VISIT.search(path.as_posix())
    date = None
    with suppress(ValueError):
        date = datetime.date.fromisoformat(visit[1] if visit else "")
    # ADNI names the folder above the date's after the series.
    above = path.as_posix()[: visit.start()].rstrip("/").rpartition("/")[2] if visit else ""
    series = f"{above} {path.name}"
    objections = [*candidate.objections, *objections_to_name(above)]
    if name and name["modality"] != "MR":
        objections.insert(0, f"{NOT_T1}: named as a PET scan")
    elif name and not named_t1(series):
        objections.append(f"{names.NOT_KNOWN}: not one of ADNI's names for a T1 scan")
    text = series.lower()
    resampled = bool(_ADNI_RESAMPLED.search(text))
    notes = ("named as a copy that was resampled or masked after the scan",) * resampled
    acquisition = replace(scan.acquisition, date=date or scan.acquisition.date)
    same = date or (name and name["id"])  # without folders, copies still share a series number
    return replace(
        candidate,
        scan=replace(scan, acquisition=acquisition, notes=scan.notes + notes),
        objections=tuple(objections),
        visit=(scan.participant, same) if same else None,
        rank=(
            resampled,
            not named_t1(series),
            -sum(step in text for step in _ADNI_CORRECTIONS),
            "mpr-r" in text or "repeat" in text,
            "scaled_2" in text,
        ),
        rule="native space, the most of ADNI's corrections, then the first acquisition",
    )


def _oasis_kind(path: Path) -> int:
    name = path.name.lower()
    found = (kind for kind, (mark, _) in enumerate(_OASIS_KINDS) if mark in name)
    return next(found, len(_OASIS_KINDS))


def _oasis(candidate: ScanOption, best_kind: int) -> ScanOption:
    scan, path = candidate.scan, candidate.scan.relative_path
    kind, objections = _oasis_kind(path), candidate.objections
    if "fseg" in path.name.lower():
        objections = (f"{NOT_T1}: a tissue segmentation", _OASIS_COPY)
    elif str(scan.participant).startswith("OAS1"):
        # The kinds differ in orientation, so a mixture could not be read with one setting.
        if kind > best_kind:
            objections += (_OASIS_COPY,)
        elif scan.exclusion == NO_ORIENTATION and kind < len(_OASIS_KINDS):
            hint = f"{NO_ORIENTATION} ({_OASIS_KINDS[kind][1]} for this kind of OASIS-1 file)"
            scan = replace(scan, exclusion=hint)
    return replace(
        candidate,
        scan=scan,
        objections=objections,
        visit=(scan.participant, scan.session) if scan.session else None,
        rank=(kind, "OLD" in path.parts),
        rule="the first repeat that can be read",
    )
