"""How good a scan was."""

import numpy as np

from waveformer_ros.quality import sampling
from waveformer_ros.results import Health
from waveformer_ros.scene.observation import Observation


def health_of(observation: Observation, notes: tuple[str, ...] = ()) -> Health:
    aperture, own = observation.aperture, []
    if aperture.silent:
        own.append(f"{aperture.silent} frames of zeros were left out")
    if (share := sampling.volume_seen(aperture)) < sampling.MIN_COVERAGE:
        own.append(f"the scan passes over only {share:.0%} of the volume, and says nothing of the rest")
    width, length = np.ptp(aperture.footprint, axis=0).tolist()
    contrast = float(10 * np.log10(max(observation.detections.contrast, 1)))
    notes = (*own, *observation.notes, *notes)
    return Health(
        aperture.frames, (width, length), sampling.coverage(aperture), contrast, observation.cleared.delay, notes
    )
