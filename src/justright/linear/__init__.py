"""Polynomial bases, ridge and logistic paths, and the estimators built on them."""
