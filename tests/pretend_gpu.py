"""A CUDA GPU that computes on the CPU, but keeps a GPU's rules and counts what would be slow."""

import traceback

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

GPU, CPU = torch.device("cuda"), torch.device("cpu")
# The host must have these answers, if only to size a result, before it can queue more work.
_WAITING = {"item", "tolist", "__bool__", "__float__", "__index__", "__int__"}
_WAITING |= {"bincount", "linalg_inv", "linalg_solve", "nonzero"}
_MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "_parse_to"}


def on_gpu(tensor):
    return getattr(tensor, "_on_gpu", False)


class PretendGpu(TorchFunctionMode):
    def __init__(self, monkeypatch, counting=True):
        super().__init__()
        self._counting = counting
        self.uploads, self.downloads, self.waits = [], [], []
        """Each pinned upload's type and size, each download's size, and each wait's callers."""
        generator = torch.Generator
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: None)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Pretend GPU")
        monkeypatch.setattr(torch, "Generator", lambda device=None: generator())

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = options or {}, function.__name__
        if name in ("__get__", "__set__"):
            return self._attribute(function, *arguments)
        if name in ("to", "cpu", "pin_memory"):
            return getattr(self, f"_{name}")(*arguments, **options)
        tensors = [each for each in tree_leaves((arguments, options)) if isinstance(each, Tensor)]
        there = any(map(on_gpu, tensors))
        if there:
            self._check(name, arguments, tensors)
        if options.get("device") is not None:
            there = torch.device(options["device"]).type == "cuda"
            options = options | {"device": CPU}
        if there and name in ("tensor", "new_tensor"):
            self._wait()
        result = function(*arguments, **options)
        if there and name != "copy_":
            for tensor in tree_leaves(result):
                if isinstance(tensor, Tensor):
                    tensor._on_gpu = True
        return result

    def _check(self, name, arguments, tensors):
        if name in ("numpy", "__array__"):
            raise TypeError("a tensor on a GPU is not a NumPy array")
        if name not in _MAY_MIX and any(each.ndim and not on_gpu(each) for each in tensors):
            raise RuntimeError(f"{name} was given tensors on two devices")
        masked = name == "__getitem__" and any(each.dtype == torch.bool for each in tensors[1:])
        if name in _WAITING or masked:
            self._wait()

    def _attribute(self, function, tensor, *value):
        if function == Tensor.device.__get__ and on_gpu(tensor):
            return GPU
        if function == Tensor.is_cuda.__get__:
            return on_gpu(tensor)
        if function == Tensor.data.__set__:
            tensor._on_gpu = on_gpu(value[0])
        result = function(tensor, *value)
        return tree_map_only(Tensor, lambda each: _placed(each, on_gpu(tensor)), result)

    def _to(self, tensor, *arguments, **options):
        device, dtype, _, layout = torch._C._nn._parse_to(*arguments, **options)
        there = on_gpu(tensor) if device is None else device.type == "cuda"
        if arguments and isinstance(arguments[0], Tensor):
            there = on_gpu(arguments[0])
        if there and getattr(tensor, "_pinned", False):
            self.uploads.append((tensor.dtype, tensor.numel()))
        elif there != on_gpu(tensor):
            self._wait()
            self.downloads += [] if there else [tensor.numel()]
        layout = layout or torch.preserve_format
        moved = tensor.to(dtype or tensor.dtype, copy=there != on_gpu(tensor), memory_format=layout)
        return _placed(moved, there)

    def _cpu(self, tensor):
        return self._to(tensor, CPU)

    def _pin_memory(self, tensor):
        (pinned := tensor.clone())._pinned = True
        return pinned

    def _wait(self):
        if self._counting:
            self.waits.append({each.f_code for each, _ in traceback.walk_stack(None)})


def _placed(tensor, there):
    tensor._on_gpu = there
    return tensor
