"""The default network: from the feature maps to the solid between a top and a bottom height map, inside an outline.

It is a U-Net with a transformer at its coarsest level, so that each column can draw on the whole scene.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from waveformer_ros.completion.checkpoints import Network
from waveformer_ros.completion.features import AT, CHANNELS, UNIT

REACH = 0.006
"""Metres: the unit of the signed distance to the outline, which is positive inside."""
TOLERANCE = 0.004 / UNIT
SHARES = ((0.8, 0.35), (2.0, 4.0))
"""For the top and the bottom: the weights of a loss that flattens past TOLERANCE, and of one that does not.

The first picks the likeliest surface. Alone it would make every unseen bottom a thin plate's, the commonest exact case.
"""
ANCHORS = [AT[name] for name in ("height", "broad_height", "second_height", "support")]
STRENGTHS = [AT[name] for name in CHANNELS if name.endswith("strength") or name.startswith(("level", "noise"))]
POINT_FEATURES = 11


class Conv(nn.Module):
    """A convolution whose weight is one matrix."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        self.size, self.stride = size, stride
        self.weight = nn.Parameter(torch.randn(outputs, size * size * inputs) * gain / (size * inputs**0.5))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        kernel = self.weight.unflatten(1, (self.size, self.size, -1)).permute(0, 3, 1, 2)
        return functional.conv2d(maps, kernel, self.bias, self.stride, (self.size - 1) // 2)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Conv(width, width, gain=1.4), Conv(width, width, gain=0.1)
        self.norm = nn.BatchNorm2d(width, momentum=0.02)  # without it, nearly all the coarse levels' units die

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps + self.second(self.norm(self.first(maps)).relu_())


class Attention(nn.Module):
    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        tokens = self.norm(maps.flatten(2).transpose(1, 2))
        query, key, value = self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # Each head prefers its own neighbourhood, from a few cells to the whole scene.
        places = torch.cartesian_prod(*(torch.arange(n, device=maps.device) for n in maps.shape[2:])).float()
        distance = (places[:, None] - places).norm(dim=2) * 0.4 ** torch.arange(self.heads, device=maps.device)[
            :, None, None
        ]
        shares = (query @ key.transpose(2, 3) * query.shape[-1] ** -0.5 - distance).softmax(-1)
        return maps + self.mix((shares @ value).transpose(1, 2).flatten(2)).unflatten(1, maps.shape[2:]).permute(
            0, 3, 1, 2
        )


class HeightNet(Network):
    """Its outputs are the outline over REACH, the top and bottom over UNIT, and the logs of their expected errors."""

    kind = "heightnet"
    stretch: torch.Tensor

    def __init__(self, widths: Sequence[int] = (32, 64, 96, 128), depth: int = 2) -> None:
        super().__init__()
        self.config = {"widths": list(widths), "depth": depth}
        fine, *coarser = widths
        self.stem = nn.Sequential(Conv(len(CHANNELS), 64, 1, gain=1.4), nn.ReLU(inplace=True), Conv(64, fine, 1))
        steps = list(zip(widths, coarser, strict=False))
        self.down = nn.ModuleList(nn.Sequential(Conv(a, b, 2, 2), Residual(b)) for a, b in steps)
        self.middle = nn.Sequential(*(layer(widths[-1]) for _ in range(depth) for layer in (Attention, Residual)))
        self.up = nn.ModuleList(Conv(b, 4 * a, 1, gain=0.7) for a, b in steps)
        self.merge = nn.ModuleList(Residual(a) for a, _ in steps)
        self.head = nn.Conv2d(fine, 6 + 2 * len(ANCHORS), 1)
        nn.init.normal_(self.head.weight, std=0.01)
        # A point's 90% error bound, from the expected errors where it lies. `stretch` calibrates it.
        self.bound = nn.Sequential(
            nn.Linear(POINT_FEATURES, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, 1)
        )
        self.bound.requires_grad_(False)
        self.register_buffer("stretch", torch.ones(2))

    def matrices(self) -> list[nn.Parameter]:
        return [p for name, p in self.named_parameters() if p.ndim == 2 and not name.startswith("bound")]

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        centre = maps.new_zeros(len(CHANNELS), 1, 1)
        centre[STRENGTHS] = 1.5
        levels = [self.stem((maps - centre).contiguous(memory_format=torch.channels_last))]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = self.middle(levels.pop())
        for up, merge in zip(reversed(self.up), reversed(self.merge), strict=True):
            features = merge(levels.pop() + functional.pixel_shuffle(up(features), 2))
        with torch.autocast(maps.device.type, enabled=False):
            outline, offsets, errors, shares = self.head(features.float()).split([1, 2, 3, 2 * len(ANCHORS)], 1)
            # A height is a learned blend of the measured ones, plus an offset, so that they pass through exactly.
            heights = offsets + (shares.unflatten(1, (2, -1)) * maps[:, None, ANCHORS]).sum(2)
        return torch.cat([outline, heights, errors], 1)

    def loss(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        output, target = self(batch["maps"]), batch["targets"]
        weight = target[:, 4:] * target[:, 4:].sum((1, 2, 3), keepdim=True).clamp(min=1).rsqrt()
        # The outline matters only near its zero, and a little everywhere so that no false object appears.
        wanted, outline = target[:, :1].clamp(-1.5, 1.5), output[:, :1]
        beyond = (wanted.abs() == 1.5) & (outline * wanted > 1.5**2)
        outline_miss = torch.where(beyond, 0, outline - wanted).abs()
        near = target[:, :1].abs() < 1.5
        spread = (near + 0.3) / near.sum((1, 2, 3), keepdim=True).clamp(min=100)
        miss = (output[:, 1:3] - target[:, 1:3]).abs()
        near_share, far_share = miss.new_tensor(SHARES)[..., None, None]
        shape = (outline_miss * spread).sum() * 1.5 + (
            weight * (near_share * torch.log1p(miss / TOLERANCE) + far_share * miss)
        ).sum() / 2
        # Laplace likelihoods, which teach the expected errors and leave the shape alone.
        misses = torch.cat([(outline.clamp(-2, 2) - target[:, :1].clamp(-2, 2)).abs(), miss], 1).detach() + 0.004
        errors = output[:, 3:].clamp(-6, 3)
        where = torch.cat([spread, weight, weight], 1)
        return (shape + 0.05 * (where * (misses * torch.exp(-errors) + errors)).sum()) / len(output)


def mirrored(maps: torch.Tensor, x: bool, y: bool, swap: bool, named: bool = True) -> torch.Tensor:
    """The (..., channels, X, Y) maps of the scene mirrored along x and y, then transposed.

    `named` says that they are feature maps, whose channels for x and y must also be exchanged or negated.
    """
    order, sign = list(range(maps.shape[-3])), maps.new_ones(maps.shape[-3], 1, 1)

    def exchange(a: str, b: str) -> None:
        order[AT[a]], order[AT[b]] = order[AT[b]], order[AT[a]]

    for name, flip in (("x", x), ("y", y)):
        if flip and named:
            exchange(f"reach_{name}0", f"reach_{name}1")
            sign[AT[f"normal_{name}"]] = -1
    if swap and named:
        for pattern in ("normal_{}", "reach_{}0", "reach_{}1"):
            exchange(pattern.format("x"), pattern.format("y"))
    maps = (maps * sign)[..., order, :, :].flip([axis for axis, flip in ((-2, x), (-1, y)) if flip])
    return maps.transpose(-1, -2) if swap else maps
