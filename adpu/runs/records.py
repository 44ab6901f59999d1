"""What a result folder records of its cohort: `cohort.csv`, and the private index of sources."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from adpu.cohort.participants import Cohort, Sample
from adpu.cohort.pseudonyms import KEY_FILE, Pseudonyms
from adpu.cohort.settings import Sources
from adpu.errors import UserError
from adpu.records import mapping
from adpu.runs.files import make_private_folder, write_bytes, write_csv, write_json
from adpu.runs.folder import (
    SIGNATURES,
    SOURCE_INDEX,
    RunFolder,
    read_json,
    source_index,
    summary_of,
)


def recorded_sources(run: Path) -> Sources:
    index = read_json(run / SOURCE_INDEX)
    key = index["pseudonym_key"]
    tables, kept = tuple(map(Path, index["labels"])), run / mapping.FILE_NAME
    measures, answers = tuple(map(Path, index.get("measures", ()))), kept if kept.exists() else None
    return Sources(Path(index["mri_dir"]), tables, key and Path(key), answers, measures=measures)


def key_file_of(run: RunFolder, given: Path | None = None) -> Path | None:
    """The file with the key of the run's pseudonyms, if it has any. `given` is where it is now."""
    if summary_of(run).exported:
        return None
    index, default = source_index(run), run.path / SOURCE_INDEX.with_name(KEY_FILE)
    recorded, check = index["pseudonym_key"], index.get("pseudonym_check")
    if not recorded:
        if not check:
            return None
        recorded, given = default, None
    if not check and Path(recorded).is_file():  # release 0.1 kept no check
        check = Pseudonyms.read(Path(recorded)).check
    path = given or Path(recorded)
    remedy = f"Restore the one that {run.path} was made with"
    remedy += "." if path == default else ", or give it with --pseudonym-key."
    if (found := Pseudonyms.read(path, remedy).check) != (check or found):
        raise UserError(f"{path} is another key, so nobody would be recognised. {remedy}")
    return path


def pseudonyms_of(run: RunFolder, given: Path | None = None) -> Pseudonyms | None:
    path = key_file_of(run, given)
    return Pseudonyms.read(path) if path else None


def named_as_in(run: RunFolder, sources: Sources) -> Sources:
    """Have new scans named as the run names people, so that an ID that it hides stays hidden."""
    if summary_of(run).exported:
        return sources
    index, key = source_index(run), key_file_of(run, sources.pseudonym_key)
    if index["pseudonym_key"]:
        return replace(sources, pseudonym_key=key)
    shown = tuple(one["id"] for one in index["participants"])
    return replace(sources, default_key=key, shown_ids=shown)


def write_default_key(folder: Path, cohort: Cohort, sources: Sources) -> None:
    """Keep the key that adpu made. The user's own stays where they keep it."""
    if cohort.pseudonyms and not sources.pseudonym_key:
        write_bytes(folder / KEY_FILE, cohort.pseudonyms.secret + b"\n")


def write_cohort(
    out: Path, cohort: Cohort, folds: np.ndarray, sources: Sources, scored_by: Path | None = None
) -> None:
    fold_of = {
        scan.name: fold
        for person, fold in zip(cohort.participants, folds, strict=True)
        for scan in person.sample.scans
        if fold
    }
    table = cohort.table.copy()
    after_stage = list(table.columns).index("stage") + 1
    table.insert(after_stage, "fold", table.scan.map(fold_of).astype("Int64"))
    write_csv(out / "cohort.csv", table)
    mismatches = [(kind, name) for kind, names in cohort.mismatches.items() for name in names]
    write_csv(out / "mismatches.csv", pd.DataFrame(mismatches, columns=["kind", "participant"]))
    if sources.mapping:
        write_bytes(out / mapping.FILE_NAME, cohort.mapping.given.encode())

    make_private_folder((out / SOURCE_INDEX).parent)
    write_default_key((out / SOURCE_INDEX).parent, cohort, sources)
    write_bytes(out / SIGNATURES, safetensors.numpy.save({"signatures": cohort.signatures}))
    people = [
        {
            "id": person.id,
            "side": person.side,
            **_source_of(person.sample),
            "visits": [_source_of(visit) for visit in person.visits],
        }
        for person in cohort.participants
    ]
    given = sources.mri_dir.absolute()
    index = {
        "mri_dir": str(given.parent if given.is_file() else given),
        "scored_by": scored_by and str(scored_by.absolute()),
        "labels": [str(table.absolute()) for table in sources.labels],
        "measures": [str(table.absolute()) for table in sources.measures],
        "pseudonym_key": sources.pseudonym_key and str(sources.pseudonym_key.absolute()),
        "pseudonym_check": cohort.pseudonyms and cohort.pseudonyms.check,
        "participants": people,
        "files": {
            name: [str(path.absolute()) for path in files] for name, files in cohort.sources.items()
        },
    }
    write_json(out / SOURCE_INDEX, index)


def _source_of(sample: Sample) -> dict[str, Any]:
    return {
        "session": sample.session,
        "kind": sample.scans[0].kind,
        "scans": [scan.name for scan in sample.scans],
        "fingerprint": sample.stack.fingerprint,
        "cache_key": sample.stack.cache_key,
    }
