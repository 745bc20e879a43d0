"""Training the segmenter."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from waveformer_ros.scene.detection import LIKELY
from waveformer_ros.scene.segmenter import Segmenter, column_maps
from waveformer_ros.scene.voxels import CHANNELS, STRENGTHS
from waveformer_ros.simulation.scenes import Rng
from waveformer_ros.training import loop, shards

CROPS = 5
SIDES, DEPTHS = (32, 40, 48, 56), (12, 16, 20)
"""Of the crops, in voxels."""
CARTON_WEIGHT = 0.3
JITTER = (0.0, 0.05, 0.02, 0.12, 0.12, 0.03)
"""RMS of each strength apart from the others, in its unit of 20 dB. A real radar has more clutter and rougher edges."""
_AXES = [[CHANNELS.index(f"{name}_{axis}") for axis in "xy"] for name in ("normal", "reach")]


def prepare(
    files: Sequence[Path], held_out: Sequence[Path], scenes: int, work: Path, seed: int
) -> tuple[Segmenter, loop.Batches, loop.Validate]:
    training, checks = shards.split(work, files, held_out, scenes, seed)
    torch.manual_seed(seed)
    drawn = [example for example in training for _ in range(_repeats(example))]
    return Segmenter(), lambda rng: batch(drawn, rng), lambda network: validate(network, checks)


def _repeats(example: dict) -> int:
    """Cartons are the hard scenes, and with few empty ones the network would learn that something is always there."""
    objects, cartons = example["columns"][:2].flatten(1).any(1).tolist()
    return (1 if objects else 3) * (2 if cartons else 1)


def batch(examples: list[dict], rng: Rng) -> dict[str, torch.Tensor]:
    side, depth = rng.choice(SIDES), rng.choice(DEPTHS)
    crops = [_crop(examples[number], depth, side, rng) for number in rng.integers(len(examples), size=CROPS)]
    voxels, targets, weights = (torch.stack(parts) for parts in zip(*crops, strict=True))
    return {"voxels": voxels.movedim(-1, 1), "targets": targets, "weights": weights}


def _crop(example: dict, depth: int, side: int, rng: Rng) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """(Z, X, Y, CHANNELS) voxels, mirrored at random, with their targets and weights. Padding is zero, as in use."""
    voxels, (objects, cartons, tops, rims, weight) = example["voxels"].movedim(0, -1), _pooled(example)
    count, spare = len(voxels), np.maximum(np.array(voxels.shape[1:3]) - side, 0)
    # The objects' tops are kept in the crop, as a volume that misses them is a different matter.
    low, high = np.quantile(tops[objects > 0.5], [0, 1]) if (objects > 0.5).any() else (count - 1, 0)
    z = int(np.clip(rng.uniform(*sorted([high + 2 - depth, low - 1])), 0, max(count - depth, 0)))
    x, y = (slice(start, start + side) for start in rng.integers(spare + 1))
    voxels = voxels[z : z + depth, x, y].float()
    slices = torch.arange(len(voxels))[:, None, None]
    shares = [
        share[x, y] * (1 - (slices - (places[x, y] - z).clamp(0, len(voxels) - 1)).abs()).clamp(min=0)
        for share, places in ((objects, tops), (cartons, rims))
    ]
    targets = torch.stack([*shares, (example["overhead"][z : z + depth, None, None] > 0).expand_as(shares[0])])
    weights = torch.stack([weight[x, y], torch.full_like(weight[x, y], CARTON_WEIGHT)])
    strengths, shifts = voxels[..., :STRENGTHS], torch.tensor(rng.normal(0, 0.1) + rng.normal(0, JITTER)).float()
    strengths.add_(shifts * (strengths > -1.5)).clamp_(min=-1.5)
    for axis in np.flatnonzero(rng.random(2) < 0.5).tolist():
        voxels, targets, weights = voxels.flip(1 + axis), targets.flip(2 + axis), weights.flip(1 + axis)
        voxels[..., _AXES[0][axis]] *= -1
    if rng.random() < 0.5:
        voxels, targets, weights = voxels.transpose(1, 2), targets.transpose(2, 3), weights.transpose(1, 2)
        for pair in _AXES:
            voxels[..., pair] = voxels[..., pair[::-1]]
    padding = [0, side - voxels.shape[2], 0, side - voxels.shape[1], 0, depth - len(voxels)]
    return (
        functional.pad(voxels, [0, 0, *padding]),
        functional.pad(targets, padding),
        functional.pad(weights, padding[:4]),
    )


def _pooled(example: dict) -> torch.Tensor:
    """The example's columns on the voxels' grid. Tops are means over the columns that have one."""
    shares, places, weight = example["columns"].float().tensor_split([2, 4])
    means = functional.avg_pool2d(torch.cat([shares, shares * places, weight]), 2, ceil_mode=True)
    means[2:4] /= means[:2] + 1e-6
    return means


def validate(network: Segmenter, examples: list[dict]) -> dict[str, float]:
    """The overlap of the objects' plans and of the cartons', and the objects missed and invented in each scene."""
    both, either, missed, invented = np.zeros(2), np.zeros(2), 0, 0
    for example in examples:
        given = column_maps(network, example["voxels"].float().to(network.head.bias.device))[0].cpu().numpy()
        true = _pooled(example)[:2].numpy() > 0.5
        both, either = both + ((given > 0.5) & true).sum((1, 2)), either + ((given > 0.5) | true).sum((1, 2))
        missed, invented = missed + _alone(true[0], given[0] > LIKELY), invented + _alone(given[0] > LIKELY, true[0])
    objects, cartons = both / np.maximum(either, 1)
    return {
        "objects": float(objects),
        "cartons": float(cartons),
        "missed": missed / len(examples),
        "invented": invented / len(examples),
    }


def _alone(mask: np.ndarray, other: np.ndarray) -> int:
    """How many pieces of the mask are nowhere near the other."""
    labels, count = ndimage.label(ndimage.binary_dilation(mask))
    return count - int(np.count_nonzero(np.unique(labels[other])))
