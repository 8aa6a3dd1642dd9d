"""The two errors that users catch. Every layer's own derive from them."""


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, and nothing has been lost."""


class RunFailed(RuntimeError):
    """Work stopped for a known reason, such as a full disk or an unconverged solve."""
