"""Column names: making them distinct, finding the one that is meant, and listing them."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from justright.errors import InputError


def distinct_names(labels: Iterable[object]) -> list[str]:
    """Spell labels as text. A repeated one gets a suffix: a, a.1, a.2."""
    names = [str(label) for label in labels]
    taken = set(names)
    if len(taken) == len(names):
        return names
    repeats: Counter[str] = Counter()
    for position, name in enumerate(names):
        if repeats[name]:
            while (numbered := f"{name}.{repeats[name]}") in taken:
                repeats[name] += 1
            names[position] = numbered
            taken.add(numbered)
        repeats[name] += 1
    return names


def numbered_names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{position}" for position in range(count)]


def is_numbered(names: Sequence[str]) -> bool:
    """Whether the names were made up for an array or for a file without a header."""
    return any(
        all(name == f"{prefix}{position}" for position, name in enumerate(names))
        for prefix in ("x", "col")
    )


def plain_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def plain_label(label: str) -> str:
    """Without a full stop after a word, either."""
    return re.sub(r"(?<=[^\W\d]{3})\.$", "", plain_name(label))


def find_column(names: Sequence[str], wanted: str | int) -> str:
    """The column meant: by name, then ignoring case and padding, then by position from 1."""
    wanted = str(wanted)
    if wanted in names:
        return wanted
    plain = plain_name(wanted)
    alike = [name for name in names if plain_name(name) == plain]
    if len(alike) > 1:
        raise InputError(f'"{wanted}" could be any of {listing(alike)}. Spell it exactly.')
    if alike:
        return alike[0]
    if names and plain in ("first", "last"):
        return names[0 if plain == "first" else -1]
    if plain.isdecimal():
        if 1 <= int(plain) <= len(names):
            return names[int(plain) - 1]
        raise InputError(f"There is no column {plain}: positions run from 1 to {len(names)}.")
    spellings = {plain_name(name): name for name in names}
    if nearest := difflib.get_close_matches(plain, spellings, n=1):
        raise InputError(f'There is no column "{wanted}". Did you mean "{spellings[nearest[0]]}"?')
    raise InputError(f'There is no column "{wanted}". The columns are {listing(names, 12)}.')


def find_columns(names: Sequence[str], wanted: str | int | Iterable[str | int]) -> list[str]:
    """Several columns. A Python integer that names no column is an index, counted from 0."""
    known = set(names)
    found = []
    for one in wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]:
        if str(one) in known:
            found.append(str(one))
        elif isinstance(one, str):
            found.append(find_column(names, one))
        elif -len(names) <= one < len(names):
            found.append(names[one])
        else:
            raise InputError(f"There is no column {one}: indices run from 0 to {len(names) - 1}.")
    return list(dict.fromkeys(found))


def named_columns(texts: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns meant by lists such as "a,b". Names may hold commas, so the longest one wins."""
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


def match_columns(given: Sequence[str], trained: Sequence[str]) -> dict[str, int]:
    """For each training column that a later table has, its position there.

    Names are matched exactly, then ignoring case and padding. Made-up ones go by position.
    """
    if len(given) == len(trained) and is_numbered(given) and set(given) != set(trained):
        return {name: position for position, name in enumerate(trained)}
    exact = {name: position for position, name in enumerate(given)}
    matched = {name: exact.pop(name) for name in trained if name in exact}
    if len(matched) < len(trained):
        loose = {plain_name(name): position for name, position in reversed(exact.items())}
        for name in trained:
            if name not in matched and plain_name(name) in loose:
                matched[name] = loose.pop(plain_name(name))
    if not matched and len(given) == len(trained) and is_numbered(trained):
        return {name: position for position, name in enumerate(trained)}
    return matched


def locate_columns(
    given: Sequence[str], trained: Sequence[str], needed: Sequence[str]
) -> list[int]:
    """Where a later table has each of the training columns that are `needed`."""
    positions = match_columns(given, trained)
    if missing := [name for name in needed if name not in positions]:
        found = "it has no header" if is_numbered(given) else f"it has {listing(given, 12)}"
        raise InputError(
            f"The table lacks {counted(len(missing), 'column')} that the model needs: "
            f"{listing(missing, 12)} ({found})."
        )
    return [positions[name] for name in needed]


def listing(items: Iterable[object], most: int = 5) -> str:
    """Quote a few names or values for a message: "a", "b" and 3 more."""
    texts = [str(item) for item in items]
    shown = [f'"{text if len(text) <= 60 else text[:57] + "..."}"' for text in texts[:most]]
    if len(texts) > most:
        shown.append(f"{len(texts) - most:,} more")
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_listing(names: Sequence[str], longest: int = 70) -> str:
    """The first few names, in at most so many characters if one will fit."""
    listings = [listing(names, most) for most in (4, 3, 2, 1)]
    return next((each for each in listings if len(each) <= longest), listings[-1])
