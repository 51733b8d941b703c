"""PyTorch networks through skorch. They are imported on use, since that takes seconds."""

import textwrap

import numpy as np
import pytest

import justright as jr

rng = np.random.default_rng(0)
X = rng.normal(size=(240, 2)).astype("float32")
inside = (np.hypot(*X.T) < 1.2).astype("int64")


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


@pytest.fixture(scope="module")
def classifier(torch):
    from skorch import NeuralNetClassifier

    def layers(width=16, depth=1):
        hidden = [torch.nn.Linear(width if at else 2, width) for at in range(depth)]
        pairs = [each for layer in hidden for each in (layer, torch.nn.ReLU())]
        return torch.nn.Sequential(*pairs, torch.nn.Linear(width, 2))

    training = {"optimizer": torch.optim.Adam, "lr": 0.03, "train_split": None, "batch_size": 256}
    return lambda module=layers, **settings: NeuralNetClassifier(
        module, criterion=torch.nn.CrossEntropyLoss, **training | settings
    )


def test_a_network_repeats_itself_quietly_and_leaves_the_generator_alone(torch, classifier, capfd):
    model, state = classifier(max_epochs=3), torch.get_rng_state()
    first, second = (jr.select(X, inside, models=[model], cv=2, n_jobs=1) for _ in range(2))
    assert first.cv_loss == second.cv_loss
    assert torch.equal(state, torch.get_rng_state())
    assert capfd.readouterr().out == ""


def test_a_bare_module_gets_lines_that_wrap_it(torch):
    torch.manual_seed(0)
    module = torch.nn.Linear(2, 2)
    with pytest.raises(jr.InputError, match="skorch") as refusal:
        jr.diagnose(X, inside, model=module)
    lines = [line for line in str(refusal.value).splitlines() if line.startswith("    ")]
    code, _, for_classes = textwrap.dedent("\n".join(lines)).partition("# Or")
    names = {"module": torch.nn.Linear(2, 1), "X": X.astype(float), "y": X[:, 0] / 3}
    exec(code, names)
    assert names["model"].fit(names["X"], names["y"]).score(names["X"], names["y"]) > 0.5
    exec("#" + for_classes, names := names | {"module": module})
    assert names["model"].fit(names["X"], (X[:, 0] > 0).astype(int)).score(X, X[:, 0] > 0) > 0.7


def test_a_module_that_has_been_trained_is_refused(torch, classifier):
    fitted = classifier(torch.nn.Linear(2, 2), max_epochs=1).fit(X, inside)
    with pytest.raises(jr.InputError, match="has seen its validation rows"):
        jr.diagnose(X, inside, model=fitted)


def test_a_column_of_single_precision_reaches_the_network_as_it_is(torch):
    from skorch import NeuralNetRegressor

    settings = {"module__in_features": 2, "module__out_features": 1, "train_split": None}
    model = NeuralNetRegressor(torch.nn.Linear, lr=0.2, max_epochs=20, **settings)
    # With a flat y the loss would broadcast, and the network would learn the mean.
    assert jr.select(X, 2 * X[:, :1], models=[model], cv=2, n_jobs=1).cv_loss.value < 1e-3


def test_a_network_of_two_epochs_is_told_to_train_longer(classifier):
    model = classifier(max_epochs=2, module__width=4)
    d = jr.diagnose(X, inside, model=model, cv=2, n_jobs=1)
    assert d.next_step.kind == "train_longer"
    assert d.network.sizes == [(4,), (16,), (64,), (64, 64)]
    assert d.network.lambdas.tolist() == [0, 0.001, 0.01, 0.1]
    assert np.isfinite(d.network.cv_losses).all()
    assert d.network.best_epoch > 20 and not d.network.converged
    assert [curve.param for curve in d.parameter_curves] == ["lr"]
    assert not [note for note in d.notes if "failed" in note]
    exec(d.next_step.code, names := {"model": model})
    assert names["model"].max_epochs == d.next_step.estimator.max_epochs > 20


def test_a_network_that_overfits_is_not_said_to_need_more_epochs(classifier):
    noisy = inside ^ (np.random.default_rng(1).random(len(X)) < 0.15)
    model = classifier(max_epochs=100, module__width=64, module__depth=2)
    d = jr.diagnose(X[:160], noisy[:160], model=model, cv=2, n_jobs=1, time_budget=1e6)
    assert (d.verdict, d.network.converged) == ("high_variance", False)
    assert not [note for note in d.notes if "converge" in note]


def test_a_network_that_cannot_read_its_table_says_what_it_takes(classifier):
    with pytest.raises(jr.InputError, match="array of float32"):
        jr.diagnose(X.astype(float), inside, model=classifier(), n_jobs=1)


def test_a_curve_over_epochs_trains_once_a_fold_and_equals_separate_runs(torch, classifier):
    made = []

    def module():
        made.append(1)
        return torch.nn.Sequential(
            torch.nn.Linear(2, 8), torch.nn.Dropout(0.3), torch.nn.ReLU(), torch.nn.Linear(8, 2)
        )

    def losses(*values):
        options = {"param": "max_epochs", "values": values, "cv": 2, "n_jobs": 1}
        return jr.validation_curve(X, inside, model=classifier(module), **options).cv_losses

    together = losses(2, 9, 5)
    assert len(made) == 2
    np.testing.assert_allclose(together, np.concatenate([losses(2), losses(9), losses(5)]))
