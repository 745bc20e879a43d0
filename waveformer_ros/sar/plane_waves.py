"""Propagation of an aperture's plane-wave spectrum, as matrix products.

A wave (kx, ky) of wavenumber k gains the phase kz * depth, with kz = sqrt(k^2 - kx^2 - ky^2). Its part at the band's
middle is kept exactly. The small rest depends only on the wave's angle, so waves are sorted into thin rings that share
it, and a sum over wavenumbers or depths becomes one matrix product a ring.
"""

from typing import Any

import finufft
import numpy as np
import torch

RINGS = 512
NUFFT: dict[str, Any] = {"eps": 2e-3, "upsampfac": 1.25, "modeord": 1, "showwarn": 0, "dtype": "complex64"}


def turn(phase: torch.Tensor) -> torch.Tensor:
    """exp(j phase)."""
    return torch.complex(phase.cos(), phase.sin())


def transform(kind: int, shape: tuple[int, int], count: int) -> finufft.Plan:
    """A plan for `count` non-uniform FFTs: from samples to a spectrum (kind 1), or back (kind 2)."""
    return finufft.Plan(kind, shape, count, isign=-1 if kind == 1 else 1, nthreads=torch.get_num_threads(), **NUFFT)


def angles(positions: np.ndarray, period: np.ndarray) -> np.ndarray:
    """(N, 2) positions as the (2, N) coordinates of a non-uniform FFT."""
    return np.ascontiguousarray((2 * np.pi * positions / period).T, np.float32)


class PlaneWaves:
    """The waves of an FFT grid of `shape` over `period` metres, up to the angle whose sine is `steepest`."""

    def __init__(self, shape: tuple[int, int], period: np.ndarray, k: np.ndarray, steepest: float, device: str = "cpu"):
        self.shape, self.k = shape, torch.tensor(k, dtype=torch.float32, device=device)
        self.kx, self.ky = (
            2 * torch.pi * torch.fft.fftfreq(n, length / n, device=device)
            for n, length in zip(shape, period, strict=True)
        )
        across = (self.kx[:, None] ** 2 + self.ky**2).ravel()
        kept = int((across < (steepest * k.mean()) ** 2).sum())
        rings = min(RINGS, kept)
        order = torch.tensor(np.argsort(across.cpu().numpy()), device=device)
        self._index = order[: kept - kept % rings]
        # Waves outside every ring share one place after the last, which holds zero.
        self._place = torch.full_like(order, len(self._index))
        self._place[self._index] = torch.arange(len(self._index), device=device)
        in_rings, middle = across[self._index].view(rings, -1), self.k.mean()
        self._kz_middle = (middle**2 - in_rings).sqrt()
        ring = in_rings.mean(1, keepdim=True)
        self.kz = (self.k**2 - ring).clamp(min=1).sqrt()  # (rings, K)
        self._kz_rest = self.kz - (middle**2 - ring).sqrt()
        self.kz_grid = (middle**2 - across).clamp(min=1).sqrt().view(shape)  # (X, Y), at the band's middle

    def to_rings(self, grids: torch.Tensor) -> torch.Tensor:
        """(N, X, Y) to (rings, N, waves)."""
        return (
            grids.flatten(1)
            .gather(1, self._index.expand(len(grids), -1))
            .unflatten(1, (len(self.kz), -1))
            .transpose(0, 1)
        )

    def to_grids(self, rings: torch.Tensor) -> torch.Tensor:
        """(rings, N, waves) to (N, X, Y)."""
        count, waves = rings.shape[1], len(self._index)
        flat = rings.new_empty((count, waves + 1))
        flat[:, :waves].unflatten(1, (len(rings), -1)).copy_(rings.transpose(0, 1))
        flat[:, waves] = 0
        return flat.gather(1, self._place.expand(count, -1)).view(count, *self.shape)

    def phases(self, depths: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """exp(j kz depth) as two factors: (rings, depths, waves) and (rings, depths, K)."""
        return turn(self._kz_middle[:, None] * depths[:, None]), turn(self._kz_rest[:, None] * depths[:, None])
