"""The synthetic aperture: a finished scan as virtual monostatic antennas over a plane, in the scan frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import ndimage

from waveformer_ros.errors import InadequateScanError, InputError
from waveformer_ros.results import View
from waveformer_ros.sar.cells import Cells
from waveformer_ros.sar.range_gate import GatedScan, corners
from waveformer_ros.sar.ranges import compression, fewest_wavenumbers, resampler

MIN_FRAMES = 64
MIN_DEPTH = 0.03
NEAREST_DEPTH = 0.05
"""From which the scene is searched, unless a volume says otherwise."""
MAX_SIDE = 2.0
MAX_LIFT = 0.04
"""Frames further than this from the aperture's plane, as on the arm's way in, are left out."""
LEVEL = np.cos(np.radians(2))


@dataclass(frozen=True)
class Aperture:
    """Each TX-RX pair of the MIMO array as one virtual antenna at its midpoint.

    `aperture_of` gives the signals as they were received. Calibration refers them to the plane by removing `excess`.
    """

    k: np.ndarray  # (K,) two-way wavenumbers
    signals: np.ndarray  # (N, RX, K) complex64
    positions: np.ndarray  # (N, RX, 3)
    baselines: np.ndarray  # (N, RX, 3): RX minus TX
    times: np.ndarray  # (N,) ascending for each transmitter
    transmitters: np.ndarray  # (N,) from 0, ascending
    plane: float  # its z
    bounds: np.ndarray  # (2, 3): the lowest and highest corner of the volume
    reach: float  # the furthest range that the signals hold
    view: View
    frames: int  # of the capture, before thinning
    silent: int  # frames of zeros, which were left out

    def __getitem__(self, frames: np.ndarray) -> "Aperture":
        arrays = ("signals", "positions", "baselines", "times", "transmitters")
        return replace(self, **{name: getattr(self, name)[frames] for name in arrays})

    @property
    def wavelength(self) -> float:
        return float(4 * np.pi / self.k.mean())

    @cached_property
    def xy(self) -> np.ndarray:
        """(channels, 2)."""
        return np.ascontiguousarray(self.positions[..., :2].reshape(-1, 2))

    @cached_property
    def footprint(self) -> np.ndarray:
        """(2, 2): the lowest and highest corner."""
        return np.array([[axis.min() for axis in self.xy.T], [axis.max() for axis in self.xy.T]])

    @property
    def antennas(self) -> np.ndarray:
        """(N, RX): the number of each channel's TX-RX pair."""
        return self.transmitters[:, None] * self.signals.shape[1] + np.arange(self.signals.shape[1])

    def fresnel_zone(self, distance: float) -> float:
        """The radius of the first Fresnel zone, for an echo from that far."""
        return float(np.sqrt(self.wavelength * distance / 2))

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """(N,): how far inside the footprint each point lies."""
        return np.minimum(points[:, :2] - self.footprint[0], self.footprint[1] - points[:, :2]).min(1)

    def by_transmitter(self) -> list[slice]:
        edges = np.searchsorted(self.transmitters, np.arange(self.transmitters[-1] + 2)).tolist()
        return [slice(*pair) for pair in pairwise(edges)]

    @property
    def excess(self) -> np.ndarray:
        """(N, RX): how much further an echo from straight below is than it would be from one antenna in the plane."""
        # Two antennas b apart are further from a point than their midpoint is, by b^2 / (8 R).
        spread = np.einsum("nrx,nrx->nr", self.baselines, self.baselines) / 8 / (self.plane - self.bounds[:, 2].mean())
        return (self.positions[..., 2] - self.plane + spread).astype(np.float32)

    @cached_property
    def areas(self) -> np.ndarray:
        """(channels,): the part of the plane that each stands for, as the arm's speed is uneven."""
        cell = 0.4 * self.wavelength
        cells = Cells(self.xy, self.footprint, cell)
        counts = cells.sum(shared=True)
        counts[[0, -1]] *= 1.5
        counts[:, [0, -1]] *= 1.5
        density = cells.read(ndimage.gaussian_filter(counts, 2.0, mode="mirror"))
        return (cell**2 / np.maximum(density, 0.02)).astype(np.float32)

    def profile(self, ranges: np.ndarray) -> np.ndarray:
        """The mean power from each range, where a planar reflector of amplitude 1 peaks at 1."""
        some = self.signals[:: 1 + len(self.signals) // 3000].reshape(-1, len(self.k))
        return np.mean(np.abs(some @ compression(self.k, ranges)) ** 2, axis=0)

    def narrowed(self, near: float, far: float) -> "Aperture":
        """The same echoes from between two ranges, at fewer wavenumbers."""
        k = fewest_wavenumbers(self.k, near, far)
        signals = self.signals.reshape(-1, len(self.k)) @ resampler(self.k, k, near, far)
        return replace(self, k=k, signals=signals.reshape(*self.signals.shape[:2], -1), reach=far)


def aperture_of(scan: GatedScan) -> Aperture:
    frames = scan.thinned()
    if len(frames.key) < MIN_FRAMES:
        raise InadequateScanError(
            f"the scan has {len(frames.key)} distinct positions, and an image needs at least {MIN_FRAMES}: "
            "move the radar over a raster, and give its positions in metres"
        )
    view, near_plane = _view(frames.tx_positions, scan)
    kept = slice(None) if near_plane.all() else near_plane
    offsets = (frames.rx_offsets[kept].reshape(-1, 3) @ view.rotation).reshape(-1, frames.signals.shape[1], 3)
    positions = (frames.tx_positions[kept] @ view.rotation)[:, None] + offsets / 2
    plane = float(view.origin @ view.rotation[:, 2])
    if scan.volume is None:
        bounds = np.array([positions[:, 0].min(0), positions[:, 0].max(0)])
        bounds[:, 2] = plane - min(0.8, scan.reach), plane - NEAREST_DEPTH
    else:
        volume = corners(scan.volume) @ view.rotation
        bounds = np.array([volume.min(0), volume.max(0)])
        if bounds[0, 2] > plane - MIN_DEPTH - 0.01:
            raise InputError(
                f"the volume {scan.volume} is not in front of the radar at {view.origin.round(3).tolist()}"
            )
        bounds[1, 2] = min(bounds[1, 2], plane - MIN_DEPTH)
        if plane - bounds[0, 2] > scan.reach:
            raise InputError(
                f"the volume is {plane - bounds[0, 2]:.2f} m deep, but this sweep tells ranges apart only to "
                f"{scan.reach:.2f} m: give a nearer volume, or record more samples a chirp"
            )
    signals = frames.signals[kept]
    transmitters = np.unique(frames.key[kept, 0], return_inverse=True)[1]
    times = frames.times[kept]
    if (np.diff(times)[np.diff(transmitters) == 0] <= 0).any():  # such stamps cannot give the speed
        times = np.arange(len(times), dtype=float)
    return Aperture(
        scan.k,
        signals,
        positions,
        offsets,
        times,
        transmitters,
        plane,
        bounds,
        scan.reach,
        view,
        scan.frames,
        scan.silent,
    )


def _view(positions: np.ndarray, scan: GatedScan) -> tuple[View, np.ndarray]:
    """The plane that the path keeps to, and which frames are near it."""
    near = np.ones(len(positions), bool)
    for _ in range(3):
        origin = positions[near].mean(0)
        variances, axes = np.linalg.eigh(np.cov(positions[near].T))
        up = axes[:, 0]
        near = np.abs((positions - origin) @ up) < MAX_LIFT
        if near.mean() < 0.7:
            raise InadequateScanError(
                f"only {near.mean():.0%} of the path is within {MAX_LIFT} m of one plane: scan one side at a time, "
                "and give positions in metres"
            )
    if (side := np.ptp(positions[near] @ axes, axis=0).max()) > 1.5 * MAX_SIDE:
        raise InputError(f"the scan is {side:.1f} m across, and the limit is {MAX_SIDE} m a side: give it in metres")
    if variances[1] < scan.sweep.wavelength**2:
        raise InadequateScanError("the radar moved along one line only: an image needs a raster of rows")
    if np.linalg.norm(scan.boresight) > 0.5 * scan.frames and abs(scan.boresight @ up) > 0.3 * scan.frames:
        ahead = scan.boresight
    elif scan.volume is not None:
        ahead = corners(scan.volume).mean(0) - origin
    elif abs(up[2]) > 0.5:
        ahead = np.array([0, 0, -1.0])
    else:
        raise InputError("the scan's plane is upright, and nothing says which way the radar looks: give a volume")
    up = -np.sign(ahead @ up) * up
    if up[2] > LEVEL:
        return View(origin, np.eye(3)), near
    # The scan frame's x follows the fixed axis that lies best in the plane.
    across = np.eye(3)[np.argmax(np.abs(up[:2]) < 0.8)]
    across = across - (across @ up) * up
    across /= np.linalg.norm(across)
    return View(origin, np.c_[across, np.cross(up, across), up]), near
