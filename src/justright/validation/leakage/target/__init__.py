"""Columns and rows that were made from the target, which no split can mend."""
