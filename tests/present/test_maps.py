import io

import numpy as np
from PIL import Image

from adpu.present.maps import GroupMeans, ScanMap, groups_sheet, person_sheet, slice_picture

GREY = np.full((3, 20, 16), 0.6)


def coloured(picture):
    """Where a PNG has colour, as shares of its height and width."""
    colour = np.ptp(np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), int), axis=2) > 20
    return np.argwhere(colour) / colour.shape


def test_a_weak_map_is_not_stretched_and_a_strong_one_is_drawn_where_it_is():
    heat = np.zeros_like(GREY)
    heat[0, 2:6, 2:6], heat[1, 14:18, 2:6] = 0.3, 2.0
    scan = ScanMap(GREY, heat)
    assert not len(coloured(slice_picture(scan, 0)))
    assert np.allclose(coloured(slice_picture(scan, 1)).mean(axis=0), (16 / 20, 4 / 16), atol=0.02)
    assert scan.strongest_slice == 1


def test_the_patients_left_is_drawn_on_the_right():
    heat = np.zeros_like(GREY)
    heat[:, 8:12, :4] = 3  # a stack has the patient's left on the left
    for sides in ("known", "assumed"):
        assert coloured(slice_picture(ScanMap(GREY, heat, sides), 0))[:, 1].min() > 0.7


def test_a_users_text_is_not_read_as_a_formula():
    scan, odd = ScanMap(GREY, 0 * GREY), r"$\nonsense{$"
    means = GroupMeans({odd: scan}, {odd: ["5 people"]}, [f"Left out: {odd}"])
    for picture in (person_sheet(scan, [odd]), groups_sheet(means, "Means", 0)):
        assert Image.open(io.BytesIO(picture)).width > 600
