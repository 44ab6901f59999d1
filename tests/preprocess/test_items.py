import numpy as np
import pytest
from nibabel import affines

from adpu.errors import UserError
from adpu.preprocess.coronal import BRAIN_TO_MNI, OVERVIEW_TO_MNI
from adpu.preprocess.items import network_items
from adpu.preprocess.settings import PreprocessSettings
from adpu.preprocess.stack import Stack

ITEMS = network_items(PreprocessSettings(view="coronal", sees="brain"))


def head(sulci=0.0, tissue=0.0):
    images = {"sulci": np.zeros((42, 36, 80)) + sulci, "tissue": np.zeros((10, 2, 40, 48)) + tissue}
    return Stack(np.zeros((10, 1, 1)), 0.0, np.eye(4), **images)


def centre_of_change(changed):
    heat = ITEMS.onto_slices(np.array(list(ITEMS.of(changed))) - np.array(list(ITEMS.of(head()))))
    middle = np.average(np.argwhere(heat > 0), 0, heat[heat > 0])
    return affines.apply_affine(OVERVIEW_TO_MNI, middle)


@pytest.mark.parametrize("place", [(55, -58, 28), (-7, -62, 36), (-27, 22, 40)])
def test_fluid_shows_in_the_items_and_their_maps_lead_back_to_it(place):
    level, row, column = (
        affines.apply_affine(np.linalg.inv(BRAIN_TO_MNI), place).round().astype(int)
    )
    sulci = np.zeros((42, 36, 80))
    sulci[level, row // 2, column] = 1
    assert centre_of_change(head(sulci)) == pytest.approx(place, abs=3.5)


def test_a_lobes_map_lies_on_its_own_hippocampus():
    tissue = np.zeros((10, 2, 40, 48))
    tissue[:, 0, 14:19, 21:27] = 1  # where the left hippocampus lies in its tile
    assert centre_of_change(head(tissue=tissue)) == pytest.approx((-28, -23, -15), abs=3)


def test_pictures_are_refused_with_the_remedy():
    with pytest.raises(UserError, match="whole heads"):
        ITEMS.of(Stack(np.zeros((10, 1, 1)), 0.0))
