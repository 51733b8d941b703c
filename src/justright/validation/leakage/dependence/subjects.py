"""Find the column that says whose rows they are, such as the patient of each visit.

A model that recognizes the subject scores well on more of its rows, and not on new subjects.
"""

import re

import numpy as np

from justright.table.column import to_column
from justright.table.encoding.identifiers import name_words
from justright.table.rows import column_names, column_values
from justright.validation.leakage.association import group_means, variance_explained, within_groups
from justright.validation.leakage.dependence.context import Dependence, SplitContext
from justright.validation.leakage.dependence.exact_duplicates import row_hashes
from justright.validation.leakage.sample import Sample

_WHO = (
    "(subj(ect)?|patient|participant|person|individual|respondent|volunteer|donor|speaker|writer"
    "|user|customer|client|student|pupil|child|employee|driver|player|athlete|animal|mouse|rat"
    "|applicant|borrower|specimen|cow"
    # Alone, these may name a kind or a size.
    "|(pat|member|household|hh|family|account|worker|device)(?!$))"
)
_LABEL = "(u?u?id|no|nr|num|number|code|key|name|ref|hash|#)"
_SUBJECT = re.compile(rf"id|[epsu]id|mrn|{_WHO}|(.* )?{_WHO} ?{_LABEL}|id {_WHO}")
# New rows come from the same places and products, so their effect is there to be learned.
_CATEGORY = re.compile(
    r"\b(shop|store|branch|town|city|zip|zipcode|postcode|postal|district|region|state|country"
    r"|neighbou?rhood|product|brand|make|model|category|type)\b"
)
FEWEST_NAMED, FEWEST_UNNAMED = 6, 15  # with fewer levels, a column is a category
NAMED_CHANCE = 0.01  # the name is most of the evidence
STEADY = 0.9  # the share of the target's variance between levels, if it barely varies within


def check_named_subjects(context: SplitContext) -> Dependence | None:
    """A column with a name such as "patient_id", between whose values the target differs."""
    sample = context.sample
    named = (name for name in sample.columns if _SUBJECT.fullmatch(name_words(name)))
    found = [name for name in named if _target_differs(sample, name)]
    return _grouped_by(context, found, is_named=True)


def check_unnamed_subjects(context: SplitContext) -> Dependence | None:
    """A column within whose values the target barely varies."""
    sample = context.sample
    found = [name for name in sample.columns if _target_is_steady(sample, name)]
    return _grouped_by(context, found, is_named=False)


def _grouped_by(context: SplitContext, columns: list[str], is_named: bool) -> Dependence | None:
    sample = context.sample
    found = [name for name in columns if name not in context.trusted]
    # Of recordings within people, it is the people who must stay together.
    name = min(found, key=lambda name: sample.codes[name].max(), default=None)
    if name is None or sample.codes[name].max() < context.n_folds:
        return None
    column = to_column(column_values(context.table, name)).as_labels()
    # Rows of an unknown subject each stand alone.
    keys = np.where(column.values < 0, -1 - np.arange(len(column.values)), column.values)
    holds_names = is_named or sample.columns[name].kind == "label"
    hides = holds_names and context.prepares_columns and {name} < set(context.inputs)
    is_column = name in column_names(context.data.X)
    reason = (
        f'Rows that share a "{name}" belong together, and stay in one fold'
        f"{'; the model does not read that column' if hides else ''}. If new rows will have the "
        f"same values of it, {'name it in trust (--trust)' if is_column else 'drop the index'}."
    )
    return Dependence(
        reason, np.unique(keys, return_inverse=True)[1], unread=name if hides else None
    )


def _target_differs(sample: Sample, name: str) -> bool:
    known = ~sample.is_missing(name)
    codes = sample.codes[name][known]
    if np.count_nonzero(np.bincount(codes) > 1) < FEWEST_NAMED:
        return False
    return variance_explained(sample.signals[:, known], codes)[1] < NAMED_CHANCE


def _target_is_steady(sample: Sample, name: str) -> bool:
    codes, is_label = sample.codes[name], sample.columns[name].kind == "label"
    counts = np.bincount(codes)
    recurring = (counts > 1)[codes] & ~sample.is_missing(name)
    # As many levels as classes are the classes themselves. Numbers also recur by rounding.
    fewest = max(FEWEST_UNNAMED, 2 * sample.n_classes)
    if np.count_nonzero(counts > 1) < fewest or recurring.mean() < (0.1 if is_label else 0.5):
        return False
    if counts[codes[recurring]].max() > len(codes) / 4:
        return False  # a common value, such as zero
    share = variance_explained(sample.signals[:, recurring], codes[recurring])[0]
    if share < (0.999 if _CATEGORY.search(name_words(name)) else STEADY):
        return False

    # Exact duplicates agree on the target for a reason of their own, and have their own check.
    cells = np.column_stack([column.values for column in sample.columns.values()])
    rows = np.unique(row_hashes(cells), return_index=True)[1]
    rows = rows[recurring[rows]]
    signals, codes = sample.signals[:, rows], np.unique(codes[rows], return_inverse=True)[1]
    if len(rows) - codes.max() < fewest:
        return False
    means = group_means(signals, codes)
    within = np.square(within_groups(signals, codes)).sum() / (len(rows) - means.shape[1])
    if is_label:
        # Bands cut from the target are no wider than the steps between them. Subjects overlap.
        step = np.median(np.diff(np.sort(means[0])))
        is_banded = not sample.n_classes and 0.01 * step**2 < within < 0.2 * step**2
        return not is_banded and variance_explained(signals, codes)[0] >= STEADY
    # Close values of a measurement have close targets. Close codes of subjects do not.
    between_neighbours = np.square(np.diff(means)).sum(axis=0).mean() / 2
    is_rough = between_neighbours > 0.5 * means.var(axis=1).sum()
    return bool(is_rough and within <= (1 - STEADY) * signals.var(axis=1).sum())
