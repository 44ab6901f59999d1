"""What a result folder records of its cohort: `cohort.csv`, and the private index of sources."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from adpu.cohort.participants import Cohort
from adpu.cohort.sample import Sample
from adpu.cohort.settings import Sources
from adpu.records import mapping
from adpu.runs.files import make_private_folder, write_bytes, write_csv, write_json
from adpu.runs.folder import SIGNATURES, SOURCE_INDEX, read_json


def recorded_sources(run: Path) -> Sources:
    index = read_json(run / SOURCE_INDEX)
    key = index["pseudonym_key"]
    tables, kept = tuple(map(Path, index["labels"])), run / mapping.FILE_NAME
    return Sources(
        Path(index["mri_dir"]), tables, key and Path(key), kept if kept.exists() else None
    )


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
        "pseudonym_key": sources.pseudonym_key and str(sources.pseudonym_key.absolute()),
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
