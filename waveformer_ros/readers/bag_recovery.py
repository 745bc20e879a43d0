"""Bags whose recorder was killed: a folder with no usable metadata.yaml, or an MCAP file with no index."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MCAP_MAGIC = b"\x89MCAP0\r\n"  # at both ends of a finished file


def storage_files(folder: Path) -> list[Path]:
    """In the order of their numbers, which is the order of recording."""
    files = [file for suffix in ("mcap", "db3") for file in folder.glob(f"[!.]*.{suffix}")]
    return sorted(files, key=lambda file: [*map(int, re.findall(r"\d+", file.stem))])


def is_unfinished(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix == ".mcap" and _lacks_footer(path)
    metadata, files = path / "metadata.yaml", storage_files(path)
    # `ros2 bag reindex` leaves the kind of storage empty unless it is told.
    described = metadata.is_file() and re.search(rb"storage_identifier: *['\"]?\w", metadata.read_bytes())
    return bool(files) and (not described or any(map(is_unfinished, files)))


def whole_messages(path: Path, kind: str) -> Iterator[tuple[str, bytes]]:
    """The topic and the bytes of each message of this type in an MCAP file, up to the place where it was cut."""
    from mcap.records import Channel, Message, Schema
    from mcap.stream_reader import StreamReader

    schemas, topics = set(), {}
    with path.open("rb") as file, suppress(Exception):  # the cut raises whatever its first missing byte leads to
        for record in StreamReader(file, validate_crcs=True, record_size_limit=path.stat().st_size).records:
            if isinstance(record, Schema) and record.name == kind:
                schemas.add(record.id)
            elif isinstance(record, Channel) and record.schema_id in schemas:
                topics[record.id] = record.topic
            elif isinstance(record, Message) and record.channel_id in topics:
                yield topics[record.channel_id], record.data


def _lacks_footer(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(len(_MCAP_MAGIC), file.seek(0, os.SEEK_END) - len(_MCAP_MAGIC)))
        return file.read() != _MCAP_MAGIC
