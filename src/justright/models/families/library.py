"""What each file of this folder gives: a library's families, and its own ways of doing things."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from inspect import signature
from typing import Any, Literal, NamedTuple

import numpy as np

from justright.models.families.knob import Knob
from justright.models.families.truncation import Truncation

Size = tuple[int, ...]  # the widths of a network's hidden layers
# How a parameter speaks of columns: a sign for each, a list of categorical ones, lists that
# may interact, or in some other way, which no remedy can carry over to other columns.
Form = Literal["signs", "columns", "groups", "other"]
# Class weights that change nothing, as in scale_pos_weight=1 and is_unbalance=False.
_NEUTRAL = ("1", "1.0", "False", "false", "None")


@dataclass(frozen=True)
class Family:
    """What is known of some estimator classes. `register_family` makes it known to `diagnose`.

    classes: their names, which match subclasses too.
    knobs: a `Knob` for each parameter that is worth tuning.
    memorizes: a low training loss says nothing about it.
    averages: it is built to average noisy fits, as a forest is.
    quick: its fits are cheap enough to try every value on every fold.
    linear: it can use polynomial and spline terms of the columns.
    needs_scaling: a column's units decide how much that column counts.

    >>> import justright as jr
    >>> radius = jr.Knob("radius", "capacity", (4.0, 2.0, 1.0))
    >>> jr.Family(["RadiusNeighborsRegressor"], [radius], memorizes=True).knobs[0].param
    'radius'
    """

    classes: Sequence[str]
    knobs: Sequence[Knob]
    memorizes: bool = False
    averages: bool = False
    quick: bool = False
    linear: bool = False
    needs_scaling: bool = False


@dataclass(frozen=True)
class Run:
    """How a model is about to be fitted."""

    seeds: Iterator[int]  # whatever needs a seed takes the next
    one_thread: bool
    classifies: bool


class Objective(NamedTuple):
    """What a regression model minimizes, where that is not the squared error."""

    loss: Literal["tweedie", "quantile", "mape", "rmsle"]
    parameter: float = 0  # the power or the quantile


@dataclass(frozen=True)
class Network:
    """How one neural network is sized, penalized and trained."""

    size: Size  # its own, or () if that cannot be changed
    sizes: Sequence[Size]  # to try
    resized: Callable[[Size], dict[str, Any]]  # the parameters that give it another size
    penalty: Knob
    epochs: str  # the parameter that limits them
    rate: str  # the learning rate's
    one_epoch: dict[str, Any] | None  # makes `fit` and `partial_fit` one epoch each, if any does
    stops_itself: bool = False  # at a tolerance, so that its epochs are only a limit


class Library:
    """scikit-learn's conventions. A subclass overrides those that its library departs from."""

    module = ""  # the package that defines its estimators
    families: Sequence[Family] = ()
    synonyms: Sequence[Sequence[str]] = ()  # names of one parameter; the first that is set counts
    class_weights: Sequence[str] = ("class_weight",)  # the parameters that reweigh the classes
    constraints: Sequence[str] = ()  # the parameters that hold a model to a shape
    column_parameters: Mapping[str, Form] = {}
    needs_class_numbers = False  # it refuses labels other than 0, 1, 2 … without a gap

    def name_in_effect(self, estimator: Any, name: str) -> str | None:
        """The name by which this parameter must be set, or None if there is no such parameter."""
        given = estimator.get_params()
        for names in self.synonyms:
            if name in names:
                return next((each for each in names if given.get(each) is not None), name)
        return name if name in given or name in signature(type(estimator)).parameters else None

    def value(self, estimator: Any, name: str) -> Any:
        """Of a parameter, under whichever of its names it was set."""
        return estimator.get_params(deep=False).get(self.name_in_effect(estimator, name))

    def spelled(self, values: list[Any]) -> Any:
        """A new value for one of the `column_parameters`, as the library takes it."""
        return values

    def settings(self, estimator: Any, run: Run) -> dict[str, Any]:
        """Parameters that make a fit repeat itself, print nothing and leave no files."""
        given, changes = estimator.get_params(deep=False), {}
        if given.get("random_state", 0) is None:
            changes["random_state"] = next(run.seeds)
        if run.one_thread and "n_jobs" in given:
            changes[self.name_in_effect(estimator, "n_jobs") or "n_jobs"] = 1
        return changes

    def releases_gil(self, estimator: Any) -> bool:
        """Whether its fits run in compiled code, so that threads do as well as processes."""
        return False

    def truncations(self, estimator: Any) -> Sequence[Truncation]:
        """The parameters at whose stiffer values it need not be fitted again."""
        return ()

    def seeded(self, seed: int) -> AbstractContextManager[Any]:
        """The context of a fit or a prediction, for a library with one global generator."""
        return nullcontext()

    def clonable(self, estimator: Any) -> Any | None:
        """An equal estimator that survives `sklearn.clone`, if this one may not."""
        return None

    def refusal(self, estimator: Any) -> str | None:
        """Why the model cannot be cross-validated, and what to do."""
        return None

    def hint(self, failure: str) -> str:
        """What may mend a fit that failed with this message."""
        if not any(sign in failure for sign in ("string", "NaN", "dtype")):
            return ""
        return "For text or missing cells, use make_pipeline(justright.PrepareColumns(), model)."

    def stops_early(self, estimator: Any) -> bool:
        """Whether `fit` needs validation rows."""
        return False

    def stopping_arguments(self, X: Any, y: Any, weight: Any) -> dict[str, Any]:
        """The keywords that give those rows to `fit`."""
        raise NotImplementedError

    def ran_out_of_steps(self, fitted: Any) -> bool:
        """Whether an iterative fit stopped at its limit, and not at its tolerance."""
        if hasattr(fitted, "converged_"):
            return not fitted.converged_
        most, taken = getattr(fitted, "max_iter", None), getattr(fitted, "n_iter_", None)
        # For boosting, max_iter is the number of trees.
        if not isinstance(most, int) or most < 1 or taken is None or hasattr(fitted, "max_bins"):
            return False
        return bool(np.max(taken, initial=0) >= most)

    def is_sensible(self, param: str, value: Any, n_rows: int) -> bool:
        """Whether one of a knob's values is worth trying on so many training rows."""
        return True

    def first_penalties(self, estimator: Any) -> dict[str, Any]:
        """For an estimator without a penalty, parameters or other estimators that have one."""
        return {}

    def network(self, estimator: Any) -> Network | None:
        return None

    def probability_shift(self, estimator: Any) -> str | None:
        """The setting by which it favours some class on purpose."""
        for name in self.class_weights:
            value = self.value(estimator, name)
            is_neutral = np.isscalar(value) and str(value) in _NEUTRAL
            if value is not None and not is_neutral:
                return name
        return None

    def objective(self, estimator: Any) -> Objective | None:
        return None
