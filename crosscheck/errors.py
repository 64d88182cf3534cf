"""The errors that users see."""


class InputError(ValueError):
    """Bad arguments, data or files. The message names the cause in one line."""
