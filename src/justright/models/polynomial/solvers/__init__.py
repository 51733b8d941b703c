"""Regularization paths for ridge and logistic regression."""
