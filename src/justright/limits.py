"""What justright refuses at once, before it allocates anything."""

from justright.errors import InputError

MAX_ROWS = 200_000_000
MAX_COLUMNS = 20_000
MAX_SPARSE_COLUMNS = 5_000_000
MAX_CLASSES = 200
MAX_DEGREE = 30
MAX_TERMS = 20_000
MIN_ROWS = 10


def refuse_above(limit: int, count: int, what: str, advice: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}. {advice}")
