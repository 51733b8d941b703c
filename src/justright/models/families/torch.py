"""PyTorch networks, as the scikit-learn estimators that skorch makes of them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from justright.models.families.library import Library, Run

# A network is still learning if its last fifth of epochs lowered its loss by this share.
STILL_FALLING = 0.01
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


class Torch(Library):
    module = "torch"

    def refusal(self, estimator: Any) -> str | None:
        is_estimator = hasattr(estimator, "get_params")
        return None if is_estimator else _WRAPPING.format(name=type(estimator).__name__)


class Skorch(Library):
    module = "skorch"
    class_weights = ("criterion__weight", "criterion__pos_weight")

    def name_in_effect(self, estimator: Any, name: str) -> str | None:
        """A name such as optimizer__momentum is passed on, whether or not it has been set."""
        is_passed_on = name.partition("__")[0] in getattr(estimator, "prefixes_", ())
        return name if is_passed_on else super().name_in_effect(estimator, name)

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

    def ran_out_of_steps(self, fitted: Any) -> bool:
        watched = "valid_loss" if fitted.train_split else "train_loss"
        losses = [epoch[watched] for epoch in fitted.history]
        if not losses or len(losses) < fitted.max_epochs:
            return False
        earlier = min(losses[: 4 * len(losses) // 5], default=float("inf"))
        return bool(min(losses) < (1 - STILL_FALLING) * earlier)
