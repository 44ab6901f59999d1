import pytest
import timm
import torch

from adpu.errors import UserError
from adpu.learn.networks import build_classifier
from adpu.learn.settings import NetworkSettings
from adpu.runs.models import pretrained_weights


@pytest.mark.parametrize(
    ("name", "side", "mean", "sd"),
    [
        ("resnet18", 64, 0.449, 0.226),
        ("test_resnet", 64, 0.5, 0.5),
        ("test_convnext", 64, 0.5, 0.5),
        ("test_vit", 160, 0.5, 0.5),
        ("mobilevit_xxs", 64, 0, 1),
    ],
)
def test_one_channel_gives_what_the_backbone_gives_for_a_grey_picture(name, side, mean, sd):
    torch.manual_seed(0)
    original = timm.create_model(name).eval()
    classifier = build_classifier(
        NetworkSettings(backbone=name), (side, side), original.state_dict()
    )
    images = torch.rand(2, 1, side, side)
    original.reset_classifier(0)
    expected = original(((images - mean) / sd).expand(-1, 3, -1, -1))
    features = classifier.body(classifier.frozen(images))
    torch.testing.assert_close(features, expected, atol=1e-4, rtol=1e-3)
    trains = [weight.requires_grad for weight in classifier.parameters()]
    assert not trains[0]
    assert 2 < sum(trains) < len(trains) / 2


def test_weights_saved_without_a_scale_keep_imagenets():
    classifier = build_classifier(NetworkSettings(backbone="test_resnet"), (64, 64), None)
    saved = {k: v for k, v in classifier.state_dict().items() if not k.startswith("frozen.scale")}
    classifier.load_state_dict(saved)
    assert classifier.frozen.scale(torch.tensor(0.675)).item() == pytest.approx(1)


def test_the_default_is_the_published_imagenet_resnet():
    theirs = timm.create_model(
        "resnet18.a1_in1k", pretrained=True, in_chans=1, num_classes=0
    ).eval()
    settings, images = NetworkSettings(), torch.rand(1, 1, 64, 64)
    ours = build_classifier(settings, (64, 64), pretrained_weights(settings))
    torch.testing.assert_close(ours.body(ours.frozen(images)), theirs((images - 0.449) / 0.226))


@pytest.mark.parametrize("fault", ["missing", "reshaped", "extra"])
def test_weights_that_do_not_fit_are_an_error(fault):
    weights = timm.create_model("test_resnet").state_dict()
    if fault == "missing":
        del weights["layer2.0.conv1.weight"]
    else:
        weights["layer2.0.conv1.weight" if fault == "reshaped" else "layer9.weight"] = torch.ones(1)
    with pytest.raises(UserError, match="don't fit test_resnet: 1 tensors"):
        build_classifier(NetworkSettings(backbone="test_resnet"), (64, 64), weights)


def test_a_missing_or_pickled_file_and_an_unknown_backbone_are_errors(tmp_path):
    torch.save({}, tmp_path / "pickled.pt")
    for settings, message in [
        ({"weights": str(tmp_path / "absent")}, "does not exist"),
        ({"weights": str(tmp_path / "pickled.pt")}, "not a whole safetensors file"),
        ({"backbone": "resnet19"}, "no backbone called"),
        ({"backbone": "resnet18.nonsense"}, "no backbone called"),
    ]:
        with pytest.raises(UserError, match=message):
            pretrained_weights(NetworkSettings(**settings))


@pytest.mark.parametrize("name", ["test_convnext", "densenet121", "test_vit", "test_efficientnet"])
def test_one_trained_block_is_more_than_a_norm_layer(name):
    def trained(blocks):
        body = build_classifier(
            NetworkSettings(backbone=name, trained_blocks=blocks), (64, 64), None
        ).body
        return [weight for weight in body.parameters() if weight.requires_grad]

    assert not trained(0)
    assert any(weight.ndim > 1 for weight in trained(1))
