"""Finds every scan below a folder, from headers alone."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from adpu.errors import UnusableScan, UserError
from adpu.scans import pictures, volume_files
from adpu.scans.scan import Inventory, Scan, opaque_name
from adpu.scans.settings import ScanSettings
from adpu.scans.walk import list_files


def find_scans(
    root: Path, settings: ScanSettings, progress: Callable[[int, int], None] | None = None
) -> Inventory:
    """One Scan per DICOM series, volume file or picture."""
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Give --mri-dir the folder that holds the scans.")
    files = list_files(root).files
    scans = []
    for done, path in enumerate(files, 1):
        if progress:
            progress(done, len(files))
        is_picture = path.name.lower().endswith(pictures.SUFFIXES)
        if not is_picture and not path.name.lower().endswith(volume_files.SUFFIXES):
            continue
        bids = re.match(r"sub-[A-Za-z0-9]+", path.name)
        scan = Scan(
            opaque_name(path.as_posix()),
            "picture" if is_picture else "volume",
            (root / path,),
            path,
            bids and bids[0],
        )
        describe = pictures.describe_picture if is_picture else volume_files.describe_volume
        try:
            scans.append(replace(scan, acquisition=describe(root / path, settings)))
        except UnusableScan as error:
            scans.append(replace(scan, exclusion=str(error)))
    if not scans:
        raise UserError(f"{root} holds no scans. Give --mri-dir the folder that holds them.")
    return Inventory(tuple(scans), len(files) - len(scans))
