"""Which rows each fit trains on, validates on and is tested on."""
