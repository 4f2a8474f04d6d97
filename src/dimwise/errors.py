"""The errors that users see."""


class Error(Exception):
    """The base of every error that dimwise raises on purpose."""


class ShapeError(Error):
    """The shapes conflict: the program cannot run on the inputs described. Exit status 1."""


class InputError(Error):
    """The input or the call cannot be used. Exit status 2."""
