"""Estimators: the built-in ones, and what is known of other libraries'."""
