"""Batches of examples, cropped, mirrored, turned and scaled at random."""

import numpy as np
import torch
from torch.nn import functional

from waveformer_ros.completion.features import AT, LEVELS, UNIT, give_support
from waveformer_ros.completion.heightnet import ANCHORS, mirrored
from waveformer_ros.simulation.scenes import Rng

SIDES = np.array([32, 40, 48, 56, 64, 80, 96, 128])
PIXELS = 60_000
"""The number of pixels in a batch."""


def _pixel_box(example: dict) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest pixel of the objects."""
    pixels = np.argwhere(example["targets"][0].numpy() > 0)
    return (pixels.min(0), pixels.max(0)) if len(pixels) else (np.zeros(2), np.array(example["maps"].shape[1:]) - 1)


def _floor_is_true(example: dict) -> bool:
    """The few scenes whose cover was taken for a floor would teach the network to doubt every floor."""
    maps, support = example["maps"], example["targets"][3]
    return not maps[AT["floor_seen"], 0, 0] or bool((maps[AT["support"]] - support).float().mean() < 0.008 / UNIT)


class Batches:
    """Examples whose objects need the same size of crop go together."""

    def __init__(self, examples: list[dict]) -> None:
        self.examples = examples = [example for example in examples if _floor_is_true(example)] or examples
        self.boxes = np.array([_pixel_box(example) for example in examples])
        needed = np.ptp(self.boxes, axis=1).max(1) + 10
        self.sides = SIDES[np.searchsorted(SIDES, needed).clip(max=len(SIDES) - 1)]

    def __call__(self, rng: Rng) -> dict[str, torch.Tensor]:
        odds = self.sides.astype(float) ** 1.5
        side = int(rng.choice(self.sides, p=odds / odds.sum()))
        chosen = rng.choice(np.flatnonzero(self.sides == side), max(3, PIXELS // side**2))
        if rng.random() < 0.12:  # with more of the surroundings, where no false object must appear
            side = int(SIDES[min(int(np.searchsorted(SIDES, side)) + 3, len(SIDES) - 1)])
            chosen = chosen[: max(3, PIXELS // side**2)]
        maps, targets = zip(*(self._draw(number, side, rng) for number in chosen), strict=True)
        return {"maps": torch.stack(maps), "targets": torch.stack(targets)}

    def _draw(self, number: int, side: int, rng: Rng) -> tuple[torch.Tensor, torch.Tensor]:
        example, box = self.examples[number], self.boxes[number]
        angle, scale = (rng.uniform(-0.4, 0.4), np.exp(rng.uniform(-0.15, 0.15))) if rng.random() < 0.6 else (0.0, 1.0)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        slack = np.maximum(side - np.ptp(box, axis=0) - 8, 0).clip(max=16) / 2
        centre = np.rint(box.mean(0) + rng.uniform(-slack, slack))
        pixels = np.rint((np.indices((side, side)).reshape(2, -1).T - side // 2) @ turn / scale + centre).astype(int)
        shape = example["maps"].shape[1:]
        index = torch.from_numpy(np.ravel_multi_index(tuple(pixels.T), shape, mode="clip"))
        maps, targets = (
            example[name].flatten(1).gather(1, index.expand(len(example[name]), -1)).float().unflatten(1, (side, side))
            for name in ("maps", "targets")
        )
        normals = slice(AT["normal_x"], AT["normal_y"] + 1)
        maps[normals] = torch.einsum("ab,bxy->axy", torch.tensor(turn, dtype=torch.float32), maps[normals])

        # The scene grows in height as it does across, and the reference height moves.
        lift = rng.uniform(-0.006, 0.006) if angle else 0.0
        maps[ANCHORS] = maps[ANCHORS] * scale + lift / UNIT
        maps[AT["support"]] *= maps[AT["floor_seen"]]
        targets[1:4] = targets[1:4] * scale + lift / UNIT
        targets[0] *= scale
        targets[4] *= torch.from_numpy(((pixels >= 0) & (pixels < shape)).all(1)).view(side, side) / scale**2
        if angle:
            blend = np.stack([np.interp((LEVELS - lift) / scale, LEVELS, row) for row in np.eye(len(LEVELS))], axis=1)
            maps[AT["level_0"] :] = functional.conv2d(
                maps[AT["level_0"] :], torch.tensor(blend).float()[..., None, None]
            )
        if maps[AT["upright"], 0, 0] and rng.random() < (0.1 if maps[AT["floor_seen"], 0, 0] else 0.3):
            give_support(maps, targets[3].mean() + rng.normal(0, 0.0005 / UNIT))
        x, y, swap = rng.random(3) < 0.5
        return mirrored(maps, x, y, swap), mirrored(targets, x, y, swap, named=False)
