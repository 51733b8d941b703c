"""Every check for rows that a plain shuffle would leak between."""

from collections.abc import Callable, Mapping
from typing import Any

from justright.validation.leakage.dependence.context import Dependence, SplitContext
from justright.validation.leakage.dependence.duplicates import check_duplicates
from justright.validation.leakage.dependence.row_order import check_order
from justright.validation.leakage.dependence.subjects import (
    check_named_subjects,
    check_unnamed_subjects,
)
from justright.validation.leakage.dependence.time_order import check_dates

# In order, each with the option that turns it off. The first to find something decides.
CHECKS: list[tuple[str, Callable[[SplitContext], Dependence | None]]] = [
    ("detect_copies", check_named_subjects),
    ("detect_series", check_dates),
    ("detect_copies", check_unnamed_subjects),
    ("detect_series", check_order),
    ("detect_copies", check_duplicates),
]


def find_dependence(context: SplitContext, options: Mapping[str, Any]) -> Dependence | None:
    found = (check(context) for option, check in CHECKS if options.get(option, True))
    return next(filter(None, found), None)
