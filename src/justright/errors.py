"""The errors that a user can put right."""


class InputError(ValueError):
    """Bad input. The message names the cause and what to try; the command line exits with 2."""
