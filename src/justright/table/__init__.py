"""Files and frames, turned into typed columns and blocks of rows."""
