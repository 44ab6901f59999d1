import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM, GradCAMPlusPlus, HiResCAM
from pytorch_grad_cam.utils.image import scale_cam_image

from adpu.explain.cam import CamExtractor, matching_slices
from adpu.learn.networks import build_classifier
from adpu.learn.settings import NetworkSettings


def classifier_of(backbone, size):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        classifier = build_classifier(NetworkSettings(backbone=backbone), size, None)
        classifier.head.weight.data.normal_()
    for module in classifier.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.data.fill_(1)  # timm starts each block's last at zero
    return classifier


def noise(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, dtype=np.float32)


@pytest.mark.parametrize(
    ("method", "package"),
    [("gradcam", GradCAM), ("gradcam++", GradCAMPlusPlus), ("hirescam", HiResCAM)],
)
def test_with_nothing_subtracted_a_map_is_the_packages_own(method, package):
    classifier, slices = classifier_of("test_resnet", (64, 64)), noise(3, 64, 64)
    ours = CamExtractor(classifier, 2).cell_maps(slices, np.zeros((3, 1, 1, 1), np.float32), method)
    with package(classifier, [classifier.frozen.layer2_0]) as cam:
        theirs = cam(torch.from_numpy(slices[:, None]).requires_grad_(), [lambda out: out] * 3)
    assert theirs.max() > 0.99
    stretched = scale_cam_image(scale_cam_image(ours.clip(0), (64, 64)))
    np.testing.assert_allclose(stretched, theirs, atol=1e-3)


def test_the_last_layers_map_adds_up_to_the_logit_above_the_typical_one():
    classifier = classifier_of("test_resnet", (64, 64))
    person, others = noise(20, 64, 64) ** 2, [noise(20, 64, 64, seed=n) for n in (1, 2)]
    extractor = CamExtractor(classifier, 4)
    cells = extractor.cell_maps(person, extractor.typical(others).activations, "hirescam")
    own, *theirs = (classifier(torch.from_numpy(one[:, None])) for one in (person, *others))
    np.testing.assert_allclose(cells.sum(axis=(1, 2)), own - sum(theirs) / 2, atol=1e-2)


@pytest.mark.parametrize("layer", [1, 2, 3])
def test_a_spot_is_mapped_where_it_is_and_blank_slices_stay_blank(layer):
    classifier = classifier_of("resnet18", (256, 192))
    for module in classifier.modules():  # a network that adds up brightness, symmetrically
        if isinstance(module, torch.nn.Conv2d):
            module.weight.data.fill_(1 / module.weight[0].numel())
    classifier.head.weight.data.fill_(1)
    plain = np.full((2, 256, 192), 0.5, np.float32)
    spotted = plain.copy()
    spotted[1, 156:165, 60:69] = 1
    extractor = CamExtractor(classifier, layer)
    maps = extractor.signed_maps(spotted, extractor.typical([plain]), "gradcam")
    assert np.unravel_index(maps.argmax(), maps.shape) == pytest.approx((1, 160, 64), abs=1)
    assert np.abs(maps[0]).max() < 1e-3 * maps.max()


def test_what_a_cell_found_goes_to_the_pixels_that_differ_and_none_is_lost():
    extractor, plain = CamExtractor(classifier_of("test_resnet", (96, 96)), 3), noise(1, 96, 96)
    changed = plain.copy()
    changed[0, 36:48, 52:64] += 1
    typical = extractor.typical([plain])
    [found] = extractor.signed_maps(changed, typical, "hirescam")
    cells = extractor.cell_maps(changed, typical.activations, "hirescam")
    assert found.sum() == pytest.approx(extractor._to_pixels(cells, plain.shape).sum(), rel=1e-3)
    assert np.abs(found[30:54, 46:70]).sum() > 0.8 * np.abs(found).sum()  # 6% of the area


def test_one_in_a_hundred_of_the_reference_pixels_pass_the_unit():
    extractor = CamExtractor(classifier_of("test_resnet", (64, 64)), 2)
    stacks = [0.1 + noise(3, 64, 64, seed=n) for n in range(5)]
    typical = extractor.typical(stacks)
    maps = np.array([extractor.signed_maps(stack, typical, "hirescam") for stack in stacks])
    assert (maps > extractor.unit(stacks, typical, "hirescam")).mean() == pytest.approx(
        0.01, abs=1e-3
    )


@pytest.mark.parametrize("backbone", ["test_efficientnet", "test_convnext", "test_vit"])
def test_other_backbones_have_maps(backbone):
    extractor = CamExtractor(classifier_of(backbone, (64, 96)), 2)
    plain, changed = noise(2, 64, 96), noise(2, 64, 96)
    changed[1, :16, -16:] = 1
    maps = np.abs(extractor.signed_maps(changed, extractor.typical([plain]), "hirescam"))
    index, row, column = np.unravel_index(maps.argmax(), maps.shape)
    assert maps.shape == changed.shape
    assert index == 1 and row < 32 and column >= 64


def test_slices_are_matched_by_their_relative_height():
    assert matching_slices(5, 5).tolist() == [0, 1, 2, 3, 4]
    assert matching_slices(2, 6).tolist() == [1, 4]
    assert matching_slices(4, 2).tolist() == [0, 0, 1, 1]
