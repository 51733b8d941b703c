"""Encode free text, and categories of very many levels, by their effect on the target.

The effects are the coefficients of one ridge regression on every term and level, beside the other
columns, whose share of the target would otherwise blur them. This reads labels, so it is fitted
anew for each training set, and there by cross-fitting: no row is encoded by its own target.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any

import numpy as np
from scipy import sparse

from justright.table.encoding.encoders import CategoryEncoder, TargetEncoder
from justright.table.encoding.text import TextEncoder
from justright.table.keys import single_column
from justright.table.names import listing
from justright.table.preparation import Preparation
from justright.table.rows import as_table
from justright.table.sampling import thinned
from justright.table.stream import Stream

_FOLDS = 5
_PENALTIES = (0.4, 3.0, 25.0)  # the variance of the noise over that of an effect
_MOST_NONZEROS = 10_000_000  # past which the effects are learned from a sample
_MOST_CLASSES = 30  # the commonest get an output each; without a task, more numbers are a quantity
_MOST_COVARIATES = 30
_COVARIATE_NORM = 50  # long enough to escape the penalty, and short enough for conjugate gradients


@dataclass(frozen=True, eq=False)
class TargetEncoding:
    """A table read once, without its labels, from which any training set can be encoded."""

    preparation: Preparation  # of the other columns
    others: np.ndarray  # and their matrix
    wide: list[CategoryEncoder | TextEncoder]
    designs: list[Any]  # the sparse matrix of each wide column
    targets: np.ndarray  # (n_rows, n_outputs): a quantity, or indicators of classes
    suffixes: list[str]  # of the outputs' names
    _encoded: dict[bytes, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, known: Preparation, X: Any, y: Any, task: str | None) -> TargetEncoding | None:
        """None if no column needs it, or the table is a stream, or there is not one target."""
        wide = known.wide
        if not wide or y is None or np.shape(y)[1:] > (1,) or isinstance(X := as_table(X), Stream):
            return None
        names = [encoder.column for encoder in wide]
        note = f"Encoded {listing(names)} by the effect on the target, anew in each training set."
        rest = [encoder for encoder in known.encoders or () if encoder.column not in names]
        others = replace(known, encoders=rest, notes=[*known.notes, note])
        designs = [e.sparse(column) for e, column in zip(wide, known.read(X, names), strict=True)]
        return cls(others, others.transform(X), wide, designs, *_targets(y, task))

    def fit(self, rows: np.ndarray) -> tuple[Preparation, np.ndarray]:
        """The preparation learned from the labels of these rows, and its matrix of all rows."""
        per_row = sum(design.nnz for design in self.designs) / len(self.others)
        per_row += min(self.others.shape[1], _MOST_COVARIATES)
        rows = np.random.default_rng(0).permutation(thinned(rows, int(_MOST_NONZEROS / per_row)))
        targets = _standardized(self.targets[rows])
        parts = [design[rows] for design in self.designs]
        design = sparse.hstack([*parts, _covariates(self.others[rows], targets)], format="csr")
        fold = np.arange(len(rows)) % _FOLDS
        by_fold = _cross_fitted_ridge(design, targets, fold)
        ends = np.cumsum([part.shape[1] for part in parts])

        encoders, outputs = list(self.preparation.encoders or ()), [self.others]
        split = np.split(by_fold, ends, axis=1)
        for encoder, whole, effects in zip(self.wide, self.designs, split, strict=False):
            names = [f"{encoder.column} ({suffix})" for suffix in self.suffixes]
            encoders.append(TargetEncoder(encoder, effects.mean(axis=0), names))
            outputs.append(whole @ effects.mean(axis=0))
            for at, held_out in enumerate(effects):
                outputs[-1][rows[fold == at]] = whole[rows[fold == at]] @ held_out
        return replace(self.preparation, encoders=encoders), np.hstack(outputs)

    def encoded(self, rows: np.ndarray) -> np.ndarray:
        """The last columns of that matrix, which are kept: many models train on the same rows."""
        key = blake2b(rows.tobytes()).digest()
        if key not in self._encoded:
            self._encoded[key] = self.fit(rows)[1][:, self.others.shape[1] :].copy()
        return self._encoded[key]


def _targets(y: Any, task: str | None) -> tuple[np.ndarray, list[str]]:
    column = single_column(y, "target")[0]
    if task is None and column.kind == "number":
        is_few = not (column.values % 1).any() and len(np.unique(column.values)) <= _MOST_CLASSES
        task = "classification" if is_few else "regression"
    if task == "regression" and column.kind == "number":
        return column.floats()[:, None], ["effect"]
    column = column.as_labels()
    counts = column.counts()
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CLASSES)]
    classes = sorted(commonest, key=lambda at: str(column.levels[at]))
    classes = classes[1:] if len(classes) == 2 else classes
    return column.values[:, None] == classes, [f"effect on {column.levels[at]}" for at in classes]


def _standardized(columns: np.ndarray) -> np.ndarray:
    spreads = columns.std(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(spreads > 0, spreads, 1)


def _covariates(others: np.ndarray, targets: np.ndarray) -> Any:
    """The other columns that follow the target most closely."""
    others = _standardized(others)
    ranking = np.argsort(-((targets.T @ others) ** 2).sum(axis=0))
    chosen = others[:, ranking[: min(_MOST_COVARIATES, len(others) // 10)]]
    return sparse.csr_array(chosen * _COVARIATE_NORM / np.sqrt(len(others)))


def _cross_fitted_ridge(design: Any, targets: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """Coefficients (n_folds, n_columns, n_outputs), each fitted without its fold's rows."""
    from sklearn.linear_model import Ridge

    def fit(penalty: float, held_out: int) -> Any:
        rows = fold != held_out
        return Ridge(penalty, solver="sparse_cg", tol=1e-3).fit(design[rows], targets[rows])

    def loss(model: Any) -> float:
        return np.mean((model.predict(design[fold == 0]).ravel() - targets[fold == 0].ravel()) ** 2)

    first = min((fit(penalty, 0) for penalty in _PENALTIES), key=loss)
    models = [first, *(fit(first.alpha, at) for at in range(1, fold.max() + 1))]
    return np.array([model.coef_.reshape(targets.shape[1], -1).T for model in models])
