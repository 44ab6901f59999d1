"""Weights on disk: a backbone's pretrained ones, and a run's own. All are safetensors."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import timm
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from pydantic import TypeAdapter
from torch import Tensor

from adpu.errors import UserError
from adpu.learn.networks import ImageClassifier, build_classifier, check_backbone, own_classifier
from adpu.learn.settings import NetworkSettings
from adpu.preprocess.items import network_items
from adpu.runs.files import make_private_folder, write_bytes, write_json
from adpu.runs.folder import RunFolder, own_parts_of, require_intact, require_models, settings_of
from adpu.runs.own_parts import OwnParts
from adpu.score.card import FoldCard
from adpu.settings import Settings

_HUB_FILE = "model.safetensors"


def pretrained_weights(settings: NetworkSettings, download: bool = True) -> dict[str, Tensor]:
    """From the local file if one is named, else from the model hub's cache, else from the hub."""
    if settings.weights:
        return _read_tensors(Path(settings.weights), "Give --weights a .safetensors file.")
    check_backbone(settings.backbone)
    repository = timm.get_pretrained_cfg_value(settings.backbone, "hf_hub_id")
    remedy = (
        f"On a machine without internet, copy {_HUB_FILE} from huggingface.co/{repository} "
        "and give it with --weights."
    )
    if not repository:
        raise UserError(f"{settings.backbone} has no published weights. Give some with --weights.")
    path = try_to_load_from_cache(repository, _HUB_FILE)
    if not isinstance(path, str):
        try:
            path = hf_hub_download(repository, _HUB_FILE, local_files_only=not download)
        except Exception as error:  # the hub's client raises its HTTP library's errors as well
            failed = f"They could not be downloaded ({type(error).__name__})."
            raise UserError(
                f"The pretrained weights of {settings.backbone} are not on this machine. "
                f"{failed if download else 'With internet, the first run fetches them.'} {remedy}"
            ) from error
    return _read_tensors(Path(path), remedy)


def pretrained_classifier(
    settings: Settings, download: bool = True, own: OwnParts | None = None
) -> ImageClassifier:
    return _classifier(
        settings, own or OwnParts(), lambda: pretrained_weights(settings.network, download)
    )


def _classifier(
    settings: Settings, own: OwnParts, pretrained: Callable[[], dict[str, Tensor] | None]
) -> ImageClassifier:
    own.require_those_of(settings)
    items = network_items(settings.preprocess)
    size = own.last_step.probe(items.size)[0] if own.last_step else items.size
    if own.network is not None:
        return own_classifier(own.network, size, settings.network.head_gain)
    return build_classifier(settings.network, size, pretrained(), keep_position=items.in_place)


def weights_path(run: Path, fold: int) -> Path:
    return run / "models" / f"fold-{fold}.safetensors"


def save_weights(run: Path, fold: int, classifier: ImageClassifier) -> None:
    path = weights_path(run, fold)
    make_private_folder(path.parent)
    tensors = {
        name: value.cpu().contiguous().clone() for name, value in classifier.state_dict().items()
    }
    write_bytes(path, safetensors.torch.save(tensors))


def save_card(run: Path, card: FoldCard) -> None:
    write_json(weights_path(run, card.fold).with_suffix(".json"), asdict(card))


def load_card(run: Path, fold: int) -> FoldCard:
    path = weights_path(run, fold).with_suffix(".json")
    require_models(run)
    require_intact(run, path, weights_path(run, fold))  # both, to fail before any scan is read
    try:
        return TypeAdapter(FoldCard).validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is missing or damaged. Restore it, or train again.") from error


def lend_weights(run: Path, fold: int, to: Path) -> None:
    """A link takes no space, which matters when each patient gets a folder."""
    source, target = weights_path(run, fold), weights_path(to, fold)
    make_private_folder(target.parent)
    try:
        target.hardlink_to(source)
    except OSError:  # they are on different disks
        write_bytes(target, source.read_bytes())


def load_classifier(run: RunFolder, fold: int) -> ImageClassifier:
    path, own = weights_path(run.path, fold), own_parts_of(run)
    require_models(run.path)
    require_intact(run.path, path)
    classifier = _classifier(settings_of(run), own, lambda: None)
    try:
        classifier.load_state_dict(_read_tensors(path, "Restore it, or train again."))
    except RuntimeError as error:
        if own.network is not None:
            raise UserError(
                f"{path} doesn't fit network=. Give the one that was trained."
            ) from error
        raise UserError(
            f"{path} doesn't fit the network in the run's config.toml. Undo any edit to that file."
        ) from error
    return classifier


def _read_tensors(path: Path, remedy: str) -> dict[str, Tensor]:
    try:
        # load_file asks for the file's birth time, which hangs under some of Apptainer's mounts.
        tensors = safetensors.torch.load(path.read_bytes())
    except (OSError, safetensors.SafetensorError) as error:
        problem = "is not a whole safetensors file" if path.is_file() else "does not exist"
        raise UserError(f"The weights file {path} {problem}. {remedy}") from error
    if not all(value.isfinite().all() for value in tensors.values()):
        raise UserError(f"The weights file {path} holds values that are not finite. {remedy}")
    return tensors
