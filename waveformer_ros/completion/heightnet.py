"""The default network: from the feature maps to the solid between a top and a bottom height map, inside an outline.

It is a U-Net with a transformer at its coarsest level, so that each column can draw on the whole scene.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from waveformer_ros.completion.features import AT, CHANNELS, HEIGHTS, PLAIN, STRENGTHS, UNIT
from waveformer_ros.learning.checkpoints import Network
from waveformer_ros.learning.layers import Conv, Residual

REACH = 0.006
"""Metres: the unit of the signed distance to the outline, which is positive inside."""
TOLERANCE = 0.004 / UNIT
SHARES = ((0.8, 0.35), (2.0, 4.0))
"""For the top and the bottom: the weights of a loss that flattens past TOLERANCE, and of one that does not.

The first picks the likeliest surface. Alone it would make every unseen bottom a thin plate's, the commonest exact case.
"""
NARROWEST_GAP = 0.008
"""Metres. A lower gap counts as solid."""
POINT_FEATURES = 11
DETAIL = 96
"""The width of the layer that reads every channel."""
POINT, HALVING = (1, 1), (2, 2)
MAPS = ("outline", "top", "bottom", "outline_error", "top_error", "bottom_error", "gap", "ceiling", "ground", "seam")
"""The outputs. The outlines of the solid and of a gap in it are over REACH, and heights over UNIT. Errors are the logs
of the expected ones. A gap lies between a ceiling and a ground. A seam, as a logit, runs between two objects."""
TARGETS = ("outline", "top", "bottom", "support", "weight", "gap", "ceiling", "ground", "seam")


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
    kind = "heightnet"
    grown = ("detail", "to_fine", "to_coarse", "extra")  # the layers that the first format lacks
    stretch: torch.Tensor

    def __init__(self, widths: Sequence[int] = (32, 64, 96, 128), depth: int = 2) -> None:
        super().__init__()
        self.config = {"widths": list(widths), "depth": depth}
        fine, *coarser = widths
        self.stem = nn.Sequential(Conv(len(PLAIN), 64, POINT, 1.4), nn.ReLU(), Conv(64, fine, POINT))
        steps = list(zip(widths, coarser, strict=False))
        self.down = nn.ModuleList(nn.Sequential(Conv(a, b, HALVING), Residual(b)) for a, b in steps)
        self.middle = nn.Sequential(*(layer(widths[-1]) for _ in range(depth) for layer in (Attention, Residual)))
        self.up = nn.ModuleList(Conv(b, 4 * a, POINT, 0.7) for a, b in steps)
        self.merge = nn.ModuleList(Residual(a) for a, _ in steps)
        self.head = nn.Conv2d(fine, 6 + 2 * (len(HEIGHTS) - 1), 1)
        nn.init.normal_(self.head.weight, std=0.01)
        # These start with no effect, so that weights which lack them give the answers that they were trained to.
        self.detail = nn.Sequential(Conv(len(CHANNELS), DETAIL, POINT, 1.4), nn.ReLU())
        self.to_fine, self.to_coarse = Conv(DETAIL, fine, POINT, 0), Conv(DETAIL, coarser[0], HALVING, 0)
        self.extra = nn.Conv2d(fine, 6, 1)
        nn.init.zeros_(self.extra.weight)
        self.extra.bias = nn.Parameter(torch.tensor([-1.5, 0, 0, -4, 0, 0]))
        # A point's 90% error bound, from the expected errors where it lies. `stretch` calibrates it.
        self.bound = nn.Sequential(
            nn.Linear(POINT_FEATURES, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, 1)
        )
        self.bound.requires_grad_(False)
        self.register_buffer("stretch", torch.ones(2))

    def migrated(self, stored: dict[str, torch.Tensor], version: int) -> dict[str, torch.Tensor]:
        if version == 1:
            return {name: value for name, value in self.state_dict().items() if name.startswith(self.grown)} | stored
        if version == 2:  # which lacks the last channel
            return stored | {"detail.0.weight": functional.pad(stored["detail.0.weight"], (0, 1))}
        return stored

    def matrices(self) -> list[nn.Parameter]:
        return [p for name, p in self.named_parameters() if p.ndim == 2 and not name.startswith("bound")]

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        centre = maps.new_zeros(len(CHANNELS), 1, 1)
        centre[STRENGTHS] = 1.5
        centred = (maps - centre).contiguous(memory_format=torch.channels_last)
        detail = self.detail(centred)
        levels = [self.stem(centred[:, : len(PLAIN)]) + self.to_fine(detail)]
        levels.append(self.down[0](levels[0]) + self.to_coarse(detail))
        for down in self.down[1:]:
            levels.append(down(levels[-1]))
        features = self.middle(levels.pop())
        for up, merge in zip(reversed(self.up), reversed(self.merge), strict=True):
            features = merge(levels.pop() + functional.pixel_shuffle(up(features), 2))
        with torch.autocast(maps.device.type, enabled=False):
            matrix, bias = (
                torch.cat(pair) for pair in zip(self.head.parameters(), self.extra.parameters(), strict=True)
            )
            output = functional.linear(features.float().movedim(1, -1), matrix.flatten(1), bias).movedim(-1, 1)
            outline, offsets, errors, shares, gap, walls, seam, last = output.contiguous().split(
                [1, 2, 3, 8, 1, 2, 1, 2], 1
            )
            # A height is a learned blend of the measured ones, plus an offset, so that they pass through exactly.
            shares = torch.cat([shares.unflatten(1, (2, -1)), last[:, :, None]], 2)
            heights = offsets + (shares * maps[:, None, HEIGHTS]).sum(2)
        return torch.cat([outline, heights, errors, gap, heights.detach() + walls, seam], 1)

    def loss(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        output, target = self(batch["maps"]), batch["targets"]
        weight = target[:, 4:5] * target[:, 4:5].sum((1, 2, 3), keepdim=True).clamp(min=1).rsqrt()
        # The outline matters only near its zero, and a little everywhere so that no false object appears.
        outline, near = output[:, :1], target[:, :1].abs() < 1.5
        spread = (near + 0.3) / near.sum((1, 2, 3), keepdim=True).clamp(min=100)
        miss = (output[:, 1:3] - target[:, 1:3]).abs()
        near_share, far_share = miss.new_tensor(SHARES)[..., None, None]
        shape = (_outline_miss(outline, target[:, :1]) * spread).sum() * 1.5 + (
            weight * (near_share * torch.log1p(miss / TOLERANCE) + far_share * miss)
        ).sum() / 2
        # Laplace likelihoods, which teach the expected errors and leave the shape alone.
        misses = torch.cat([(outline.clamp(-2, 2) - target[:, :1].clamp(-2, 2)).abs(), miss], 1).detach() + 0.004
        errors = output[:, 3:6].clamp(-6, 3)
        likelihood = (torch.cat([spread, weight, weight], 1) * (misses * torch.exp(-errors) + errors)).sum()
        gap = (
            0.15 * _outline_miss(output[:, 6:7], target[:, 5:6])
            + 0.5 * (output[:, 7:9] - target[:, 6:8]).abs() * (target[:, 5:6] > -0.5)
        ) * weight
        seams = target[:, 8:]
        seam = functional.binary_cross_entropy_with_logits(
            output[:, 9:], seams, weight * (1.5 + 9 * seams), reduction="sum"
        )
        return (shape + 0.05 * likelihood + gap.sum() + seam) / len(output)


def _outline_miss(given: torch.Tensor, true: torch.Tensor) -> torch.Tensor:
    """Far from the outline, any distance on the right side will do."""
    wanted = true.clamp(-1.5, 1.5)
    return torch.where((wanted.abs() == 1.5) & (given * wanted > 1.5**2), 0, given - wanted).abs()


def mirrored(maps: torch.Tensor, x: bool, y: bool, named: bool = True) -> torch.Tensor:
    """The (..., channels, X, Y) maps of the scene mirrored along x and y.

    `named` says that they are feature maps, whose channels for x and y must also be exchanged or negated.
    """
    order, sign = list(range(maps.shape[-3])), maps.new_ones(maps.shape[-3], 1, 1)
    for axis, flip in (("x", x), ("y", y)):
        if flip and named:
            low, high = AT[f"reach_{axis}0"], AT[f"reach_{axis}1"]
            order[low], order[high] = high, low
            sign[[number for name, number in AT.items() if f"normal_{axis}" in name]] = -1
    return (maps * sign)[..., order, :, :].flip([axis for axis, flip in ((-2, x), (-1, y)) if flip])
