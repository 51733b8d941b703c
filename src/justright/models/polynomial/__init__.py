"""Polynomial bases, the loop over rows, and the estimators built on them."""
