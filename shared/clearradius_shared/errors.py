"""Errors that users see."""


class ClearRadiusError(Exception):
    """A failure that one sentence explains."""


class InputError(ClearRadiusError, ValueError):
    """A table, option or setting that cannot be used as given."""
