"""The suites of Zhao, Xu, Jiang and Huang 2022."""

from dataclasses import dataclass

from adpu.errors import UserError


@dataclass(frozen=True)
class Suite:
    name: str
    dataset: str
    positive: tuple[int, ...]
    labelled: int
    backbone: str
    negative: tuple[int, ...] | None = None  # None: every other class
    caveat: str = ""


SHARES_PEOPLE = "the given split has every person on both sides"

SUITES = {
    suite.name: suite
    for suite in (
        Suite("mnist", "mnist", (1, 3, 5, 7, 9), 1000, "mlp6"),
        Suite("mnist-2", "mnist", (0, 1, 2, 3, 4), 1000, "mlp6"),
        Suite("fashion", "fashion-mnist", (0, 2, 4, 6), 500, "mlp6"),
        Suite("fashion-2", "fashion-mnist", (1, 4, 7), 500, "mlp6"),
        Suite("cifar", "cifar-10", (0, 1, 8, 9), 1000, "cnn13"),
        Suite("cifar-2", "cifar-10", (3,), 2000, "cnn13", negative=(5,)),
        Suite("alzheimer", "alzheimer", (1, 2, 3), 769, "resnet18", caveat=SHARES_PEOPLE),
    )
}


def find_suite(name: str) -> Suite:
    if name.lower() not in SUITES:
        raise UserError(f"There is no suite '{name}'. Choose one of: {', '.join(SUITES)}.")
    return SUITES[name.lower()]
