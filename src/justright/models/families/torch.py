"""PyTorch networks, as the scikit-learn estimators that skorch makes of them."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from typing import Any

from justright.models.families.knob import NETWORK_SIZES, Knob
from justright.models.families.library import Family, Form, Library, Network, Run, Size
from justright.models.families.truncation import Truncation

# A network is still learning if its last fifth of epochs lowered its loss by this share.
STILL_FALLING = 0.01
# PyTorch has no standard names for a module's width and depth. These match the usual ones.
_WIDTH = re.compile(r"(?!in_|input|out).*(width|hidden|units|neurons)")
_DEPTH = re.compile(r"depth|.*(layers|blocks)$")
_WEIGHT_DECAY = Knob("optimizer__weight_decay", "penalty", (0.1, 0.01, 0.001, 0.0))
_KNOBS = (
    Knob("lr", "penalty", (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)),
    _WEIGHT_DECAY,
    Knob("module__dropout", "penalty", (0.5, 0.2, 0.0), applies=lambda n: "dropout" in _module(n)),
)
_GENERATOR_LOCK = threading.RLock()
_WRAPPING = """\
A {name} is a PyTorch module, and needs skorch to train it (pip install "justright[torch]"):

    import numpy as np, torch
    from skorch import NeuralNetClassifier, NeuralNetRegressor

    training = dict(optimizer=torch.optim.Adam, lr=0.01, max_epochs=50, train_split=None)
    X = np.asarray(X, "float32")
    # For a number, from one output:
    model, y = NeuralNetRegressor(module, **training), np.asarray(y, "float32").reshape(-1, 1)
    # Or for classes 0, 1, 2 …, from a logit for each:
    model = NeuralNetClassifier(module, criterion=torch.nn.CrossEntropyLoss, **training)

To have its width and depth tried too, give its class, with arguments such as module__width=32."""


def _arguments(network: Any, part: str) -> dict[str, Any]:
    """Of the module or the optimizer. An instance has none: it does not record how it was made."""
    maker = getattr(network, part)
    if hasattr(maker, "state_dict") and not isinstance(maker, type):
        return {}
    defaults = {name: each.default for name, each in signature(maker).parameters.items()}
    return defaults | network.get_params_for(part)


def _module(network: Any) -> dict[str, Any]:
    return _arguments(network, "module")


def _sizing(network: Any) -> tuple[Size, Sequence[Size], Callable[[Size], dict[str, Any]]]:
    """The module's own size, those that its arguments can give it, and how."""
    given = _module(network)
    sized = [name for name in given if _WIDTH.match(name) or _DEPTH.match(name)]
    if listed := next((name for name in sized if isinstance(given[name], list | tuple)), None):
        own, kind = tuple(given[listed]), type(given[listed])
        return own, NETWORK_SIZES, lambda size: {f"module__{listed}": kind(size)}
    counts = [name for name in sized if type(given[name]) is int]
    depth = next(filter(_DEPTH.match, counts), None)
    widths = [name for name in counts if _WIDTH.match(name) and name != depth]
    if depth is None and len(widths) > 1 and "num_hidden" in widths:  # as in skorch's own module
        depth = widths.pop(widths.index("num_hidden"))
    if not widths:
        return (), [()], lambda size: {}
    if depth is None:  # A name for each layer, as in hidden1 and hidden2.
        own = tuple(given[name] for name in widths)
        sizes = list(dict.fromkeys(size[:1] * len(own) for size in NETWORK_SIZES))
        return own, sizes, lambda size: {f"module__{name}": size[0] for name in widths}
    own = (given[widths[0]],) * given[depth]
    width = f"module__{widths[0]}"
    return own, NETWORK_SIZES, lambda size: {width: size[0], f"module__{depth}": len(size)}


class Torch(Library):
    module = "torch"

    def refusal(self, estimator: Any) -> str | None:
        is_estimator = hasattr(estimator, "get_params")
        return None if is_estimator else _WRAPPING.format(name=type(estimator).__name__)


class Skorch(Library):
    module = "skorch"
    families = (Family(("NeuralNet",), _KNOBS, needs_scaling=True),)
    class_weights = ("criterion__weight", "criterion__pos_weight")
    column_parameters: Mapping[str, Form] = {"module": "other"}  # It fixes how many there are.

    def name_in_effect(self, estimator: Any, name: str) -> str | None:
        """A name such as optimizer__momentum is passed on, whether or not it has been set."""
        if name == "lr" and hasattr(estimator, "optimizer__lr"):
            return "optimizer__lr"
        is_passed_on = name.partition("__")[0] in getattr(estimator, "prefixes_", ())
        return name if is_passed_on else super().name_in_effect(estimator, name)

    def value(self, estimator: Any, name: str) -> Any:
        part, _, argument = name.partition("__")
        if part in ("module", "optimizer") and argument:
            return _arguments(estimator, part).get(argument)
        return super().value(estimator, name)

    def network(self, estimator: Any) -> Network | None:
        if not hasattr(estimator, "module"):
            return None
        decays = "weight_decay" in _arguments(estimator, "optimizer")
        return Network(
            *_sizing(estimator),
            penalty=_WEIGHT_DECAY if decays else replace(_WEIGHT_DECAY, values=(0.0,)),
            epochs="max_epochs",
            rate=self.name_in_effect(estimator, "lr") or "lr",
            one_epoch={"max_epochs": 1},
        )

    def truncations(self, estimator: Any) -> Sequence[Truncation]:
        from justright.models.families.torch_checkpoints import EPOCHS

        # A callback may stop early, or spread a schedule over the epochs.
        return [EPOCHS] if hasattr(estimator, "module") and not estimator.callbacks else ()

    def settings(self, estimator: Any, run: Run) -> dict[str, Any]:
        return {"verbose": 0} if hasattr(estimator, "module") else {}

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """All threads share PyTorch's generator, so they take turns, and leave it as it was."""
        import torch

        with _GENERATOR_LOCK, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield

    def refusal(self, estimator: Any) -> str | None:
        if not getattr(estimator, "history", None) or estimator.module_ is not estimator.module:
            return None
        return (
            "The network's module holds the weights of its last fit, so each fold would start from "
            "a network that has seen its validation rows. Give the module's class or a new module, "
            "or judge its predictions with diagnose(X, y, predictions=…, split=…)."
        )

    def hint(self, failure: str) -> str:
        return "Most networks take a NumPy array of float32, and classes as 0, 1, 2 … of int64."

    def ran_out_of_steps(self, fitted: Any) -> bool:
        watched = "valid_loss" if fitted.train_split else "train_loss"
        losses = [epoch[watched] for epoch in fitted.history]
        if not losses or len(losses) < fitted.max_epochs:
            return False
        earlier = min(losses[: 4 * len(losses) // 5], default=float("inf"))
        return bool(min(losses) < (1 - STILL_FALLING) * earlier)
