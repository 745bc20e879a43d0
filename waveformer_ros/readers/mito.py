"""Raw captures of the MITO data set's 77 GHz radar. Positions are in the robot's base frame."""

import json
import pickle
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from waveformer_ros.capture import (
    DOWN,
    MAX_FRAMES,
    SPEED_OF_LIGHT,
    Batch,
    Capture,
    Sweep,
    Volume,
    check_positions,
    check_volume,
)
from waveformer_ros.errors import InputError
from waveformer_ros.files import read_text, staged
from waveformer_ros.readers.archives import open_archive
from waveformer_ros.readers.pickles import read_plain
from waveformer_ros.readers.poses import PoseHistory
from waveformer_ros.ti.layouts import Layout, adc_gain

SWEEP = Sweep(77.5001e9, 5_861_160.0, 512, path_bias=0.15)
LAYOUT = Layout("4-lane-iq", receivers=4, samples=SWEEP.samples)
SCAN_ORIGIN = np.array([0.42, -0.23, 0.23])  # of MITO's scan frame, in the robot's base frame
SCAN_VOLUME: Volume = (-0.10, 0.45, -0.05, 0.55, -0.50, -0.25)
TRIPOD_VOLUME: Volume = (*SCAN_VOLUME[:4], -0.37, -0.15)
FRAME_PERIODS = {"almost-square": 0.003, "normal": 0.125, "large": 0.125}
RAW_FOLDER = Path("unprocessed/radars/77_ghz")

CAMERA_MASKS = Path("los/processed/camera/camera_masks.pkl")  # in an experiment's folder

# The depth camera of exp2, as MITO_Codebase places it when it scores its segmentation. Its pixels count from 1.
DEPTH_SHAPE = (480, 640)
FOCAL_LENGTHS, PRINCIPAL_POINT = np.array([618.174, 617.759]), np.array([321.274, 241.059])  # pixels: x, then y
CAMERA_POSITION = np.array([0.58017, 0.00720, 0.46047])
CAMERA_ROTATION = np.array(
    [[0.999481, -0.001424, -0.032188], [-0.001317, -0.999993, 0.003372], [-0.032192, -0.003328, -0.999476]]
)
_NEAREST_DEPTH = 0.2  # metres: a nearer reading is a hole in the image
_FEWEST_PIXELS = 50

_ROW_NAME = re.compile(r"[^.].{7}(?:(\d{10})|.(\d{1,12})).*\.bin")  # any prefix of eight or nine characters
_ROW_LOG_KEYS = "all_radar_filenames", "all_radar_created_ts"


@dataclass(frozen=True)
class _Row:
    file: Path
    stamps: np.ndarray  # of each whole frame in the file
    posed: np.ndarray  # bool: which of them the pose log covers


def receiver_offsets(axis: str) -> np.ndarray:
    """(4, 3): each receiver's offset from the transmitter, for a board whose antennas lie along x or y."""
    distances = 0.005 + np.array([3, 2, 1, 0]) * SPEED_OF_LIGHT / SWEEP.start / 2
    return -np.outer(distances, np.eye(3)["xy".index(axis)])


def read_mito(folder: Path) -> Capture:
    """Open a `los` or `nlos` folder."""
    notes: list[str] = []
    period, offsets, volume = _read_experiment(folder)
    if period != FRAME_PERIODS["almost-square"]:
        notes.append("this looks like MITO's exp1, whose poses are probably not the antenna's: prefer exp2")
    poses = _read_poses(folder / RAW_FOLDER, notes)
    rows = _find_rows(folder / RAW_FOLDER, period, poses, notes)
    size = SWEEP.batch_frames(LAYOUT.receivers)

    def batches() -> Iterator[Batch]:
        for row in rows:
            for frames, signals in LAYOUT.read(row.file, np.flatnonzero(row.posed), size):
                stamps = row.stamps[frames]
                yield Batch(signals, poses.positions_at(stamps), offsets, stamps, DOWN)

    return Capture(SWEEP, sum(int(row.posed.sum()) for row in rows), batches, volume, tuple(notes))


def read_depth_points(path: Path) -> np.ndarray:
    """(N, 3): the pixels of the object in the `CAMERA_MASKS` of exp2, in metres in the robot's base frame."""
    masks = read_plain(path)
    try:
        depth = np.array(masks["masked_depth"] if isinstance(masks, dict) else (), float).reshape(DEPTH_SHAPE) / 1000
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} has no masked_depth of shape {DEPTH_SHAPE}: copy it again") from None
    rows, columns = np.nonzero(np.isfinite(depth) & (depth > _NEAREST_DEPTH))
    if len(rows) < _FEWEST_PIXELS:
        raise InputError(f"{path} has a depth at {len(rows)} pixels, and a fit needs {_FEWEST_PIXELS}: use --align")
    rays = np.c_[(np.c_[columns, rows] + 1 - PRINCIPAL_POINT) / FOCAL_LENGTHS, np.ones(len(rows))]
    return (rays * depth[rows, columns, None]) @ CAMERA_ROTATION.T + CAMERA_POSITION


