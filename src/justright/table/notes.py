"""Notes on columns, with one line for all the columns that share a decision."""

from collections import defaultdict

from justright.table.names import listing

_MOST_NAMED = 6


class ColumnNotes:
    def __init__(self) -> None:
        self._columns: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def add(self, decision: str, column: str, detail: str = "") -> None:
        """`decision` is a sentence with {} where the columns go."""
        self._columns[decision][column] = detail

    def lines(self) -> list[str]:
        return [
            decision.replace("{}", _describe(columns), 1)
            for decision, columns in self._columns.items()
        ]


def _describe(columns: dict[str, str]) -> str:
    named = [
        f"{listing([name])} ({detail})" if detail else listing([name])
        for name, detail in list(columns.items())[:_MOST_NAMED]
    ]
    others = len(columns) - len(named)
    return ", ".join(named) + (f" and {others:,} more" if others else "")
