"""The true bias, variance and noise of the simulated families, by refitting on fresh draws.

    python -m benchmarks.true_parts [NAME ...]

checks each family's label against them. Nothing here uses justright.
"""

import sys
import warnings

import numpy as np
from scipy.special import logsumexp, xlogy
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV

from benchmarks.simulated import FAMILIES, logistic, polynomial, seeded

# Shares of the loss. A label holds when each part is plainly a fault or plainly sound.
FAULTY = 0.135
SOUND = 0.03
SMALLEST_CHANCE, NO_VOTES = 1e-15, 1e-3  # as justright documents its log loss
TEST_ROWS = 3000


def selected_polynomial(task):
    """A cross-validated choice of degree and penalty, which stands in for `model=None`."""
    grid = {"polynomialfeatures__degree": [1, 2, 3]}
    if task == "regression":
        model, scoring = RidgeCV(np.logspace(-2, 5, 8)), "neg_mean_squared_error"
    else:
        model, scoring = logistic(), "neg_log_loss"
        grid["logisticregression__C"] = [0.001, 1]
    return GridSearchCV(polynomial(1, model), grid, scoring=scoring, cv=3)


def true_parts(family, fits=30):
    """Squared bias, variance and noise at the family's number of rows, from fresh draws.

    They add up to the expected squared error or log loss. For log loss the central prediction
    is the normalized geometric mean of the fits, and distances are KL divergences.
    """
    rng = np.random.default_rng(0)
    X_test, _, truth = family.draw(rng, TEST_ROWS)
    model = selected_polynomial(family.task) if family.model is None else family.model
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        models = [
            seeded(model, seed).fit(*family.draw(rng, family.rows)[:2]) for seed in range(fits)
        ]
    _, many_y, many_truths = family.draw(rng, 20 * TEST_ROWS)
    if truth.ndim == 1:
        predictions = np.array([fitted.predict(X_test) for fitted in models])
        distance = np.mean((predictions.mean(axis=0) - truth) ** 2)
        spread = predictions.var(axis=0).mean()
        noise = np.mean((many_y - many_truths) ** 2)
    else:
        chances = np.array([fitted.predict_proba(X_test) for fitted in models])
        logs = np.log(np.where(chances == 0, NO_VOTES, chances.clip(SMALLEST_CHANCE))).mean(axis=0)
        normalizers = logsumexp(logs, axis=1, keepdims=True)
        distance = (xlogy(truth, truth) - truth * (logs - normalizers)).sum(axis=1).mean()
        spread = -normalizers.mean()
        noise = -xlogy(many_truths, many_truths).sum(axis=1).mean()
    # The average of a few fits still holds some variance, which would pass for bias.
    leftover = min(spread / (fits - 1), distance)
    return float(distance - leftover), float(spread + leftover), float(noise)


def plain_verdict(bias, variance, noise):
    """The verdict that these parts leave no doubt about, or None if they leave some."""
    loss = bias + variance + noise
    smaller, larger = sorted([bias / loss, variance / loss])
    if larger < SOUND:
        return "just_right"
    if smaller >= FAULTY and smaller > larger / 2:
        return "high_bias_and_variance"
    if larger >= FAULTY and smaller < max(SOUND, larger / 6):
        return "high_bias" if bias > variance else "high_variance"
    return None


def main(names):
    doubtful = 0
    print(f"{'family':36} {'bias':>6} {'variance':>8}  expected")
    for family in FAMILIES:
        if names and family.name not in names:
            continue
        parts = true_parts(family)
        bias, variance, _ = np.divide(parts, sum(parts))
        # Pure noise and too few rows are labelled by how they are drawn, not by their parts.
        faults = family.expected - {"no_signal", "inconclusive"}
        holds = not faults or plain_verdict(*parts) in faults
        doubtful += not holds
        label = " or ".join(sorted(family.expected)) + ("" if holds else "  DOUBTFUL")
        print(f"{family.name:36} {bias:6.1%} {variance:8.1%}  {label}", flush=True)
    return 1 if doubtful else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
