"""The arguments of `diagnose` and `select`, checked as far as that needs no slow import."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from justright.cli.flags import (
    BASES,
    ColumnFlags,
    ModelFlags,
    OutputFlags,
    ReadingFlags,
    ValidationFlags,
    parse_list,
)
from justright.cli.paths import check_paths
from justright.errors import InputError
from justright.model_names import MODEL_NAMES

_ALIASES = {
    "linear": ("ridge", "logistic"),
    "svm": ("svr", "svc"),
    "neighbours": ("neighbors", "knn"),
    "tree": ("decision_tree",),
    "forest": ("random_forest", "rf"),
    "boosting": ("gradient_boosting", "gbm"),
    "neural": ("mlp", "network", "nn"),
}


@dataclass(frozen=True)
class Arguments:
    file: str
    columns: ColumnFlags
    model_flags: ModelFlags
    validation: ValidationFlags
    reading: ReadingFlags
    outputs: OutputFlags
    scheduler: str | None
    predict: str | None = None
    output: str | None = None
    errors: str | None = None
    predictions: list[str] | None = None

    def __post_init__(self) -> None:
        for text in self.models:
            if ":" not in text:
                family_named(text)
        if (any(self.grid.values()) or not self.model_flags.standardize) and self.models:
            raise InputError(
                "--degree, --lambda, --basis and --no-standardize describe a polynomial. "
                "Give them or --model, but not both."
            )
        if self.predictions and (self.models or self.outputs.save or self.predict):
            raise InputError(
                "--predictions stands for a model that is not here, so it cannot go with --model, "
                "--save or --predict."
            )
        self.reading.checked_options()
        self.check_paths()

    def check_paths(self, *more_inputs: str | None) -> None:
        outputs = self.outputs.paths | {"--output": self.output, "--errors": self.errors}
        check_paths([self.file, self.predict, *more_inputs], outputs)

    @cached_property
    def models(self) -> list[str]:
        return parse_list("--model", self.model_flags.model, str, "names")

    @cached_property
    def grid(self) -> dict[str, list[Any]]:
        """Each list may be empty, and that of λ may hold "classic"."""
        flags = self.model_flags
        return {
            "degrees": parse_list("--degree", flags.degree, _degree, "whole numbers from 1"),
            "lambdas": parse_list("--lambda", flags.lam, _penalty, 'zero or more, or "classic"'),
            "basis": parse_list("--basis", flags.basis, _basis, " or ".join(BASES)),
        }


def family_named(text: str) -> str:
    name = text.lower().replace("-", "_")
    for family in MODEL_NAMES:
        if name == family or name in _ALIASES.get(family, ()):
            return family
    raise InputError(
        f'There is no model named "{text}". Choose from {", ".join(MODEL_NAMES)}, or give '
        "MODULE:OBJECT, as in sklearn.svm:SVR."
    )


def _degree(word: str) -> int:
    if int(word) < 1:
        raise ValueError
    return int(word)


def _penalty(word: str) -> float | str:
    if word != "classic" and not 0 <= float(word) < math.inf:
        raise ValueError
    return word if word == "classic" else float(word)


def _basis(word: str) -> str:
    return BASES[BASES.index(word)]
