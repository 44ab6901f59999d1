"""A CPU that passes for a CUDA card, and is as strict about which tensors may meet.

It runs adpu's GPU branches and finds tensors left on the wrong side. It says nothing of CUDA's own
kernels, rounding, memory or speed.
"""

import contextlib
import threading
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from adpu.learn import gpus

CARD = torch.device("cuda:0")
_HOST = torch.device("cpu")
_MAY_CROSS = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to"}
_FOLLOW_THE_FIRST = {"__getitem__", "__setitem__", "__deepcopy__"}


def on_card(value):
    return isinstance(value, Tensor) and getattr(value.untyped_storage(), "on_card", False)


def _put_on_card(values):
    for value in tree_leaves(values):
        if isinstance(value, Tensor):
            value.untyped_storage().on_card = True
    return values


def _moved(tensor, *arguments, **options):
    """`Tensor.to`, which copies between host and card."""
    place, was = None, on_card(tensor)
    if arguments and isinstance(other := arguments[0], Tensor):
        place, arguments = on_card(other), (_HOST, other.dtype, *arguments[1:])
    elif arguments and isinstance(arguments[0], str | torch.device):
        place, arguments = str(arguments[0]).startswith("cuda"), (_HOST, *arguments[1:])
    elif options.get("device") is not None:
        place, options = str(options["device"]).startswith("cuda"), options | {"device": _HOST}
    place, result = was if place is None else place, tensor.to(*arguments, **options)
    if place != was and result is tensor:
        result = tensor.clone()
    return _put_on_card(result) if place else result


class _Strict(TorchFunctionMode):
    def __torch_function__(self, function, _types, arguments=(), options=None):
        options, name = options or {}, getattr(function, "__name__", "")
        first = arguments[0] if arguments else None
        if name == "__get__":
            value = function(*arguments)
            if not on_card(first):
                return value
            lies = {"device": CARD, "is_cuda": True, "is_cpu": False}
            return lies.get(function.__self__.__name__, _put_on_card(value))
        if name in ("to", "cpu"):
            return _moved(*arguments, *["cpu"] * (name == "cpu"), **options)
        if name in ("numpy", "__array__") and on_card(first):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in _MAY_CROSS:
            return function(*arguments, **options)
        indices = tree_leaves(arguments[1]) if name in ("__getitem__", "__setitem__") else ()
        if not on_card(first) and any(map(on_card, indices)):
            raise RuntimeError("indices should be on the same device as the indexed tensor")
        given = [first] if name in _FOLLOW_THE_FIRST else tree_leaves((arguments, options))
        tensors = [one for one in given if isinstance(one, Tensor)]
        sides = {on_card(one) for one in tensors if one.ndim or on_card(one)}
        if len(sides) > 1:
            raise RuntimeError(f"{name} expected all tensors to be on the same device")
        if options.get("device") is not None:
            result = function(*arguments, **options | {"device": _HOST})
            return _moved(result, options["device"])
        result = function(*arguments, **options)
        return _put_on_card(result) if True in sides else result


@contextlib.contextmanager
def simulated_gpu():
    run, autocast = threading.Thread.run, torch.autocast.__init__

    def strictly(thread):
        with _Strict():
            run(thread)

    def on_host(self, device_type, *arguments, **options):
        autocast(self, "cpu", *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading.Thread, "run", strictly)
        patch.setattr(torch.autocast, "__init__", on_host)
        patch.setattr(gpus, "usable_gpus", lambda: ([0], ""))
        patch.setattr(gpus, "freest", lambda *_: 0)
        for name, answer in {
            "set_device": None,
            "get_device_name": "A simulated card",
            "get_device_capability": (9, 0),
            "get_device_properties": SimpleNamespace(total_memory=2**34),
            "mem_get_info": (2**34, 2**34),
            "get_rng_state": None,
            "set_rng_state": None,
        }.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        with _Strict():
            yield
