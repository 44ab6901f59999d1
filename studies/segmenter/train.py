"""Train one of the segmenter's networks on IXI, and write its weights to SCRATCH.

    python studies/segmenter/train.py head DATA SCRATCH
    python studies/segmenter/train.py lobe DATA SCRATCH

The same command resumes from the checkpoint in SCRATCH. Every round of examples has its own seed,
so a resumed run sees what an unbroken one does.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from anatomies import Subject, held_out, load_subjects
from examples import RANDOM, choice, normal, rand, seed, synthesise, uniform
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot, smooth_l1_loss

from adpu.anatomy import networks
from adpu.anatomy.networks import OUTPUTS, POSITION_UNIT_MM, Plane
from adpu.anatomy.structures import Structure
from adpu.synthetic.painting import Block

BLOCKS = {"head": Block((12, 96, 96), 2.0, RANDOM), "lobe": Block((28, 64, 64), 1.0, RANDOM)}
SLICES_PER_BLOCK = {"head": 6, "lobe": 12}
ROUNDS = {"head": 130, "lobe": 160}
ROUND, BATCH = 768, 12
CORONAL = np.array([[0, 0, 1.0], [1, 0, 0], [0, -1, 0]])  # (slice, row, column) to x, y, z
HIPPOCAMPUS_Y = -21.0


def head_pose() -> tuple[np.ndarray, np.ndarray, Plane]:
    """A block's axes and centre in the template, and the plane that they make."""
    placed = rand() < 0.5  # as in the second look at a head, when it is upright and centred
    tilt = normal(0, [5, 3, 3] if placed else [17, 10, 9]).clip(-42, 42)
    level = normal(-22, 12) if rand() < 0.3 else uniform(-112, 80)
    centre = np.array([0, level, 8]) + normal(0, [4, 0, 6] if placed else [16, 0, 24])
    axes, plane, way = CORONAL, Plane.CORONAL, rand()
    if way < 0.15:
        tilt, centre = tilt / 2, normal([0, -18, 12], 10)
        plane, turns = (Plane.AXIAL, choice(4)) if way < 0.07 else (Plane.OTHER, choice(4))
        if plane == Plane.AXIAL:
            axes, centre[2] = np.array([[0, 0, 1.0], [0, -1, 0], [1, 0, 0]]), uniform(-40, 65)
        elif way < 0.105:
            axes, centre[0] = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]), uniform(-55, 55)
        else:
            turns, centre[1] = choice([1, 2, 3]), normal(-22, 25)
        axes = axes @ Rotation.from_euler("x", 90 * turns, degrees=True).as_matrix()
    size = np.exp(normal(0, 0.04, 3) + (normal(0, 0.03) if placed else normal(0.07, 0.11)))
    return Rotation.from_rotvec(tilt, degrees=True).as_matrix() @ axes * size, centre, plane


def lobe_pose() -> tuple[np.ndarray, np.ndarray, Plane]:
    turn = Rotation.from_rotvec(normal(0, [8, 4, 4]), degrees=True).as_matrix()
    level = uniform(-42, 2) if rand() < 0.6 else normal(-23, 5)
    centre = np.array([normal(30, 2.5), level, normal(-15, 3)])
    return turn @ CORONAL * np.exp(normal(0, 0.05, 3) + normal(0, 0.05)), centre, Plane.CORONAL


def examples_of(name: str, anatomies: list[Subject]) -> list[tuple[Tensor, Tensor, Tensor, int]]:
    """Slices of one new block: each with its neighbours, structures, positions and plane."""
    block, heads = BLOCKS[name], [one for one in anatomies if one.head is not None]
    skull = heads[choice(len(heads))]
    subject = skull if rand() < 0.4 else anatomies[choice(len(anatomies))]
    axes, centre, plane = head_pose() if name == "head" else lobe_pose()
    steps = torch.tensor(axes * block.voxel_mm, dtype=torch.float32)
    indices = torch.meshgrid(*(torch.arange(n) - (n - 1) / 2 for n in block.shape), indexing="ij")
    positions = torch.stack(indices, -1) @ steps.T + torch.tensor(centre, dtype=torch.float32)
    wobble, bend = uniform(0.1, 0.6), uniform(0.3, 1.5)
    positions += torch.stack([block.field(9) * wobble + block.field(30) * bend for _ in "xyz"], -1)
    side = choice(2)
    mirror = torch.tensor([2.0 * side - 1, 1, 1])
    lesion = rand() < (0.1 if name == "head" else 0.02)
    image, structures = synthesise(
        subject, skull, block, mirror[:, None] * steps, positions * mirror, lesion
    )
    if name == "lobe":  # its level is counted from the person's own hippocampus
        positions[..., 1] += HIPPOCAMPUS_Y - subject.anatomy.hippocampi[side, 1]
    elif rand() < 0.04:
        image, structures = no_brain(block), torch.zeros_like(structures)
    elif rand() < 0.15:  # the field of view ends, or the face was cut away
        direction = torch.tensor(normal([0, 0, -0.6], [0.6, 0.3, 0.6]), dtype=torch.float32)
        seen = (positions - torch.tensor([0, -18, 10])) @ direction < uniform(
            35, 85
        ) * direction.norm()
        image, structures = image * seen, structures * seen
    made = []
    for at in choice(np.arange(2, block.shape[0] - 2), SLICES_PER_BLOCK[name], replace=False):
        apart = choice([0, 1, 2], p=[0.45, 0.1, 0.45] if name == "head" else [0.3, 0.15, 0.55])
        apart *= choice([-1, 1])  # the order of pictures may be either
        slices = image[[at - apart, at, at + apart]] * float(np.exp(normal(-0.1, 0.25)))
        made.append((slices, structures[at].clone(), positions[at].permute(2, 0, 1).clone(), plane))
    return made


