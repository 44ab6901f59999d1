"""Teach the lobe network to see in a degraded real picture what it sees in the sharp one.

    python studies/segmenter/self_train.py DATA SCRATCH

It follows train.py, with the same SCRATCH and with head.safetensors already in the package, and
writes lobe-final.safetensors. Painted brains have too little thin fluid to show what thick slices
hide in the old. So half of each batch is OASIS-1's pictures, labelled by the network itself.
No diagnosis, rating or published volume is read. The same command resumes.
"""

import argparse
import copy
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from examples import RANDOM, brightness_of, degraded, remap, seed
from nibabel import affines
from numpy.random import choice, rand, randint
from PIL import Image
from torch import Tensor
from torch.nn.functional import cross_entropy
from train import BATCH, examples_of, loss_of, save_weights

from adpu.anatomy import networks
from adpu.anatomy.networks import ON_CPU, OUTPUTS
from adpu.anatomy.placement import cut_pictures, place_pictures
from adpu.anatomy.structures import MEDIAL_TEMPORAL, Structure
from adpu.preprocess.intensity import clear_background
from adpu.synthetic.painting import Block

ROUNDS, STEPS = 24, 48
BLOCK, MARGIN = Block((10, 64, 64), 1.0, RANDOM), 4


def learned_from(data: Path) -> pd.Series:
    """The age of every second person, less those whose heads or hand labels are tested on."""
    table = pd.read_csv(data / "cohort-tables/oasis_cross-sectional.csv", usecols=["ID", "Age"])
    tested = [*(data / "oasis1-heads").iterdir(), *(data / "miccai2012/brains").iterdir()]
    rescanned = table.ID[table.ID.str.endswith("MR2")]
    spared = {name[:9] for name in (*(path.name for path in tested), *rescanned)}
    chosen = table[table.ID.str.endswith("MR1")][::2]
    return chosen[~chosen.ID.str[:9].isin(spared)].set_index("ID").Age


def lobes_of(folder: Path) -> Tensor:
    """(side, slice, row, column), with a margin to shift within."""
    greys = (np.asarray(Image.open(path).convert("L"), "f4") for path in sorted(folder.iterdir()))
    pictures = np.stack([clear_background(grey) for grey in greys]).astype("f4")
    pose, size, lobes = place_pictures(pictures, ON_CPU), 64 + 2 * MARGIN, []
    for side in (-1, 1):
        steps = np.array([[0, 0, side], [1, 0, 0], [0, -1, 0]], float)
        grid = affines.from_matvec(steps, [-side * (1.5 + MARGIN), 0, 16.5 + MARGIN])
        lobes.append(cut_pictures(pictures, pose @ grid, (10, size, size)))
    return torch.from_numpy(np.stack(lobes))


def pairs(lobe: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Three slices with their neighbours, sharp and degraded."""
    top, left = randint(2 * MARGIN + 1, size=2)
    sharp = image = lobe[:, top : top + 64, left : left + 64]
    if rand() < 0.2:
        fluid, grey, white = brightness_of(choice(["T2", "FLAIR"]))
        beyond = max(white + (white - grey) * 0.6, 0)
        image = remap(sharp, [0.2, 0.62, 0.98, 1.3], [fluid, grey, white, beyond]) * (sharp > 0)
    if rand() < 0.85:
        image = degraded(image, BLOCK, thick_share=0.7) * (sharp > 0)
    made = []
    for at in choice(10, 3, replace=False):
        apart = 0 if rand() < 0.3 else 2
        around = [(at + np.array([-step, 0, step])).clip(0, 9) for step in (2, apart)]
        made.append((sharp[around[0]], image[around[1]]))
    return made


def consistency(output: Tensor, taught: Tensor) -> Tensor:
    (logits, positions, _), (theirs, their_positions, _) = (
        one.float().contiguous().split(OUTPUTS, 1) for one in (output, taught)
    )
    truth = theirs.softmax(1)
    areas = (logits.softmax(1) - truth)[:, MEDIAL_TEMPORAL].sum((2, 3)).abs().mean() / 25
    inside = 1 - truth[:, Structure.OUTSIDE]
    levels = ((positions - their_positions)[:, 1].abs() * inside).sum() / inside.sum()
    return cross_entropy(logits, truth) + areas + 2 * levels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    options = parser.parse_args()
    data, scratch, ages = options.data, options.scratch, learned_from(options.data)
    torch.set_flush_denormal(True)
    if not (scratch / "oasis.pt").exists():
        torch.save(
            [lobes_of(data / "oasis1-coronal" / v) for v in ages.index], scratch / "oasis.pt"
        )
    lobes, chances = torch.load(scratch / "oasis.pt"), np.where(ages >= 60, 4.0, 1.0)
    anatomies = torch.load(scratch / "ixi.pt", mmap=True, weights_only=False)  # from train.py
    network, done = networks.build_network("lobe"), 0
    network.load_state_dict(torch.load(scratch / "lobe.pt", map_location="cpu")[1])
    teacher = copy.deepcopy(network).eval().requires_grad_(False)
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), fused=True)
    if (checkpoint := scratch / "lobe-final.pt").exists():
        done, weights, moments = torch.load(checkpoint)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)

    for number in range(done, ROUNDS):
        seed(1000 + number)
        half = BATCH * 2 // 3
        painted = [one for _ in range(STEPS * half // 12) for one in examples_of("lobe", anatomies)]
        people = choice(len(lobes), STEPS * half // 3, p=chances / chances.sum())
        real = [one for person in people for one in pairs(lobes[person][choice(2)])]
        for step, rows in enumerate(np.random.permutation(STEPS * half).reshape(STEPS, half)):
            progress = number + step / STEPS
            optimiser.param_groups[0]["lr"] = 1e-3 * min(progress + 0.02, 1 - progress / ROUNDS)
            *arrays, planes = zip(*(painted[row] for row in rows), strict=True)
            slices, *truth = map(torch.stack, arrays)
            sharp, degraded = map(torch.stack, zip(*(real[row] for row in rows), strict=True))
            with torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported()):
                output = network(networks.standardise(torch.cat([slices, degraded])))
                taught = teacher(networks.standardise(sharp))
            loss = loss_of("lobe", output[:half], *truth, torch.tensor(planes))[0]
            optimiser.zero_grad()
            (loss + (gap := consistency(output[half:], taught))).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimiser.step()
        states = [number + 1, network.state_dict(), optimiser.state_dict()]
        torch.save(states, checkpoint.with_suffix(".new"))
        checkpoint.with_suffix(".new").replace(checkpoint)
        save_weights(network, scratch / "lobe-final.safetensors")
        print(f"round {number + 1}: loss {loss.item():.2f}, gap {gap.item():.2f}", flush=True)


if __name__ == "__main__":
    main()
