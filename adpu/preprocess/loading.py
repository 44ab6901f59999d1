"""The first steps of preprocessing: loading with adpu's checked reader, and the background."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from monai.data import ImageReader, MetaTensor
from monai.transforms import LoadImaged, MapTransform
from monai.utils import ensure_tuple

from adpu.anatomy.networks import Networks
from adpu.anatomy.placement import view_of_picture
from adpu.errors import UnusableScan, UserError
from adpu.preprocess.intensity import above_background, clear_background, without_salt_and_pepper
from adpu.preprocess.pictures import fit_into
from adpu.preprocess.settings import PreprocessSettings
from adpu.scans import pictures, volume_files
from adpu.scans.discovery import find_scans
from adpu.scans.pictures import read_picture
from adpu.scans.scan import Scan, Volume
from adpu.scans.settings import ScanSettings
from adpu.scans.volume_files import read_volume

IMAGE = "image"
Clear = Callable[[np.ndarray], np.ndarray]  # sets a picture's background to 0
_Read = TypeVar("_Read")


class UnusableScans(UnusableScan):
    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__("; ".join(reasons.values()))
        self.reasons = reasons  # by scan name

    def __reduce__(self) -> tuple[Any, ...]:
        return UnusableScans, (self.reasons,)


def read_each(scans: Sequence[Scan], read: Callable[[Scan], _Read]) -> list[_Read]:
    """Read every scan before raising, so that all the bad pictures are named at once."""
    values, reasons = [], {}
    for scan in scans:
        try:
            values.append(read(scan))
        except UnusableScan as error:
            reasons[scan.name] = str(error)
    if reasons:
        raise UnusableScans(reasons)
    return values


class ScanReader(ImageReader):
    """Reads one visit: a volume, or pictures as (slice, row, column). Give `scans` if known."""

    def __init__(self, settings: ScanSettings, clear: Clear, scans: Sequence[Scan] = ()) -> None:
        self._settings, self._clear, self._scans = settings, clear, scans

    def verify_suffix(self, filename: Any) -> bool:
        return True

    def read(self, data: Any, **kwargs: Any) -> Sequence[Scan]:
        return self._scans or self._find([Path(name) for name in data])

    def get_data(self, img: Sequence[Scan]) -> tuple[np.ndarray, dict[str, Any]]:
        if img[0].kind == "picture":
            each = read_each(img, lambda one: self._clear(read_picture(one, self._settings)))
            largest = max((picture.shape for picture in each), key=np.prod)
            voxels = np.concatenate([fit_into(picture[None], largest) for picture in each])
            return voxels[None], {"affine": np.eye(4), "is_volume": False}
        [volume] = read_each(img, lambda one: read_volume(one, self._settings))
        return volume.voxels[None], {"affine": volume.affine, "is_volume": True}

    def _find(self, paths: Sequence[Path]) -> Sequence[Scan]:
        if missing := [path for path in paths if not path.exists()]:
            raise UserError(f"{missing[0]} does not exist. Check the path.")
        if all(path.suffix.lower() in pictures.SUFFIXES for path in paths):
            return [Scan(path.name, "picture", (path,), path) for path in paths]
        if len(paths) == 1 and paths[0].name.lower().endswith(volume_files.SUFFIXES):
            return [Scan(paths[0].name, "volume", (paths[0],), paths[0])]
        if len(paths) > 1 or not paths[0].is_dir():
            return [Scan(paths[0].name, "dicom", tuple(paths), paths[0])]
        found = find_scans(paths[0], self._settings).scans
        usable = [scan for scan in found if not scan.exclusion]
        if not usable:
            raise UnusableScans({scan.name: scan.exclusion or "" for scan in found})
        if len(usable) > 1 and any(scan.kind != "picture" for scan in usable):
            raise UserError(f"{paths[0]} holds {len(usable)} usable scans. Give one of them.")
        # A shorter number comes first, so slice 9 is before slice 10.
        return sorted(usable, key=lambda scan: (len(scan.files[0].name), scan.files[0].name))


class LoadScand(LoadImaged):
    """Loads a visit, never by MONAI's own readers, which merge patients and misorder slices.

    It adds the "view": the settings' or, where they leave it open, what the pictures show.
    """

    def __init__(
        self, scans: ScanSettings, settings: PreprocessSettings, networks: Networks
    ) -> None:
        super().__init__(IMAGE)
        self.scans, self.settings, self.networks = scans, settings, networks

    def __call__(self, data: Any, reader: ImageReader | None = None) -> Any:
        data = dict(data)
        finder = ScanReader(self.scans, np.asarray, data.pop("scans", ()))
        scans = finder.read(ensure_tuple(data[IMAGE]))
        view = self.settings.view_of(scans[0].kind != "picture")
        if view == "auto" and not (view := shown_view(scans, self.scans, self.networks) or ""):
            raise UnusableScan("it looks neither coronal nor axial, so give the view")
        clear = clear_background if view == "coronal" else above_background
        loaded = super().__call__(data, reader or ScanReader(self.scans, clear, scans))
        return loaded | {"view": view}


class RemoveBackgroundd(MapTransform):
    """Sets a volume's background to 0. Pictures were cleared one by one as they were read."""

    def __call__(self, data: Any) -> dict[str, Any]:
        if not data[IMAGE].meta["is_volume"]:
            return data
        voxels = without_salt_and_pepper(above_background(as_volume(data[IMAGE]).voxels))
        return {**data, IMAGE: MetaTensor(voxels[None]).copy_meta_from(data[IMAGE])}


def as_volume(image: MetaTensor) -> Volume:
    return Volume(image.as_tensor().numpy()[0], image.affine.numpy())


def shown_view(pictures: Sequence[Scan], settings: ScanSettings, networks: Networks) -> str | None:
    """Tell the view of a visit's middle picture by its pixels; None if they don't say."""
    try:
        picture = clear_background(read_picture(pictures[len(pictures) // 2], settings))
    except UnusableScan:
        return None
    return view_of_picture(picture, networks)
