"""How metrics are written for people."""

from dataclasses import dataclass

_WRITTEN = {
    **{name: name.upper() for name in ("mse", "mae", "rmse", "rmsle", "mape", "f1", "auc")},
    "half_mse": "half MSE",
    "log_loss": "log loss",
    "brier": "Brier score",
    "error_rate": "error rate",
    "poisson": "Poisson deviance",
    "gamma": "gamma deviance",
    "tweedie": "Tweedie deviance",
    "pinball": "pinball loss",
    "roc_auc": "AUC",
    "r2": "R²",
}


def is_score(metric: str) -> bool:
    """Whether its loss is 1 − score, going by scikit-learn's rule for names."""
    from sklearn.metrics import get_scorer_names  # Late, since `--help` loads this module.

    is_scorer = metric.endswith("_score") or metric in get_scorer_names()
    return is_scorer and not metric.startswith("neg_")


def score_name(metric: str) -> str:
    """Of what users know: "AUC", or "RMSE"."""
    if metric in _WRITTEN or not (is_score(metric) or metric.startswith("neg_")):
        return _WRITTEN.get(metric, metric)
    return metric.removeprefix("neg_").replace("_", " ")


def loss_name(metric: str) -> str:
    """Of what is minimized: "1 − AUC", or "RMSE"."""
    return f"1 − {score_name(metric)}" if is_score(metric) else score_name(metric)


def as_score(metric: str, loss: float) -> float:
    return 1 - loss if is_score(metric) else loss


@dataclass(frozen=True)
class ScoreChange:
    """A score as users know it, before a remedy and after it."""

    metric: str
    before: float
    after: float

    def __str__(self) -> str:
        change = abs(self.after - self.before)
        digits = 2 if change >= 0.02 else 3 if change >= 0.002 else 4
        return f"{score_name(self.metric)} {self.before:z.{digits}f} → {self.after:z.{digits}f}"
