"""Metrics, splits, trials, selection and curves."""
