"""A GPU, as far as mistakes go. Users run on CUDA, and the tests cannot."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU, _CPU = torch.device("cuda", 0), torch.device("cpu")
_WAITS = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "cpu"}
_MAY_MIX = {"copy_", "__set__", "view_as", "expand_as", "_has_compatible_shallow_copy_type"}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


class SecondDevice(TorchFunctionMode):
    """Within it, tensors can be put on `GPU`. They stay in memory, but may not meet others or NumPy."""

    def __init__(self):
        super().__init__()
        self.waits = 0  # how often a value was read back

    def __torch_function__(self, function, _, arguments=(), named=None):
        name, named = function.__name__, named or {}
        tensors = [each for each in tree_leaves((arguments, named)) if isinstance(each, Tensor)]
        there = any(map(on_gpu, tensors))
        if function == Tensor.device.__get__:
            return GPU if there else _CPU
        if name == "_parse_to":
            return function(*arguments, **named)
        if there and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the GPU was given to NumPy.")
        self.waits += there and name in _WAITS
        wanted = _destination(name, arguments, named)
        if wanted is None and there and name not in _MAY_MIX:
            _refuse_a_mix(name, tensors)
        arguments, named = tree_map(lambda each: _CPU if _is_device(each) else each, (arguments, named))
        result = function(*arguments, **named)
        if wanted is not None and tensors and isinstance(result, Tensor) and wanted != on_gpu(tensors[0]):
            self.waits += name == "to" and not wanted
            result = result.clone()
        if name not in _MAY_MIX and (there if wanted is None else wanted):
            for each in tree_leaves(result):
                if isinstance(each, Tensor):
                    each.untyped_storage().on_gpu = True
        return result


def _is_device(value):
    return isinstance(value, torch.device)


def _destination(name, arguments, named):
    """Whether a call asks for the GPU, or None if it names no device."""
    if name == "cpu":
        return False
    if name == "to" and isinstance(arguments[-1], Tensor) and len(arguments) > 1:
        return on_gpu(arguments[1])
    devices = [each for each in (*arguments, named.get("device")) if _is_device(each)]
    if isinstance(named.get("device"), str):
        devices.append(torch.device(named["device"]))
    return devices[0].type == "cuda" if devices else None


def _refuse_a_mix(name, tensors):
    """As on CUDA, a scalar may come from the CPU, and so may an index."""
    rest = tensors[:1] if name == "__getitem__" else tensors
    if any(each.ndim and not on_gpu(each) for each in rest):
        raise RuntimeError(f"`{name}` was given tensors on two devices.")
