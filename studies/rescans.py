"""The rescan errors of adpu/present/person.py: how far a measure moves between two scans.

DATA holds `oasis1-coronal`, with 20 young people's rescans as pictures, and `miccai2012`, with two
of them as whole brains.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import adpu
from adpu.anatomy.measures import measure, millilitres
from adpu.anatomy.structures import Structure


def measures(path: Path) -> dict[str, float]:
    """Pictures have no volumes, so their structures' areas stand in for those."""
    pipeline = adpu.preprocessing()
    found = pipeline({"image": path}, end=len(pipeline.transforms) - 1)["segmentation"]
    sizes = {
        f"{structure.name.lower()}_{side}_ml": millilitres(lobe)[structure]
        for structure in (Structure.HIPPOCAMPUS, Structure.TEMPORAL_HORN)
        for side, lobe in zip(("left", "right"), found.lobes, strict=True)
    }
    return sizes | measure(found)


def changes(rescans: list[Path]) -> pd.DataFrame:
    firsts = [path.with_name(path.name.replace("MR2", "MR1")) for path in rescans]
    return pd.DataFrame(map(measures, rescans)) / pd.DataFrame(map(measures, firsts)) - 1


def main(data: Path) -> None:
    pictures = changes(sorted(data.glob("oasis1-coronal/*_MR2")))
    heads = changes(sorted(data.glob("miccai2012/brains/*_MR2.nii.gz")))
    table = {
        f"95% limit in {len(pictures)} pairs of ten pictures": 1.96 * np.sqrt((pictures**2).mean()),
        "largest of those": pictures.abs().max(),
        f"largest in {len(heads)} pairs of heads": heads.abs().max(),
    }
    print(pd.DataFrame(table).map("{:.1%}".format, na_action="ignore").to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    main(parser.parse_args().data)
