"""Find text that names the class, such as a later remark, or a file called cat_7.jpg."""

import numpy as np

from justright.table.encoding.text import TextEncoder, learn_terms
from justright.table.sampling import thinned
from justright.validation.leakage.association import standardized
from justright.validation.leakage.sample import Leak, Sample
from justright.validation.leakage.target.proxies import NOISY_LABEL, other_predictors

WORD_ROWS, FEWEST_TEXTS = 1000, 50


def find_telling_words(whole: Sample) -> Leak | None:
    if not whole.n_classes or len(whole.inputs) < 2:
        return None
    texts = [name for name in whole.inputs if len(whole.columns[name].levels) >= FEWEST_TEXTS]
    sample = whole.take(thinned(len(whole.y), WORD_ROWS)) if texts else whole
    found = [name for name in texts if _names_classes(sample, name)]
    if not found:
        return None
    # Where nothing else predicts the class, the word may be its very cause.
    is_certain = len(other_predictors(sample, besides=found)) > 0
    return Leak("{columns} give{s} the target away by a single word.", found, is_certain=is_certain)


def _names_classes(sample: Sample, name: str) -> bool:
    """Whether most classes each go with one term, as closely as with a copy of the label."""
    column = sample.columns[name]
    terms, idf = learn_terms(column)
    if not terms:
        return False
    has = (TextEncoder(name, terms, idf, 0).sparse(column) > 0).astype(float)
    counts = has.sum(axis=0)
    squares = np.maximum(counts * (1 - counts / len(sample.y)), 1e-9)
    explained = np.square(standardized(sample.signals) @ has) / squares
    return bool(np.mean(explained.max(axis=1) >= 1 - NOISY_LABEL) > 0.5)
