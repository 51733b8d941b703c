"""Error analysis: where a model fails, and which rows to collect or to check."""
