"""Writes small synthetic scans, with geometry worked out apart from the code under test."""

import nibabel
import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from adpu.scans.discovery import find_scans
from adpu.scans.settings import ScanSettings
from adpu.scans.volume_files import read_volume

AFFINE = np.array([[-1.0, 0, 0, 4], [0, -1.5, 0, 6], [0, 0, 2, -8], [0, 0, 0, 1]])
MPRAGE = {
    "Modality": "MR",
    "ImageType": ["ORIGINAL", "PRIMARY", "M"],
    "ScanningSequence": ["GR", "IR"],
    "MRAcquisitionType": "3D",
    "RepetitionTime": 2300,
    "EchoTime": 2.98,
    "InversionTime": 900,
    "FlipAngle": 9,
    "PatientID": "00123",
    "StudyDate": "20200315",
}


def noise(shape=(6, 8, 7), seed=0):
    return np.random.default_rng(seed).integers(1, 4000, shape).astype(np.uint16)


def series(voxels=None, affine=AFFINE, **tags):
    """A dataset per slice of voxels (i, j, k), placed by an affine into RAS+."""
    voxels = noise() if voxels is None else voxels
    lps = affine[:3] * np.array([[-1], [-1], [1]])
    sizes = np.linalg.norm(lps[:, :3], axis=0)
    uids = {"SeriesInstanceUID": uid.generate_uid(), "StudyInstanceUID": uid.generate_uid()}
    slices = []
    for k in range(voxels.shape[2]):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.SOPClassUID = uid.MRImageStorage
        dataset.set_pixel_data(np.ascontiguousarray(voxels[..., k].T), "MONOCHROME2", 16)
        dataset.InstanceNumber = k + 1
        dataset.ImagePositionPatient = (lps @ [0, 0, k, 1]).round(6).tolist()
        dataset.ImageOrientationPatient = (lps[:, :2] / sizes[:2]).T.ravel().round(7).tolist()
        dataset.PixelSpacing = [round(sizes[1], 6), round(sizes[0], 6)]
        dataset.update({k: v for k, v in (MPRAGE | uids | tags).items() if v is not None})
        slices.append(dataset)
    return slices


def enhanced(slices):
    """The same slices as one enhanced multi-frame dataset."""

    def item(source, *keywords, **more):
        dataset = Dataset()
        dataset.update({keyword: source[keyword].value for keyword in keywords} | more)
        return [dataset]

    whole = slices[0]
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            one,
            PlanePositionSequence=item(one, "ImagePositionPatient"),
            PixelValueTransformationSequence=item(one, "RescaleSlope", "RescaleIntercept"),
            MREchoSequence=item(one, EffectiveEchoTime=float(one.EchoTime)),
        )[0]
        for one in slices
    ]
    whole.SharedFunctionalGroupsSequence = item(
        whole,
        PlaneOrientationSequence=item(whole, "ImageOrientationPatient"),
        PixelMeasuresSequence=item(whole, "PixelSpacing"),
    )
    whole.set_pixel_data(np.stack([one.pixel_array for one in slices]), "MONOCHROME2", 16)
    whole.SOPClassUID = uid.EnhancedMRImageStorage
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "EchoTime"):
        del whole[keyword]
    return [whole]


def save(folder, datasets):
    """File names have no extension and say nothing of series or order."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / dataset.SOPInstanceUID[-12:].replace(".", "") for dataset in datasets]
    for dataset, path in zip(datasets, paths, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


def save_volume(path, voxels=None, affine=AFFINE, kind=nibabel.Nifti1Image):
    path.parent.mkdir(parents=True, exist_ok=True)
    kind((noise() if voxels is None else voxels).astype(np.int16), affine).to_filename(path)
    return path


def scans_in(folder, **settings):
    return find_scans(folder, ScanSettings(**settings)).scans


def only_scan(folder, **settings):
    (scan,) = scans_in(folder, **settings)
    return scan


def only_volume(folder, **settings):
    return read_volume(only_scan(folder, **settings), ScanSettings(**settings))


def canonical(volume):
    return nibabel.as_closest_canonical(nibabel.Nifti1Image(volume.voxels, volume.affine))


def assert_same_image(volume, reference, millimetres=1e-3):
    ours, theirs = canonical(volume), nibabel.as_closest_canonical(reference)
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=millimetres, rtol=0)
    np.testing.assert_allclose(ours.get_fdata(), theirs.get_fdata().squeeze(), rtol=1e-5)
