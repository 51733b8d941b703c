"""Datasets, splits, and the evaluator that fits models on them."""
