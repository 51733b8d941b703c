"""Networks of PyTorch, saved as data. It is imported on use, since that takes seconds."""

import re
import subprocess
import sys
from ast import literal_eval
from importlib import import_module

import numpy as np
import pytest

import justright as jr
from justright.persistence.model_file import file_text, read_model_file
from justright.persistence.serialization import to_text

X = np.random.default_rng(0).normal(size=(100, 3)).astype("float32")
AMOUNT, LABEL = X[:, :1] ** 2, (X[:, 0] > 0).astype("int64")
MODULE = """
import torch
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetClassifier, NeuralNetRegressor, callbacks
from torch import nn

import justright as jr


class Net(nn.Module):
    def __init__(self, width=4, outputs=1, activation=torch.tanh):
        super().__init__()
        self.projection = torch.randn(3, 3)
        self.register_buffer("shift", torch.randn(3), persistent=False)
        self.first, self.last = nn.Linear(3, width), nn.LazyLinear(outputs)
        self.norm, self.activation = nn.BatchNorm1d(width), activation

    def forward(self, x):
        return self.last(self.activation(self.norm(self.first(x @ self.projection + self.shift))))


def regressor(module=Net, **settings):
    settings |= {"optimizer": torch.optim.Adam, "max_epochs": 3, "verbose": 0}
    return NeuralNetRegressor(module, **settings)


def classifier():
    stop = callbacks.EarlyStopping(load_best=True)
    slow = callbacks.LRScheduler(torch.optim.lr_scheduler.StepLR, step_size=1)
    loss = {"criterion": nn.CrossEntropyLoss, "criterion__weight": torch.tensor([1.0, 3.0])}
    return NeuralNetClassifier(Net, module__outputs=2, callbacks=[stop, slow], verbose=0, **loss)


MODELS = {
    "class": lambda: regressor(module__width=7, module__activation=nn.functional.gelu),
    "instance": lambda: regressor(Net()),
    "layers": lambda: regressor(nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 1))),
    "classifier": lambda: make_pipeline(StandardScaler(), classifier()),
    "in ours": lambda: jr.AdjustedClassifier(classifier(), calibrate=True),
    "in theirs": lambda: TransformedTargetRegressor(regressor(), transformer=StandardScaler()),
    "search": lambda: GridSearchCV(regressor(), {"lr": [0.1, 0.01]}, cv=2),
}
"""


@pytest.fixture
def nets(tmp_path, monkeypatch):
    (tmp_path / "nets.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield import_module("nets")
    del sys.modules["nets"]


def names_to_allow():
    with pytest.raises(jr.InputError, match="allow=") as refusal:
        jr.load("model.json")
    return literal_eval(re.search(r"allow=(\[.*?\])", str(refusal.value))[1])


@pytest.mark.parametrize(
    "name", ["class", "instance", "layers", "classifier", "in ours", "in theirs", "search"]
)
def test_a_loaded_network_predicts_the_same_and_can_be_fitted_again(nets, name):
    model = nets.MODELS[name]()
    has_classes = name in ("classifier", "in ours")
    y, method = (LABEL, "predict_proba") if has_classes else (AMOUNT, "predict")
    jr.save(model.fit(X, y), "model.json")
    allow, generator = names_to_allow(), nets.torch.get_rng_state()
    assert {one for one in allow if "NeuralNet" not in one} == {"nets.Net"} or name == "layers"
    loaded = jr.load("model.json", allow)
    assert nets.torch.equal(generator, nets.torch.get_rng_state())
    np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    if has_classes:
        assert loaded.classes_.tolist() == [0, 1]
    assert len(loaded.fit(X, y).predict(X)) == len(X)


def test_the_command_line_predicts_with_it_in_a_new_process(nets, tmp_path):
    model = nets.make_pipeline(nets.StandardScaler(), nets.regressor()).fit(X, AMOUNT)
    jr.save(model, "model.json")
    np.savetxt("new.csv", X, delimiter=",", header="x0,x1,x2", comments="")
    allow = ",".join(names_to_allow())
    command = [sys.executable, "-m", "justright", "predict", "model.json", "new.csv"]
    done = subprocess.run([*command, "--allow", allow], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.float32(done.stdout.split()[1:]), model.predict(X)[:, 0])


def test_a_module_that_has_changed_is_named_as_the_cause(nets, monkeypatch):
    jr.save(nets.regressor().fit(X, AMOUNT), "model.json")
    monkeypatch.setattr(nets.Net.__init__, "__defaults__", (5, 1, None))
    with pytest.raises(jr.InputError, match=r"^The module has changed.*first\.weight"):
        jr.load("model.json", names_to_allow())


def test_a_pickled_network_is_refused_even_if_its_class_is_allowed(nets, tmp_path):
    import skops.io

    jr.save(nets.regressor().fit(X, AMOUNT), "model.json")
    allow, stored = names_to_allow(), read_model_file("model.json")
    empty = object.__new__(nets.NeuralNetRegressor)
    stored["external"]["skops"] = to_text(skops.io.dumps(([empty], [])))
    (tmp_path / "model.json").write_text(file_text(stored))
    with pytest.raises(jr.InputError, match="archive holds PyTorch objects"):
        jr.load("model.json", allow)


def test_what_would_need_a_pickle_is_not_saved(nets):
    search = nets.GridSearchCV(nets.regressor(), {"optimizer": [nets.torch.optim.SGD]}, cv=2)
    with pytest.raises(jr.InputError, match=r"cannot be saved.*torch\.optim\.sgd\.SGD"):
        jr.save(search.fit(X, AMOUNT), "model.json")
