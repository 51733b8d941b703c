"""An estimator's errors and warnings, as lines for a note."""

import textwrap

from sklearn.exceptions import ConvergenceWarning

from justright.errors import InputError
from justright.models.families.registry import library_of
from justright.models.introspection import layers
from justright.validation.candidate import Candidate

LONGEST_MESSAGE = 200
# scikit-learn's `Parallel` can mistake another thread's warning filters for none, and its
# calibration cannot see that weights reach a pipeline's step.
_SPURIOUS_WARNINGS = ("sklearn.utils.parallel", "Since Pipeline does not appear")


def one_line(message: str) -> str:
    """Short enough for a note."""
    return textwrap.shorten(message.strip().partition("\n")[0], LONGEST_MESSAGE, placeholder=" …")


def failure_of(error: Exception) -> str:
    return f"{type(error).__name__}: {one_line(str(error))}"


def _is_news(warning: Warning) -> bool:
    """Whether it is about the model or the data, and has no note of its own."""
    is_spurious = any(text in str(warning) for text in _SPURIOUS_WARNINGS)
    is_relevant = isinstance(warning, UserWarning | RuntimeWarning)
    return is_relevant and not is_spurious and not isinstance(warning, ConvergenceWarning)


def news(warnings: list[Warning]) -> tuple[str, ...]:
    return tuple(one_line(str(each)) for each in warnings if _is_news(each))


def cannot_fit(candidate: Candidate, failure: str) -> InputError:
    library = library_of(layers(candidate.estimator)[-1].estimator)
    hint = "" if candidate.takes_matrix else library.hint(failure)
    return InputError(f"The model cannot be fitted: {failure.rstrip('.')}. {hint}".rstrip())