def _read_experiment(folder: Path) -> tuple[float, np.ndarray, Volume]:
    """The frame period, the receivers' offsets and the volume."""
    path = folder.resolve().parent / "experiment_info.json"
    if not path.is_file():
        raise InputError(f"{path} is missing: it gives the frame rate, so copy it along with {folder.resolve().name}")
    text = read_text(path)
    try:
        info = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    if isinstance(info, dict) and info.get("aperture size") == "almost-square":
        info.setdefault("rx offset", "x")  # as mmNorm assumes
    for key, choices in (("aperture size", tuple(FRAME_PERIODS)), ("rx offset", ("x", "y"))):
        if (value := info.get(key) if isinstance(info, dict) else None) not in choices:
            raise InputError(f"{path}: {key!r} is {value!r:.40}, but must be one of {', '.join(choices)}")
    volume = TRIPOD_VOLUME if info.get("background") == "tripod" else SCAN_VOLUME
    in_base = check_volume(np.round(volume + np.repeat(SCAN_ORIGIN, 2), 6))
    return FRAME_PERIODS[info["aperture size"]], receiver_offsets(info["rx offset"]), in_base


def _logs(raw: Path, pattern: str, content: str) -> list[Path]:
    """The log files, in name order. MITO's own loader ignores their suffixes, so a log may lack one."""
    if not (paths := sorted(raw.glob(pattern)) or sorted(raw.glob(pattern.partition(".")[0]))):
        raise InputError(f"{raw} has no {pattern}, which holds {content}: copy the whole capture")
    return paths


def _read_poses(raw: Path, notes: list[str]) -> PoseHistory:
    logs = []
    for path in _logs(raw, "antenna*.npz", "the radar's positions"):
        with open_archive(path) as archive:
            times, places = archive.real("times_77").ravel(), archive.real("tx_77_locs")
            if not times.size or not places.size:
                notes.append(f"left out {path.name}, which has no poses")
                continue
            if places.ndim != 2 or places.shape[1] < 3:
                raise InputError(f"tx_77_locs has shape {places.shape}: it must be (N, 3 or more)")
            if (step := np.spacing(times.astype(archive.member("times_77").dtype).max())) > 1e-3:
                raise InputError(f"times_77 is rounded to {step:g} s, over the limit of 0.001: save it as float64")
            count = min(len(times), len(places))
            if len(times) != len(places):
                notes.append(f"{path.name} has {len(times)} times and {len(places)} positions: kept the first {count}")
            log = np.column_stack([times[:count], places[:count, :3]])
            if len(wrong := np.flatnonzero(~np.isfinite(log).all(axis=1))):
                raise InputError(f"pose {wrong[0]} holds NaN or infinity: remove it")
            check_positions(log[:, 1:])
            logs.append(log)
    if not logs:
        raise InputError(f"the antenna*.npz files in {raw} hold no poses: copy them again")
    log = np.concatenate(logs)
    return PoseHistory.of(log[:, 0], log[:, 1:])


def _read_starts(raw: Path, notes: list[str]) -> dict[int, float]:
    """The time of each row's first frame, by the stamp in its file's name."""
    starts: dict[int, float] = {}
    for path in _logs(raw, "continuous*.pkl", "the rows' start times"):
        log = read_plain(path)
        if isinstance(log, dict) and not log.keys() & _ROW_LOG_KEYS:
            notes.append(f"left out {path.name}, which lists no rows")
            continue
        try:
            if not isinstance(log, dict):
                raise TypeError
            names = [int(_single(name)) for name in log["all_radar_filenames"]]
            times = [float(_single(time)) for time in log["all_radar_created_ts"]]
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError(
                f"{path} is no row log: it needs {' and '.join(_ROW_LOG_KEYS)}, each a list of numbers"
            ) from None
        if not np.isfinite(times).all():
            raise InputError(f"{path}: a row's start time is NaN or infinite: set it to -1 to skip the row")
        if len(names) != len(times):
            notes.append(f"{path.name} has {len(names)} rows and {len(times)} start times: left out the excess")
        starts.update(zip(names, times, strict=False))
    return starts


def _single(value: list | str | float) -> str | float:
    """A value that was stored bare, or as an array of one."""
    (item,) = value if isinstance(value, list) else [value]
    return item


