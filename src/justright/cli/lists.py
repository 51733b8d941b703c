"""Flags that may be repeated, or hold a list with commas."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from justright.errors import InputError
from justright.table.names import find_column, plain_name

Item = TypeVar("Item")


def items(
    flag: str, texts: list[str] | None, convert: Callable[[str], Item], wanted: str
) -> list[Item] | None:
    if not texts:
        return None
    found = []
    for word in ",".join(texts).split(","):
        try:
            found.append(convert(word.strip()))
        except ValueError as error:
            raise InputError(f'{flag} takes {wanted}, not "{word}".') from error
    return found


def named_columns(texts: list[str], names: Sequence[str]) -> list[str]:
    """The columns meant. A name may hold commas itself, so the longest match is taken first."""
    spellings = set(map(plain_name, names))
    most_pieces = 1 + max(name.count(",") for name in names)
    found = []
    for text in texts:
        pieces, start = text.split(","), 0
        while start < len(pieces):
            runs = (pieces[start : start + count] for count in range(most_pieces, 1, -1))
            run = next((r for r in runs if plain_name(",".join(r)) in spellings), [pieces[start]])
            start += len(run)
            if (wanted := ",".join(run)).strip():
                found.append(find_column(names, wanted if wanted in names else wanted.strip()))
    return list(dict.fromkeys(found))
