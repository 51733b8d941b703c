"""Free text as the TF-IDF of its words and pairs of words."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from justright.table.column import Column, label_text
from justright.table.parsing.spelling import Format
from justright.table.sampling import thinned

MOST_TERMS_OF_TEXT = 20_000
_MOST_CHARACTERS = 10_000  # of one cell
# Thai, Japanese and Chinese put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTER = (
    rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])"  # \w lacks accents and vowel signs
)
_WORD = re.compile(rf"{_LETTER}+|\d+|[{_UNSPACED}]")
_BETWEEN_SPACES = re.compile(rf"[^\s,;|{_UNSPACED}]+|[{_UNSPACED}]")
_BETWEEN_ITEMS = re.compile(r" *[,;|] *")
_FEWEST_LISTS = 30


def mean_length(column: Column) -> float:
    """In words, or items of a list."""
    return float(np.mean([len(_BETWEEN_SPACES.findall(str(x))) for x in column.levels[:200]]))


def holds_lists(column: Column) -> bool:
    """Whether many labels are combinations of a few items, such as "pool|gym" and "gym|spa"."""
    lists = [_BETWEEN_ITEMS.split(str(level)) for level in column.levels[:2000]]
    items = set().union(*lists)
    # Fixed fields, such as "red, large", are always as many.
    return len(lists) >= max(3 * len(items), _FEWEST_LISTS) and len(set(map(len, lists))) > 2


def _terms(label: Any) -> list[str]:
    words = _WORD.findall(label_text(label)[:_MOST_CHARACTERS].lower())
    return words + [f"{first} {second}" for first, second in pairwise(words)]


def learn_terms(column: Column) -> tuple[list[str], list[float]]:
    """The terms that texts share, commonest first, and their inverse document frequencies.

    There are none if few of the texts have anything in common.
    """
    texts = [column.levels[at] for at in thinned(np.flatnonzero(column.counts()))]
    found = Counter(term for text in texts for term in set(_terms(text)))
    shared = [term for term, count in found.items() if 2 <= count < len(texts)]
    if sum(found[term] for term in shared if found[term] > 2) < len(texts) / 4:
        return [], []
    terms = sorted(shared, key=lambda term: (-found[term], term))[:MOST_TERMS_OF_TEXT]
    frequencies = np.array([found[term] for term in terms])
    return terms, (1 + np.log((1 + len(texts)) / (1 + frequencies))).tolist()


@dataclass(frozen=True)
class TextEncoder:
    """(1 + log count) × idf for each term, scaled so that each row has length 1."""

    column: str
    terms: list[str]
    idf: list[float]
    n_dense: int  # so many of the first terms have an output of their own

    is_wide = True

    @property
    def names(self) -> list[str]:
        return [f'{self.column} has "{term}"' for term in self.terms[: self.n_dense]]

    @property
    def format(self) -> Format:
        return Format()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {term: at for at, term in enumerate(self.terms)}

    def write(self, column: Column, out: np.ndarray) -> None:
        out[:] = self.sparse(column)[:, : self.n_dense].toarray()

    def sparse(self, column: Column) -> Any:
        from scipy.sparse import csr_array

        column, known = column.as_labels(), self._positions
        # A row for each distinct text, and a last, empty one, which missing values (-1) pick.
        found = [
            np.array([known[term] for term in _terms(text) if term in known], np.int32)
            for text in [*column.levels, ""]
        ]
        positions, starts = np.concatenate(found), np.cumsum([0, *map(len, found)])
        shape = (len(found), len(self.terms))
        matrix = csr_array((np.ones(len(positions)), positions, starts), shape)
        matrix.sum_duplicates()
        matrix.data = (1 + np.log(matrix.data)) * np.array(self.idf)[matrix.indices]
        matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
        return matrix[column.values.astype(np.intp)]
