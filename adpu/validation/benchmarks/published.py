"""The accuracies that the paper reports, in per cent. Each is a best epoch on the test set."""

_SUITES = ("mnist", "mnist-2", "fashion", "fashion-2", "cifar", "cifar-2", "alzheimer")

_ACCURACY: dict[str, tuple[float | None, ...]] = {
    "framework": (94.66, 93.34, 95.16, 90.47, 89.98, 73.81, 73.20),
    "supervised": (85.89, 81.84, 90.87, 86.55, 84.70, 62.47, 61.47),
    "upu": (91.57, None, 93.66, None, 88.56, None, 71.09),
    "nnpu": (93.26, None, 94.39, None, 89.07, None, 72.12),
    "self-pu": (93.86, None, 94.75, None, 89.28, None, 72.59),
    "upu-pe": (86.07, 91.22, 93.39, 89.59, 82.86, 63.87, 69.74),
    "nnpu-pe": (86.33, 92.70, 93.32, 89.66, 83.78, 55.71, 70.74),
    "upu-km1": (81.88, 74.11, 86.87, 85.77, 75.40, 65.74, 70.45),
    "nnpu-km1": (85.44, 75.23, 87.39, 88.70, 84.92, 66.46, 71.95),
    "upu-km2": (64.27, 87.80, 86.43, 86.55, 84.31, 53.28, 69.85),
    "nnpu-km2": (64.33, 89.67, 86.48, 88.98, 86.58, 50.00, 71.62),
    "upu-tice": (77.74, 62.83, 62.53, 73.62, 81.84, 65.22, 70.27),
    "nnpu-tice": (79.92, 66.09, 66.42, 73.96, 82.57, 53.86, 71.62),
    "upu-cdmm": (66.89, 68.55, 88.33, 89.28, 74.81, 64.10, 63.77),
    "nnpu-cdmm": (57.74, 71.23, 86.58, 89.95, 79.27, 66.30, 65.86),
}
_ABLATION_ON_MNIST = {
    "no-part": 91.84,
    "only-prior": 93.60,
    "only-teacher": 90.83,
    "only-sharpening": 92.05,
    "no-sharpening": 94.00,
    "no-teacher": 93.63,
    "no-prior": 91.24,
    "hard-labels": 94.72,
}
_BACKBONES_ON_CIFAR = {"backbone=mlp6": 81.81, "backbone=resnet18": 90.07}


def published_accuracy(suite: str, method: str, variant: str = "") -> float | None:
    """None where the paper ran no such thing. A shortened run is set beside the full figure."""
    method = "framework" if method == "paper" else method
    changes = [part for part in variant.split() if not part.startswith(("epochs=", "subset="))]
    if changes:
        compared = (suite, method, len(changes)) == ("cifar", "framework", 1)
        return _BACKBONES_ON_CIFAR.get(changes[0]) if compared else None
    if method in _ACCURACY:
        return _ACCURACY[method][_SUITES.index(suite)]
    return _ABLATION_ON_MNIST.get(method) if suite == "mnist" else None
