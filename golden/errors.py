"""The error for a user's mistake."""


class InputError(ValueError):
    """A file, option or model that cannot be used. The message names it and the cause."""
