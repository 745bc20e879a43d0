"""Training the default network, and calibrating its error bounds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from waveformer_ros.completion.features import AT, PIXEL, FeatureMaps, give_support
from waveformer_ros.completion.heightnet import HeightNet
from waveformer_ros.completion.shapes import error_bounds, predict
from waveformer_ros.errors import InputError
from waveformer_ros.evaluation.metrics import Score, distances, score, true_points
from waveformer_ros.geometry.meshes import Body
from waveformer_ros.training import loop, shards
from waveformer_ros.training.batches import Batches

COVERAGE = 0.9
STRETCHED_TO = 0.95
"""Training scenes hold smaller objects than full-size scans do, on which the same bounds cover a little less."""
DEPTH = 4


def prepare(
    files: Sequence[Path], held_out: Sequence[Path], scenes: int, work: Path, seed: int
) -> tuple[HeightNet, loop.Batches, loop.Validate]:
    training, checks = shards.split(work, files, held_out, scenes, seed)
    training, checks = [each for each in training if "maps" in each], [each for each in checks if each.get("bodies")]
    if not training or not checks:
        raise InputError(f"none of {scenes} scenes showed an object: ask for more")
    torch.manual_seed(seed)
    return HeightNet(depth=DEPTH), Batches(training), lambda network: validate(network, checks)


def trials(network: HeightNet, examples: list[dict]) -> Iterator[tuple[Score, torch.Tensor, np.ndarray, np.ndarray]]:
    """Each held-out scene's score, and for some of its points their features, whether measured, and true errors."""
    for number, example in enumerate(examples):
        maps = example["maps"].float()
        if number % 4 == 0 and maps[AT["upright"], 0, 0] and not maps[AT["floor_seen"], 0, 0]:
            give_support(maps, example["targets"][3].float().mean())
        x, y = (PIXEL * np.arange(count) for count in maps.shape[1:])
        completion = predict(network, FeatureMaps(maps, x, y, 0.0))
        truth = np.vstack([true_points(Body(v.numpy(), f.numpy())) for _, v, f in example["bodies"]])
        clouds = [(*completion.solid(mask).sample(3000), mask) for mask in completion.parts()]
        result = score(np.vstack([np.empty((0, 3))] + [points for points, _, _ in clouds]), truth[::3])
        for points, normals, mask in clouds or [(np.empty((0, 3)), np.empty((0, 3)), completion.inside > -np.inf)]:
            yield result, *completion.describe(points[::12], normals[::12], mask), distances(points[::12], truth)


def validate(network: HeightNet, examples: list[dict]) -> dict[str, float]:
    """Score the network, then fit its error bounds on two thirds of the scenes and stretch them on all."""
    scores, *parts = zip(*trials(network, examples), strict=True)
    features, measured, errors = torch.cat(parts[0]), np.concatenate(parts[1]), np.concatenate(parts[2])
    if len(errors):
        fitted = len(errors) * 2 // 3
        _fit_bounds(network, features[:fitted], errors[:fitted])
        network.stretch.fill_(1)
        needed = errors / error_bounds(network, features, measured)
        for seen in np.unique(measured):
            network.stretch[int(seen)] = float(np.quantile(needed[measured == seen], STRETCHED_TO))
    return {
        "f5": float(np.mean([s.f5 for s in scores])),
        "chamfer_mm": 1000 * float(np.mean([s.chamfer for s in scores])),
    }


@torch.enable_grad()
def _fit_bounds(network: HeightNet, features: torch.Tensor, errors: np.ndarray) -> None:
    """Quantile regression on the log of the error in millimetres."""
    features = features.to(network.stretch.device)
    wanted = torch.tensor(np.log(1000 * errors + 0.01)).to(features)
    optimiser = torch.optim.AdamW(network.bound.requires_grad_().parameters(), weight_decay=0.1)
    for rate in np.linspace(0.02, 0, 400):
        optimiser.param_groups[0]["lr"] = rate
        some = torch.randint(len(wanted), (1024,))
        miss = wanted[some] - network.bound(features[some])[:, 0]
        optimiser.zero_grad()
        torch.maximum(COVERAGE * miss, (COVERAGE - 1) * miss).mean().backward()
        optimiser.step()
    optimiser.zero_grad()
    network.bound.requires_grad_(False)
