"""Checks for whatever would flatter a validation score."""
