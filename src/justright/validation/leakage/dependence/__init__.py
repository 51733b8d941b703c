"""Rows that a plain shuffle would leak between. Groups or times mend that."""
