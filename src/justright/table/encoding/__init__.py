"""Rules that turn columns into finite numbers."""
