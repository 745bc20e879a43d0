"""Reads and writes this package's .npz captures, and reads the MITO group's thinned sample scan."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from waveformer_ros.capture import DOWN, Batch, Capture, Sweep, check_geometry, check_volume
from waveformer_ros.errors import InputError
from waveformer_ros.files import staged
from waveformer_ros.readers import mito
from waveformer_ros.readers.archives import Archive, open_archive

SAMPLE_SWEEP = Sweep(77.5e9, 93.75e6, 32, mito.SWEEP.path_bias)


def read_npz(path: Path) -> Capture:
    with open_archive(path) as archive:
        if "received_signals" in archive.keys:
            return _read_mito_sample(archive)
        signals = archive.member("signals")
        if signals.dtype.kind != "c":
            raise InputError(f"signals has type {signals.dtype}: it must be complex, I + 1j * Q")
        positions, offsets = archive.real("tx_positions"), archive.real("rx_offsets")
        stamps, boresight = (archive.real(key) if key in archive.keys else None for key in ("stamps", "boresight"))
        check_geometry(signals.shape, positions, offsets, stamps, boresight)
        sweep = _read_sweep(archive, signals.shape[2])
        volume = check_volume(archive.real("volume").ravel()) if "volume" in archive.keys else None
        size = sweep.batch_frames(signals.shape[1])

        def batches() -> Iterator[Batch]:
            with open_archive(path) as reopened:
                for number, values in enumerate(reopened.member("signals").slices(size)):
                    part = slice(number * size, (number + 1) * size)
                    yield Batch(
                        np.array(values, np.complex64, order="C"),
                        positions[part],
                        offsets[part] if offsets.ndim == 3 else offsets,
                        None if stamps is None else stamps[part],
                        boresight,
                    )

        return Capture(sweep, len(positions), batches, volume)


def _read_sweep(archive: Archive, samples: int) -> Sweep:
    frequencies = archive.real("frequencies")
    if frequencies.shape != (samples,) or samples < 2:
        raise InputError(
            f"frequencies has shape {frequencies.shape} and the last axis of signals has {samples} samples: "
            "give one frequency for each, and at least two"
        )
    if not np.isfinite(frequencies).all():
        raise InputError("frequencies holds NaN or infinity: give each sample's frequency in hertz")
    bias = archive.real("path_bias") if "path_bias" in archive.keys else np.zeros(1)
    if bias.size != 1:
        raise InputError(f"path_bias has shape {bias.shape}: give one number")
    sweep = Sweep(float(frequencies[0]), float(frequencies[-1] - frequencies[0]) / (samples - 1), samples, bias.item())
    if (error := np.abs(frequencies - sweep.frequencies).max()) > sweep.step / 100:
        raise InputError(
            f"frequencies are up to {error:g} Hz off an even spacing, over the limit of {sweep.step / 100:g}: "
            "resample the signals evenly"
        )
    return sweep


def _read_mito_sample(archive: Archive) -> Capture:
    """Every 16th sample of receivers 0 and 2. Its positions, and so the results, are in MITO's scan frame."""
    signals = archive.member("received_signals")
    if signals.shape[1:] != (SAMPLE_SWEEP.samples, 2) or signals.dtype.kind != "c":
        raise InputError(
            f"received_signals is {signals.dtype} of shape {signals.shape}, where MITO's sample is complex (N, 32, 2): "
            "save other scans with the keys signals, tx_positions, rx_offsets and frequencies"
        )
    values = np.ascontiguousarray(signals.whole().transpose(0, 2, 1), np.complex64)
    batch = Batch(values, archive.real("antenna_locations"), mito.receiver_offsets("x")[::2], boresight=DOWN)
    return Capture.of(SAMPLE_SWEEP, batch, mito.SCAN_VOLUME)


def write_npz(path: Path, capture: Capture) -> None:
    """Write the signals as they stream, and then the rest."""
    positions: list[np.ndarray] = []
    offsets, stamps, views = [], [], []
    with staged(path) as scratch, zipfile.ZipFile(scratch, "w") as file:
        with file.open("signals.npy", "w", force_zip64=True) as stream:
            for batch in capture.batches():
                if not positions:
                    shape = (capture.frames, *batch.signals.shape[1:])
                    npy.write_array_header_1_0(stream, {"descr": "<c8", "fortran_order": False, "shape": shape})
                stream.write(np.asarray(batch.signals, "<c8").tobytes())
                positions.append(batch.tx_positions)
                offsets.append(np.broadcast_to(batch.rx_offsets, (*batch.signals.shape[:2], 3)))
                stamps += [] if batch.stamps is None else [batch.stamps]
                views += [] if batch.boresight is None else [batch.boresight * len(batch.signals)]
        if (frames := sum(map(len, positions))) != capture.frames:
            raise InputError(f"the capture gave {frames} of its {capture.frames} frames: it changed while it was read")
        rx_offsets = np.concatenate(offsets)
        arrays = {
            "tx_positions": np.concatenate(positions),
            "rx_offsets": rx_offsets[0] if (rx_offsets == rx_offsets[0]).all() else rx_offsets,
            "frequencies": capture.sweep.frequencies,
            "path_bias": capture.sweep.path_bias,
            "volume": capture.volume,
            "stamps": np.concatenate(stamps) if stamps else None,
            "boresight": sum(views) / np.linalg.norm(sum(views)) if views else None,
        }
        for key, array in arrays.items():
            if array is not None:
                with file.open(f"{key}.npy", "w", force_zip64=True) as stream:
                    npy.write_array(stream, np.asarray(array))
