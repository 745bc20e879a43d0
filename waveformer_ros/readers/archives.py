"""NumPy's .npz archives, read a slice at a time. Each array's header is checked against its size in the file."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from waveformer_ros.errors import InputError

MAX_WHOLE_BYTES = 512 << 20  # of an array that is not streamed

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    ValueError,
)


class Member:
    """One open array of an archive."""

    def __init__(self, name: str, stream: IO[bytes], size: int) -> None:
        self.name, self._stream = name, stream
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        self.shape, self._by_column, self.dtype = read_header(stream)
        if self.dtype.kind not in "iufc":
            raise InputError(f"{name} has type {self.dtype}: save it as an array of numbers")
        self._bytes = math.prod(self.shape) * self.dtype.itemsize
        if min(self.shape, default=0) < 0 or self._bytes != size - stream.tell():
            raise EOFError(f"{name} does not have the size of its shape {self.shape}")

    def whole(self) -> np.ndarray:
        if self._bytes > MAX_WHOLE_BYTES:
            fix = "save it in C order (numpy.ascontiguousarray)" if self._by_column else "split the scan"
            raise InputError(f"{self.name} has {self._bytes:,} bytes, over the limit of {MAX_WHOLE_BYTES:,}: {fix}")
        values = np.frombuffer(self._stream.read(self._bytes), self.dtype)
        return values.reshape(self.shape, order="F" if self._by_column else "C")

    def slices(self, rows: int) -> Iterator[np.ndarray]:
        """Consecutive, read-only parts along the first axis."""
        whole = self.whole() if self._by_column else None
        for first in range(0, self.shape[0], rows):
            if whole is not None:
                yield whole[first : first + rows]
            else:
                data = self._stream.read(rows * (self._bytes // self.shape[0]))
                yield np.frombuffer(data, self.dtype).reshape(-1, *self.shape[1:])


class Archive:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self.keys = [name.removesuffix(".npy") for name in file.namelist()]

    def member(self, key: str) -> Member:
        if key not in self.keys:
            raise InputError(f"it lacks the array {key!r}; it has {self.keys[:12]}")
        entry = self._file.infolist()[self.keys.index(key)]
        return Member(key, self._file.open(entry), entry.file_size)

    def real(self, key: str) -> np.ndarray:
        """A whole array, as float64."""
        member = self.member(key)
        if member.dtype.kind == "c":
            raise InputError(f"{key} is complex: it must be real")
        return member.whole().astype(float)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    """Whatever is found wrong inside the block is reported with the file's name."""
    with path.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as file:
                yield Archive(file)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except _DAMAGE as error:
            raise InputError(f"{path} is empty, cut short or no .npz ({error!s:.100}): copy it again") from None
