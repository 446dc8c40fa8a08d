"""The one error that users' input raises."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message names it and the cause, in one line."""
