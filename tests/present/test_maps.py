import numpy as np

from adpu.present.maps import ScanMap, overlay

GREY = np.full((3, 20, 16), 0.6)


def colourfulness(picture):
    return np.ptp(np.asarray(picture).astype(int), axis=2)


def test_a_weak_map_is_not_stretched_and_a_strong_one_is_drawn_where_it_is():
    heat = np.zeros_like(GREY)
    heat[0, 2:6, 2:6], heat[1, 14:18, 2:6] = 0.3, 2.0
    scan = ScanMap(GREY, heat, oriented=False)
    assert colourfulness(overlay(scan, 0)).max() == 0
    rows, columns = np.nonzero(colourfulness(overlay(scan, 1, height=200)))
    assert (round(rows.mean(), -1), round(columns.mean(), -1)) == (160, 40)
    assert colourfulness(overlay(scan, 1, opacity=0)).max() == 0
    assert scan.strongest_slice == 1


def test_sides_are_marked_only_where_they_are_known():
    unknown, known = (np.asarray(overlay(ScanMap(GREY, None, one), 0)) for one in (False, True))
    assert np.ptp(unknown) == 0
    assert np.ptp(known[:, :20]) > 100 and np.ptp(known[:, -20:]) > 100
