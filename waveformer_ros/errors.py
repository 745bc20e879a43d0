"""The failures that a user can mend. Each message gives the value, the limit and the fix."""


class InputError(ValueError):
    """A file, option or message is wrong."""


class InadequateScanError(InputError):
    """The scan is too small, sparse or blurred to say what is there, or that nothing is."""
