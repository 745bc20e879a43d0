"""A rail scan that was saved from MATLAB as one array of complex samples."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from waveformer_ros.errors import InputError
from waveformer_ros.readers.recording import Recording
from waveformer_ros.ti.device_settings import Cfg

MAX_VALUES = 1 << 27  # the array is read whole, and this is 1 GiB in single precision


def open_cube(path: Path, cfg: Cfg) -> Recording:
    """The array is samples x rows x columns for one channel, or that x channels, with receivers counting fastest.

    The samples may also come last: rows x columns x samples, or channels x rows x columns x samples.
    """
    name, cube = _load(path)
    chirps, shape = replace(cfg.chirps, loops=1, layout="4-lane-iq"), " x ".join(map(str, cube.shape))
    if not np.iscomplexobj(cube):
        raise InputError(f"{path}: {name} is real, and only complex samples are read: save I + 1j * Q")
    if cube.shape[0] == chirps.samples:
        cube = np.moveaxis(cube.reshape(*cube.shape[:3], -1), 0, -1)
    elif cube.shape[-1] == chirps.samples:
        cube = np.moveaxis(cube.reshape(-1, *cube.shape[-3:]), 0, -2)
    else:
        raise InputError(
            f"{path}: {name} is {shape}, but the chirps have {chirps.samples} samples: save samples x rows x columns"
        )
    rows, columns, channels, _ = cube.shape
    if channels == 1:
        chirps = replace(chirps, transmitters=chirps.transmitters[:1], receivers=chirps.receivers[:1])
    elif channels == len(chirps.receivers):
        chirps = replace(chirps, transmitters=chirps.transmitters[:1])
    elif cfg.unknown_loop or channels != len(chirps.transmitters) * len(chirps.receivers):
        raise InputError(
            f"{path}: {name} is {shape}, and so has {channels} channels, but the settings have "
            f"{len(chirps.transmitters)} x {len(chirps.receivers)}: check them, or give --transmitters"
        )
    signals = np.ascontiguousarray(cube, np.complex64).reshape(-1, len(chirps.receivers), chirps.samples)
    length = columns * chirps.per_frame
    return Recording(
        path,
        replace(cfg, chirps=chirps, frames=1),  # each column was measured on its own, at one position
        {row: range(row * length, (row + 1) * length) for row in range(rows)},
        np.arange(len(signals)),
        signals.__getitem__,
        cfg.notes,
    )


def _load(path: Path) -> tuple[str, np.ndarray]:
    """The one variable that has three or four dimensions. MATLAB's version 7.3 is HDF5, with the axes reversed."""
    import h5py  # these are slow to import
    from scipy.io import loadmat, whosmat

    try:
        if not h5py.is_hdf5(path):
            name = _choose(path, {name: shape for name, shape, _ in whosmat(path)})
            return name, loadmat(path, variable_names=[name])[name]
        with h5py.File(path) as file:
            name = _choose(path, {name: getattr(item, "shape", ()) for name, item in file.items()})
            values = file[name][()].T
            return name, values["real"] + 1j * values["imag"] if values.dtype.names else values
    except InputError:
        raise
    except Exception as error:  # a damaged file raises whatever its first wrong byte leads to
        raise InputError(f"{path} is no readable MATLAB file ({error!s:.100}): save or copy it again") from None


def _choose(path: Path, shapes: dict[str, tuple[int, ...]]) -> str:
    cubes = [name for name, shape in shapes.items() if len(shape) in (3, 4) and all(shape)]
    if len(cubes) != 1:
        raise InputError(
            f"{path} has {len(cubes)} arrays of three or four dimensions among {list(shapes)[:8]}: "
            "save exactly one, as samples x rows x columns"
        )
    if (values := math.prod(shapes[cubes[0]])) > MAX_VALUES:
        raise InputError(f"{path}: {cubes[0]} has {values:,} values, over the limit of {MAX_VALUES:,}: use an .npz")
    return cubes[0]
