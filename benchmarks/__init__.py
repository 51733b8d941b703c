"""Benchmarks that users can rerun, each as `python -m benchmarks.NAME`."""
