"""The exception that users are meant to see."""


class InputError(ValueError):
    """Input that cannot be used. The message names the source, the cause and the remedy."""
