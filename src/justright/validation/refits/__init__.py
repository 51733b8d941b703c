"""Cross-validate any estimator, by fitting it again on each fold."""
