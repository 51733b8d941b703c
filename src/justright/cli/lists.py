"""Flags that may be repeated, or hold a list with commas."""

from collections.abc import Callable
from typing import TypeVar

from justright.errors import InputError

Item = TypeVar("Item")


def items(
    flag: str, texts: list[str] | None, convert: Callable[[str], Item], wanted: str
) -> list[Item] | None:
    """Every word of the flag, converted. `wanted` tells the user what `convert` takes."""
    if not texts:
        return None
    found = []
    for word in ",".join(texts).split(","):
        try:
            found.append(convert(word.strip()))
        except ValueError as error:
            raise InputError(f'{flag} takes {wanted}, not "{word}".') from error
    return found
