"""Cells of text in Arrow arrays, and the tests that every reader makes of them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from justright.table.names import listing

_PLACEHOLDERS = pa.array(["-", "--", "---", "–", "—", ".", "NA"])


@dataclass(frozen=True)
class Cells:
    """Trimmed texts without missing values, and how many rows hold each."""

    texts: pa.Array
    counts: np.ndarray

    @classmethod
    def of(cls, texts: list[str], counts: np.ndarray) -> "Cells":
        return cls(pa.array(texts, pa.string()), counts)

    @classmethod
    def distinct(cls, texts: pa.Array) -> "Cells":
        tally = texts.drop_null().value_counts()
        return cls(tally.field("values").cast(pa.string()), tally.field("counts").to_numpy())

    def where(self, mask: np.ndarray) -> "Cells":
        return self if mask.all() else Cells(self.texts.filter(mask), self.counts[mask])

    def share(self, mask: np.ndarray) -> float:
        return float(self.counts[mask].sum() / self.counts.sum())

    def example(self, mask: np.ndarray) -> str:
        return listing([self.texts[int(mask.argmax())].as_py()])


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_dictionary(kind)


def as_mask(booleans: pa.Array) -> np.ndarray:
    filled = booleans.fill_null(False) if booleans.null_count else booleans
    return filled.to_numpy(zero_copy_only=False)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which cells match the pattern from start to end."""
    return as_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def is_placeholder(texts: pa.Array) -> np.ndarray:
    """Cells that stand for a missing value among numbers or dates, though not among labels."""
    return as_mask(pc.is_in(texts, _PLACEHOLDERS))


def null_where(texts: pa.Array, mask: np.ndarray) -> pa.Array:
    return pc.if_else(mask, pa.scalar(None, texts.type), texts) if mask.any() else texts


def cast_or_none(texts: pa.Array, to: pa.DataType) -> pa.Array | None:
    try:
        # A cast that fails on every cell is slow, so try a few first.
        if len(texts) > 500:
            texts[:64].cast(to)
        return texts.cast(to)
    except pa.ArrowInvalid:
        return None
