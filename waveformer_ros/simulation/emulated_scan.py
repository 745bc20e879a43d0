"""The demo's closed box, scanned along a planned raster with a real radar's chirps and the usual rig's faults."""

import numpy as np

from waveformer_ros.capture import DOWN, Batch, Capture
from waveformer_ros.errors import InputError
from waveformer_ros.sar.planning import HEIGHT, plan_raster, top_speed
from waveformer_ros.sar.ranges import wavenumbers
from waveformer_ros.simulation.faults import USUAL
from waveformer_ros.simulation.rig import NOISE
from waveformer_ros.simulation.scenes import demo_scene
from waveformer_ros.simulation.waves import echoes
from waveformer_ros.ti.cfg import RECOMMENDED, load_chirps
from waveformer_ros.ti.chirps import Chirps

BOX = (0.14, 0.2, 0.2)
MAX_BYTES = 1 << 30


def simulated_scan(chirps: Chirps | None = None, seed: int = 0, row_step: float = 2.0) -> tuple[Capture, Chirps]:
    """One frame for each chirp, at the top speed and with no time lost in turning. The radar is at z = 0."""
    chirps = chirps or load_chirps(RECOMMENDED, {})
    raster = plan_raster(BOX, (0, 0, -HEIGHT), chirps, row_step, top_speed(chirps), acceleration=np.inf)
    count = int(1e3 * raster.duration / chirps.frame_period_ms) * chirps.per_frame
    if (size := 8 * count * len(chirps.receivers) * chirps.samples) > MAX_BYTES:
        raise InputError(
            f"with these chirps the scan takes {raster.duration:.0f} s and {size:,} bytes, over the limit of "
            f"{MAX_BYTES:,}: shorten the frame period, or use fewer loops"
        )
    stamps = chirps.times(np.arange(count))
    axes = raster.poses.at(stamps[:1])[1][0]
    tx, rx = (offsets @ axes.T for offsets in chirps.antenna_offsets(np.arange(count)))
    tx += raster.poses.positions_at(stamps)
    rng = np.random.default_rng(seed)
    rows = np.searchsorted(raster.times[2::2], stamps)
    errors = USUAL.path_errors(rows, stamps[-1] / (count - 1), fault_rng := np.random.default_rng([seed, 1]))
    signals = echoes(demo_scene(seed), chirps.sweep, tx + errors, rx, rng)
    signals = USUAL.heard(signals, wavenumbers(chirps.sweep), chirps.sweep.path_bias, rows, fault_rng)
    signals *= USUAL.response(len(chirps.receivers), chirps.samples, fault_rng)
    for part in np.array_split(signals, 32):
        noise = rng.standard_normal((*part.shape, 2), np.float32).view(np.complex64)[..., 0]
        part += NOISE * (chirps.samples / 64) ** 0.5 * noise
    x0, y0, _ = raster.positions.min(axis=0).tolist()
    volume = (x0, -x0, y0, -y0, *raster.volume[4:])
    return Capture.of(chirps.sweep, Batch(signals, tx, rx, stamps, DOWN), volume), chirps
