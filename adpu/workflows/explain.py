"""`adpu explain`: write maps as pictures and as NIfTI."""

import gzip
import re
from collections.abc import Sequence
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from adpu.anatomy.geometry import resample, to_itk
from adpu.console import progress, say, warn
from adpu.errors import UserError
from adpu.explain.maps import Explainer
from adpu.present.maps import MAP_LIMITS, MapChoice, ScanMap, groups_sheet, person_sheet, png
from adpu.runs.disks import claimed
from adpu.runs.files import make_private_folder, require_unused, write_bytes, write_csv
from adpu.runs.folder import RunFolder, require_intact, summary_of
from adpu.runs.run_scans import MissingScan, RunScans
from adpu.scans.scan import Volume, opaque_digest

_LONGEST_NAME_DRAWN = 120


def explain(
    run: RunFolder,
    out: Path | None,
    choice: MapChoice,
    participants: Sequence[str] = (),
    mri_dir: Path | None = None,
) -> Path:
    """Maps of these people, or of everyone along with the mean of each stage."""
    people = run.participants
    if unknown := sorted(set(participants) - set(people.participant)):
        raise UserError(
            f"{run.path} has no participant '{unknown[0]}'. Spell it as in participants.csv."
        )
    if out:
        require_unused(out)
    require_intact(run.path, *(run.path / name for name in summary_of(run).checksums))
    scans = RunScans(run, mri_dir)
    explainer = Explainer(run, scans)
    explainer.prepare(1, choice)
    if out:
        with claimed(out):
            if out.stat().st_mode & 0o044:
                warn(f"Other users can list {out}, whose files are named after participants.")
            return _write_maps(run, out, choice, participants, scans, explainer)
    # The same run always gives the same maps, so this folder may be added to.
    out = run.path / "maps" / f"{choice.method}-layer{choice.layer}"
    make_private_folder(out.parent)
    make_private_folder(out)
    return _write_maps(run, out, choice, participants, scans, explainer)


def _write_maps(
    run: RunFolder,
    out: Path,
    choice: MapChoice,
    participants: Sequence[str],
    scans: RunScans,
    explainer: Explainer,
) -> Path:
    people = run.participants
    stems = file_stems(people.participant.tolist())
    chosen = people[people.participant.isin(participants)] if participants else people
    source = "SYNTHETIC. " if summary_of(run).synthetic else ""
    footing = f"{source}{choice}. Shows what the network reacted to, not where disease is."
    missing = []
    shares: list[tuple[float, float]] = []
    with progress("Making maps") as advance:
        for done, (_, person) in enumerate(chosen.iterrows(), start=1):
            stem = stems[person.participant]
            seen = "" if person.held_out else ", from a model that may have trained on them"
            try:
                scan = explainer.map_of(person.participant, choice)
                shares += filter(None, [explainer.medial_temporal_share(scan)])
                name = " ".join(person.participant.split())[:_LONGEST_NAME_DRAWN]
                lines = [f"{name}: score {person.score:.2f}{seen}", footing]
                lines += ["Left and right may be swapped."] * scans.sides_in_doubt(
                    person.participant
                )
                write_bytes(out / f"{stem}.png", png(person_sheet(scan, lines)))
                if scan.oriented:
                    write_bytes(out / f"{stem}.nii.gz", _nifti(scan, scans, person.participant))
            except MissingScan as error:
                missing.append(error)
            advance(done, len(chosen))
    if not participants:
        with progress("Averaging maps") as advance:
            if means := explainer.group_means(choice, advance):
                picture = groups_sheet(means, ["Mean scans and maps", footing])
                write_bytes(out / "_stages.png", png(picture))
    _write_index(out, people, stems)
    if missing:
        raise UserError(
            f"Maps are in {out}, but {len(missing)} of {len(chosen)} people lack their PNG or "
            f"their NIfTI file, which needs the original scan. {missing[0]}"
        )
    if not chosen.held_out.all():
        warn(f"{(~chosen.held_out).sum()} maps come from a model that may have seen the person.")
    if shares:
        found, chance = np.mean(shares, axis=0)
        say(
            f"On average {found:.0%} of a map's colour is in the medial temporal region. That "
            f"region is {chance:.0%} of the brain that the network sees, which chance would give."
        )
    say(f"Wrote the maps of {len(chosen)} people to {out}. {MAP_LIMITS}")
    return out


def file_stems(ids: Sequence[str]) -> dict[str, str]:
    """An ID is its own file name only if that is safe and distinct, in any letter case."""
    stems, taken = {}, set()
    for name in sorted(ids):
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:60].lstrip("_-")
        reserved = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", stem, re.IGNORECASE)  # Windows
        if stem != name or reserved or stem.lower() in taken:
            stem = f"{stem or 'id'}.{opaque_digest(name)[:8]}"
        stems[name] = stem
        taken.add(stem.lower())
    return stems


def _nifti(scan: ScanMap, scans: RunScans, participant: str) -> bytes:
    volume, to_source = scans.volume(participant), scans.stack(participant).to_source
    assert scan.heat is not None and to_source is not None
    heat = resample(to_itk(Volume(scan.heat, to_source)), volume.affine, volume.voxels.shape)
    # A new header, so that no free text of the original's comes along.
    image = nibabel.Nifti1Image(heat.astype(np.float32), volume.affine)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)


def _write_index(out: Path, people: pd.DataFrame, stems: dict[str, str]) -> None:
    present = {path.name for path in out.iterdir()}
    table = people[["participant", "score", "held_out"]].copy()
    for column, suffix in (("png", ".png"), ("nifti", ".nii.gz")):
        names = table.participant.map(stems) + suffix
        table[column] = names.where(names.isin(present), "")
    write_csv(out / "maps.csv", table[table.png != ""])