def no_brain(block: Block) -> Tensor:
    """Something like a phantom, a limb, or noise."""
    rows, columns = torch.meshgrid(
        *(torch.linspace(-1, 1, n) for n in block.shape[1:]), indexing="ij"
    )
    power = choice([2, 2, 8])
    radius = (rows * uniform(1, 2)).abs() ** power + (columns * uniform(1, 2)).abs() ** power
    body = radius + block.field(50) * uniform(0, 0.3) * rand() < uniform(0.6, 1.6) + 99 * (
        rand() < 0.3
    )
    pattern = (block.field(uniform(2, 40)) * uniform(0.5, 6)).sigmoid() * rand()
    return (body * (1 - pattern) + torch.randn(block.shape) * rand() ** 3 * 0.6).abs()


def loss_of(
    name: str, output: Tensor, structures: Tensor, positions: Tensor, planes: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, each structure's Dice, and the error of positions in millimetres."""
    logits, found, plane_logits = output.float().contiguous().split(OUTPUTS, 1)
    shares, truth = logits.softmax(1), one_hot(structures, len(Structure)).permute(0, 3, 1, 2)
    dice = (2 * (shares * truth).sum((0, 2, 3)) + 10) / ((shares + truth).sum((0, 2, 3)) + 10)
    inside, planes = structures > 0, planes[:, None, None].expand_as(structures)
    placed = inside & (planes == Plane.CORONAL)
    errors = smooth_l1_loss(found, positions / POSITION_UNIT_MM, reduction="none", beta=0.03)
    error = (errors * placed[:, None]).sum((0, 2, 3)) / (placed.sum() + 1)
    loss = cross_entropy(logits, structures) + 1 - dice[: Structure.LESION].mean()
    if name == "head":
        wrong_plane = cross_entropy(plane_logits, planes, reduction="none")
        loss += 1.5 * error.sum() + 0.4 * (wrong_plane * inside).sum() / (inside.sum() + 1)
        loss += 0.05 * (1 - dice[Structure.LESION])
    else:
        # Areas are what is reported, so each slice's must be right, and not only the overlap.
        measured = [Structure.TEMPORAL_HORN, Structure.HIPPOCAMPUS, Structure.AMYGDALA]
        loss += 1.2 * error[1] + (shares - truth)[:, measured].sum((2, 3)).abs().mean() / 150
    return loss, dice.detach(), error.detach() * POSITION_UNIT_MM


def save_weights(network: torch.nn.Module, path: Path) -> None:
    # DynUNet lists each layer twice; the file holds it once.
    weights = {
        key: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for key, value in network.state_dict().items()
        if not key.startswith("skip_layers")
    }
    safetensors.torch.save_file(weights, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=list(BLOCKS))
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--rounds", type=int)
    options = parser.parse_args()
    name, rounds = options.network, options.rounds or ROUNDS[options.network]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    halved = device == "cuda" or torch.cpu._is_avx512_bf16_supported()
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    network = networks.build_network(name).to(device)
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.98), weight_decay=0.03, fused=True
    )
    checkpoint, prepared, done = options.scratch / f"{name}.pt", options.scratch / "ixi.pt", 0
    options.scratch.mkdir(parents=True, exist_ok=True)
    if not prepared.exists():
        torch.save(load_subjects(options.data, without=held_out(options.data)), prepared)
    anatomies = torch.load(prepared, mmap=True, weights_only=False)  # this script wrote it
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip((network, optimiser), states, strict=True):
            part.load_state_dict(state)

    for number in range(done, rounds):
        began = time.process_time()
        seed(number)
        made = [
            one
            for _ in range(ROUND // SLICES_PER_BLOCK[name])
            for one in examples_of(name, anatomies)
        ]
        painted, figures = time.process_time(), []
        for step, rows in enumerate(np.random.permutation(ROUND).reshape(-1, BATCH)):
            progress = number + step * BATCH / ROUND
            # Warm up, hold, and fall over the last half.
            optimiser.param_groups[0]["lr"] = 4e-3 * min(
                progress + 0.02, 1, 2 - 2 * progress / rounds
            )
            *arrays, planes = zip(*(made[row] for row in rows), strict=True)
            slices, *truth = (torch.stack(one).to(device) for one in arrays)
            with torch.autocast(device, torch.bfloat16, enabled=halved):
                output = network(networks.standardise(slices))
            loss, *parts = loss_of(name, output, *truth, torch.tensor(planes, device=device))
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimiser.step()
            figures.append(torch.cat([loss.detach()[None], *parts]).cpu())
        torch.save(
            [number + 1, network.state_dict(), optimiser.state_dict()],
            checkpoint.with_suffix(".new"),
        )
        checkpoint.with_suffix(".new").replace(checkpoint)
        save_weights(network, options.scratch / f"{name}.safetensors")
        means = " ".join(f"{value:.2f}" for value in torch.stack(figures).mean(0))
        times = f"{painted - began:.0f}+{time.process_time() - painted:.0f} s"
        print(f"round {number + 1}, {times}; loss, Dice, error in x, y, z: {means}", flush=True)


if __name__ == "__main__":
    main()
