"""A stand-in for a CUDA device. It computes on the CPU, but refuses what torch refuses of tensors on two devices."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda")


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl


def is_cuda(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class PretendCuda(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        leaves = tree_leaves((args, kwargs))
        there = any(isinstance(leaf, OnDevice) for leaf in leaves)
        if name == "__get__" and there and func.__self__ is torch.Tensor.device:
            return CUDA
        if there and name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        here = [leaf for leaf in leaves if type(leaf) is torch.Tensor and leaf.ndim]
        if name in ("__getitem__", "__setitem__") and isinstance(args[0], OnDevice):
            here = []  # indices, and values for a slice, are copied over
        if there and here and name not in ("to", "copy_"):
            raise RuntimeError(f"{name} expected all tensors to be on the same device")
        if name == "to":
            there = isinstance(args[-1], OnDevice) if torch.is_tensor(args[-1]) else there and "cpu" not in args
        there = (there or any(map(is_cuda, leaves))) and name != "cpu"
        args, kwargs = tree_map(lambda leaf: "cpu" if is_cuda(leaf) else leaf, (args, kwargs))
        kind = OnDevice if there else torch.Tensor
        result = func(*args, **kwargs)
        return tree_map(lambda leaf: leaf.as_subclass(kind) if torch.is_tensor(leaf) else leaf, result)


def move(network, device):
    """Module.to, which would strip the subclass."""
    for module in network.modules():
        for table in (module._parameters, module._buffers):
            table.update({name: value.detach().to(device) for name, value in table.items() if value is not None})
    return network
