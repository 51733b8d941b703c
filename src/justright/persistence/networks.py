"""PyTorch networks as data: skorch's arguments, the layers' settings and the weights.

Their own state is a pickle, which could run any code. So a network is built anew from its
arguments, and then given its weights.
"""

import re
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np

from justright.errors import InputError

WITH_STATE = ("network", "network_part")
KINDS = (*WITH_STATE, "tensor")
LIBRARIES = ("torch", "skorch")
# Classes and functions that only compute. The networks themselves are absent, since they call
# their arguments and have methods that unpickle.
_KNOWN = re.compile(
    r"torch\.nn\.modules\.\w+\.[A-Z]\w+|torch\.optim\.\w+\.[A-Z]\w+|torch\.nn\.functional\.[a-z]\w+"
    r"|torch\.(relu|sigmoid|tanh|_C\._nn\.gelu|utils\.data\.dataloader\.DataLoader)"
    r"|skorch\.dataset\.(Dataset|ValidSplit)|skorch\.callbacks\.\w+\."
    r"(EarlyStopping|EpochScoring|GradientNormClipping|LRScheduler)"
)
_BASES = {
    "skorch.net.NeuralNet": "network",
    "skorch.callbacks.base.Callback": "network_part",
    "skorch.dataset.ValidSplit": "network_part",
    "torch.nn.modules.module.Module": "network_part",
    "torch.Tensor": "tensor",
}


def kind_of(cls: type) -> str | None:
    """By the names of its bases, so that other models are saved without importing PyTorch."""
    bases = (f"{base.__module__}.{base.__name__}" for base in cls.__mro__)
    return next((_BASES[name] for name in bases if name in _BASES), None)


def name_of(value: Any) -> str | None:
    """Of a class or a function of PyTorch or skorch."""
    module, name = getattr(value, "__module__", None) or "", getattr(value, "__name__", None)
    is_theirs = module.partition(".")[0] in LIBRARIES and isinstance(name, str)
    is_found = is_theirs and getattr(sys.modules[module], str(name), None) is value
    return f"{module}.{name}" if is_found else None


def is_known(name: str) -> bool:
    # A module's names include whatever it has imported.
    return bool(_KNOWN.fullmatch(name)) and name_of(resolve_name(name)) == name


def fields_of(value: Any, kind: str) -> dict[str, Any]:
    import torch

    if kind == "tensor":
        is_trained = value.requires_grad if isinstance(value, torch.nn.Parameter) else None
        return {"values": value.detach().cpu().numpy(), "is_trained": is_trained}
    if kind == "network":
        return _network_fields(value)
    if not isinstance(value, torch.nn.Module):
        state = {name: one for name, one in vars(value).items() if not name.endswith("_")}
        return {"class": type(value), "state": state}
    # Every module starts with a dozen empty tables of hooks.
    empty = {name for name, one in vars(torch.nn.Module()).items() if not one}
    state = {name: one for name, one in value.__getstate__().items() if name not in empty or one}
    plain = {name: dict(one) if isinstance(one, dict) else one for name, one in state.items()}
    return {"class": type(value), "state": plain}


def _network_fields(network: Any) -> dict[str, Any]:
    # The machine that loads it may lack the device, or a compiler.
    parameters = {
        name: one
        for name, one in network.get_params(deep=False).items()
        if not re.match(r"_|device$|compile(__|$)", name)
    }
    fields = {"class": type(network), "parameters": parameters, "weights": None}
    if not network.initialized_:
        return fields
    return fields | {
        # A module that was given as an instance is among the parameters, with its weights.
        "weights": {
            name: _weights(module)
            for name, module in _modules(network).items()
            if module is not parameters.get(name)
        },
        "history": [epoch | {"batches": []} for epoch in network.history],
        "classes": getattr(network, "classes_inferred_", None),
    }


def _modules(network: Any) -> dict[str, Any]:
    """Such as `module_` and `criterion_`, by their names as parameters, and uncompiled."""
    import torch

    found = {name: one for name, one in vars(network).items() if isinstance(one, torch.nn.Module)}
    return {
        name[:-1]: getattr(one, "_orig_mod", one) for name, one in found.items() if name[-1] == "_"
    }


def _weights(module: Any) -> tuple[dict[str, Any], list[tuple[str, str, Any]]]:
    """The state dict, and arrays that it leaves out, which a constructor may draw at random."""
    import torch

    state = dict(module.state_dict())
    return state, [
        (path, name, one)
        for path, layer in module.named_modules()
        for name, one in (vars(layer) | dict(layer.named_buffers(recurse=False))).items()
        if isinstance(one, torch.Tensor | np.ndarray) and f"{path}.{name}".lstrip(".") not in state
    ]


def restored(kind: str, field: Callable[[str], Any]) -> Any:
    """The inverse of `fields_of`."""
    import torch

    if kind == "tensor":
        tensor, is_trained = torch.from_numpy(field("values")), field("is_trained")
        return tensor if is_trained is None else torch.nn.Parameter(tensor, is_trained)
    if kind_of(cls := field("class")) != kind:
        raise TypeError(f"{cls.__name__} is no {kind}")
    if kind == "network":
        return _restored_network(cls(**field("parameters")), field)
    part, state = object.__new__(cls), field("state")
    if isinstance(part, torch.nn.Module):
        empty = vars(torch.nn.Module())
        own = {name: type(empty[name])(state[name]) for name in state.keys() & empty.keys()}
        part.__setstate__(empty | state | own)
    else:
        vars(part).update(state)
    return part


def _restored_network(network: Any, field: Callable[[str], Any]) -> Any:
    import torch

    if (weights := field("weights")) is None:
        return network
    with torch.random.fork_rng(devices=[]):
        modules = _modules(network.initialize())
    for name, (state, others) in weights.items():
        try:
            modules[name].load_state_dict(state)
        except RuntimeError as error:
            reason = " ".join(str(error).split()).rstrip(".")
            raise InputError(f"The module has changed since it was saved. {reason}.") from error
        for path, attribute, value in others:
            setattr(modules[name].get_submodule(path), attribute, value)
    network.history.extend(field("history"))
    if (classes := field("classes")) is not None:
        network.classes_inferred_ = classes
    return network
