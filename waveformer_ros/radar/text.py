"""Text files that people write."""

from pathlib import Path

from waveformer_ros.errors import InputError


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
