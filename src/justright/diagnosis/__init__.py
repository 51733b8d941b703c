"""Reference models, the decomposition, the remedies and the verdict."""
