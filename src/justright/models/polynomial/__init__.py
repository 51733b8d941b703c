"""The built-in models. The estimators build on `solvers`, and those on `terms`."""
