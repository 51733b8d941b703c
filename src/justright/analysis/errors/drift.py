"""Which columns differ between two sets of rows, in what way, and how much that matters."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import chdtrc

from justright.analysis.errors.additive import AdditiveModel
from justright.analysis.errors.features import Columns, common_levels, quantiles
from justright.table.column import Column
from justright.table.names import listing

BINS = 8
# A column has moved if this share of its rows lies in other bins, which chance does this seldom.
LEAST_DISTANCE, FALSE_MOVE = 0.1, 0.01
# A changed relation counts from this share of the model's squared error, and all differences
# together are plain to see from the second.
LEAST_CHANGE, VISIBLE_SHIFT = 0.02, 0.1
# A change of units stretches the values at least this much: miles to kilometres is 1.6.
# Undoing it must leave under this share of the error, unless the stretch speaks for itself.
LEAST_STRETCH, MENDED, PLAIN_STRETCH = 1.35, 0.97, 8
SAME_SHAPE = 0.97  # the correlation of the old and new quantiles
_LEVELS = np.linspace(0.02, 0.98, 25)  # of the quantiles that distributions are compared at


@dataclass(frozen=True)
class Drift:
    """A column that differs between the training rows and the rows that the model is judged on."""

    column: str
    # Its values "moved", its "relation" to the target changed, or it is in other "units".
    kind: Literal["moved", "relation", "units"]
    description: str
    distance: float  # total variation: 0 for the same spread of values, and 1 for no overlap
    cost: float = 0.0  # its part of the mismatch, as a share of the loss


@dataclass(frozen=True, eq=False)
class Side:
    """The training rows, or the others."""

    columns: Columns
    targets: np.ndarray  # (m, k)
    error: float  # the diagnosed model's squared error on such rows


@dataclass(frozen=True)
class Shift:
    """What differs, with each difference's size in units of the target's squared error."""

    moved: dict[Drift, float]
    changed: dict[Drift, float]
    excess: float  # the rise in the model's squared error
    is_visible: bool  # in the rows themselves, without a look at the model's errors

    def ranked(self, mismatch: float) -> list[Drift]:
        """With the `mismatch` shared out.

        A changed relation costs any model its size. A move costs only one that cannot follow it,
        so the moves share what is left of the excess.
        """
        all_moves = sum(self.moved.values()) or 1.0
        left = max(self.excess - sum(self.changed.values()), 1e-9 * all_moves)
        sizes = {each: size * left / all_moves for each, size in self.moved.items()}
        for each, size in self.changed.items():
            sizes[each] = sizes.get(each, 0.0) + size
        order = sorted(sizes, key=lambda each: (-sizes[each], -each.distance))
        total = sum(sizes.values()) or 1.0
        return [replace(each, cost=float(mismatch * sizes[each] / total)) for each in order]


def find_shift(old: Side, new: Side) -> Shift:
    """An additive model of the training rows stands in for what they teach any model."""
    before, after = old.columns, new.columns
    learned = AdditiveModel.fit(before, old.targets)
    residuals = new.targets - learned.predict(after)
    change = AdditiveModel.fit(after, residuals)
    moved, changed = {}, {}
    for name in before:
        distance, chance = _distance(before[name], after[name])
        has_moved = distance >= LEAST_DISTANCE and chance < FALSE_MOVE / len(before)
        quoted, size = listing([name]), 0.0
        drift = Drift(name, "relation", f"{quoted} relates to the target in another way", distance)
        if has_moved:
            effects = (learned.effect(name, each[name]) for each in (before, after))
            size = _wasserstein(*effects)
            if stretch := _stretch(learned, name, before[name], after[name], residuals):
                factor = float(f"{stretch:.2g}")
                words = f"{quoted} seems to be in other units, about {factor:,g} times the old"
                drift = Drift(name, "units", words, distance)
            elif distance > 0.5 or size >= change.explained.get(name, 0):
                how = _how_moved(before[name], after[name], distance)
                drift = Drift(name, "moved", f"{quoted} {how}", distance)
            moved[drift] = size
        if change.explained.get(name, 0) > LEAST_CHANGE * new.error:
            changed[drift] = change.explained[name]
    size = sum(moved.values()) + sum(changed.values()) + np.sum(residuals.mean(axis=0) ** 2)
    return Shift(moved, changed, new.error - old.error, size >= VISIBLE_SHIFT * new.error)


def _distance(before: Column, after: Column) -> tuple[float, float]:
    """The total variation over shared bins, and the p-value of Pearson's χ² test."""
    both = replace(before, values=np.concatenate([before.values, after.values]))
    if both.kind == "label":
        bins = np.where(np.isin(both.values, common_levels(both)), both.values, -2)
    else:
        # With the ends of the old values as edges, whatever lies beyond them counts in full.
        edges = np.union1d(quantiles(both, BINS), np.nextafter(quantiles(before, 1), [-np.inf]))
        bins = np.union1d(edges, quantiles(before, 1)).searchsorted(both.values)
        bins[np.isnan(both.values)] = -1
    kinds, bins = np.unique(bins, return_inverse=True)
    sides = np.split(bins, [len(before.values)])
    counts = np.array([np.bincount(side, minlength=len(kinds)) for side in sides])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    shares = counts / counts.sum(axis=1, keepdims=True)
    statistic = np.sum((counts - expected) ** 2 / expected)
    return float(np.abs(shares[0] - shares[1]).sum() / 2), float(chdtrc(len(kinds) - 1, statistic))


def _how_moved(before: Column, after: Column, distance: float) -> str:
    old, new = (
        np.mean(each.values < 0 if each.kind == "label" else np.isnan(each.values))
        for each in (before, after)
    )
    if new - old > distance / 2:
        return f"is missing in {new:.0%} of rows, up from {old:.0%}"
    return "has moved to other values"


def _wasserstein(first: np.ndarray, second: np.ndarray) -> float:
    """The squared distance between two distributions, added over their columns."""
    apart = np.quantile(first, _LEVELS, axis=0) - np.quantile(second, _LEVELS, axis=0)
    return float(np.sum(apart**2) / len(_LEVELS))


def _stretch(
    learned: AdditiveModel, name: str, before: Column, after: Column, residuals: np.ndarray
) -> float | None:
    """The factor between the units, if undoing it restores both the values and their meaning."""
    if before.kind != "number" or np.isnan(before.values).all() or np.isnan(after.values).all():
        return None
    old, new = (np.nanquantile(each.values, _LEVELS) for each in (before, after))
    if not old.std() > 0 < new.std():
        return None
    stretch = new.std() / old.std()
    restored = replace(after, values=(after.values - new.mean()) / stretch + old.mean())
    mended = residuals + learned.effect(name, after) - learned.effect(name, restored)
    # Values that really spread wider move the target with them, so shrinking them does harm.
    left, size = np.sum(mended**2) / (np.sum(residuals**2) or 1.0), max(stretch, 1 / stretch)
    is_shown = (size >= LEAST_STRETCH and left < MENDED) or (size >= PLAIN_STRETCH and left <= 1)
    return float(stretch) if is_shown and np.corrcoef(old, new)[0, 1] > SAME_SHAPE else None
