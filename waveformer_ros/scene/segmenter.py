"""The network that tells objects from cartons, packing and multipath: a 3D U-Net over the whole volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from waveformer_ros.learning.checkpoints import Network, load
from waveformer_ros.learning.layers import Conv, Residual, shuffled
from waveformer_ros.scene.cfar import Cfar
from waveformer_ros.scene.voxels import CHANNELS, unpooled

STRIDES = ((1, 2, 2), (2, 2, 2), (2, 2, 2))
BLOCK = (4, 8, 8)
"""Their product, which the volume's sides are padded to multiples of."""
ACROSS, DOWN, POINT = (1, 3, 3), (3, 1, 1), (1, 1, 1)
DECIDING = 6
"""Columns, which is about the smallest object."""
REFLECTOR = CHANNELS.index("reflector")


@dataclass(frozen=True)
class Segments:
    """(X, Y) maps on the detector's columns."""

    objects: np.ndarray  # the probability that a column holds an object
    tops: np.ndarray  # the z of that object's top
    cartons: np.ndarray  # the probability that it lies inside a carton, by walls.INSET or more
    rims: np.ndarray  # the z of that carton's top
    overhead: np.ndarray  # (Z,): positive where a reflector in that slice is over the objects, and not under them


class Segmenter(Network):
    """Each voxel gets three logits: for an object's top, for a carton's top, and for being overhead.

    Down a column, the first two are each a softmax that has one more choice, "none", with the logit 0.
    """

    kind = "segmenter"

    def __init__(self, widths: Sequence[int] = (16, 32, 64, 96), depth: int = 3) -> None:
        super().__init__()
        self.config = {"widths": list(widths), "depth": depth}
        self.stem = nn.Sequential(Conv(len(CHANNELS), widths[0], POINT), Residual(widths[0], ACROSS, DOWN))
        steps = list(zip(widths, widths[1:], STRIDES, strict=False))
        self.down = nn.ModuleList(nn.Sequential(Conv(a, b, by), Residual(b, ACROSS, DOWN)) for a, b, by in steps)
        self.middle = nn.Sequential(*(Residual(widths[-1], (3, 3, 3), ACROSS) for _ in range(depth)))
        self.up = nn.ModuleList(Conv(b, a * int(np.prod(by)), POINT, 0.7) for a, b, by in steps)
        self.merge = nn.ModuleList(Residual(a, ACROSS, DOWN) for a, _, _ in steps)
        self.head = nn.Linear(widths[0], 3)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias.data = torch.tensor([-5.0, -4.0, 0.0])

    def matrices(self) -> list[nn.Parameter]:
        return [p for name, p in self.named_parameters() if p.ndim == 2 and not name.startswith("head")]

    def forward(self, voxels: torch.Tensor) -> torch.Tensor:
        """(N, CHANNELS, Z, X, Y) to (N, 3, Z, X, Y)."""
        z, x, y = shape = voxels.shape[2:]
        padding = [side for n, block in zip(shape[::-1], BLOCK[::-1], strict=True) for side in (0, -n % block)]
        levels = [self.stem(functional.pad(voxels, padding).contiguous(memory_format=torch.channels_last_3d))]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = self.middle(levels.pop())
        for up, merge, by in zip(reversed(self.up), reversed(self.merge), STRIDES[::-1], strict=True):
            features = merge(levels.pop() + shuffled(up(features), by))
        return self.head(features.movedim(1, -1)).float().movedim(-1, 1)[..., :z, :x, :y]

    def loss(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        """Targets are shares of each column, and `weights` are those of its object's and its carton's."""
        logits, targets, weights = self(batch["voxels"]), batch["targets"], batch["weights"]
        wanted = torch.cat([targets[:, :2], 1 - targets[:, :2].sum(2, keepdim=True)], 2)
        choices = _choices(logits)
        columns = -(wanted * choices).sum(2)
        drawn = drawn_reflectors(batch["voxels"])
        overhead = functional.binary_cross_entropy_with_logits(logits[:, 2], targets[:, 2], drawn, reduction="sum")
        maps = (weights * columns).mean((0, 2, 3)).sum() + 0.05 * overhead / drawn.sum().clamp(min=1)
        return maps + 0.03 * _decision_loss(choices[:, 0], targets[:, 0].sum(1))


def _decision_loss(choices: torch.Tensor, objects: torch.Tensor) -> torch.Tensor:
    """A few columns decide whether an object is invented or missed, and a mean over all of them hardly feels those."""
    apart = functional.max_pool2d(objects, 7, 1, 3) == 0
    invented = (-choices[:, -1] * apart).flatten(1).topk(DECIDING).values
    found = choices[:, :-1].logsumexp(1).masked_fill(objects < 0.5, -torch.inf).flatten(1).topk(DECIDING).values
    return invented.mean() - found.masked_fill(found[:, -1:].isinf(), 0).mean()


def _choices(logits: torch.Tensor) -> torch.Tensor:
    """(N, 2, Z + 1, X, Y) log probabilities."""
    return functional.pad(logits[:, :2], (0, 0, 0, 0, 0, 1)).log_softmax(2)


def drawn_reflectors(voxels: torch.Tensor) -> torch.Tensor:
    return (voxels[:, REFLECTOR] + 1.5).clamp(min=0).float()


@cache
def shipped(device: str) -> Segmenter:
    return load(Segmenter, None, device)


@torch.no_grad()
def column_maps(network: Segmenter, voxels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """For objects and cartons, (2, X, Y) probabilities and their tops' places among the slices. Then `overhead`."""
    logits = network(voxels[None])
    shares = _choices(logits)[0, :, :-1].exp()
    # The mean is taken round the likeliest slice, as one between two rival heights would be neither.
    slices = torch.arange(shares.shape[1], device=shares.device)[:, None, None]
    near = (shares + 1e-20) * ((slices - shares.argmax(1, keepdim=True)).abs() <= 1)
    overhead = (logits[:, 2] * drawn_reflectors(voxels[None])).sum((0, 2, 3))
    return shares.sum(1), (near * slices).sum(1) / near.sum(1), overhead


def segment(network: Segmenter, voxels: torch.Tensor, cfar: Cfar) -> Segments:
    probabilities, places, overhead = column_maps(network, voxels)
    weighted = unpooled(torch.cat([probabilities, probabilities * places]), cfar)
    heights = np.interp(weighted[2:] / (weighted[:2] + 1e-20), np.arange(len(cfar.z)), cfar.z)
    return Segments(weighted[0], heights[0], weighted[1], heights[1], overhead.cpu().numpy())
