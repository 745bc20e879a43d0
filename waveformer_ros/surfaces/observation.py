"""The front end that both methods share, and that training runs on simulated echoes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from waveformer_ros.imaging import heights
from waveformer_ros.imaging.aperture import Aperture
from waveformer_ros.imaging.migration import Spectrum, migrate
from waveformer_ros.imaging.sampling import Ghosts, find_ghosts
from waveformer_ros.imaging.scan import Scan
from waveformer_ros.results import Health, Image
from waveformer_ros.surfaces import adequacy
from waveformer_ros.surfaces.clearing import clear
from waveformer_ros.surfaces.credibility import check_echoes
from waveformer_ros.surfaces.evidence import CELL, Evidence, gather, window_round
from waveformer_ros.surfaces.survey import Survey, survey

REMAINS = 0.015
"""A cancelled ghost keeps less than this share of its object's power, for each difference that it took,"""
UNDER_GHOST = 0.15
"""or than this share where the receivers' difference shows that a stronger ghost was."""
MARGIN = 0.024
"""How far an object may reach past its echo before the maps must be widened."""


@dataclass(frozen=True)
class Observation:
    aperture: Aperture
    spectrum: Spectrum  # without the sheets
    seen: Survey
    frames: int
    delay: float
    ghosts: Ghosts
    notes: tuple[str, ...]

    def evidence(self, margin: float = MARGIN) -> Evidence:
        return gather(self.spectrum, self.aperture, self.seen, window_round(self.spectrum, self.seen.extent, margin))

    def image(self) -> Image:
        """A coarse one round the objects, for pictures."""
        seen, spectrum = self.seen, self.spectrum.halved()
        low, high = self.aperture.bounds
        if seen.found.any():
            low, high = (
                np.r_[seen.extent[0] - 0.04, seen.height(0.1) - 0.08],
                np.r_[seen.extent[1] + 0.04, seen.height(0.9) + 0.06],
            )
        return spectrum.image(np.linspace(low[2], high[2], 20), spectrum.window(low, high))

    def health(self) -> Health:
        width, length = np.ptp(self.aperture.footprint, axis=0).tolist()
        contrast = float(10 * np.log10(max(self.seen.contrast, 1)))
        return Health(self.frames, (width, length), adequacy.coverage(self.aperture), contrast, self.delay, self.notes)


def observe(scan: Scan, device: str = "cpu", whole: bool = True) -> Observation:
    """A scan that is not `whole` is still under way, and so is not refused for being small."""
    adequacy.check_sweep(scan.sweep)
    cleared = clear(scan)
    farthest, nearest = cleared.aperture.plane - cleared.aperture.bounds[:, 2]
    aperture = cleared.aperture.narrowed(nearest - 0.05, min(1.3 * farthest + 0.08, cleared.aperture.reach))
    adequacy.check_volume_in_view(aperture)
    ghosts = find_ghosts(aperture)
    if whole:
        adequacy.check_aperture(aperture, ghosts)
    extent = aperture.footprint + np.array([[-0.03], [0.03]])
    spectrum = migrate(aperture, CELL, extent, device, ghosts.differences, calibrated=bool(cleared.sheets))
    seen, notes = survey(spectrum, aperture, cleared.sheets), []
    if whole:
        check_echoes(cleared, seen)
    if scan.silent:
        notes.append(f"{scan.silent} frames of zeros were left out")
    if (share := adequacy.volume_seen(aperture)) < adequacy.MIN_COVERAGE:
        notes.append(f"the scan passes over only {share:.0%} of the volume, and says nothing of the rest")
    if seen.table:
        notes.append(
            "the floor is too far down to be what the objects stand on: give the support's height if you know it"
        )
    if spectrum.ghosts and seen.found.any() and (remains := _remains(seen, aperture, spectrum)).any():
        seen = replace(seen, found=seen.found & ~remains)
        notes.append("faint echoes in line with strong ones were taken for the ghosts of sparse rows, and left out")
    if ghosts.lasting is not None and seen.found.any():
        distance = (aperture.plane - seen.height()) * np.tan(np.arcsin(np.linalg.norm(ghosts.lasting)))
        seen = _without_ghosts(seen, ghosts.lasting, distance)
        notes.append(
            f"this scan copies each object {distance:.2f} m to either side, so only what is within half that of the "
            "strongest echo was kept: scan closer rows, with the receivers across them, to see the rest"
        )
    return Observation(aperture, spectrum, seen, scan.frames, cleared.delay, ghosts, tuple(notes))


def _remains(seen: Survey, aperture: Aperture, spectrum: Spectrum) -> np.ndarray:
    """The echoes that may be what cancelling left of a ghost: far weaker than something in line with them."""
    ghosts, z = spectrum.ghosts[0].halved(), np.arange(seen.height(0.01) - 0.01, seen.height(0.99) + 0.02, 0.025)
    window = ghosts.window(np.array([seen.x[0], seen.y[0]]), np.array([seen.x[-1], seen.y[-1]]))
    haunted = heights.blur(heights.power(ghosts.focus(z, window)[0]), 1.5).amax(0).cpu().numpy() > 0.3 * seen.power
    share = np.where(haunted, UNDER_GHOST, REMAINS * len(spectrum.ghosts))
    way = aperture.baselines[0, -1, :2] - aperture.baselines[0, 0, :2]
    way /= np.linalg.norm(way)
    across = seen.y * way[0] - seen.x[:, None] * way[1]
    lines = ((across - across.min()) / (seen.x[1] - seen.x[0])).astype(int)
    power, loudest = seen.power * seen.found, np.zeros(lines.max() + 1)
    np.maximum.at(loudest, lines, power)
    own = power > share * ndimage.maximum_filter1d(loudest, 11)[lines]
    return seen.found & ~ndimage.binary_dilation(own, iterations=4)


def _without_ghosts(seen: Survey, sine: np.ndarray, distance: float) -> Survey:
    way = sine / np.linalg.norm(sine)
    along = seen.x[:, None] * way[0] + seen.y * way[1]
    strongest = along.flat[ndimage.gaussian_filter(seen.power * seen.found, 5).argmax()]
    return replace(seen, found=seen.found & (np.abs(along - strongest) < distance / 2))
