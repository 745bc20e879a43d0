"""Text files that people write, and outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from waveformer_ros.errors import InputError


@contextmanager
def staged(path: Path, folder: bool = False) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move the file or folder there to `path` on success."""
    check_writable(path, folder)
    if path.is_dir() and any(path.iterdir()):
        raise InputError(f"{path} is not empty: name a new folder")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as home:
        scratch = Path(home) / path.name
        yield scratch
        scratch.replace(path)


def check_writable(path: Path, folder: bool) -> None:
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        raise InputError(f"cannot write {path}: it exists and is not a {'folder' if folder else 'plain file'}")
    home = path if path.is_dir() else path.parent
    if not home.is_dir():
        raise InputError(f"cannot write {path}: the folder {home} does not exist")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only, so choose another name")
    try:
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: no file can be made in {home} ({error.strerror})") from error


def read_text(path: Path, max_bytes: int = 1 << 20) -> str:
    """With plain line ends and no byte-order mark. A stray byte in a comment does no harm."""
    if not path.is_file():
        raise InputError(f"{path} is not a file: check the path")
    if (size := path.stat().st_size) > max_bytes:
        raise InputError(f"{path} has {size:,} bytes, over the limit of {max_bytes:,}: is it the right file?")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is binary or UTF-16: save it as UTF-8 text")
    return text
