"""SAR backprojection: every channel summed at every voxel. It is the reference for the tests and the benchmark."""

import numba
import numpy as np

from waveformer_ros.capture import Batch, Sweep
from waveformer_ros.sar.ranges import phasor, wavenumbers

OVERSAMPLING = 16


def backproject(sweep: Sweep, batch: Batch, voxels: np.ndarray) -> np.ndarray:
    """The image at (N, 3) places: the sum over channels and samples of signal * exp(-jk range)."""
    k = wavenumbers(sweep)
    receivers = (batch.tx_positions[:, None] + batch.rx_offsets).reshape(-1, 3)
    transmitters = np.repeat(batch.tx_positions, batch.signals.shape[1], axis=0)
    # Each channel's sum over samples is tabled against range, with the carrier taken out so that the table is smooth.
    centre, radius = voxels.mean(0), np.linalg.norm(voxels - voxels.mean(0), axis=1).max() + 0.03
    distances, step = np.linalg.norm(transmitters - centre, axis=1), 2 * np.pi / np.ptp(k) / OVERSAMPLING
    ranges = np.arange(distances.min() - radius, distances.max() + radius + 2 * step, step)
    compress = phasor(-np.outer(k - k.mean(), ranges)) * phasor(-k * sweep.path_bias / 2)[:, None]
    tables = batch.signals.reshape(-1, len(k)) @ compress
    where, tx, rx = (
        np.ascontiguousarray((points - centre).T, np.float32) for points in (voxels, transmitters, receivers)
    )
    return _sum(where, tx, rx, tables, np.float32(ranges[0]), np.float32(1 / step), np.float32(k.mean() / (2 * np.pi)))


@numba.njit(parallel=True, fastmath=True, cache=True)
def _sum(
    voxels: np.ndarray,
    tx: np.ndarray,
    rx: np.ndarray,
    tables: np.ndarray,
    first: np.float32,
    density: np.float32,
    turns: np.float32,
) -> np.ndarray:
    f, size = np.float32, 512
    image = np.zeros(voxels.shape[1], np.complex64)
    for block in numba.prange((len(image) + size - 1) // size):
        part = slice(block * size, (block + 1) * size)
        x, y, z, sums = voxels[0, part].copy(), voxels[1, part].copy(), voxels[2, part].copy(), image[part]
        entry, cosine, sine = np.empty(len(x), np.uint32), np.empty(len(x), f), np.empty(len(x), f)
        for c in range(len(tables)):
            a, b, d, e, g, h = tx[0, c], tx[1, c], tx[2, c], rx[0, c], rx[1, c], rx[2, c]
            for v in range(len(x)):  # this loop vectorises, so its sine and cosine are polynomials
                out = np.sqrt((x[v] - a) ** 2 + (y[v] - b) ** 2 + (z[v] - d) ** 2)
                distance = f(0.5) * (out + np.sqrt((x[v] - e) ** 2 + (y[v] - g) ** 2 + (z[v] - h) ** 2))
                entry[v] = np.int32((distance - first) * density + f(0.5))
                half = f(np.pi) * (distance * turns - np.floor(distance * turns + f(0.5)))
                square = half * half
                s = half * (f(1) - square * (f(1 / 6) - square * (f(1 / 120) - square * f(1 / 5040))))
                t = f(1) - square * (f(1 / 2) - square * (f(1 / 24) - square * f(1 / 720)))
                cosine[v], sine[v] = t * t - s * s, f(-2) * s * t
            table = tables[c]
            for v in range(len(x)):
                sums[v] += table[entry[v]] * np.complex64(complex(cosine[v], sine[v]))
    return image
