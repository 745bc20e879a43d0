"""Pickles, read as plain data. Nothing that a file names is imported or called: arrays are rebuilt from their bytes."""

import io
import pickle
import pickletools
import re
from pathlib import Path
from typing import Any

import numpy as np

from waveformer_ros.errors import InputError

MAX_BYTES = 16 << 20


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufcSUO]\d{1,4}", code):
            raise InputError(f"it holds an array of type {code!r:.40}, which is not plain data")
        self.dtype = np.dtype("O" if code[0] == "O" else code)

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(list):
    """An array's items, as a flat list."""

    def __setstate__(self, state: tuple) -> None:
        *_, dtype, _, data = state
        self[:] = data if isinstance(data, list) else _items(data, dtype)


def _items(data: bytes | str, dtype: _Dtype, *_: object) -> list:
    raw = data.encode("latin-1") if isinstance(data, str) else data
    return np.frombuffer(raw, dtype.dtype).tolist() if raw else []


_STAND_INS: dict[str, Any] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": None,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.multiarray.scalar": lambda dtype, data: (_items(data, dtype) or [""])[0],
    "numpy.core.numeric._frombuffer": _items,
    "_codecs.encode": lambda text, _: text.encode("latin-1"),  # how protocol 2 spells bytes
    "__builtin__.bytes": lambda: b"",
    "builtins.complex": complex,
    "collections.OrderedDict": dict,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        known = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if known not in _STAND_INS:
            raise InputError(f"it holds code ({known!r:.80}), and only plain data is read")
        return _STAND_INS[known]


def read_plain(path: Path) -> object:
    """Dicts, lists, text and numbers. A NumPy scalar becomes a Python one, and an array a flat list."""
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"{path} has {size:,} bytes, over the limit of {MAX_BYTES:,} for a pickle")
    data = path.read_bytes()
    try:
        # The unpickler allocates whatever a damaged length or memo index asks for. This pass does not.
        for opcode, argument, _ in pickletools.genops(data):
            if opcode.name.endswith(("PUT", "FRAME")) and not 0 <= (argument or 0) <= size:
                raise pickle.UnpicklingError("an index points past its end")
        return _Unpickler(io.BytesIO(data), encoding="latin-1").load()
    except InputError as error:
        raise InputError(f"{path} is refused: {error}") from None
    except Exception as error:  # a damaged pickle can raise anything
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} is empty, cut short or no pickle ({cause:.80}): copy it again") from None
