"""Keep a skorch network's weights at chosen epochs. Importing this loads PyTorch."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from skorch.callbacks import Callback

from justright.models.families.truncation import Truncation


class _Checkpoints(Callback):
    def __init__(self, epochs: Sequence[int]) -> None:
        self.epochs = epochs
        self.weights_: dict[int, Any] = {}

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        if len(net.history) in self.epochs:
            self.weights_[len(net.history)] = deepcopy(net.module_.state_dict())


def _keep_checkpoints(network: Any, epochs: Sequence[int]) -> None:
    network.set_params(callbacks=[("checkpoints", _Checkpoints(epochs))])


def _restore(network: Any, epoch: int) -> None:
    network.module_.load_state_dict(dict(network.callbacks_)["checkpoints"].weights_[epoch])
    network.max_epochs = epoch
    del network.history[epoch:]


EPOCHS = Truncation("max_epochs", _restore, prepare=_keep_checkpoints)
