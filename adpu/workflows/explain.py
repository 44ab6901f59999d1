"""`adpu explain`: write maps as pictures and as NIfTI."""

import gzip
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from adpu.anatomy.geometry import regrid
from adpu.console import progress, say, warn
from adpu.errors import UserError
from adpu.explain.maps import Explainer
from adpu.present.maps import MAP_MEANING, SIDES, MapChoice, groups_sheet, person_sheet
from adpu.runs.files import make_private_folder, require_unused, write_bytes, write_csv
from adpu.runs.folder import RunFolder, require_intact, summary_of
from adpu.runs.locks import claimed
from adpu.runs.run_scans import MissingScan, RunScans
from adpu.scans.scan import Volume, opaque_digest
from adpu.score.people import People

_LONGEST_NAME_DRAWN = 120


def explain(
    run: RunFolder,
    out: Path | None,
    choice: MapChoice,
    participants: Sequence[str] = (),
    mri_dir: Path | None = None,
) -> Path:
    """Write the maps of these people, or of everyone along with the mean of each stage."""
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
    chosen = people[people.participant.isin(participants)] if participants else people
    stems, missing = file_stems(people.participant.tolist()), []
    kind = f"{'SYNTHETIC. ' * summary_of(run).synthetic}{choice}"
    shares: list[tuple[float, float]] = []
    with _folder(run, out, choice) as out, progress("Making maps") as advance:
        for done, (_, person) in enumerate(chosen.iterrows(), start=1):
            name = person.participant
            try:
                scan = explainer.map_of(name, choice)
                shares += filter(None, [explainer.medial_temporal_share(scan)])
                lines = [_heading(person), f"{kind}. {MAP_MEANING}", SIDES[scan.sides][1]]
                write_bytes(out / f"{stems[name]}.png", person_sheet(scan, lines))
                if (to_source := scans.stack(name).to_source) is not None:
                    nifti = _nifti(Volume(scan.heat, to_source), scans.volume(name))
                    write_bytes(out / f"{stems[name]}.nii.gz", nifti)
            except MissingScan as error:
                missing.append(error)
            advance(done, len(chosen))
        if not participants and (means := explainer.group_means(choice, lambda *_: None)).maps:
            write_bytes(out / "_stages.png", groups_sheet(means, kind, means.strongest_slice))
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
        say(f"On average {found:.0%} of a map is medial temporal, where chance gives {chance:.0%}.")
    say(f"Wrote the maps of {len(chosen)} people to {out}. {MAP_MEANING}")
    return out


@contextmanager
def _folder(run: RunFolder, out: Path | None, choice: MapChoice) -> Iterator[Path]:
    """Claim the user's folder or else use the run's, which may be added to."""
    if out:
        with claimed(out):
            if out.stat().st_mode & 0o044:
                warn(f"Other users can list {out}, whose files are named after participants.")
            yield out
    else:
        make_private_folder(run.path / "maps")
        make_private_folder(out := run.path / "maps" / f"{choice.method}-layer{choice.layer}")
        yield out


def _heading(person: pd.Series) -> str:
    seen = "" if person.held_out else ", from a model that may have trained on them"
    return f"{person.participant[:_LONGEST_NAME_DRAWN]}: score {person.score:.2f}{seen}"


def file_stems(ids: Sequence[str]) -> dict[str, str]:
    """Name a file for each ID: the ID itself if that is safe, and distinct in any letter case."""
    stems, taken = {}, set()
    for name in sorted(ids):
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:60].lstrip("_-")
        reserved = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", stem, re.IGNORECASE)  # Windows
        if stem != name or reserved or stem.lower() in taken:
            stem = f"{stem or 'id'}.{opaque_digest(name)[:8]}"
        stems[name] = stem
        taken.add(stem.lower())
    return stems


def _nifti(heat: Volume, scan: Volume) -> bytes:
    """Put a map on the scan's grid, under a new header that has none of the original's text."""
    image = nibabel.Nifti1Image(regrid(heat, scan.affine, scan.voxels.shape), scan.affine)
    image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), compresslevel=1, mtime=0)


def _write_index(out: Path, people: People, stems: dict[str, str]) -> None:
    present = {path.name for path in out.iterdir()}
    table = people[["participant", "score", "held_out"]].copy()
    for column, suffix in (("png", ".png"), ("nifti", ".nii.gz")):
        names = table.participant.map(stems) + suffix
        table[column] = names.where(names.isin(present), "")
    write_csv(out / "maps.csv", table[table.png != ""])