def _find_rows(raw: Path, period: float, poses: PoseHistory, notes: list[str]) -> list[_Row]:
    starts = _read_starts(raw, notes)
    files: dict[int, Path] = {}
    strays = []
    # Of a file and its renamed copy, the original has the shorter name.
    for path in sorted((raw / "radar_data").glob("*"), key=lambda path: (len(path.name), path.name)):
        match = _ROW_NAME.fullmatch(path.name)
        if match and (stamp := int(match[1] or match[2])) in starts and stamp not in files and path.is_file():
            files[stamp] = path
        else:
            strays.append(path.name)
    sizes = {stamp: path.stat().st_size for stamp, path in files.items() if starts[stamp] != -1}
    if not 0 < (frames := sum(size // LAYOUT.chirp_bytes for size in sizes.values())) <= MAX_FRAMES:
        raise InputError(
            f"{raw / 'radar_data'} has {frames:,} frames of the {len(starts)} rows that continuous*.pkl lists: "
            f"it needs 1 to {MAX_FRAMES:,}, in files named adc_data<stamp>.bin"
        )
    rows = []
    for stamp in sorted(sizes, key=starts.__getitem__):
        stamps = starts[stamp] + period * np.arange(sizes[stamp] // LAYOUT.chirp_bytes)
        rows.append(_Row(files[stamp], stamps, poses.covers(stamps)))
    if (unposed := sum(int((~row.posed).sum()) for row in rows)) == frames:
        raise InputError(
            f"{raw}: the rows start at {starts[min(sizes)]:.3f} s, but the poses run from {poses.times[0]:.3f} to "
            f"{poses.times[-1]:.3f} s and cover no frame: use the logs of one capture"
        )
    usual = np.median(list(sizes.values()))
    for what, names in (
        ("left out rows marked as skipped", [str(stamp) for stamp, time in starts.items() if time == -1]),
        ("left out missing rows", [str(stamp) for stamp, time in starts.items() if time != -1 and stamp not in files]),
        (
            "kept the whole frames of short rows",
            [files[stamp].name for stamp, size in sizes.items() if size % LAYOUT.chirp_bytes or size < 0.9 * usual],
        ),
        ("left out stray files", strays),
    ):
        if names:
            notes.append(f"{what}: {', '.join(names[:3])}" + (f" and {len(names) - 3} more" if names[3:] else ""))
    if unposed:
        notes.append(f"left out {unposed:,} of {frames:,} frames, which the pose log does not cover")
    return rows


def write_mito(folder: Path, capture: Capture) -> Path:
    """Write a new experiment folder from a capture with MITO's sweep and antennas. Return its `nlos` folder.

    Frames are restamped at 3 ms, a row ends where the path turns, and the signals are scaled to fit an ADC.
    """
    same_band = capture.sweep.samples == SWEEP.samples and np.allclose(
        capture.sweep.frequencies, SWEEP.frequencies, 1e-6
    )
    if not same_band or not np.isclose(capture.sweep.path_bias, SWEEP.path_bias):
        raise InputError(f"MITO's layout holds only {SWEEP}, not {capture.sweep}: write an .npz")
    period = FRAME_PERIODS["almost-square"]
    with staged(folder, folder=True) as scratch:
        raw = scratch / "nlos" / RAW_FOLDER
        (raw / "radar_data").mkdir(parents=True)
        axis, positions = _write_frames(scratch / "frames", capture)
        rows = np.split(np.arange(len(positions)), _turns(positions))
        # Whole seconds, a rest apart, serve as both the stamps in the names and the start times.
        starts = (1_700_000_000 + np.cumsum([0] + [int(len(row) * period) + 2 for row in rows[:-1]])).tolist()
        with (scratch / "frames").open("rb") as frames:
            for start, row in zip(starts, rows, strict=True):
                (raw / "radar_data" / f"adc_data{start}.bin").write_bytes(frames.read(len(row) * LAYOUT.chirp_bytes))
        (scratch / "frames").unlink()
        times = np.concatenate([start + period * np.arange(len(row)) for start, row in zip(starts, rows, strict=True)])
        np.savez(raw / "antenna_locs_0.npz", times_77=times, tx_77_locs=positions)
        log = {"all_radar_filenames": list(map(str, starts)), "all_radar_created_ts": list(map(float, starts))}
        (raw / "continuous_0.pkl").write_bytes(pickle.dumps(log))
        info = {"aperture size": "almost-square", "rx offset": axis, "background": "styrofoam"}
        (scratch / "experiment_info.json").write_text(json.dumps(info))
    return folder / "nlos"


def _write_frames(path: Path, capture: Capture) -> tuple[str, np.ndarray]:
    """Write every frame to one file. Return the receivers' axis and the positions."""
    positions, gain = [], 0.0
    with path.open("wb") as file:
        for batch in capture.batches():
            axis = "xy"[int(np.abs(batch.rx_offsets[..., :2]).reshape(-1, 2)[0].argmax())]
            if batch.signals.shape[1] != 4 or not np.allclose(batch.rx_offsets, receiver_offsets(axis), atol=2e-4):
                raise InputError("MITO's layout holds only its own four receivers, along x or y: write an .npz")
            gain = gain or adc_gain(batch.signals)
            file.write(LAYOUT.encode(batch.signals * gain))
            positions.append(batch.tx_positions)
    return axis, np.concatenate(positions)


def _turns(positions: np.ndarray) -> list[int]:
    """The frames that begin a row: where the path reverses along its main axis, or the row's file is full."""
    steps = np.diff(positions, axis=0)
    heading = np.sign(steps[:, np.abs(steps).sum(axis=0).argmax()])
    moving = np.flatnonzero(heading)
    turns = [0]
    for turn in [*moving[1:][np.diff(heading[moving]) != 0], len(positions)]:
        turns += range(turns[-1] + 4000, turn, 4000)
        if turn - turns[-1] >= 8 and turn < len(positions):  # jitter at rest is no row
            turns.append(int(turn))
    return turns[1:]
