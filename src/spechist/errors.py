"""The one error that users' input raises, and how failures are put to them."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message names it and the cause, in one line."""


#: Failures that are no fault of the program, and so are told in one line.
USER_ERRORS = InputError, OSError, MemoryError


def cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"out of memory. {error}".strip() if isinstance(error, MemoryError) else str(error)
