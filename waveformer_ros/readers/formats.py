"""One way in for every kind of capture."""

import itertools
from pathlib import Path

from waveformer_ros.capture import Capture
from waveformer_ros.errors import InputError
from waveformer_ros.readers import mito
from waveformer_ros.readers.npz import read_npz

_KINDS = {".npz": "npz", ".mcap": "bag", ".db3": "bag", ".bin": "recording", ".cfg": "cfg"}
_DEEPEST = 9  # from a data set's folder down to a processed image
_MAX_ENTRIES = 20_000  # that the search for a capture looks at


def locate(path: Path) -> tuple[str, Path]:
    """What a path holds (mito, npz, bag, recording or cfg) and where, if it was given too high or too low."""
    if not path.exists():
        raise InputError(f"{path} does not exist: give a MITO los or nlos folder, an .npz, a bag or a recorded .bin")
    if path.is_dir() and (path / "metadata.yaml").is_file():
        return "bag", path
    if path.name == "metadata.yaml":
        return "bag", path.parent
    if path.name == "processed_image.pkl":
        raise _processed_only(path)
    for folder in (path, *path.resolve().parents):
        if (folder / mito.RAW_FOLDER).is_dir() and (
            path.is_dir() or (folder / "unprocessed") in path.resolve().parents
        ):
            return "mito", folder
    if path.is_dir():
        return "mito", _mito_below(path)
    if not path.is_file() or path.suffix.lower() not in _KINDS:
        raise InputError(f"{path} is no capture: give a MITO los or nlos folder, an .npz, a bag or a recorded .bin")
    return _KINDS[path.suffix.lower()], path


def open_capture(path: Path | str) -> Capture:
    """Open a MITO folder, an .npz or a bag. A recorded .bin needs more: see `recording.read_recording`."""
    kind, path = locate(Path(path))
    if kind == "mito":
        return mito.read_mito(path)
    if kind == "npz":
        return read_npz(path)
    if kind == "bag":
        from waveformer_ros.readers.bags import read_bag  # rosbags is slow to import

        return read_bag(path)
    raise InputError(f"{path} is only part of a capture: a recording needs its .bin, --cfg, --poses and --start-time")


def _mito_below(path: Path) -> Path:
    level = [path]
    for _ in range(_DEEPEST):
        for folder in level:
            if (image := folder / "processed_image.pkl").is_file():
                raise _processed_only(image)
        entries = itertools.islice((entry for folder in level for entry in folder.glob("*")), _MAX_ENTRIES)
        level = sorted(entry for entry in entries if entry.is_dir())
        found = [folder for folder in level if (folder / mito.RAW_FOLDER).is_dir()]
        if len(found) == 1 and len(pair := [f for f in level if f.name in ("los", "nlos")]) > 1:
            found = pair  # even if one lacks its raw data, it may be the one that was meant
        if len(found) > 1:
            names = ", ".join(str(folder.relative_to(path)) for folder in found[:4]) + (", ..." if found[4:] else "")
            raise InputError(f"{path} is ambiguous, as it holds {len(found)} captures ({names}): name one of them")
        if found:
            return found[0]
    raise InputError(
        f"{path} holds no capture: a MITO los or nlos folder has {mito.RAW_FOLDER}, and a bag has metadata.yaml. "
        "Give an .npz or a .bin by its own name"
    )


def _processed_only(path: Path) -> InputError:
    return InputError(
        f"{path} is a finished image. It lacks the echoes at each frequency, from which heights and normals are found: "
        f"use the raw capture, which has {mito.RAW_FOLDER} (mmNorm's README links to it)"
    )
