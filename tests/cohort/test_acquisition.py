import nibabel
import numpy as np
import pytest
from PIL import Image

from adpu.cohort.acquisition import acquisition_warnings, has_skull
from adpu.cohort.participants import Diagnosed, Participant, Sample, Stage
from adpu.preprocess.notes import ALREADY_STRIPPED
from adpu.preprocess.pictures import crop_pictures
from adpu.preprocess.stack import Stack
from tests.cohort.builders import scan


def person(diagnosed, notes=(), stage=None, **stored):
    sample = Sample("a", (scan("a.nii", **stored),), Stack(np.zeros((1, 2, 2)), 0, notes=notes))
    return Participant("a", sample, Diagnosed.YES if diagnosed else Diagnosed.UNKNOWN, "a", stage)


@pytest.mark.parametrize(
    ("name", "field", "theirs", "usual"),
    [
        ("image size", "shape", (88, 88), (176, 176)),
        ("voxel spacing", "spacing_mm", (1, 1, 1.2), (1, 1, 1)),
        ("file format", "file_format", "JPEG", "PNG"),
        ("bit depth", "bit_depth", 8, 16),
        ("field strength", "field_strength", 3, None),
        ("skull stripping", "notes", (ALREADY_STRIPPED,), ()),
    ],
)
def test_a_property_that_goes_with_the_label_is_named(name, field, theirs, usual):
    cohort = [person(n < 10, **{field: theirs if n < 8 else usual}) for n in range(30)]
    (warning,) = acquisition_warnings(cohort)
    assert f"stored: {name}." in warning


def test_sizes_that_all_differ_are_compared_by_rank_and_stages_are_compared_too():
    cohort = [person(False, stage=Stage("s", n < 15), shape=(100 + n, 100)) for n in range(30)]
    (warning,) = acquisition_warnings(cohort)
    assert warning.startswith("The healthy stages") and "image size" in warning


def test_false_alarms_are_rare():
    draw = np.random.default_rng(0)

    def anyone():
        shape, bits = (int(draw.integers(3)) + 176, 256), int(draw.choice([8, 16]))
        return person(draw.random() < 0.3, shape=shape, bit_depth=bits)

    assert sum(bool(acquisition_warnings([anyone() for _ in range(60)])) for _ in range(100)) <= 3


def test_a_skull_is_seen_in_whole_heads_and_not_in_stripped_slices(real_data):
    def seen(picture):
        return has_skull(crop_pictures(picture[None].astype("f"), (176, 176), True).slices[0])

    for path in sorted((real_data / "oasis1-heads").iterdir())[:3]:
        voxels = nibabel.as_closest_canonical(nibabel.load(path)).get_fdata().clip(0)
        assert seen(voxels[:, voxels.shape[1] // 2]) and seen(voxels[..., voxels.shape[2] // 2])
    for path in sorted((real_data / "oasis1-coronal").glob("*/*.95.png"))[::20]:
        assert not seen(np.asarray(Image.open(path).convert("L")))
