"""Weights on disk: safetensors in half precision, with what is needed to rebuild the network."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise

from waveformer_ros.errors import InputError
from waveformer_ros.files import staged

SHIPPED = Path(__file__).parent / "weights"
VERSION = 3
KEY = "waveformer"  # the header's one entry, in JSON
MAX_BYTES = 1 << 30
RETRAIN = "give a file from `waveformer train`, or no weights to use the shipped ones"


class Network(torch.nn.Module):
    """What can be saved, loaded and trained. All its state is in parameters and persistent buffers."""

    kind: ClassVar[str]  # the stem of the shipped file
    config: dict[str, Any]  # the constructor's keyword arguments

    def migrated(self, stored: dict[str, torch.Tensor], version: int) -> dict[str, torch.Tensor]:
        """The state that gives the same answers as one that was stored in that format."""
        return stored

    def loss(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        raise NotImplementedError

    def matrices(self) -> list[torch.nn.Parameter]:
        """The 2-D weights of the hidden layers, which training treats apart."""
        return []


N = TypeVar("N", bound=Network)


def device_named(name: str) -> torch.device:
    """The device for "cpu", "cuda" or "auto"."""
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device is {name!r}: use auto, cpu or cuda")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise InputError("the device is cuda, but torch finds none: use cpu, or install torch with CUDA")
    return torch.device("cpu")


def save(network: Network, path: Path, metadata: Mapping[str, Any] | None = None) -> None:
    """Write the weights. `metadata` is anything that JSON can hold, such as the training recipe."""
    tensors = {  # a variance can outgrow half precision in a long run
        name: (tensor.half() if tensor.is_floating_point() and "running_var" not in name else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    _require_finite(tensors, path)
    header = {"version": VERSION, "kind": network.kind, "config": network.config, "metadata": dict(metadata or {})}
    with staged(path) as scratch:
        scratch.write_bytes(serialise(tensors, {KEY: json.dumps(header)}))


def describe(path: Path) -> dict[str, Any]:
    """The file's `version`, `kind`, `config` and `metadata`."""
    if not path.is_file():
        raise InputError(f"the weights {path} are not a file: {RETRAIN}")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise InputError(f"the weights {path} have {size:,} bytes, over the limit of {MAX_BYTES:,}: {RETRAIN}")
    try:
        with safe_open(path, "pt") as file:
            stored = json.loads((file.metadata() or {})[KEY])
        header = {key: stored[key] for key in ("version", "kind", "config", "metadata")}
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or holds no weights of this package: {RETRAIN}") from error
    if header["version"] not in range(1, VERSION + 1):
        raise InputError(
            f"the weights {path} are of format {header['version']!r}, and this release reads up to {VERSION}: upgrade"
        )
    return header


def load(network_class: type[N], path: Path | None = None, device: str = "auto") -> N:
    """The network in the file, or the shipped one, ready for inference."""
    target = device_named(device)
    path = path or SHIPPED / f"{network_class.kind}.safetensors"
    header = describe(path)
    if header["kind"] != network_class.kind:
        raise InputError(
            f"the weights {path} are for a {header['kind']!r} network, but this method needs {network_class.kind!r}: "
            "choose the method that they were trained for"
        )
    with safe_open(path, "pt") as file:
        stored = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    _require_finite(stored, path)
    try:
        network = network_class(**header["config"])
        network.load_state_dict(network.migrated(stored, header["version"]))
    except (RuntimeError, KeyError, TypeError, ValueError, AssertionError, MemoryError) as error:
        raise InputError(f"the weights {path} do not fit the network that they describe: {RETRAIN}") from error
    return network.to(target).eval()


def _require_finite(tensors: Mapping[str, torch.Tensor], path: Path) -> None:
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise InputError(f"{name} in the weights {path} is not finite in half precision: train again")
