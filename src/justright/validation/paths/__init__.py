"""Cross-validation of polynomials along their regularization paths."""
