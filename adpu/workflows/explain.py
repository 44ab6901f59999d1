"""`adpu explain`, and the maps that the review app shows."""

import gzip
import re
import threading
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from adpu.console import progress, say, warn
from adpu.errors import UserError
from adpu.evaluate.participants import tested
from adpu.explain.cam import CamExtractor, matching_slices
from adpu.learn.networks import ImageClassifier
from adpu.preprocess.geometry import to_source_space
from adpu.preprocess.stack import Stack
from adpu.present.maps import MAP_LIMITS, MapChoice, ScanMap, groups_sheet, person_sheet, png
from adpu.runs.files import make_private_folder, require_unused, write_bytes, write_csv
from adpu.runs.folder import RunFolder, settings_of
from adpu.runs.models import load_classifier
from adpu.runs.run_scans import MissingScan, RunScans
from adpu.scans.scan import opaque_digest

REFERENCE_PEOPLE = 24
MOST_IN_A_MEAN = 20
_MAPS_KEPT = 128


class Explainer:
    """A run's maps, each from the model that gave the person's score. Threads may share one."""

    def __init__(self, run: RunFolder, scans: RunScans) -> None:
        self._run, self._scans = run, scans
        # Someone in no test fold was scored by the run's only model.
        self._folds = run.participants.set_index("participant").fold.fillna(1).astype(int)
        self._classifiers: dict[int, ImageClassifier] = {}
        self._typical: dict[tuple[int, int], np.ndarray] = {}
        self._units: dict[tuple[int, MapChoice], float] = {}
        self._lock = threading.RLock()
        self._signed = lru_cache(_MAPS_KEPT)(self._make_signed)

    def map_of(self, participant: str, choice: MapChoice) -> ScanMap:
        stack, signed = self._signed(participant, choice)
        return ScanMap(stack.slices, signed.clip(0), stack.to_source is not None)

    def prepare(self, fold: int, choice: MapChoice) -> tuple[CamExtractor, np.ndarray, float]:
        """The slow part, which is done once: the model, the typical activations and the unit."""
        with self._lock:
            if fold not in self._classifiers:
                settings = settings_of(self._run)
                self._classifiers[fold] = load_classifier(self._run.path, fold, settings)
            extractor = CamExtractor(self._classifiers[fold], choice.layer)
            shared = (0 if extractor.is_frozen else fold, choice.layer)
            if shared not in self._typical:
                self._typical[shared] = extractor.typical_activations(self.reference)
            typical = self._typical[shared]
            if (fold, choice) not in self._units:
                self._units[fold, choice] = extractor.unit(self.reference, typical, choice.method)
            return extractor, typical, self._units[fold, choice]

    @cached_property
    def reference(self) -> list[np.ndarray]:
        """The slices of some of the lower-scoring half of the undiagnosed. No stage is used."""
        people = self._run.participants
        ranked = people[~people.diagnosed].sort_values(["score", "participant"])
        lower = self._shuffled(ranked.head(max(4, len(ranked) // 2)))
        stacks, missing = [], []
        for participant in lower[: 2 * REFERENCE_PEOPLE]:
            try:
                stacks.append(self._scans.stack(participant).slices)
            except MissingScan as error:
                missing.append(error)
            if len(stacks) == REFERENCE_PEOPLE:
                break
        if len(missing) > len(stacks):
            # Not the error itself, which would give away that its person has a low score.
            raise UserError(
                "Maps compare a scan with those of low-scoring people, and most of those are gone "
                "or changed. If the scans have moved, give their new folder with --mri-dir."
            )
        return stacks

    def group_means(
        self, choice: MapChoice, advance: Callable[[int, int], None]
    ) -> dict[str, ScanMap]:
        """The mean scan and map of each stage or, without stages, of each kind of outcome."""
        groups = {name: self._shuffled(one)[:MOST_IN_A_MEAN] for name, one in self._groups()}
        count = int(np.median([len(stack) for stack in self.reference]))
        means, done, total = {}, 0, sum(map(len, groups.values()))
        for name, members in groups.items():
            pairs = []
            for participant in members:
                advance(done := done + 1, total)
                try:
                    stack, signed = self._signed(participant, choice)
                except MissingScan:
                    continue  # the title counts only those who are in the mean
                heights = matching_slices(count, len(signed))
                pairs.append(np.array([stack.slices, signed])[:, heights])
            if pairs:
                slices, heat = np.mean(pairs, axis=0)  # still signed, so that noise cancels
                oriented = stack.to_source is not None
                means[f"{name} (n={len(pairs)})"] = ScanMap(slices, heat.clip(0), oriented)
        return means

    def _make_signed(self, participant: str, choice: MapChoice) -> tuple[Stack, np.ndarray]:
        stack = self._scans.stack(participant)
        with self._lock:
            extractor, typical, unit = self.prepare(int(self._folds[participant]), choice)
            signed = extractor.signed_maps(stack.slices, typical, choice.method)
        return stack, signed / unit

    def _groups(self) -> list[tuple[str, pd.DataFrame]]:
        people = tested(self._run.participants)
        if stages := self._run.summary["stages"]:
            return [(name, people[people.stage == name]) for name in stages]
        return [
            ("Undiagnosed, not flagged", people[~people.diagnosed & ~people.flagged]),
            ("Undiagnosed, flagged", people[~people.diagnosed & people.flagged]),
            ("Diagnosed", people[people.diagnosed]),
        ]

    def _shuffled(self, people: pd.DataFrame) -> list[str]:
        generator = np.random.default_rng(settings_of(self._run).seed)
        return generator.permutation(sorted(people.participant)).tolist()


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
    scans = RunScans(run, mri_dir)
    explainer, stems = Explainer(run, scans), file_stems(people.participant.tolist())
    explainer.prepare(1, choice)
    if not out:  # the same run always gives the same maps, so this folder may be added to
        make_private_folder(run.path / "maps")
        out = run.path / "maps" / f"{choice.method}-layer{choice.layer}"
    make_private_folder(out)
    chosen = people[people.participant.isin(participants)] if participants else people
    source = "SYNTHETIC. " if run.summary.get("synthetic") else ""
    footing = f"{source}{choice}. Shows what the network reacted to, not where disease is."
    missing = []
    with progress("Making maps") as advance:
        for done, (_, person) in enumerate(chosen.iterrows(), start=1):
            stem = stems[person.participant]
            seen = "" if person.held_out else ", from a model that may have trained on them"
            try:
                scan = explainer.map_of(person.participant, choice)
                lines = [f"{person.participant}: score {person.score:.2f}{seen}", footing]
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
    assert scan.heat is not None
    volume = scans.volume(participant)
    heat = to_source_space(scan.heat, scans.stack(participant), volume.voxels.shape, volume.affine)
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
