"""What a result folder records of its cohort: `cohort.csv`, and the private index of sources."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from adpu.cohort.prepared import Cohort
from adpu.runs.files import make_private_folder, write_bytes, write_csv, write_json
from adpu.runs.folder import SIGNATURES, SOURCE_INDEX


@dataclass(frozen=True)
class Sources:
    mri_dir: Path
    labels: tuple[Path, ...] = ()
    pseudonym_key: Path | None = None

    @classmethod
    def from_index(cls, index: dict[str, Any]) -> "Sources":
        key = index["pseudonym_key"]
        return cls(Path(index["mri_dir"]), tuple(map(Path, index["labels"])), key and Path(key))


def write_cohort(out: Path, cohort: Cohort, folds: np.ndarray, sources: Sources) -> None:
    fold_of = {
        scan.name: fold
        for person, fold in zip(cohort.participants, folds, strict=True)
        for scan in person.scans
        if fold
    }
    table = cohort.table.copy()
    after_stage = list(table.columns).index("stage") + 1
    table.insert(after_stage, "fold", table.scan.map(fold_of).astype("Int64"))
    write_csv(out / "cohort.csv", table)
    mismatches = [(kind, name) for kind, names in cohort.mismatches.items() for name in names]
    write_csv(out / "mismatches.csv", pd.DataFrame(mismatches, columns=["kind", "participant"]))

    make_private_folder((out / SOURCE_INDEX).parent)
    write_bytes(out / SIGNATURES, safetensors.numpy.save({"signatures": cohort.signatures}))
    people = [
        {
            "id": person.id,
            "side": person.side,
            "kind": person.scans[0].kind,
            "scans": [scan.name for scan in person.scans],
            "fingerprint": stack.fingerprint,
            "cache_key": stack.cache_key,
        }
        for person, stack in zip(cohort.participants, cohort.stacks, strict=True)
    ]
    index = {
        "mri_dir": str(sources.mri_dir.absolute()),
        "labels": [str(table.absolute()) for table in sources.labels],
        "pseudonym_key": sources.pseudonym_key and str(sources.pseudonym_key.absolute()),
        "participants": people,
        "files": {
            name: [str(path.absolute()) for path in files] for name, files in cohort.sources.items()
        },
    }
    write_json(out / SOURCE_INDEX, index)
