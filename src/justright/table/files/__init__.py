"""The readers behind `read_table`, one for each kind of file."""
